"""All that depends on the internals of transformers, or on a model's family."""
