"""Files as people save them."""

import datasets
import pytest

from frh_generate import ConceptError
from frh_generate.io.tables import read_columns

ROWS = [["Hello, world", "007"], ["ดนตรี; NA", "2024-01-01"]]


def read(path, content, names=("prompt", "id")):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row.cells for row in read_columns(str(path), names)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,prompt\n007,"Hello, world"\n2024-01-01,ดนตรี; NA\n'),
        ("a.CSV", '\ufeff;\r\n ID ;Prompt;\r\n\r\n007;Hello, world;\r\n;;\r\n2024-01-01;"ดนตรี; NA";'),
        ("a.csv", "id\tprompt\r007\tHello, world\r2024-01-01\tดนตรี; NA\r"),
        ("a.tsv", "id\tprompt\n007\tHello, world\n2024-01-01\tดนตรี; NA\n"),
        ("a.jsonl", '\ufeff{"id":"007","prompt":"Hello, world"}\r\n\r\n{"ID":"2024-01-01","Prompt":"ดนตรี; NA","x":[]}'),
    ],
)
def test_every_form_gives_the_same_rows(tmp_path, name, content):
    assert read(tmp_path / name, content) == ROWS


def test_plain_text_is_a_column_of_lines(tmp_path):
    assert read(tmp_path / "a.txt", "\ufeffone, two\r\n \r\nthree", ["prompt"]) == [["one, two"], ["three"]]


def test_parquet_and_the_hub(tmp_path, monkeypatch):
    table = datasets.Dataset.from_list([{"prompt": prompt, "id": key} for prompt, key in ROWS])
    table.to_parquet(tmp_path / "a.parquet")
    assert [row.cells for row in read_columns(str(tmp_path / "a.parquet"), ["prompt", "id"])] == ROWS
    hub = {("owner/set", "de"): {"test": [], "train": table}}
    monkeypatch.setattr(datasets, "load_dataset", lambda *key, streaming: hub[key])
    assert [row.cells for row in read_columns("owner/set:de", ["prompt", "id"])] == ROWS
    with pytest.raises(ConceptError, match="its splits are test, train"):
        list(read_columns("owner/set:de:dev", ["prompt"]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,question\n1,x\n", "no columns named 'prompt'. Its columns are 'id', 'question'"),
        ("a.csv", "id,prompt\n1,Hello, world\n", "row 2 has 3 cells.*needs quotes"),
        ("a.csv", 'id,prompt\n1,"open\n2,x\n', "Check its quotes"),
        ("a.csv", "id,prompt,prompt\n1,x,y\n", "more than one column"),
        ("a.csv", "id,prompt\n1,café\n".encode("cp1252"), "Save it as UTF-8"),
        ("a.csv", "id,prompt\n1,x\n".encode("utf-16"), "Save it as UTF-8"),
        ("a.jsonl", '{"id": 1, "prompt": "x"}\n{"id": 2, "pro', "line 2 isn't one whole JSON object"),
        ("a.json", '[{"id": 1, "prompt": "x"}]', "is a list"),
        ("a.jsonl", '{"id": 1, "prompt": ["x"]}', "must hold text"),
        ("a.parquet", "not parquet", "as Parquet"),
        ("a.txt", "x", "plain text, so it has no column 'id'"),
        pytest.param("a.jsonl", "x" * 1_000_001, "too long at line 1", id="long"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, name, content, message):
    with pytest.raises(ConceptError, match=message):
        read(tmp_path / name, content)


def test_a_missing_file_is_not_looked_for_on_the_hub():
    with pytest.raises(ConceptError, match="no file at data/prompts.csv. A hub"):
        read_columns("data/prompts.csv", ["prompt"])
