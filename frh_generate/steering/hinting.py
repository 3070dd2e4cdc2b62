"""The hint: one more sentence that names the concept, which only a hidden copy of the prompt has."""

from collections.abc import Sequence
from typing import NamedTuple

from ..concepts.hints import WORDS
from ..concepts.term import Term, against, hinted, is_subject
from ..errors import ConceptError
from ..head.vocabulary import Spelling, Vocabulary


class Hint(NamedTuple):
    """A hint's tokens for each place. Where there are none, there is no hint."""

    chat: Spelling
    plain: Spelling
    leads: bool = True  # it is read from the start, and not only once something has been taken back
    later: Spelling = ()  # what a chat's hint gains, once a sentence has had an avoided subject

    @classmethod
    def of(cls, terms: Sequence[tuple[float, Term]], vocabulary: Vocabulary) -> "Hint":
        """Told of a list of words to avoid, a model drops their subject too, or recites the hint."""
        named = [(weight, term) for weight, term in hinted(terms) if weight > 0 or term.kind != WORDS]
        chat = [term.hint_tokens[weight < 0] for weight, term in named]
        plain = sum((term.hint_tokens[2] for weight, term in terms if weight > 0), ())
        subjects = [term for weight, term in terms if weight < 0 and is_subject(term)]
        away = vocabulary.spell_text(f" {against(subjects)}") if subjects else ()
        if any(weight > 0 for weight, _ in named):
            return cls(sum(chat, ()), plain, later=away)
        others = [term.hint_tokens[1] for _, term in named if term not in subjects]
        return cls(sum(others, away), plain)

    def against(self) -> "Hint":
        return self._replace(chat=self.chat + self.later, later=())

    @classmethod
    def written(cls, sentence: str, vocabulary: Vocabulary) -> "Hint":
        if vocabulary.tokenizer is None:
            raise ConceptError("A hint of your own needs the tokenizer, which an unpickled concept doesn't have.")
        hint = cls(*vocabulary.spell_hint(sentence))
        if not (hint.chat and hint.plain) or not vocabulary.tokens.special.isdisjoint(hint.chat):
            raise ConceptError(f"The hint {sentence!r} has a special token, or one that the model lacks.")
        return hint

    def placed(self, prompt: Sequence[int], vocabulary: Vocabulary) -> list[int] | None:
        """The prompt with the hint at the end of the user's last message or, if it is no chat, in front."""
        place, hint = vocabulary.chat.end_of_message(prompt, vocabulary.tokens), self.chat
        if place is None:
            special = vocabulary.tokens.special
            place, hint = next((i for i, token in enumerate(prompt) if token not in special), len(prompt)), self.plain
        return [*prompt[:place], *hint, *prompt[place:]] if hint else None
