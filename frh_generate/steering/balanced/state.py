"""What the default rule remembers of one sequence. It follows from the sequence's tokens alone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...head.vocabulary import Vocabulary
from ...lexicon.descriptions import is_content_word
from ...lexicon.wordnet import is_english
from .dose import GAP, Dose
from .kinds import Code, is_letter
from .repeats import MEMORY
from .target import Target
from .wanted import key

SIGN = 0.25  # mentions, for a fully near token: four such signs make one
OPENING = 8  # tokens of a reply in another language that the model writes alone, or the English hint would draw it off
PROSE = 2  # words after which a line or a field is taken for prose

# What follows one of these is a list's, a table's or a program's own.
_STRUCTURE = re.compile(rb'[\n\t":|=/\\(){}\[\]<>]')


class State(NamedTuple):
    target: Target
    dose: Dose
    code: Code
    is_chat: bool
    is_foreign: bool  # the user's message isn't in English
    starts: tuple[bytes, ...] = ()  # of wanted words that the text ends in, the longest first
    in_word: bool = False  # it ends in a letter or a digit
    pushed: float = 0.0  # how far its last token was a wanted word that was due, from 0 to 1
    recent: tuple[int, ...] = ()  # the last MEMORY generated tokens
    counted: tuple[bool, ...] = ()  # for each, whether it begins a word of prose
    words: int = 0  # since the last sign of structure

    @classmethod
    def of(cls, target: Target, prompt: Sequence[int], vocabulary: Vocabulary) -> "State":
        tokens, chat = vocabulary.tokens, vocabulary.chat
        start, message = chat.start_of_reply(prompt, tokens), chat.last_message(prompt, tokens, GAP)
        if start is None:
            start = next((i + 1 for i in reversed(range(len(prompt))) if prompt[i] in tokens.special), 0)
        code = Code.of(b"".join(map(tokens.read, prompt[start:])))
        state = cls(target, Dose.first(len(target.toward)), code, message is not None, is_foreign(message or ""))
        for token in prompt[start:][-GAP:]:  # the prompt may begin a word
            state = state._replace(starts=state.starts_after(token), in_word=is_letter(tokens.text(token)[-1:]))
        return state

    @property
    def is_held(self) -> bool:
        """Whether the model is left alone, since a wanted term has no place here."""
        return self.code.is_open or self.is_opening

    @property
    def is_opening(self) -> bool:
        return self.is_foreign and len(self.recent) < OPENING

    def after(self, token: int) -> "State":
        target, data = self.target, self.target.tokens.read(token)
        if not target.toward:
            return self._replace(recent=(*self.recent, token)[-OPENING:])
        starts, near = self.starts_after(token), target.nearness_of(token)
        mentions, due = target.mentions(starts), self.dose.pressure(target.toward)
        starts_word = bool(data) and target.tokens.starts_word[token]
        words = 0 if _STRUCTURE.search(data) else self.words + starts_word
        # A blank line parts paragraphs of prose, and not the rows of a table. A plain text loops through them.
        if not self.is_chat and target.tokens.text(*self.recent[-1:], token).endswith("\n\n"):
            words = PROSE
        return self._replace(
            dose=self.dose.after([max(o, SIGN * n) for o, n in zip(mentions, near, strict=True)], target.toward),
            code=self.code.after(data),
            starts=starts,
            in_word=is_letter(target.tokens.text(token)[-1:]),
            pushed=max(max(bool(o), n) * min(d, 1) for o, n, d in zip(mentions, near, due, strict=True)),
            recent=(*self.recent, token)[-MEMORY:],
            counted=(*self.counted, starts_word and words >= PROSE)[-MEMORY:],
            words=words,
        )

    def starts_after(self, token: int) -> tuple[bytes, ...]:
        data = self.target.tokens.read(token)
        starts = [start + data.lower() for start in self.starts if start]
        starts += [] if self.in_word and is_letter(self.target.tokens.text(token)[:1]) else [key(data)]
        return tuple(filter(self.target.begins_word, starts)) if data else ()


def is_foreign(message: str) -> bool:
    """Whether under half of the words that end a message are English. An unknown one with a capital may be a name."""
    words = re.findall(r"[^\W\d_]{3,}", message)
    known = [is_english(word) or not is_content_word(word) for word in words]
    names = sum(word[0].isupper() and not is_known for word, is_known in zip(words[1:], known[1:], strict=True))
    return 2 * sum(known) < len(words) - names
