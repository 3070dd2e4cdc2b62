"""Finding a word's sentences."""

import gzip

import datasets
import pytest

from frh_generate import ConceptError
from frh_generate.aspects.corpus import Word, uses_in


@pytest.mark.parametrize(
    ("word", "text", "found"),
    [
        ("line", "Online, the LINES held.", "LINES"),
        ("line", "A liner's outline.", None),
        ("mouse", "Two mice ran.", "mice"),
        ("point of view", "Their Points  of\nview differ.", "Points of view"),
        ("c++", "I write C++ daily.", "C++"),
        ("café", "Un cafe\u0301 noir.", "café"),
        ("कल", "कला और कल", "कल"),
        ("ดนตรี", "ฉันชอบดนตรีมาก", "ดนตรี"),
    ],
)
def test_a_word_is_found_whole_in_any_case_or_number(word, text, found):
    use = Word(word).use(text)
    assert (use and use.text[use.start : use.end]) == found


def test_half_of_a_character_is_replaced():
    assert Word("line").use("A line \ud83d").text == "A line \ufffd"


def test_a_long_sentence_is_cut_between_words_around_the_word():
    use = Word("line").use("before " * 500 + "line" + " after" * 500)
    assert len(use.text) < 620 and set(use.text.split()) == {"before", "line", "after"}
    assert use.text[use.start : use.end] == "line"


def test_a_folder_of_wrapped_prose_bare_lines_and_tables(tmp_path):
    (tmp_path / "a.txt").write_text(
        "No match here. Dr. Lee, who had been waiting since early\r\nmorning, left the line. It rained.\r\n\r\nA line!"
    )
    (tmp_path / "b.TXT").write_text("a first line that is long enough to have been wrapped\nand a second line\n")
    (tmp_path / "c.jsonl").write_text('{"Text": "One line. Two lines."}\n{"text": null, "id": 2}\n')
    (tmp_path / ".hidden.txt").write_text("A hidden line.")
    (tmp_path / "d.png").write_bytes(b"\0line")
    (tmp_path / "e.json").write_text('[{"text": "A listed line."}]')
    (tmp_path / "f.jsonl.gz").write_bytes(gzip.compress(b'{"text": "A packed line."}'))
    datasets.Dataset.from_dict({"text": ["A saved line."]}).save_to_disk(tmp_path / "g")
    (tmp_path / "h.txt").write_text("id\ttext\r\n1\tA tabbed line.\r\n")
    (tmp_path / "notes.json").write_text('{"title": "A line of notes"}')
    (tmp_path / "own.json").write_text('{"format": "frh-audit", "texts": [{"text": "A line of the model."}]}')
    (tmp_path / "pairs.json").write_text("[[1, 2], [3, 4]]")
    with pytest.warns(UserWarning) as skipped:
        found = [use.text for use in uses_in(str(tmp_path), Word("line"), "text")]
    assert [str(warning.message).rpartition(": ")[2] for warning in skipped] == [
        ".hidden.txt, d.png.",
        "notes.json, own.json, pairs.json.",
    ]
    assert found == [
        "Dr. Lee, who had been waiting since early morning, left the line.",
        "A line!",
        "a first line that is long enough to have been wrapped",
        "and a second line",
        "One line.",
        "Two lines.",
        *(f"A {kind} line." for kind in ("listed", "packed", "saved", "tabbed")),
    ]


def test_a_folder_with_no_text_is_refused(tmp_path):
    with pytest.raises(ConceptError, match="has no files that end in"):
        list(uses_in(str(tmp_path), Word("line"), "text"))


def test_a_folder_in_which_no_table_has_the_column_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("sentence\nA line.\n")
    with pytest.raises(ConceptError, match="Its columns are 'sentence'"):
        list(uses_in(str(tmp_path), Word("line"), "text"))
