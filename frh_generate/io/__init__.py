"""Reading and writing files, and the base of every page."""
