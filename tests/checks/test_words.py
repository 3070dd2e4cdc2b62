"""Which texts have a banned word, and when a growing text can tell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.checks.base import Passage
from frh_generate.checks.misspellings import Misspellings
from frh_generate.checks.words import Words
from frh_generate.lexicon.forms import forms_of


def found(word, text):
    finding = Words(forms_of(word)).scan(Passage(text), 0).found
    return finding and text[finding.start : finding.end]


SAME = {
    "Ford": ["ford", "FORD", "Fords", "Fórd", "Ｆｏｒｄ", "Fo\u00adrd", "Fo\u200brd", "F**or**d"],
    "e-mail": ["e‑mail", "e‐mail", "e–mail", "e mail", "E-Mails", "email", "e_mail"],
    "Red Bull": ["Red** Bull", "Red</b> <i>Bull", "Red\nBull", "Red-Bull", "RedBull", 'Red" Bull', "Red\xa0 Bull"],
    "don't": ["don’t", "DONʼT"],
    "child": ["children"],
    "delve": ["delves", "delved", "delving"],
    "run": ["ran"],
    "Straße": ["STRASSE"],
    "Москва": ["МОСКВА"],
    "كلب": ["كَلب"],
    "US": ["US"],
    "C++": ["c++"],
    "f*ck": ["f*ck"],
    "—": ["—"],
    "**": ["**"],
}


@pytest.mark.parametrize(("word", "form"), [(word, form) for word, forms in SAME.items() for form in forms])
@pytest.mark.parametrize("frame", ["{}", "So {}.", "(“{}”)", "2{}3", "l'{}", "{}'s", "my_{}-like"])
def test_the_same_word_is_found_in_any_spelling_and_setting(word, form, frame):
    assert found(word, frame.format(form)) in (form, form.rstrip("s"))


@pytest.mark.parametrize(
    ("word", "text"), [("猫", "我的猫很好"), ("咖啡", "喝咖啡吧"), ("😊", "a😊b"), ("서울", "서울에")]
)
def test_a_word_of_a_script_without_spaces_is_found_anywhere(word, text):
    assert found(word, text) == word


OTHER = {
    "Ford": ["Ashford", "Fordham", "afford", "forded"],
    "WA": ["was"],
    "HA": ["has"],
    "doe": ["does"],
    "new": ["news"],
    "Los": ["loses"],
    "Oman": ["omen"],
    "rise": ["a red rose"],
    "a part": ["apart", "a party", "a. Part"],
    "may be": ["maybe"],
    "por que": ["porque"],
    "re-sign": ["resign"],
    "Don": ["don't", "DON’T", "done"],
    "haven": ["haven't"],
    "re": ["we're"],
    "clock": ["o'clock"],
    "Java": ["JavaScript"],
    "Donald": ["McDonald"],
    "US": ["us"],
    "Red Bull": ["red. Bull", "red, bull", "red - bull"],
    "cafe": ["cafétéria"],
}


@pytest.mark.parametrize(("word", "text"), [(word, text) for word, texts in OTHER.items() for text in texts])
def test_a_different_word_is_never_found(word, text):
    assert found(word, f"So {text}.") is None


PIECES = [
    "don",
    "'",
    "t",
    "s",
    " ",
    "red",
    "bull",
    "**",
    "-",
    "é",
    "e",
    "\u0301",
    "猫",
    ".",
    "<b>",
    "<",
    "7",
    "\n",
    "o",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_a_growing_text_is_judged_as_the_whole_text_is(pieces):
    """Nothing is found early that later text undoes, and nothing is settled in which later text makes a word."""
    words, text = Words(["don", "red bull", "ée", "猫 s", "t"]), "".join(pieces)
    whole, start = words.scan(Passage(text), 0).found, 0
    for end in range(len(text) + 1):
        finding, start = words.scan(Passage(text[:end], is_final=end == len(text)), start)
        assert not whole or start <= whole.start
        if finding:
            break
    assert bool(finding) == bool(whole)


def test_a_word_that_the_prompt_finished_is_the_users_own_and_one_that_it_began_is_not():
    words = Words(["Los Angeles"])
    assert not words.scan(Passage("Los Angeles is", begin=11), 0).found
    assert words.scan(Passage("Los Angeles is", begin=3), 0).found[:2] == (0, 11)


@pytest.mark.parametrize(
    ("refused", "misspelt", "fine"),
    [
        (
            " Paris",
            [" Parris", " Pari", " P a r i s", " P-aris", "paris", "land", " theparis"],
            [" Lyon", " a city", "."],
        ),
        (" States", [" Staets"], [" Kingdom"]),
        (" horse", [" horze"], [" house"]),
        (" carpet", [" car pet"], [" car park"]),
        (" Python", [" Pyt", " PythonX"], [" PyTorch"]),
        (" 1999", [], [" 1998"]),
        (" mom", [" m0m", " momm"], [" mum", " mother"]),
        (" tax", [" taxx"], [" taxation", " levy"]),
        (" 咖啡", [" 咖"], [" 茶"]),
    ],
)
def test_what_replaces_a_word_may_not_be_that_word_misspelt_or_glued_on(smol, refused, misspelt, fine):
    check = Misspellings(refused, len("It is"), smol.concept.origin.identity.vocabulary.tokens.of_word)
    assert [text for text in misspelt + fine if check.scan(Passage(f"It is{text}"), 0).found] == misspelt


@pytest.mark.parametrize(
    ("words", "banned", "others"),
    [(["HTTP"], ["http", "HTTPs"], ["HTTPS"]), (["HTTP", "HTTPS"], ["HTTPS"], []), (["DOG"], ["dogs", "DOGS"], [])],
)
def test_an_acronyms_plural_is_not_another_acronym(words, banned, others):
    check = Words(form for word in words for form in forms_of(word))
    assert [text for text in banned + others if check.scan(Passage(text), 0).found] == banned
