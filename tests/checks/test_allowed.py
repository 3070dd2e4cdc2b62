"""Exceptions to a ban, on a text that grows."""

import re

from hypothesis import given
from hypothesis import strategies as st

from frh_generate.checks.allowed import Excepting
from frh_generate.checks.base import Passage
from frh_generate.checks.words import Words

CHECK = Excepting(Words(["milk"]), Words(["oat milk", "milk thistle"]))


@given(st.lists(st.sampled_from(["milk", "oat", "goat", "thistle", "this", "milky,", "tea."]), max_size=7))
def test_a_growing_text_gives_the_first_word_that_no_allowed_phrase_covers(words):
    text, start, found = " ".join(words), 0, None
    expected = re.search(r"(?<!\boat )\bmilk\b(?! thistle\b)", text)
    for length in range(len(text) + 1):
        found, start = CHECK.scan(Passage(text[:length], 0, length == len(text)), start)
        if found:
            break
    assert (found and found[:2]) == (expected and expected.span())
