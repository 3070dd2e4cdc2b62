"""Guiding a whole data set."""
