"""Time and memory in process."""
