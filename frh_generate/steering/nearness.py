"""The tokens that lie near a term in the head's space."""

import math
import re
from bisect import bisect_left

import torch
from torch import Tensor

from ..checks.folding import fold
from ..concepts.term import Term
from ..geometry.frames import unit_rows
from ..head.head import Head
from ..head.tokens import Tokens
from ..lexicon import wordnet
from ..lexicon.words import is_unspaced
from ..memo import remembered

NEAR_FROM = 3.0  # deviations: chance puts one token in a thousand this near
NEAR_FULL = 8.0  # deviations: as near as a term's inflections and closest kin are
# The share of a synset's later lemma that usually means something else (`java`) or is rare.
MINOR_LEMMA = 0.5
# Endings that keep a word's meaning, as in `musical` and `doggy`. With any other, as in `carpenter`, it is a new word.
_ENDING = re.compile(r"|e?s|.?(ed|ing|ers?|y|ies?|ics?|i?c?al(s|ly)?|ians?|ists?|ism|ish|ly|ous|ful|less|like|ness)")
_SUMMED = 2048  # token vectors held at a time


def nearness(term: Term, head: Head) -> Tensor:
    """[vocabulary size]: cosines with the term's one-token words, in standard deviations of a random direction's."""
    return remembered(term, (nearness, head.identity.key), lambda: _measured(term, head))


def shares(term: Term, tokens: Tokens) -> dict[str, float]:
    """How far each folded word stands for the term."""
    found = {fold(word): 1.0 for word in term.words}
    for word in term.words[1:] if wordnet.is_synset(term.name) else ():
        senses = wordnet.senses(word)
        if term.name in senses and (senses[0] != term.name or tokens.of_word(word) is None):
            found[fold(word)] = MINOR_LEMMA
    return found


def _measured(term: Term, head: Head) -> Tensor:
    """Only whole words count: the neighbours of `flat` say nothing of `flat white`."""
    tokens, whole = head.vocabulary.tokens, [ids[0] for ids in term.spellings if len(ids) == 1]
    if not whole:
        return torch.zeros(head.vocabulary.size)
    word_shares, total = shares(term, tokens), torch.zeros(len(head.whitening.mean))
    for start in range(0, len(whole), _SUMMED):
        part = whole[start : start + _SUMMED]
        total += torch.tensor([word_shares.get(fold(tokens.text(token)), 1.0) for token in part]) @ head.token_vectors(
            part
        )
    found = math.sqrt(len(total)) * head.cosines(unit_rows(total)) * torch.tensor(tokens.starts_word)
    near = {token: fold(tokens.text(token)) for token in (found > NEAR_FROM).nonzero().flatten().tolist()}
    words = sorted(word_shares)
    found[[token for token, text in near.items() if _merely_starts_alike(text, words)]] = 0
    return found


def _merely_starts_alike(text: str, words: list[str]) -> bool:
    """Whether a token is only the start of one of the sorted words, or only starts with one."""

    def starting_with(start: str) -> list[str]:
        return words[bisect_left(words, start) : bisect_left(words, start + "\U0010ffff")]

    rests = [text[end:] for end in range(1, len(text) + 1) if starting_with(text[:end])[:1] == [text[:end]]]
    rests += [word[len(text) :] for word in starting_with(text) if " " not in word]
    return bool(rests) and not is_unspaced(text) and not any(map(_ENDING.fullmatch, rests))
