"""The quality of guided text."""
