"""The paper's bias study: which way a model leans along a concept, and how far guidance moves it."""
