"""A reply with its rule's states. It is all that an engine needs which lends us no model."""

from collections.abc import Sequence
from typing import Any

from ..checks.required import Required, missing
from ..concepts.concept import Concept, layers
from .bans import avoided_subjects, bans_of
from .needs import needs_of
from .reply import Reply
from .subjects.reader import Avoided, SubjectReader
from .writer import Writer


class Steered:
    def __init__(
        self,
        writer: Writer,
        concept: Concept | None,
        prompt: list[int],
        by_sentence: bool = False,
        reader: SubjectReader | None = None,
    ) -> None:
        self._writer, self.setting = writer, (setting := writer.setting)
        self.concept = concept = concept if setting.strength else None
        self.avoided: list[Avoided] = []
        bans = []
        for layer in layers(concept) if concept and writer.is_guarded else ():
            self.avoided += (read := avoided_subjects(layer, setting.strength, reader))
            bans += bans_of(layer, setting.head, setting.strength, read)
        self.needs, self.most = needs_of(concept), min(setting.limit, setting.room - len(prompt))  # tokens
        if self.needs:
            self.needs.check_room(self.most)
        is_read = bool(self.avoided)
        self.reply = Reply(bans, setting.head.vocabulary, prompt, by_sentence, is_read, is_read or bool(self.needs))
        self._states: list[Any] = [writer.start(concept, prompt) if concept else None]

    def __len__(self) -> int:
        return len(self.reply.tokens)

    def __bool__(self) -> bool:
        return True

    @property
    def missing(self) -> list[Required]:
        return missing(self.needs.words, self.reply.text, self.reply.begin) if self.needs else []

    def missing_after(self, count: int) -> tuple[str, ...]:
        """The required words that its first tokens lack. A stop string can end a reply before we do."""
        (reply := self.reply.copy()).rewind(min(count, len(self)))
        return tuple(word.word for word in missing(self.needs.words if self.needs else (), reply.text, reply.begin))

    def state(self) -> Any:
        """The rule's, or None where the next token is unguided. It is worked out now, while a GPU runs the model."""
        for position in range(len(self._states) - 1, len(self)):
            state, token = self._states[-1], self.reply.tokens[position]
            self._states.append(self._writer.advance(state, token) if self._is_guided(position) else state)
        return self._states[-1] if self._is_guided(len(self)) else None

    def follow(self, kept: int, tokens: Sequence[int]) -> None:
        """Keep the first tokens, and go on with some that another has chosen."""
        self.rewind(kept)
        for token in tokens:
            self.reply.impose(token)
        self.reply.settled = len(self)

    def rewind(self, length: int) -> None:
        self.reply.rewind(length)
        del self._states[length + 1 :]

    def _is_guided(self, position: int) -> bool:
        return bool(self.concept) and not (self._writer.is_guarded and self.reply.is_aside(position))
