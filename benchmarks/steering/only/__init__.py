"""Staying on a topic."""
