"""Keeping a subject out: the reader alone, and a blind read of whole replies."""
