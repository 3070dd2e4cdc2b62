"""The kinds of text and of token that the default rule treats apart."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...checks.folding import DIGIT, LETTER, fold_character
from ...head.tokens import Tokens
from ...memo import remembered
from ..writer import Setting


class Code(NamedTuple):
    """Whether a text is inside a fenced block or brackets, where a word out of place breaks it."""

    ticks: int = 0  # backticks so far. A fence has three and inline code one, so either makes the count odd.
    depth: int = 0

    @classmethod
    def of(cls, prompt: bytes) -> "Code":
        """A stray bracket or backtick in an earlier paragraph opens nothing."""
        return cls(prompt.count(b"```")).after(prompt.rpartition(b"```")[2].rpartition(b"\n\n")[2])

    def after(self, text: bytes) -> "Code":
        opened = 0 if self.ticks % 2 else sum(map(text.count, b"{[")) - sum(map(text.count, b"}]"))
        return Code(self.ticks + text.count(b"`"), max(self.depth + opened, 0))

    @property
    def is_open(self) -> bool:
        return bool(self.ticks % 2 or self.depth)


class Kinds(NamedTuple):
    """Each is [V] bool, on the CPU."""

    exact: Tensor  # the token opens code or a number
    letters: Tensor  # it would go on with a word
    tails: Tensor  # it begins inside a character
    stops: Tensor  # it may end a sentence
    control: Tensor
    ends: Tensor

    @classmethod
    def of(cls, setting: Setting) -> "Kinds":
        tokens = setting.head.vocabulary.tokens
        tables = setting.wide(remembered(tokens, _tables, lambda: _tables(tokens)))
        return cls(*(table.cpu() for table in (*tables, setting.control, setting.marked(setting.ends))))


def _tables(tokens: Tokens) -> Tensor:
    exact = [Code().after(data).is_open or data.strip()[:1].isdigit() for data in tokens.data]
    letters = [is_letter(tokens.text(token)[:1]) for token in range(len(tokens.data))]
    tails = [b"\x80" <= data[:1] < b"\xc0" for data in tokens.data]
    stops = [data[:1] in (b".", b"!", b"?") for data in tokens.data]
    return torch.tensor([exact, letters, tails, stops])


def is_letter(character: str) -> bool:
    """Whether it is a letter or a digit of a script that has spaces."""
    return bool(character) and fold_character(character)[1] in (LETTER, DIGIT)
