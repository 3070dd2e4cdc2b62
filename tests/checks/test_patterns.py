"""Patterns against Python's own `re`, and those that would hang."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate import ConceptError
from frh_generate.checks import patterns as patterns_module
from frh_generate.checks.base import Passage
from frh_generate.checks.patterns import Patterns, clean_patterns

from .texts import pieces

PATTERNS = [
    r"a(?=b$)",
    r"b(?!$)",
    r"[$a]b\Z",
    r"\bab\b",
    r"a(?! b)c?",
    r"a[^.]{2,5} b",
    r"b$",
    r"^a b",
    r"(?<=a )b",
    r"(\w+) \1\b",
    r"é+\.",
    r"a(?=b c)",
    r"\bab\b.*",
    r"(?>abc|a)b.*",
    r"a.*+\n",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=2), st.text("abcAé .\n", max_size=10))
def test_a_growing_text_is_refused_just_if_the_whole_text_matches(sources, text):
    patterns, start = Patterns(sources), 0
    starts = [match.start() for source in sources if (match := re.search(source, text, re.IGNORECASE))]
    for end in range(len(text) + 1):
        finding, start = patterns.scan(Passage(text[:end], is_final=end == len(text)), start)
        assert start <= min(starts, default=end)
        if finding:
            break
    assert bool(finding) == bool(starts)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=3), pieces("a", "b", "ab", " ", "é", ".", "\n"))
def test_the_findings_of_any_text_advance_and_begin_where_a_growing_text_finds_one(sources, parts):
    patterns, text, start, last = Patterns(sources), "".join(parts), 0, 0
    for first, end, _ in (found := list(patterns.find_all(text))):
        assert last <= first < end <= len(text)
        last = end
    for end in range(len(text) + 1):
        finding, start = patterns.scan(Passage(text[:end], is_final=end == len(text)), start)
        if finding:
            break
    assert bool(finding) == bool(found)


def test_each_pattern_reads_a_finished_text_once_however_often_another_matches(monkeypatch):
    searches, timed = [], patterns_module._in_time
    monkeypatch.setattr(patterns_module, "_in_time", lambda *given: searches.append(given[0]) or timed(*given))
    assert len(list(Patterns([r"\d", "never"]).find_all("1 " * 5000))) == 5000
    assert searches == [r"\d", "never"]


@pytest.mark.parametrize(
    ("source", "matches", "others"),
    [
        (r"not only\W", ["Not only ", "NOT ONLY,"], ["not onlyx"]),
        (r"[A-Z]{3}", ["NASA"], ["nasa"]),
        (r"\p{Lu}{3}", ["NASA"], ["nasa"]),
        (r"(?-i:apple)", ["apple"], ["Apple"]),
        ("(?x) a b  # a comment", ["ab"], ["a b"]),
    ],
)
def test_a_pattern_ignores_case_unless_it_has_a_capital(source, matches, others):
    assert [text for text in matches + others if Patterns([source]).scan(Passage(text), 0).found] == matches


@pytest.mark.parametrize("source", [r"(?s)Paris.*", r"\bParis\b.*", r".*Paris\w*"])
def test_a_match_that_can_only_grow_is_found_at_once(source):
    assert Patterns([source]).scan(Passage("It is Paris and", is_final=False), 0).found


def test_a_match_inside_a_word_takes_back_the_whole_word_and_the_prompt_is_no_part_of_it():
    assert Patterns([r"ing\b"]).scan(Passage("sing: I am running", begin=5), 0).found[:2] == (11, 18)


@pytest.mark.parametrize("source", [r"(a|a|aa)+\1c", r"(?:(a*)\1*)*c", "(?R)c"])
def test_a_pattern_that_would_hang_is_an_error_that_names_it(source):
    with pytest.raises(ConceptError, match=re.escape(repr(source)) + " takes too long"):
        Patterns([source]).scan(Passage("a" * 200 + "bc"), 0)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["(a"], "isn't a regular expression"),
        (["a*"], "empty text"),
        (["(a{1000}){1000}"], "repeats"),
        (["(?x)(a{1000}) # \n{1000}"], "repeats"),
        (["(" * 22 + "a" + "+)" * 22], "repeats"),
        (["a{100000000}"], "repeats"),
        (["(" * 450 + "a" + ")" * 450], "isn't a regular expression"),
        (["a" * 1001], "1,000 characters"),
        (list(map(str, range(201))), "at most 200"),
        ("abc", "a list of patterns"),
        ([re.compile("a")], "must be a string"),
        ([], "empty"),
    ],
)
def test_a_bad_pattern_is_refused_at_once(given, cause):
    with pytest.raises(ConceptError, match=cause):
        clean_patterns(given)


def test_ordinary_patterns_with_many_repeats_are_taken():
    sound = [
        r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
        r"[\w.+-]+@\w+(\.\w+)+",
        r"(\d{4}[ -]){3}\d{4}",
        r"a{0,100000}b",
    ]
    assert clean_patterns(sound) == sound
