"""`frh probe` and `frh audit`."""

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
