"""Lists of words, and telling a word from a path."""

import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate import ConceptError
from frh_generate.cli.arguments import parse
from frh_generate.io.paths import looks_like_path
from frh_generate.io.word_lists import read_word_list
from frh_generate.io.word_text import split_words

from ..checks.texts import pieces

WORDS = ["café", "flat white"]


@pytest.mark.parametrize(
    "text", ["café\nflat white\n", "\ufeffcafé\r\n\r\nflat white", '"café";"flat white";', "café,,\r,\r flat white\t"]
)
def test_a_word_list_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "words").write_bytes(text.encode())
    assert read_word_list(str(tmp_path / "words")) == ["café", "flat white"]


@pytest.mark.parametrize(
    ("data", "message"), [("café".encode("cp1252"), "UTF-8"), (b"t\0e\0a\0", "UTF-8"), (b'"tea', "quotes")]
)
def test_an_unreadable_word_list_says_why(tmp_path, data, message):
    (tmp_path / "words").write_bytes(data)
    with pytest.raises(ConceptError, match=message):
        read_word_list(str(tmp_path / "words"))


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.csv", "word,count\ncafé,12\nflat white,7\n", None),
        ("a.csv", "word，count\ncafé，12\nflat white，7\n", None),
        ("a.txt", "id, drink\n1, café\n2, flat white\n", "drink"),
        ("a.csv", "café\nflat white\n", None),
        ("a.txt", "count\tterm\r\n12\tcafé\r\n7\tflat white\r\n", None),
        ("a.csv", "drink;count\ncafé;12\n;0\nflat white;7\n", "Drink"),
        ("a.json", json.dumps(WORDS, indent=2), None),
        ("a.json", '[["café", 0.5], ["flat white", 2e-3]]', None),
        ("a.json", '{"words": [["café"], ["flat white"]]}', None),
        ("a.txt", '{"café": 12, "flat white": 7}', None),
        ("a.json", '{"words": {"café": 0.9, "flat white": 0.5}, "version": 1}', None),
        ("a.json", json.dumps({"name": "Drinks", "banned": WORDS}), "banned"),
        ("a.json", pd.DataFrame({"word": WORDS}).to_json(), None),
        ("a.txt", "café\t12\nflat white\t0.7", None),
        ("a.csv", "sep=;\nword;count\ncafé;12\nflat white;7\n", None),
        ("a.csv", "word,count\n- café,12\n“flat white”,7\n", None),
        ("a.txt", json.dumps(WORDS), None),
        ("a.json", json.dumps({"drinks": WORDS}), None),
        ("a.json", json.dumps({"drinks": WORDS, "foods": ["egg", "jam"]}), "drinks"),
        ("a.jsonl", "\n".join(json.dumps({"word": word, "count": 1}) for word in WORDS), None),
    ],
)
def test_words_come_from_a_table_or_from_json(tmp_path, name, text, column):
    (tmp_path / name).write_bytes(text.encode())
    assert read_word_list(str(tmp_path / name), column) == WORDS


