"""Loading a model, and reading its head, its states and its limits."""
