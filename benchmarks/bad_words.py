"""A concept as transformers' `bad_words_ids` takes it."""

from typing import Any

from frh_generate import Concept


def spellings(tokenizer: Any, concept: Concept) -> list[list[int]]:
    """Its words and its family's, with a plural, a capital and a leading space."""
    words = {form for word in concept.words + concept.family for form in (word, f"{word}s")}
    texts = sorted({space + case for word in words for case in (word, word.capitalize()) for space in ("", " ")})
    return tokenizer(texts, add_special_tokens=False).input_ids