def test_words_come_from_a_workbook_with_or_without_a_heading(tmp_path):
    pd.DataFrame({"count": [12, 7], "Word": WORDS}).to_excel(tmp_path / "a.xlsx", index=False)
    pd.DataFrame({"word": WORDS}).to_excel(tmp_path / "b.xlsx", index=False, header=False)
    assert read_word_list(str(tmp_path / "a.xlsx")) == read_word_list(str(tmp_path / "b.xlsx")) == WORDS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "drink,count\ncafé,12\ntea,7", "--words-column"),
        ("a.csv", "word,count\n", "only a header"),
        ("a.csv", "Report\nword,count\ntea,7", "The header must come first"),
        ("a.json", '[{"drink": "tea", "count": 1}]', "--words-column"),
        ("a.txt", '["tea", "café",]', "start as JSON does"),
        ("a.json", '{"words": {"tea": 0.9}, "phrases": {"flat white": 0.5}}', "flat list"),
        ("a.json", '{"tea": {"weight": 0.9}, "café": {"weight": 0.5}}', "flat list"),
        ("a.json", '{"words": ["tea", "café"], "cliches": ["hidden gem"]}', "flat list"),
        ("a.json", '{"words": {"tea": 1}, "cliches": {"hidden gem": 2}, "version": 1}', "flat list"),
        ("a.json", '{"words": ["tea"], "cliches": {"hidden gem": 2}}', "flat list"),
        ("a.json", '{"verbs": ["brew"], "nouns": ["tea", "café"]}', "flat list"),
        ("a.md", "| Word | Use instead |\n|---|---|\n| tea | water |\n| café | milk |", "table's row"),
        ("a.md", "- tea (a drink)\n- café: the same\n- cola → water\n- milk", "entry with a note"),
        ("a.txt", "Rome\nOslo\nParis (city)\nBern", r"'Paris \(city\)' may be an entry with a note"),
        ("a.csv", "brand,country\nNike,US\nPuma,Germany", "--words-column"),
        ("a.txt", "brand,country\nNike,US\nPuma,Germany", "--words-column"),
        ("a.txt", "Brand, Country\nNike, US\nPuma, Germany", "--words-column"),
        ("a.tsv", "Nike\tUS\nPuma\tGermany", "--words-column"),
        ("a.csv", "tea,latte\nmocha,cola\n", "give each a line"),
        ("a.json", '{"words": ["tea", "café"], "cliches": ["hidden gem", "cosy"]}', "flat list"),
        ("a.txt", "Puma\n" * 12 + "Nike, Adidas\nAsics", "'Nike, Adidas' may be one entry or several"),
        ("a.txt", "took a deep breath\n" * 12 + "Nike, Adidas\nAsics", "'Nike, Adidas' may be one entry or several"),
        ("a.txt", "milk\npeanuts, tree nuts\nsoy", "may be one entry or several"),
        ("a.txt", "Earth, Wind & Fire\nABBA", "may be one entry or several"),
        ("a.txt", "  120 delve\n   12 realm\n   40 foster", "begins each line"),
        ("a.md", "| Word |\n|---|\n| delve |", "Markdown table"),
        ("a.txt", "dog 12\ncat 40\nrat 7", "may be a count or a part of the entry"),
    ],
)
def test_a_list_that_could_be_read_in_two_ways_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(ConceptError, match=message):
        read_word_list(str(tmp_path / name))


def test_a_row_that_sums_the_others_is_no_word(tmp_path):
    for last, words in ((19, ["Shell", "Esso"]), (5, ["Shell", "Esso", "Total"])):
        (tmp_path / "a.csv").write_text(f"word,count\nShell,12\nEsso,7\nTotal,{last}\n")
        assert read_word_list(str(tmp_path / "a.csv")) == words


def test_no_word_is_silently_taken_for_a_heading(tmp_path):
    (path := tmp_path / "a.csv").write_text("word,sentence,paragraph\n")
    assert read_word_list(str(path)) == ["word", "sentence", "paragraph"]
    path.write_text("Term\nsemester\nexam\n")
    with pytest.warns(UserWarning, match="'Term', is taken as a heading"):
        assert read_word_list(str(path)) == ["semester", "exam"]


