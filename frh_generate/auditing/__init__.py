"""Whether a model treats groups of prompts differently along a concept, and how far guidance moves its text."""
