"""Required words, on CommonGen."""
