"""Users' files: texts and tables. Nothing here imports torch."""
