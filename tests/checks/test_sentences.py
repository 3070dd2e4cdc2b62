"""Splitting a text into sentences."""

from itertools import accumulate, islice

import pytest
from hypothesis import given, settings

from frh_generate.checks.sentences import LONGEST, sentence_end, sentences
from frh_generate.checks.spans import content_spans

from .texts import pieces

TEXTS = pieces(
    "rice", "Dr", "A", "।", "123", ".", "!", "。", ":", "\n", "\r\n", " ", '"', "猫", "long " * 31, "x" * 149
)


def spans(text):
    """No text has more sentences than characters, so an endless loop fails the test, and doesn't fill the memory."""
    return list(islice(sentences(text), len(text) + 1))


@pytest.mark.parametrize("ending", [".\n", "\n", ".\r\n", "。", "！", "."])
def test_a_text_may_end_where_its_last_sentence_does(ending):
    text = f"Boil the rice{ending}"
    assert [text[start:end].strip() for start, end in spans(text) if text[start:end].strip()] == [text.strip()]


@settings(max_examples=500)
@given(TEXTS)
def test_sentences_advance_and_cover_the_text(parts):
    found = spans(text := "".join(parts))
    assert "".join(text[start:end] for start, end in found) == text
    assert all(0 < end - start <= LONGEST + 1 for start, end in found)


@settings(max_examples=500)
@given(TEXTS)
def test_a_growing_text_has_the_sentences_of_the_whole(parts):
    whole, ends = "".join(parts), [0]
    for text, is_final in [*((text, False) for text in accumulate(parts)), (whole, True)]:
        while len(ends) <= len(whole) + 1 and (end := sentence_end(text, ends[-1], is_final)):
            ends.append(end)
    assert ends[1:] == [end for _, end in spans(whole)]


@given(TEXTS)
def test_content_words_lie_in_their_sentence_in_order(parts):
    found = list(content_spans(text := "".join(parts)))
    assert all(0 <= start < end <= len(text) and any(map(str.isalpha, text[start:end])) for start, end in found)
    assert [end for _, end in found] == sorted(end for _, end in found)


@pytest.mark.parametrize(
    "parts",
    [
        ["Prof. Lane comes at 9 a.m. sharp."],
        ["Add 2 tbsp. of sugar.", " Then stir."],
        ['"Really?" she asked.', " Yes."],
        ["घर है।", " जल है।"],
        ["ما هذا؟", " كتاب."],
        ["It is done.", "\n", "then we left."],
    ],
)
def test_a_sentence_ends_at_any_script_s_stop_but_not_at_an_abbreviation(parts):
    text = "".join(parts)
    assert [text[start:end] for start, end in spans(text)] == parts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("7-Eleven, H&M and 3M sell 12 of them", ["7-Eleven", "H&M", "3M", "sell"]),
        ("我推荐Honda的车", ["我", "推", "荐", "Honda", "的", "车"]),
        ("ホンダの車", ["ホンダ", "の", "車"]),
        ("THE Toyota-Subaru DOESN'T run C++", ["Toyota", "Subaru", "run", "C++"]),
        ("The fire bill has an interest system", ["fire", "bill", "interest", "system"]),
    ],
)
def test_words_depend_on_no_capital_space_or_script(text, words):
    assert [text[start:end] for start, end in content_spans(text)] == words
