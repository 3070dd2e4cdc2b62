"""What every command does with files, paths, absurd numbers and control characters."""

import gzip
import io
import json
import os
import shutil
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
import torch

from frh_generate.cli.terminal import visible

V1 = Path(__file__).parents[1] / "formats" / "v1"
PROMPTS = ["I like", "We saw"]
ESCAPES = "\x1b]0;TITLE\x07\x1b[31mred\x9b"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("p.txt").write_text("\n".join(PROMPTS))


@pytest.mark.parametrize("name", ["t.txt", "t.json", "t.jsonl.gz", "t.xlsx", "t.arrow", "saved"])
def test_each_command_reads_each_format(frh, folder, name):
    table = pd.DataFrame({"id": [1, 2], "text": PROMPTS})
    {
        "t.txt": lambda: table.to_csv(name, sep="\t", index=False, encoding="utf-16"),
        "t.json": lambda: table.to_json(name, orient="records", indent=2),
        "t.jsonl.gz": lambda: table.to_json(name, orient="records", lines=True),
        "t.xlsx": lambda: table.to_excel(name, index=False),
        "t.arrow": lambda: table.to_feather(name),
        "saved": lambda: datasets.Dataset.from_pandas(table).save_to_disk(name),
    }[name]()
    options = (name, "--column", "text", "--words", name, "--words-column", "text", "--model", folder)
    assert frh("run", *options, "--max-new-tokens", 1, "-o", "out")[0] == 0
    rows = list(map(json.loads, Path("out").read_bytes().splitlines()))
    assert [(row["text"], row["concept_name"]) for row in rows] == [(text, "I like, We saw") for text in PROMPTS]
    assert [entry["text"] for entry in json.loads(frh("probe", *options, "--json")[1])["texts"]] == PROMPTS
    if name == "t.xlsx":  # an audit is slow
        assert frh("audit", *options, "--max-new-tokens", 1, "--no-guidance")[0] == 0
        assert json.loads(Path("audit.json").read_bytes())["prompts"] == PROMPTS


def test_a_rating_sheet_is_scored_however_it_was_saved(frh):
    sheet = pd.read_csv(V1 / "aspects-match.csv", dtype=str, keep_default_na=False)
    sheet.to_excel("sheet.xlsx", index=False)
    sheet.to_csv("sheet.txt", sep="\t", index=False, encoding="utf-16")
    scores = json.loads(frh("ratings", V1 / "aspects.json", "sheet.xlsx", "sheet.txt", "--json")[1])
    assert [score["correct"] for score in scores.values()] == [0.75, 0.75]


def test_aspects_names_what_it_skips(frh):
    Path("in/a.jsonl.gz").write_bytes(gzip.compress(b'{"text": "One line."}'))
    Path("in/b.docx").touch()
    error = frh("aspects", "line", "in", "--model", "./none")[2]
    assert "frh: warning: Skipped in in, as hidden, or not a text or table: b.docx." in error


RUN = ("run", "p.txt", "-o", "out", "--concept", "music")
GENERATE = ("generate", "I like", "--concept", "music")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("generate", "I", "--words", "in/missing.json"), "No such file"),
        (("generate", "I", "--words", "my own list of words.txt"), "No such file"),
        (("generate", "I", "--words", "in/"), "is a folder"),
        (("generate", "I", "--examples", "in/missing.xlsx"), "No such file"),
        (("generate", "I", "--avoid", "in/missing"), "no concept file"),
        (("generate", "I", "--description", "in/missing.txt"), "takes the text itself"),
        (("concepts", "--words", "./missing", "--save", "c"), "No such file"),
        (("probe", "in/missing.docx"), "No such file"),
        (("probe", "in"), "No such file. It is a folder"),
        (("audit", "--fillers", "women=in/missing.json", "--concept", "music"), "No such file"),
        (("aspects", "line", "in/missing.xlsx"), "No such file"),
        (("run", "in", "-o", "out", "--concept", "music"), "is a folder"),
        ((*GENERATE, "--words-column", "word"), "needs a table of words"),
        ((*GENERATE, "--chat", "--system", "p.txt"), "takes the text itself"),
        ((*GENERATE, "--temperature", "1e-40"), "temperature must be 0"),
        ((*GENERATE, "--concept", "1e39 * dog"), "at most 1,000,000"),
        ((*GENERATE, "--html", "x" * 300), "too long"),
        ((*RUN, "--temperature", "1e-45"), "temperature must be 0"),
        ((*RUN, "--batch-size", 10**18), "from 1 to 1000000"),
        ((*RUN, "--max-new-tokens", 10**9), "from 1 to 1000000"),
        ((*RUN, "-o", "in"), "isn't a plain file"),
        (("audit", "--batch-size", 10**18), "from 1 to 1000000"),
        (GENERATE, "there is no such folder"),
    ],
)
def test_a_missing_file_or_an_absurd_number_is_refused_at_once(frh, arguments, message):
    status, out, error = frh(*arguments, "--model", "./none")
    assert (status, out) == (2, "") and message in error.splitlines()[-1]
    assert sorted(os.listdir()) == ["in", "p.txt"]


def test_what_only_resembles_a_path_is_a_word(frh, folder):
    arguments = ("--words", "AC/DC", "node.js", "in", "a.txt,", "--save", "c", "--json", "--model", folder)
    _, out, error = frh("concepts", *arguments)
    assert json.loads(out)["words"] == ["AC/DC", "node.js", "in", "a.txt"] and "not as the folder" in error


def test_generate_stops_at_the_context(frh, folder, rig):
    status, out, error = frh(*GENERATE, "--max-new-tokens", 10**9, "--explain", "--json", "--model", folder)
    assert status == 0 and "stops at the model's context of 128" in error
    assert len(json.loads(out)["trace"]) == 128 - len(rig.tokenizer.encode("I like"))


def test_a_damaged_checkpoint_and_a_lack_of_memory_get_one_message(frh, folder, monkeypatch):
    shutil.copytree(folder, "model")
    Path("model/tokenizer.json").write_text("{}")
    status, _, error = frh(*GENERATE, "--model", "model")
    assert status == 2 and "Can't load model" in error
    monkeypatch.setattr("frh_generate.cli.generate.run", lambda _: torch.empty(2**60))
    status, _, error = frh(*GENERATE)
    assert status == 2 and "Memory ran out" in error


def test_output_is_utf8_whatever_the_platforms_encoding(frh, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert frh("concepts", "dog", "--language", "tha")[0] == 0
    assert "หมา" in written.getvalue().decode()


@pytest.mark.parametrize(
    "arguments",
    [
        ("generate", ESCAPES, "--max-new-tokens", 2, "--explain"),
        ("concepts", "--save", "c"),
        ("probe", "I like"),
        ("audit", "p.txt", "--max-new-tokens", 1, "--no-guidance"),
        ("run", f"{ESCAPES}.txt", "-o", "out"),
        ("probe", "I like", f"--{ESCAPES}"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_control_characters_are_shown_as_text(frh, folder, monkeypatch, arguments):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    Path("words.txt").write_text(f'"{ESCAPES}"\nblue', "utf-8")
    shown = "".join(frh(*arguments, "--words", "words.txt", "--model", folder)[1:])
    assert "\\x1b[31mred\\u009b" in shown and not set(shown) & set("\x07\x9b") and "\x1b]" not in shown


def test_json_means_the_same_when_it_is_shown():
    text = "".join(map(chr, range(0x2100)))
    assert json.loads(visible(json.dumps(text, ensure_ascii=False))) == text
