"""Exceptions to a ban, on a text that grows."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.checks.allowed import Excepting
from frh_generate.checks.base import Passage
from frh_generate.checks.words import Words

from .texts import pieces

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


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("rice milk", []),
        ("Rice-milks", []),
        ("rice\n\nmilk", ["milk"]),
        *((f"rice{gap}milk", ["milk"]) for gap in ("\n", "\r", "\t", "<br>")),
        ("* rice\n* milk", ["milk"]),
    ],
)
def test_an_exception_has_a_bans_forms_and_never_spans_two_lines(rig, text, found):
    [checked] = rig.space.check([text], -rig.space.from_words(["milk"]).allowing(["rice milk"]))
    assert [own.text for own in checked.found] == found


@settings(max_examples=300)
@given(pieces("milk", "oat", "thistle", " ", "\n", "-", "s", "%20"))
def test_any_growing_text_is_judged_as_the_whole_is(parts):
    text, start, found = "".join(parts), 0, None
    for length in range(len(text) + 1):
        found, start = CHECK.scan(Passage(text[:length], 0, length == len(text)), start)
        if found:
            break
    assert found == next(CHECK.find_all(text), None)


def test_an_exception_for_one_form_leaves_the_ban_on_the_others(rig):
    [checked] = rig.space.check(
        "I make it, made it and am making it.", -rig.space.from_words(["make"]).allowing(["made"])
    )
    assert [own.text for own in checked.found] == ["make", "making"]
