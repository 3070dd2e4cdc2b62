"""What the default rule knows of one term: the forms of its words, how to write them, and the tokens near it."""

import math
import re
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.head import Head
from ...head.tokens import Tokens
from ...lexicon import wordnet
from ...lexicon.descriptions import DESCRIPTION
from ...lexicon.families import Family, can_be_banned, is_kind_of
from ...lexicon.words import is_unspaced
from ..text.avoided import Avoided
from ..text.folding import fold, fold_character
from ..text.index import index_of
from ..text.matcher import Matcher

Start = tuple[str, bytes]  # the folded start of a word, and the bytes of an unfinished character after it

# The share of the push for a synset's later lemma that usually means something else (`java`) or is rare.
MINOR_LEMMA = 0.5
NEAR_FROM = 3.0  # deviations: chance puts one token in a thousand this near
NEAR_FULL = 8.0  # deviations: as near as a term's inflections and closest kin are
# Endings that keep a word's meaning, as in `musical` and `doggy`. With any other, as in `carpenter`, it is a new word.
_ENDING = re.compile(r"|e?s|.?(ed|ing|ers?|y|ies?|ics?|i?c?al(s|ly)?|ians?|ists?|ism|ish|ly|ous|ful|less|like|ness)")
_SUMMED = 2048  # token vectors held at a time


class Lexis:
    """Each part is worked out on first use, so an avoided term pays nothing for what only a wanted one needs."""

    def __init__(self, term: Term, head: Head, is_avoided: bool, spared: frozenset[str]) -> None:
        """`spared` are folded words that the family doesn't ban."""
        self._spared = spared
        self._tokens, self._spellings = head.vocabulary.tokens, term.spellings
        self._left_out, self._part = term.left_out, term.part_of_speech
        self._is_described = is_avoided and term.kind == DESCRIPTION and len(term.words) > 1
        self._label = term.label
        self._inflected = {word: [word, *wordnet.inflections(word, term.part_of_speech)] for word in term.words}
        self._shares = {fold(word): 1.0 for word in term.words}
        for word in term.words[1:] if wordnet.is_synset(term.name) else ():
            senses = wordnet.senses(word)
            if term.name in senses and (senses[0] != term.name or _own_token(self._tokens, word) is None):
                self._shares[fold(word)] = MINOR_LEMMA
        self._own = Matcher(self._shares, self._tokens)
        self.nearness = self._nearness(head)  # [size]: cosines with the term's one-token words, in standard deviations
        self._family = self._sorted(term.family) if is_avoided else Family()
        self.has_family = any(self._family)

    @cached_property
    def forms(self) -> list[str]:
        """The words and their inflections."""
        return _joined([*(form for forms in self._inflected.values() for form in forms), *self._left_out])

    @cached_property
    def sure_forms(self) -> list[str]:
        """What is avoided anywhere. A description's single words say too little: `chains` isn't `supply chains`."""
        return _joined([self._label]) if self._is_described else self.forms + self._forms_of(self._family.sure)

    @cached_property
    def doubtful_forms(self) -> list[str]:
        """What is avoided where the subject is in play."""
        return self.forms if self._is_described else self._forms_of(self._family.doubtful)

    @cached_property
    def avoided(self) -> Avoided:
        return Avoided(self.sure_forms, self._tokens)

    def _forms_of(self, words: tuple[str, ...]) -> list[str]:
        kept = [word for word in words if fold(word) not in self._spared]
        inflected = (form for word in kept for form in (f"{word}s", *wordnet.inflections(word, self._part)))
        return _joined([*kept, *(form for form in inflected if can_be_banned(form) and fold(form) not in self._spared)])

    @cached_property
    def folded(self) -> frozenset[str]:
        """Each form, as it is matched."""
        return frozenset(map(fold, [*self.forms, *map(self._text, self._spellings)]))

    @cached_property
    def firsts(self) -> dict[int, float]:
        """The tokens that begin a word, each with its share of the push."""
        pushed = [(ids[0], self._share(ids)) for ids in self._spellings]
        for word, forms in self._inflected.items():
            # Inflections are made by rule. One that the vocabulary has no token for may be no word at all.
            cased = {case for f in forms for case in (f, f.lower(), f[:1].upper() + f[1:], f.title(), f.upper())}
            found = (_own_token(self._tokens, text) for text in cased)
            pushed += [(token, self._shares[fold(word)]) for token in found if token is not None]
        return dict(sorted(pushed))

    @cached_property
    def sequels(self) -> dict[Start, dict[int, tuple[int, float]]]:
        """For each start of a word, the tokens that go on with it, each with its place in the word and its share."""
        sequels: dict[Start, dict[int, tuple[int, float]]] = defaultdict(dict)
        for ids in self._spellings:
            share, data = self._share(ids), b""
            for place, token in enumerate(ids[1:], 1):
                data += self._tokens.read(ids[place - 1])
                text = data.decode(errors="ignore")
                folded = "".join(fold_character(character)[0] for character in text).lstrip()
                options = sequels[folded, data[len(text.encode()) :]]
                options[token] = max((place, share), options.get(token, (0, 0.0)))
        return dict(sequels)

    def _text(self, ids: tuple[int, ...]) -> str:
        return b"".join(map(self._tokens.read, ids)).decode(errors="replace")

    def _share(self, ids: tuple[int, ...]) -> float:
        return self._shares.get(fold(self._text(ids)), 1.0)

    def _sorted(self, family: Family) -> Family:
        """The model overrules WordNet on a one-token word: `cur` is far from `dog`, and `beef` is near `meat`."""
        sure: list[str] = []
        doubtful: list[str] = []
        is_known = bool(self.nearness.any())
        for words, least in ((family.sure, NEAR_FROM), (family.doubtful, NEAR_FULL)):
            for word in words:
                token = _own_token(self._tokens, word) if is_known else None
                is_sure = words is family.sure if token is None else self.nearness[token] >= least
                (sure if is_sure else doubtful).append(word)
        return Family(tuple(sure), tuple(doubtful))

    def _nearness(self, head: Head) -> Tensor:
        """Only whole words count: the neighbours of `flat` say nothing of `flat white`."""
        whole = [ids for ids in self._spellings if len(ids) == 1]
        if not whole:
            return torch.zeros(head.vocabulary.size)
        total = torch.zeros(len(head.whitening.mean))
        for start in range(0, len(whole), _SUMMED):
            part = whole[start : start + _SUMMED]
            total += torch.tensor(list(map(self._share, part))) @ head.token_vectors([ids[0] for ids in part])
        index = index_of(self._tokens)
        nearness = math.sqrt(len(total)) * head.cosines(unit_rows(total)) * index.starts_word
        near = (nearness > NEAR_FROM).nonzero().flatten().tolist()
        nearness[[token for token in near if self._merely_starts_alike(index.texts[token].strip())]] = 0
        return nearness

    def _merely_starts_alike(self, text: str) -> bool:
        """Whether a token is only the start of one of the words, or only starts with one."""
        rests = [text[end:] for end in range(1, len(text) + 1) if text[:end] in self._shares]
        rests += [word[len(text) :] for word in self._own.starting_with(text) if " " not in word]
        return bool(rests) and not is_unspaced(text) and not any(map(_ENDING.fullmatch, rests))


