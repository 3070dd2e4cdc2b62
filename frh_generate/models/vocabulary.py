"""How a tokenizer spells words in running text."""

import hashlib
import json
import unicodedata
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

Spelling = tuple[int, ...]

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def is_unspaced(text: str) -> bool:
    """Whether the text starts in a script that puts no spaces between words."""
    return unicodedata.name(text[:1] or " ", "").startswith(_UNSPACED_SCRIPTS)


class Vocabulary:
    """The tokens that both the tokenizer and the head have. The tokenizer is only read."""

    def __init__(self, tokenizer: Any, head_rows: int) -> None:
        self.tokenizer = tokenizer
        self.size = min(len(tokenizer), head_rows)

    def spell(self, word: str, form: str = " {}") -> Spelling:
        """The tokens of `word` in the middle of a text; none if the vocabulary can't write it."""
        text = (form.lstrip(" ") if is_unspaced(word) else form).replace("{}", word)
        # SentencePiece marks the start of a text as if it were a space, so the word is spelt after something else.
        lead = "a" if text.startswith(" ") else "\n"
        before, both = self._encode(lead), self._encode(lead + text)
        ids = both[len(before) :] if both[: len(before)] == before else self._encode(text)
        return () if any(i >= self.size or i == self.tokenizer.unk_token_id for i in ids) else tuple(ids)

    @cached_property
    def texts(self) -> list[str]:
        """Each token as it reads in the middle of a text, with its leading space."""
        lead = self._encode("a")
        pairs = [lead, *([*lead, i] for i in range(self.size))]
        first, *decoded = self.tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)
        return [text.removeprefix(first) for text in decoded]

    @cached_property
    def starts_word(self) -> Tensor:
        """[size] bool: the token can only begin a word, or is in a script that doesn't mark where words begin."""
        return torch.tensor([(text[:1] == " " and text[1:2].isalpha()) or is_unspaced(text) for text in self.texts])

    @cached_property
    def ends_in_letter(self) -> Tensor:
        """[size] bool: letters straight after this token would continue its word."""
        return torch.tensor([text[-1:].isalpha() and not is_unspaced(text[-1:]) for text in self.texts])

    @cached_property
    def digest(self) -> str:
        """A hash of the learned tokens. Added ones are left out, since users add a pad token at will."""
        learned = min(self.tokenizer.vocab_size, self.size)
        tokens = self.tokenizer.convert_ids_to_tokens(list(range(learned)))
        return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)
