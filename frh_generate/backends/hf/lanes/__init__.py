"""Lanes over a transformers model, in the three ways that suit different families."""
