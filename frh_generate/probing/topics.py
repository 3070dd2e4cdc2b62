"""What a whole text is about, as one unit vector that can be compared with any concept's meaning."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

import regex
import torch
from torch import Tensor

from ..concepts.meanings import Meanings
from ..geometry.frames import unit_rows
from ..geometry.precision import full_precision
from ..lexicon.descriptions import is_content_word
from .reader import Reader, Stretch, neutral_texts

# The weights of a topic's parts: the model's answer to the question, its mean feature vector, and the text's words.
_PARTS = 1.0, 0.5, 0.75
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?!['’]t\b)")
_LONGEST_WORD = 60
_MOST_WORDS = 200  # of a text
_GROUP = 64  # texts whose words are looked up together


class Reading:
    """One pass over some texts, which gives their feature vectors and then their topics."""

    def __init__(self, reader: Reader, meanings: Meanings, texts: list[str]) -> None:
        self.texts, self.ids = texts, reader.encode(texts)
        self._reader, self._meanings = reader, meanings
        self._totals, self._answers = torch.zeros(2, len(texts), len(reader.head.whitening.mean))

    def stretches(self, rows: int, calibrate: bool) -> Iterator[Stretch]:
        """As `Reader.stretches`. The question follows each text in the same pass, unseen by its tokens."""
        origin = self._reader.neutral_feature if calibrate else 0
        for text, start, features, lead in self._reader.stretches(self._reader.asked(self.ids), rows):
            self._answers[text] = features[-1]
            if len(own := features[: max(0, len(self.ids[text]) - start)]) > lead:
                self._totals[text] += own[lead:].sum(0)
                yield Stretch(text, start, own - origin, lead)

    def topics(self, calibrate: bool = True) -> Tensor:
        """[texts, d], once `stretches` has run out. `calibrate` takes from each part its value on neutral text."""
        words = self._words(self.texts)
        parts = [self._answers, self._totals / torch.tensor(list(map(len, self.ids)))[:, None], words]
        if calibrate:
            neutral_words = self._words(neutral_texts()).mean(0) * words.any(-1, keepdim=True)
            origins = self._reader.neutral_answer, self._reader.neutral_feature, neutral_words
            parts = [part - origin for part, origin in zip(parts, origins, strict=True)]
        return unit_rows(torch.stack([w * unit_rows(part) for w, part in zip(_PARTS, parts, strict=True)]).sum(0))

    def _words(self, texts: list[str]) -> Tensor:
        """[texts, d]: the sum of the meanings of each one's words, at unit length."""
        sums = []
        for start in range(0, len(texts), _GROUP):
            counts = list(map(words_in, texts[start : start + _GROUP]))
            places = {word: place for place, word in enumerate({word: None for own in counts for word in own})}
            vectors = self._meanings.of_words(list(places))
            for own in counts:
                weights = torch.tensor(list(own.values())).sqrt()
                sums.append((weights[:, None] * vectors[[places[word] for word in own]]).sum(0))
        return unit_rows(torch.stack(sums))


def word_scores(texts: list[list[str]], meanings: Meanings, concepts: Tensor) -> Iterator[Tensor]:
    """[tokens, concepts] for each text's tokens: the cosines of the content word that each is part of, or zeros."""
    for first in range(0, len(texts), _GROUP):
        found = [(own, list(_content_words("".join(own)))) for own in texts[first : first + _GROUP]]
        words = list({word: None for _, spans in found for word, _, _ in spans})
        known = dict(zip(words, cosines(meanings.of_words(words), concepts), strict=True))
        for pieces, spans in found:
            ends, scores = list(accumulate(map(len, pieces))), torch.zeros(len(pieces), len(concepts))
            for word, start, end in spans:
                scores[bisect_right(ends, start) : bisect_left(ends, end) + 1] = known[word]
            yield scores


def words_in(text: str) -> dict[str, int]:
    """The counts of its commonest content words."""
    return dict(Counter(word for word, _, _ in _content_words(text)).most_common(_MOST_WORDS))


def _content_words(text: str) -> Iterator[tuple[str, int, int]]:
    for match in _WORD.finditer(text):
        if (len(word := match[0][:_LONGEST_WORD]) > 2 or not word.isascii()) and is_content_word(word):
            yield word, *match.span()


def phrases_in(text: str) -> list[str]:
    """Each run of two or three words with no punctuation or short function word in it, the commonest first."""
    found: Counter[str] = Counter()
    for clause in regex.split(r"[^\p{L}\p{M}\s]+", text.lower()):
        words = clause.split()
        runs = (words[start : start + size] for size in (2, 3) for start in range(len(words) - size + 1))
        found.update(" ".join(run) for run in runs if all(len(w) > 3 or is_content_word(w) for w in run))
    return [phrase for phrase, _ in found.most_common()]


def cosines(topics: Tensor, meanings: Tensor) -> Tensor:
    """[topics, meanings]."""
    with full_precision(topics.device):
        return (topics @ meanings.T).clamp(-1, 1)
