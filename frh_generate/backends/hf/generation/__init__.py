"""What we read from a running `generate`, and how we call it."""
