"""The space of a model's concepts, and their files."""
