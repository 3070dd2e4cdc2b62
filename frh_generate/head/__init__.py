"""A model's output head: its matrix, its vocabulary as text, its whitening and its signature."""
