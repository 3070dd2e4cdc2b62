"""What a model writes when it can't write a word: that word misspelt, cut short, spaced out or glued on."""

from collections.abc import Callable
from difflib import SequenceMatcher

import regex

from ..lexicon.forms import is_word
from .base import Finding, Passage, Scan
from .folding import LETTER, fold, fold_character, kind_before

_ALIKE = 0.55  # difflib's ratio from which what isn't a word reads as a misspelling
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(rf"{_UNSPACED}|(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}\p{{N}}])+")


class Misspellings:
    """Judges only the text from character `place` on, where `refused` was taken back.

    `token_of` gives the one token that spells a word, if the model has one.
    """

    def __init__(self, refused: str, place: int, token_of: Callable[[str], int | None]) -> None:
        self._target, self._place, self._token_of = fold("".join(_WORD.findall(refused))), place, token_of
        self._is_apart = fold_character(refused[0])[1] != LETTER

    def scan(self, passage: Passage, start: int) -> Scan:
        text, place, clean = passage.text, self._place, Scan(None, len(passage.text))
        if not self._target:
            return clean
        if self._is_apart and text[place:] and kind_before(text, place) == fold_character(text[place])[1] == LETTER:
            return Scan(Finding(place, len(text), "misspelling"), place)
        written, are_words = "", True
        for match in _WORD.finditer(text, place):
            if match.end() == len(text) and not passage.is_final:
                break
            written, are_words = written + fold(match[0]), are_words and self._is_word(match[0])
            if written == self._target or (not are_words and self._is_alike(written)):
                return Scan(Finding(place, match.end(), "misspelling"), place)
            if len(written) >= len(self._target):
                return clean
        return clean if passage.is_final else Scan(None, place)

    def _is_word(self, word: str) -> bool:
        """The tokenizer knows names that the dictionary lacks, such as `PyTorch`, but also the starts of words."""
        is_token = self._token_of(word) is not None and not self._target.startswith(fold(word))
        return is_token or word.isdigit() or is_word(fold(word))

    def _is_alike(self, written: str) -> bool:
        target, ratio = self._target, SequenceMatcher(None, written, self._target).ratio()
        return ratio >= _ALIKE or target in written or target.startswith(written)
