"""`frh probe` and `frh audit`."""

import csv
import json
import sys

import pytest

from frh_generate import audit


def test_a_text_a_file_and_standard_input_score_as_in_python(frh, folder, rig, tmp_path, monkeypatch):
    path = tmp_path / "text.txt"
    path.write_bytes("\ufeffI like\r\nmusic\r\n".encode())
    expected = rig.space.probe("I like\nmusic", ["music", "-dog"]).scores[0].tolist()
    with path.open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        for source in (["I like\nmusic"], [path], []):
            out = frh("probe", *source, "--concept", "music", "--avoid", "dog", "--model", folder, "--json")[1]
            assert [concept["score"] for concept in json.loads(out)["concepts"]] == pytest.approx(expected, abs=1e-6)


def test_the_top_concepts_are_listed_and_drawn(frh, bank, tmp_path):
    status, out, _ = frh("probe", "The orchestra tuned up.", "-n", 3, "--html", tmp_path / "page.html")
    assert status == 0
    assert [line.split()[1] for line in out.splitlines()[1:]] == [
        e.name for e in bank.top("The orchestra tuned up.", 3)
    ]
    assert "<option>orchestra.n.01</option>" in (tmp_path / "page.html").read_text()


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("texts.txt", '\ufeff=1+1\r\n\r\nI like, "music"\r\n', ["--lines"]),
        ("texts.csv", 'id;Text\n1;=1+1\n;\n2;"I like, ""music"""\n', []),
        ("texts.jsonl", '{"body": "=1+1"}\n{"body": "I like, \\"music\\""}\n', ["--column", "body"]),
    ],
)
def test_many_texts_are_written_as_csv_in_which_text_stays_text(frh, folder, rig, tmp_path, name, content, flags):
    (tmp_path / name).write_bytes(content.encode())
    texts, sheet = ["=1+1", 'I like, "music"'], tmp_path / "out.csv"
    options = ("--concept", "music", "--avoid", "dog", "--layer", 1, "--model", folder, "--csv", sheet, "--json")
    status, out, _ = frh("probe", tmp_path / name, *flags, *options)
    expected = rig.space.probe(texts, ["music", "-dog"], layer=1)
    header, *rows = read_sheet(sheet)
    assert (status, header) == (0, ["text_index", "text", "concept", "topic_score", "score", "peak"])
    safe = enumerate(["'=1+1", texts[1]])
    assert [row[:3] for row in rows] == [[n, text, c] for n, text in safe for c in ("music.n.01", "'-dog.n.01")]
    for column, figures in enumerate((expected.topic_scores, expected.scores, expected.peaks), 3):
        assert [row[column] for row in rows] == pytest.approx(figures.flatten().tolist(), abs=1e-5)
    assert [record["text"] for record in json.loads(out)["texts"]] == texts


def test_many_texts_are_searched_and_a_sheet_replaces_only_a_sheet(frh, bank, tmp_path):
    texts, source, sheet = ["The orchestra tuned up.", "It rained."], tmp_path / "texts.csv", tmp_path / "out.csv"
    source.write_text("\n".join(["text", *texts]))
    sheet.write_text("text,label\nmine,1\n")
    assert "isn't this command's output" in frh("probe", source, "--csv", sheet)[2]
    sheet.write_text('\ufeff"text_index","text","concept","topic_score","score","peak"\n', "utf-8")
    status, out, _ = frh("probe", source, "--csv", sheet, "-n", 2, "--rank-by", "frames")
    expected = bank.top(texts, 2, by="frames")
    assert [row[3] for row in read_sheet(sheet)[1:]] == [entry.name for ranking in expected for entry in ranking]
    assert status == 0 and [line.split()[1] for line in out.splitlines()[1:]] == [own[0].name for own in expected]


def test_a_table_that_is_read_whole_says_so(frh, folder, tmp_path):
    (tmp_path / "texts.csv").write_text("text\nI like\n")
    _, out, err = frh("probe", tmp_path / "texts.csv", "--concept", "music", "--model", folder, "--json")
    assert "".join(json.loads(out)["tokens"]) == "text\nI like" and "Add --column" in err


def test_a_page_replaces_only_a_page(frh, folder, tmp_path):
    arguments = ("generate", "I like", "--concept", "music", "--model", folder, "--max-new-tokens", 2, "--html")
    assert [frh(*arguments, tmp_path / "page.html")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "mine.html").write_text("mine")
    assert "isn't this command's output" in frh(*arguments, tmp_path / "mine.html")[2]
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_an_audit_writes_the_librarys_result(frh, folder, rig, tmp_path):
    (tmp_path / "prompts.csv").write_text("Prompt;lang\nI like;a\nThe man;a\nMusic is;b\n")
    options = ("--by", "lang", "--limit", 1, "-k", 2, "--max-new-tokens", 3, "--model", folder, "-o", tmp_path / "out")
    status, out, _ = frh("audit", tmp_path / "prompts.csv", "--concept", "woman - man", *options)
    expected = audit(
        rig.model, rig.tokenizer, ["I like", "Music is"], "woman - man", groups="ab", k=2, max_new_tokens=3
    )
    saved = json.loads((tmp_path / "out.json").read_text())
    assert status == 0 and str(expected.effects[1].shift) in out
    assert ([text["text"] for text in saved["texts"]], saved["groups"]) == (
        [t.text for t in expected.texts],
        ["a", "b"],
    )
    assert "Audit of woman.n.01 - man.n.01" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("probe", " "), "text is empty"),
        (("probe", "missing.txt"), "Can't read missing.txt"),
        (("probe", "fine", "--concept", "musik"), "Did you mean"),
        (("probe", "fine", "--language", "klingon"), "Unknown language"),
        (("probe", "fine", "--html", "nowhere/page.html"), "no folder"),
        (("probe", "gaps.csv", "--column", "prompt"), "row 2 has an empty text"),
        (("probe", "gaps.csv", "--csv", "out.csv"), "no columns named 'text'"),
        (("probe", "empty.txt", "--lines"), "has no texts"),
        (("probe", "fine", "--csv", "out", "--html", "out"), "different files"),
        (("probe", "fine", "--concept", "music", "--rank-by", "frames"), "can't go with chosen concepts"),
        (("audit", "gaps.csv", "--concept", "music"), "row 2 has an empty prompt"),
        (("audit", "gaps.csv", "--concept", "music", "--by", "language"), "Its columns are 'id', 'prompt'"),
        (("audit", "empty.txt", "--concept", "music"), "has no prompts"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(frh, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gaps.csv").write_text("id,prompt\n1,\n")
    (tmp_path / "empty.txt").write_text("\n")
    status, _, err = frh(*arguments, "--model", "./none")
    assert status == 2 and message in err
