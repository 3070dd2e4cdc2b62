"""What the default rule knows of a wanted term: the forms of its words, and the tokens that write them."""

from bisect import bisect_left
from collections import defaultdict

from ...checks.folding import fold
from ...concepts.term import Term
from ...head.tokens import Tokens
from ...lexicon.morphology import inflections
from ...memo import remembered
from ..nearness import shares


class Wanted:
    """A text is compared as `key` gives it. A share says how far a word stands for the term."""

    def __init__(self, term: Term, tokens: Tokens) -> None:
        word_shares = shares(term, tokens)
        cased = {word: _cased([word, *inflections(word, term.part_of_speech)]) for word in term.words}
        self.forms = {key(form.encode()) for forms in cased.values() for form in forms}
        # Inflections are made by rule. One that the vocabulary has no token for may be no word at all.
        firsts = [(tokens.of_word(form), word_shares[fold(word)]) for word, forms in cased.items() for form in forms]
        # For each start of a word, the tokens that go on with it, each with its place in the word and its share.
        self.sequels: dict[bytes, dict[int, tuple[int, float]]] = defaultdict(dict)
        for ids in term.spellings:
            share, data = word_shares.get(fold(tokens.text(*ids)), 1.0), b""
            firsts.append((ids[0], share))
            for place, token in enumerate(ids[1:], 1):
                data += tokens.read(ids[place - 1])
                options = self.sequels[key(data)]
                options[token] = max((place, share), options.get(token, (0, 0.0)))
        self.firsts = dict(sorted((token, share) for token, share in firsts if token is not None))
        self._sorted = sorted({*self.forms, *self.sequels})

    def begins_word(self, start: bytes) -> bool:
        place = bisect_left(self._sorted, start)
        return place < len(self._sorted) and self._sorted[place].startswith(start)


def key(data: bytes) -> bytes:
    return data.lower().lstrip()


def _cased(forms: list[str]) -> set[str]:
    return {case for f in forms for case in (f, f.lower(), f[:1].upper() + f[1:], f.title(), f.upper())}


def wanted_of(term: Term, tokens: Tokens) -> Wanted:
    return remembered(term, (Wanted, tokens), lambda: Wanted(term, tokens))
