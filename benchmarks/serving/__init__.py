"""Time and reliability behind a server."""
