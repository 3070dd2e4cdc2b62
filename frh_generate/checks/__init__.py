"""Checks of decoded text. Each says what it found, and how far the text is settled. None knows of a model."""
