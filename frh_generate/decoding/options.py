"""Defaults and limits, apart from torch so that the command line can show them at once."""

DEFAULT_K = 4
DEFAULT_RULE = "balanced"
MAX_K = 256
MAX_STRENGTH = 100
