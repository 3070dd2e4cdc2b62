"""Finding the ways in which a corpus uses a word."""
