"""Which texts have a banned word, and when a growing text can tell."""

from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.checks.base import Passage
from frh_generate.checks.misspellings import Misspellings
from frh_generate.checks.required import Required, missing
from frh_generate.checks.words import Words

from .texts import pieces


def found(word, text):
    finding = Words([word]).scan(Passage(text), 0).found
    return finding and text[finding.start : finding.end]


SAME = {
    "Ford": ["ford", "FORD", "Fords", "Fórd", "Ｆｏｒｄ", "Fo\u00adrd", "Fo\u200brd", "F**or**d"],
    "e-mail": ["e‑mail", "e‐mail", "e–mail", "e mail", "E-Mails", "email", "e_mail"],
    "Red Bull": ["Red** Bull", "Red</b> <i>Bull", "Red\nBull", "Red-Bull", "RedBull", 'Red" Bull', "Red\xa0 Bull"],
    "don't": ["don’t", "DONʼT"],
    "child": ["children"],
    "delve": ["delves", "delved", "delving"],
    "run": ["ran"],
    "leverage": ["leveraging", "leverages"],
    "Leverage": ["leveraged"],
    "LEVERAGE": ["leveraging"],
    "showcase": ["showcased", "showcasing"],
    "showcasing": ["showcase", "showcases"],
    "sparkle": ["sparkling"],
    "make": ["made"],
    "made": ["making"],
    "rise": ["rose"],
    "vlog": ["vlogging", "vlogged"],
    "gamified": ["gamify", "gamifying"],
    "almonds": ["almond"],
    "NUTS": ["nut"],
    "tomatoes": ["tomato"],
    "children": ["child"],
    "people": ["person"],
    "cheap": ["cheaper", "cheapest"],
    "happiest": ["happy", "happier"],
    "scam": ["scammed", "scamming"],
    "dox": ["doxxed"],
    "API": ["APIs"],
    "APIs": ["API"],
    "chili": ["chilies"],
    "it is important to note": ["It's important to note", "it was important to note"],
    "don't panic": ["do not panic"],
    "Dunkin' Donuts": ["Dunkin Donuts", "Dunkin’ Donuts"],
    "Yahoo!": ["Yahoo"],
    "Yum! Brands": ["Yum! Brands", "Yum Brands"],
    "Nike®": ["Nike"],
    "[free shoes]": ["free shoes"],
    "Apple Inc.": ["Apple, Inc"],
    "I'm sorry but": ["I'm sorry, but"],
    "f`6`x": ["f`6`x"],
    "Sony": ["Sonys"],
    "LLMs": ["LLM"],
    "take a deep breath": ["took a deep breath", "taking a deep breath"],
    "eyes sparkled with mischief": ["eye sparkles with mischief"],
    "McDonald's": ["McDonalds", "McDonald’s", "Mc Donalds"],
    "Levis": ["Levi's"],
    "Domino's": ["Dominos"],
    "Barnes and Noble": ["Barnes & Noble", "Barnes&Noble", "Barnes &amp; Noble"],
    "AT&T": ["AT & T", r"AT\&T", "at and t"],
    "Dr Pepper": ["Dr. Pepper", "Dr.Pepper"],
    "St. Louis": ["St Louis"],
    "JP Morgan": ["J.P. Morgan", "J. P. Morgan", "JPMorgan"],
    "U.S.A.": ["USA"],
    "Apple, Inc.": ["Apple Inc", "Apple, Inc"],
    "HubSpot": ["Hub Spot", "hub-spot"],
    "LinkedIn": ["Linked In"],
    "Walmart": ["Wal-Mart", "Wal Mart"],
    "GPT4": ["GPT-4", "GPT 4"],
    "GPT-4": ["GPT4"],
    "كتاب": ["كتـــاب"],
    "Nestlé": [r"Nestl\u00e9", r"\u004eestle", "Nestl&eacute;", "Nestl&#233;", "Nestl%C3%A9"],
    "Coca Cola": ["Coca&nbsp;Cola", "Coca%20Cola", "Coca+Cola", r"Coca\nCola", "Coca®-Cola", "Coca\r\nCola"],
    "😊": [r"\ud83d\ude0a", "%F0%9F%98%8A"],
    "Straße": ["STRASSE"],
    "Москва": ["МОСКВА"],
    "كلب": ["كَلب"],
    "US": ["US"],
    "C++": ["c++"],
    "f*ck": ["f*ck"],
    "red.\u035b bull": ["red.\u035b bull"],
    "—": ["—"],
    "**": ["**"],
}


