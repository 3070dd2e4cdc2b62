"""A concept as transformers' `bad_words_ids` takes it."""

from typing import Any

import torch

from frh_generate import Concept


def spellings(tokenizer: Any, concept: Concept) -> list[list[int]]:
    """Its words and its family's, with a plural, a capital and a leading space."""
    words = {form for word in concept.words + concept.family for form in (word, f"{word}s")}
    texts = sorted({space + case for word in words for case in (word, word.capitalize()) for space in ("", " ")})
    return tokenizer(texts, add_special_tokens=False).input_ids


def each_row(processors: list[Any]) -> Any:
    """A logits processor that gives each row its own."""
    return lambda ids, scores: torch.cat([own(ids[row, None], scores[row, None]) for row, own in enumerate(processors)])