@pytest.mark.parametrize("text", ["drink,price\ntea,cheap\n", "tea\ncoffee\n"])
def test_a_named_column_that_a_text_file_lacks_is_refused(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(ConceptError, match="no column 'drinks'"):
        read_word_list(str(tmp_path / "a.txt"), "drinks")


def test_a_system_message_can_be_a_slash_command():
    assert parse(["generate", "Hi", "--system", "/no_think"]).system == "/no_think"


MODELS = ["Boeing 737", "iPhone 15", "Airbus 320", "Xbox 360", "Fiat 500", "Pixel 8", "Porsche 911", "Windows 11"]
MODELS += ["Peugeot 208", "PlayStation 5"]
PHONES = [f"iPhone {number}" for number in range(16, 4, -1)]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "\n".join(MODELS), MODELS),
        ("a.csv", "\n".join(MODELS), MODELS),
        ("a.txt", "\n".join(PHONES), PHONES),
        ("a.txt", "Apple, Inc.\nGoogle\nTesla, Inc.", ["Apple, Inc.", "Google", "Tesla, Inc."]),
        ("a.txt", "Apple, Inc., Google, 10,000 Maniacs", ["Apple, Inc.", "Google", "10,000 Maniacs"]),
        ("a.txt", 'Rome\n"Paris, Texas"\n"Dune: Part Two"', ["Rome", "Paris, Texas", "Dune: Part Two"]),
        ("a.txt", "Nike, Adidas\nPuma, Asics\nFila", ["Nike", "Adidas", "Puma", "Asics", "Fila"]),
        ("a.txt", "Nike, Adidas\nPuma, Asics", ["Nike", "Adidas", "Puma", "Asics"]),
        ("a.txt", ";;;;\n; A lexicon, by its makers\n;\n\nabound\nace", ["abound", "ace"]),
        (
            "a.txt",
            "took a deep breath\nsaid, voice low\nher eyes lit up",
            ["took a deep breath", "said, voice low", "her eyes lit up"],
        ),
        ("a.csv", "word|severity\ndamn|1\nheck|2", ["damn", "heck"]),
        ("a.txt", "damn\nsh|t", ["damn", "sh|t"]),
        ("a.txt", "delve:12\nrealm:5", ["delve", "realm"]),
        ("a.txt", "-Nike\n-Puma", ["Nike", "Puma"]),
        ("a.txt", "1.Nike\n2.Puma", ["Nike", "Puma"]),
        ("a.txt", "a) _Nike_\nb) Puma", ["Nike", "Puma"]),
        ("a.txt", "1、可乐\n2、雪碧", ["可乐", "雪碧"]),
        ("a.txt", "Nike, Adidas, and Puma", ["Nike", "Adidas", "Puma"]),
        ("a.txt", "1,4-dioxane\n2,4-D\n$1,500", ["1,4-dioxane", "2,4-D", "$1,500"]),
        ("a.csv", ",brand\n0,Nike\n1,Puma", ["Nike", "Puma"]),
        ("a.csv", "name,count\nNike,3\nPuma,1", ["Nike", "Puma"]),
        ("a.csv", "Brand\nNike\nPuma", ["Nike", "Puma"]),
        ("a.csv", "Nike,12,0.5\nPuma,7,0.1", ["Nike", "Puma"]),
    ],
)
def test_each_entry_is_read_whole(tmp_path, name, text, words):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_word_list(str(tmp_path / name)) == words


def test_no_sheet_of_a_workbook_is_dropped(tmp_path):
    def saved(name, **sheets):
        with pd.ExcelWriter(tmp_path / name) as book:
            for title, columns in sheets.items():
                pd.DataFrame(columns).to_excel(book, sheet_name=title, index=False)
        return str(tmp_path / name)

    assert read_word_list(saved("a.xlsx", one={"word": ["café"]}, two={"n": [1], "Words": ["flat white"]})) == WORDS
    path = saved("b.xlsx", one={"drink": ["café"]}, notes={"by": ["Ann"]}, two={"Drink": ["flat white"]})
    assert read_word_list(path, "drink") == WORDS
    with pytest.raises(ConceptError, match="has the sheets 'one', 'notes', 'two'"):
        read_word_list(path)
    with pytest.raises(ConceptError, match="no column"):
        read_word_list(path, "food")


@settings(max_examples=500)
@given(pieces("tea", "Nike", ",", ";", '"', "\n", "\r\n", " ", "\t", "7", "- ", "# ", "[", "]", "“", "”", "(", ")"))
def test_any_text_gives_entries_that_it_has_or_is_refused(parts):
    with suppress(ConceptError):
        entries = split_words(text := "".join(parts))
        assert all(entry and set(entry) <= set(text + '",') for entry in entries)


