"""Pure tensor mathematics: no model, no tokenizer."""
