"""Decoding rules over tensors. Nothing here knows of a model or of transformers."""
