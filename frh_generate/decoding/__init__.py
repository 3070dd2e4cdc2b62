"""The rules, one engine that applies them, and the entry points."""
