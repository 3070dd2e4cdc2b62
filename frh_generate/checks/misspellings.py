"""What a model writes when it can't write a word: that word misspelt, cut short, spaced out or glued on."""

from difflib import SequenceMatcher

import regex

from ..lexicon.forms import is_word
from .base import Finding, Passage, Scan
from .folding import LETTER, fold, fold_character, kind_before

# difflib's ratios from which a text reads as a misspelling. `Stated` has 0.83 with `States`, and `mum` 0.67 with `mom`.
_ALIKE_WORD, _ALIKE_NON_WORD = 0.8, 0.55
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(rf"{_UNSPACED}|(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}\p{{N}}])+")


class Misspellings:
    """Judges only the text from character `place` on, where `refused` was taken back."""

    def __init__(self, refused: str, place: int) -> None:
        self._target, self._place = fold("".join(_WORD.findall(refused))), place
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
            word = fold(match[0])
            written, are_words = written + word, are_words and is_word(word)
            if self._is_alike(written, are_words):
                return Scan(Finding(place, match.end(), "misspelling"), place)
            if len(written) >= len(self._target):
                return clean
        return clean if passage.is_final else Scan(None, place)

    def _is_alike(self, written: str, are_words: bool) -> bool:
        target, ratio = self._target, SequenceMatcher(None, written, self._target).ratio()
        if are_words:
            return ratio >= _ALIKE_WORD
        return ratio >= _ALIKE_NON_WORD or target in written or target.startswith(written)
