"""One reader for each format of table. Each gives whole rows, with their numbers."""