@pytest.mark.parametrize(("word", "form"), [(word, form) for word, forms in SAME.items() for form in forms])
@pytest.mark.parametrize("frame", ["{}", "So {}.", "(“{}”)", "2{}3", "l'{}", "{}'s", "my_{}-like", r"a\n{}", "a%2C{}"])
def test_the_same_word_is_found_in_any_spelling_and_setting(word, form, frame):
    text = frame.format(form).replace("43", "4x")  # or its number would be another
    assert found(word, text) in (form, form.rstrip("s"), form.removesuffix("'s"))


@pytest.mark.parametrize(
    ("word", "text"), [("猫", "我的猫很好"), ("咖啡", "喝咖啡吧"), ("😊", "a😊b"), ("서울", "서울에")]
)
def test_a_word_of_a_script_without_spaces_is_found_anywhere(word, text):
    assert found(word, text) == word


OTHER = {
    "Ford": ["Ashford", "Fordham", "afford"],
    "WA": ["was"],
    "HA": ["has"],
    "doe": ["does"],
    "new": ["news"],
    "Los": ["loses"],
    "Oman": ["omen"],
    "rose": ["prices are rising"],
    "liver": ["we live"],
    "Mars": ["it was marred"],
    "UPS": ["up"],
    "SAT": ["please sit"],
    "So,": ["it is so"],
    "A*": ["a cat"],
    "car": ["she cared"],
    "ear": ["an earring"],
    "evening": ["even"],
    "goods": ["the best"],
    "hi": ["his"],
    "Meta": ["I met a man"],
    "meat": ["see me at noon"],
    "Shell": ["she'll"],
    "we'll": ["well"],
    "U.S.": ["us"],
    "LinkedIn": ["linked in the text"],
    "iPhone": ["I phone"],
    "12": ["1-2", "1 2", "1.2"],
    "GPT-3.5": ["GPT-35"],
    "New York": ["New Yorker"],
    "and": ["&"],
    "ice cream": ["* ice\n* cream", "- ice\n- cream", "ice\n\ncream", "ice\r\n\r\ncream", "<li>ice</li><li>cream"],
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


ENTRIES = ["don", "red bull", "ée", "猫 s", "t", "Dr. No", "R&B", "GPT4", "**"]
TEXTS = pieces(
    *("don", "'", "t", "s", " ", "red", "bull", "**", "-", "é", "e", "\u0301", "猫", ".", "<b>", "<", "4", "\n", "o"),
    *("Dr", "No", "R", "&", "amp;", "B", "GPT", "\\", "n", "u00e9", "%", "20", "\ud800"),
)


@settings(max_examples=1000)
@given(TEXTS, st.lists(st.text(min_size=1, max_size=4), max_size=2))
def test_a_growing_text_is_judged_as_the_whole_text_is(parts, others):
    """Nothing is found early that later text undoes, and nothing is settled in which later text makes a word."""
    words, text = Words(ENTRIES + others), "".join(parts)
    whole, start = words.scan(Passage(text), 0).found, 0
    for end in range(len(text) + 1):
        finding, later = words.scan(Passage(text[:end], is_final=end == len(text)), start)
        assert start <= later <= (whole.start if whole else end)
        if finding:
            break
        start = later
    assert bool(finding) == bool(whole)


@settings(max_examples=300)
@given(TEXTS)
def test_the_findings_of_a_text_advance_and_leave_none_between_them(parts):
    words, text, last = Words(ENTRIES), "".join(parts), 0
    for start, end, _ in islice(words.find_all(text), len(text) + 1):
        assert last <= start < end <= len(text)
        last = end
    assert not words.scan(Passage(text), last).found


@settings(max_examples=1000)
@given(TEXTS)
def test_any_entry_is_found_in_its_own_text(parts):
    entry = " ".join("".join(parts).replace("\ud800", "").split())
    assert Words([entry]).is_empty or found(entry, entry)


@pytest.mark.parametrize(
    ("word", "text", "is_there"),
    [
        ("tomatoes", "Slice one tomato.", True),
        ("cheap", "This one is cheaper.", True),
        ("7UP", "Have a 7 Up.", True),
        ("WA", "It was late.", False),
        ("WA", "Perth is in WA.", True),
    ],
)
def test_a_required_word_has_the_forms_of_a_banned_one(word, text, is_there):
    assert bool(found(word, text)) == (not missing([Required.of(word)], text)) == is_there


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
    check = Words(words)
    assert [text for text in banned + others if check.scan(Passage(text), 0).found] == banned
