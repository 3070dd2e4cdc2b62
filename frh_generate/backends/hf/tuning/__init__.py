"""Making a pass over a few tokens fast."""
