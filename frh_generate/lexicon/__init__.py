"""Names to words: WordNet and concept expressions. Nothing here imports torch."""
