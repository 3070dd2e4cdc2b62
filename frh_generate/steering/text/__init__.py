"""Finding words in text, however it is cut into tokens."""
