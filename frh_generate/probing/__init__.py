"""Reading concepts out of text."""
