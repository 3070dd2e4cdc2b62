"""Keeping given words out of replies."""
