"""A model that a vLLM or llama.cpp server runs, as lanes and as a reader of cues."""