def _own_token(tokens: Tokens, word: str) -> int | None:
    return tokens.ids.get((word if is_unspaced(word) else f" {word}").encode())


def _joined(forms: list[str]) -> list[str]:
    """A phrase also counts when it is hyphenated or run together."""
    phrases = [parts for form in forms if len(parts := re.split("[ _-]", form)) > 1 and all(parts)]
    return forms + [joint.join(parts) for parts in phrases for joint in (" ", "-", "_", "")]


def _spared(avoided: Term, wanted: list[Term]) -> frozenset[str]:
    """The wanted words, and the families of those that are kinds of the avoided term: `cat - animal` keeps `kitten`."""
    if not avoided.family_languages:
        return frozenset()
    words = [part for term in wanted for word in term.words for part in (word, *word.split())]
    narrower = [term for term in wanted if term.family_languages and is_kind_of(term.name, avoided.name)]
    return frozenset(map(fold, [*words, *(word for term in narrower for part in term.family for word in part)]))


_known: WeakKeyDictionary[Term, dict[bool, tuple[Tokens, frozenset[str], Lexis]]] = WeakKeyDictionary()


def lexis(term: Term, head: Head, is_avoided: bool, wanted: list[Term]) -> Lexis:
    """`wanted` are the wanted terms of the same concept."""
    spared = _spared(term, wanted) if is_avoided else frozenset()
    tokens, was_spared, known = _known.setdefault(term, {}).get(is_avoided, (None, None, None))
    if known is None or tokens is not head.vocabulary.tokens or was_spared != spared:
        known = Lexis(term, head, is_avoided, spared)
        _known[term][is_avoided] = head.vocabulary.tokens, spared, known
    return known