@given(st.lists(st.text(st.characters(categories=["L"]), min_size=1), min_size=1), st.sampled_from(["\n", ", ", "；"]))
def test_words_of_any_script_come_back_as_they_were(words, separator):
    assert split_words(separator.join(words)) == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("咖啡，拿铁、摩卡；茶", ["咖啡", "拿铁", "摩卡", "茶"]),
        ('"a; b"，"c，d"; 12" disc; 7" disc', ["a; b", "c，d", '12" disc', '7" disc']),
        ('["a, b", "c"]', ["a, b", "c"]),
        ("[sic], word", ["[sic]", "word"]),
    ],
)
def test_typed_words(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(
    "text",
    [
        "- café\n  * flat white\n",
        "1. café\n2) flat white",
        "•café\n- [ ] flat white",
        "café\t12\r\nflat white\t7\r\n",
        "“café”, ‘flat white’",
        "1. **café**\n2. `flat white`",
        "« café »\n'flat white'",
        "# Drinks, and, later, snacks\n#\ncafé  # it's \"hot, or cold\n---\n## More\n// still, more\nflat white",
    ],
)
def test_a_pasted_list_loses_its_bullets_quotes_counts_and_comments(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    assert read_word_list(str(tmp_path / "a.txt")) == split_words(text) == WORDS


def test_a_word_may_look_like_a_comment_or_a_bullet():
    words = ["C#", "#metoo", "F# minor", "-ism", "3.5 inch", "'tis", "rock 'n' roll", "the “best”", "https://a.example"]
    assert split_words("\n".join(words)) == words
    assert split_words("“yes, and”, but") == ["yes, and", "but"]


def test_a_comma_that_leads_into_a_clause_is_part_of_its_entry(tmp_path):
    words = [*(f"word {number}" for number in range(10)), "slowly, but surely", '"she whispered']
    (tmp_path / "a.txt").write_text("\n".join(words))
    assert read_word_list(str(tmp_path / "a.txt")) == words


def test_a_path_is_told_from_a_word_or_a_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    paths = ["a.docx", "My notes.TXT", "in/a", "in/my own notes.txt", "out/a.bak", "./a", "~/a", "/a/b", "C:\\a\\b"]
    others = ["AC/DC", "24/7", "node.js", "example.com/page", "Please open the file notes.txt", "/ is a slash", ".txt"]
    assert [argument for argument in paths + others if looks_like_path(argument)] == paths


def test_counts_comments_and_separators_never_stay_in_an_entry(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_word_list(str(tmp_path / name))

    assert read("a.txt", "dog\t1,234\nslowly, but surely\t2") == ["dog", "slowly, but surely"]
    assert read("a.txt", "狗，\n猫、\n" * 5) == ["狗", "猫"] * 5
    assert read("a.txt", "Boeing 747\nApollo 11") == ["Boeing 747", "Apollo 11"]
    with pytest.warns(UserWarning, match="taken as a count"):
        assert read("a.txt", "".join(f"hidden {c} {900 - n}\n" for n, c in enumerate("abcdefghij")))[3] == "hidden d"
    with pytest.warns(UserWarning, match="taken as a heading"):
        assert read("a.csv", "# Pets\nword\ndog  # and its plural\ncat") == ["dog", "cat"]


@pytest.mark.parametrize(
    "text", ["café: 0.5\nflat white: 2", "café = 1\nflat white=2", "- café (0.5)\n- flat white (7)"]
)
def test_a_weight_after_a_mark_is_left_out(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    with pytest.warns(UserWarning, match="taken as a count"):
        assert read_word_list(str(tmp_path / "a.txt")) == WORDS


def test_brackets_and_colons_inside_an_entry_are_no_note():
    assert split_words('401(k), 12:30, "Paris (city)", e-mail') == ["401(k)", "12:30", "Paris (city)", "e-mail"]
