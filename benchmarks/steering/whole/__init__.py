"""Whole replies to an app's users, and questions whose true answer is banned."""
