"""The hidden states that candidate tokens would produce."""
