"""The hinted branch: the same texts, read after one more sentence that names the concept."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from ..concepts.concept import Concept
from ..concepts.term import hinted
from ..errors import ConceptError
from ..head.vocabulary import Spelling, Vocabulary
from .base import Hinted, Lookahead, Reader


class Hint(NamedTuple):
    """A hint's tokens for each place. Where there are none, there is no hint."""

    chat: Spelling
    plain: Spelling

    @classmethod
    def of(cls, concept: Concept) -> "Hint":
        chat = [term.hint_tokens[weight < 0] for weight, term in hinted(concept.terms)]
        return cls(sum(chat, ()), sum((term.hint_tokens[2] for weight, term in concept.terms if weight > 0), ()))

    @classmethod
    def written(cls, sentence: str, vocabulary: Vocabulary) -> "Hint":
        if vocabulary.tokenizer is None:
            raise ConceptError("A hint of your own needs the tokenizer, which an unpickled concept doesn't have.")
        hint = cls(*vocabulary.spell_hint(sentence))
        if not all(hint) or not vocabulary.tokens.special.isdisjoint(hint.chat):
            raise ConceptError(f"The hint {sentence!r} has a special token, or one that the model lacks.")
        return hint

    def placed(self, prompt: Sequence[int], vocabulary: Vocabulary) -> list[int] | None:
        """The prompt with the hint at the end of the user's last message or, if it is no chat, in front."""
        place, hint = vocabulary.end_of_message(prompt), self.chat
        if place is None:
            special = vocabulary.tokens.special
            place, hint = next((i for i, token in enumerate(prompt) if token not in special), len(prompt)), self.plain
        return [*prompt[:place], *hint, *prompt[place:]] if hint else None


class Branch:
    """Follows the hinted texts of one call. It reads nothing until a rule asks, and then catches up."""

    def __init__(self, plain: Lookahead, hints: list[Hint | None], vocabulary: Vocabulary, most: int | None) -> None:
        """At `most` so many tokens will be generated."""
        self._plain, self._prompts, self._most = plain, plain.prompt_tokens(), most
        self._hinted = [hint and hint.placed(ids, vocabulary) for hint, ids in zip(hints, self._prompts, strict=True)]
        self._has_warned = False
        self._reader = self._beside() if all(self._prompts) and any(self._hinted) else None

    @property
    def rows(self) -> list[bool]:
        """Whether each row has a hint."""
        return list(map(bool, self._hinted))

    def read(self, generated: Tensor, wanted: list[bool]) -> Hinted | None:
        """None if no row that wants a hint has one."""
        if not all(self._prompts):
            self._drop(range(len(wanted)), "prompts that are given as embeddings have no place for one")
        room = self._plain.room - generated.shape[1]
        self._drop([row for row, ids in enumerate(self._hinted) if ids and len(ids) > room], "the context is full")
        rows = [bool(ids) and is_wanted for ids, is_wanted in zip(self._hinted, wanted, strict=True)]
        if not any(rows):
            return None
        self._reader = self._reader or self._beside()
        plain, told = (branch.next_logits(generated).float() for branch in (self._plain, self._reader))
        return Hinted(rows, plain.log_softmax(1), told.log_softmax(1))

    def reorder(self, parents: Tensor) -> None:
        rows = parents.tolist()
        self._prompts, self._hinted = [self._prompts[row] for row in rows], [self._hinted[row] for row in rows]
        if self._reader:
            self._reader.reorder(parents)

    def _beside(self) -> Reader:
        prompts = [own or ids for own, ids in zip(self._hinted, self._prompts, strict=True)]
        return self._plain.beside(prompts, self._most)

    def _drop(self, rows: Sequence[int], cause: str) -> None:
        for row in rows:
            if self._hinted[row] and not self._has_warned:
                self._has_warned = True
                warnings.warn(f"Guidance goes on without its hint, since {cause}.", stacklevel=1)
            self._hinted[row] = self._reader = None
