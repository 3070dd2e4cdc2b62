"""A concept: signed, weighted terms, and the frame that they make."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor

from ..errors import ConceptError
from ..geometry import frames
from ..models.vocabulary import Spelling

if TYPE_CHECKING:
    from .space import ConceptSpace


@dataclass(frozen=True, eq=False)
class Term:
    """One set of words with one meaning: a synset, or a user's list."""

    name: str
    part_of_speech: str  # WordNet's letter; "n" for a user's words
    words: tuple[str, ...]
    left_out: tuple[str, ...]
    spellings: tuple[Spelling, ...]  # the words' tokens, in each form
    frame: Tensor  # [r, d] on the CPU


class Concept:
    """A meaning in one model's space. `ConceptSpace` makes them; `+`, `-` and `*` combine them."""

    def __init__(self, space: "ConceptSpace", terms: Iterable[tuple[float, Term]]) -> None:
        terms = list(terms)
        merged: dict[frozenset[Spelling], tuple[float, Term]] = {}
        for weight, term in terms:
            if not math.isfinite(weight):
                raise ConceptError(f"A concept's weight must be finite, got {weight}.")
            earlier, first = merged.get(frozenset(term.spellings), (0.0, term))
            merged[frozenset(term.spellings)] = (earlier + weight, first)
        self._space = space
        self._terms = tuple((weight, term) for weight, term in merged.values() if abs(weight) > 1e-9)
        weights = [weight for weight, _ in self._terms]
        if not weights or not len(frame := frames.combined_frame([term.frame for _, term in self._terms], weights)):
            raise ConceptError(f"{_expression(terms)!r} cancels out, and leaves no direction to steer in.")
        self._frame = frame

    @property
    def name(self) -> str:
        """The expression over the terms' names, such as `woman.n.01 - man.n.01`."""
        return _expression(self._terms)

    @property
    def frame(self) -> Tensor:
        """[r, d] float32 on the CPU, in whitened space."""
        return self._frame

    @property
    def words(self) -> tuple[str, ...]:
        """The words of all its terms."""
        return tuple(dict.fromkeys(word for _, term in self._terms for word in term.words))

    @property
    def left_out(self) -> tuple[str, ...]:
        """Words that were over `max_tokens`, or that the tokenizer can't write."""
        return tuple(dict.fromkeys(word for _, term in self._terms for word in term.left_out))

    def correlation(self, other: "Concept") -> float:
        """The frame correlation (Eq. 13), in [-1, 1]."""
        self._space._check_concept(other)
        return float(frames.correlation(self.frame, other.frame))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `ConceptSpace.load`."""
        from .files import write_concept

        write_concept(Path(path), self._terms, self._space._signature)

    def __add__(self, other: "Concept") -> "Concept":
        if not isinstance(other, Concept):
            return NotImplemented
        self._space._check_concept(other)
        return Concept(self._space, self._terms + other._terms)

    def __sub__(self, other: "Concept") -> "Concept":
        return self + -other if isinstance(other, Concept) else NotImplemented

    def __mul__(self, factor: float) -> "Concept":
        if not isinstance(factor, Real):
            return NotImplemented
        return Concept(self._space, [(float(factor) * weight, term) for weight, term in self._terms])

    __rmul__ = __mul__

    def __neg__(self) -> "Concept":
        return self * -1

    def __repr__(self) -> str:
        left_out = f", left_out={self.left_out}" if self.left_out else ""
        return f"Concept({self.name!r}, words={self.words}{left_out})"


def usable_words(languages: Iterable[dict[str, Spelling]], max_tokens: int | None) -> dict[str, list[Spelling]]:
    """A synset's words, each with its spelling if that is short enough or its language's shortest."""
    usable: dict[str, list[Spelling]] = {}
    for spelt in languages:
        shortest = min((word for word in spelt if spelt[word]), key=lambda word: len(spelt[word]), default=None)
        for word, ids in spelt.items():
            short = ids and (max_tokens is None or len(ids) <= max_tokens)
            usable[word] = [ids] if short or word == shortest else usable.get(word, [])
    return usable


def _expression(terms: Iterable[tuple[float, Term]]) -> str:
    text = ""
    for weight, term in terms:
        sign = (" - " if weight < 0 else " + ") if text else ("-" if weight < 0 else "")
        text += sign + ("" if abs(weight) == 1 else f"{abs(weight):g} * ") + term.name
    return text
