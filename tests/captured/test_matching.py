"""The matcher on the device against the one on the host, on texts that are cut into tokens anywhere."""

import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.head.tokens import Tokens
from frh_generate.lexicon import wordnet
from frh_generate.steering.captured.matching import Matchers
from frh_generate.steering.captured.text import Text
from frh_generate.steering.captured.vocabulary import TokenTables
from frh_generate.steering.text.folding import fold
from frh_generate.steering.text.matcher import Matcher

LISTS = [["café", "house", "car", "Los Angeles", "don't", "Straße"], ["cafés", "los", "猫", "😊", "서울", "c++", "a1"]]
PARTS = [*sum(LISTS, []), "CAFÉ", "cafe\u0301", "ware", "is", "the", "LOS\xa0 \nangeles", "ﷺ", "½", "\u200b", "s", "7"]
PARTS += [" ", " ", ".", "’", "Is"]
BROKEN = [b"\xe7\x8c", b"\x80", b"\xff", b"\xe0\x80", b"\xf0\x9f"]
SPECIAL = 0

texts = st.lists(st.sampled_from([part.encode() for part in PARTS] + BROKEN), min_size=4, max_size=16).map(b"".join)


def cut(text, seed):
    chance, pieces = random.Random(seed), []
    while text:
        size = chance.choice([0, 1, 1, 2, 3, 5, 9, 20])
        pieces += [text[:size]] + [None] * (chance.random() < 0.05)
        text = text[size:]
    return pieces


def essence(spot):
    return set(spot.begun), set(spot.whole), spot.kind, spot.pending


@settings(max_examples=80)
@given(texts, st.integers(0, 999))
def test_each_token_leaves_both_matchers_in_the_same_spot(text, seed):
    pieces = cut(text, seed)
    tokens = Tokens([b"<s>", *(piece or b"" for piece in pieces)], frozenset([SPECIAL]), frozenset([SPECIAL]), None)
    ids = [SPECIAL if piece is None else token for token, piece in enumerate(pieces, 1)]
    own = [Matcher(map(fold, words), tokens) for words in LISTS]
    matchers = Matchers(TokenTables(torch.device("cpu"), tokens, len(tokens.data) + 1), [own])
    spots = [matcher.after(ids[: seed % 3]) for matcher in own]
    carried = Text.of([spots], matchers.salts, matchers.longest)
    for token in ids[seed % 3 :]:
        for begin in (False, True):
            expected = [matcher.feed(spot, token, begin) for matcher, spot in zip(own, spots, strict=True)]
            for before in (Text.of([spots], matchers.salts, matchers.longest), carried):
                seen = matchers.feed(before, torch.tensor([token]), begin)
                assert list(map(essence, seen.text.spots([own])[0])) == [essence(each.spot) for each in expected]
                assert seen.ended.sum((0, 2, 3)).tolist() == [len(each.ended) for each in expected]
                assert seen.closed[0].tolist() == [bool(each.closed) for each in expected]
        spots, carried = [each.spot for each in expected], seen.text


@pytest.mark.parametrize("ending", ["", "s", "es", "ed", "ing", "er", "men"])
def test_all_forms_are_the_texts_that_have_senses(ending, forms):
    words = ["warehouse", "goose", "geese", "ga", "carry", "carri", "wo", "hot dog", "gave up", "coats of arms", "xq"]
    for text in (word + ending for word in [*words, *random.Random(0).sample(sorted(forms)[::500], 10)]):
        assert (text in forms) == bool(wordnet.senses(text)), text


@pytest.fixture(scope="module")
def forms():
    return set(wordnet.all_forms())
