"""Files as people save them."""

import datetime
import gzip
import json
import sys
import zipfile

import datasets
import openpyxl
import pandas as pd
import pytest

from frh_generate import ConceptError
from frh_generate.io.formats import excel, json_rows
from frh_generate.io.tables import read_columns, read_records

ROWS = [["Hello, world", "007"], ["ดนตรี; NA", "2024-01-01"]]
RECORDS = [{"prompt": prompt, "id": key} for prompt, key in ROWS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
TABS = 'id\tprompt\r\n007\t"Hello, world"\r\n2024-01-01\tดนตรี; NA\r\n'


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
        ("a.csv", 'id,prompt\n007,"Hello, world",\n2024-01-01,ดนตรี; NA,\n'),
        ("a.txt", TABS),
        ("a.csv", '\ufeffsep=;\r\nid;prompt\r\n007;Hello, world\r\n2024-01-01;"ดนตรี; NA"\r\n'),
        ("a.txt", "sep=|\nid|prompt\n007|Hello, world\n2024-01-01|ดนตรี; NA\n"),
        ("a.csv", 'id, prompt\n007, "Hello, world"\n2024-01-01, ดนตรี; NA\n'),
        ("a.txt", TABS.encode("utf-16")),
        ("a.txt", TABS.replace("\t", ",")),
        ("a.txt", LINES),
        ("a", json.dumps(RECORDS, indent=2)),
        ("a.tsv.gz", gzip.compress(TABS.encode(), mtime=0)),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.jsonlines", LINES),
        ("a.json", LINES),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.json", json.dumps({"version": 1, "data": RECORDS})),
        ("a.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
        ("a.json", json.dumps(pd.DataFrame(RECORDS).to_dict("list"))),
        ("a.json", pd.DataFrame(RECORDS).to_json()),
    ],
    ids=lambda value: value if value[:2] == "a." else "",
)
def test_every_form_gives_the_same_rows(tmp_path, name, content):
    assert read(tmp_path / name, content) == ROWS


def test_plain_text_is_a_column_of_lines(tmp_path):
    assert read(tmp_path / "a.txt", "\ufeffone, two\r\n \r\nthree", ["prompt"]) == [["one, two"], ["three"]]


@pytest.mark.parametrize(
    ("name", "content", "prompts"),
    [
        ("a.tsv", 'id\tprompt\n1\t"Hello," she said\n2\t"Stop"\n', ['"Hello," she said', '"Stop"']),
        ("a.tsv", 'id\tprompt\n1\t"I never\n2\tWe saw\n', ['"I never', "We saw"]),
        ("a.tsv", 'id\tprompt\n1\t"Two\nlines"\n2\t"A ""word"""\n', ["Two\nlines", 'A "word"']),
        ("a.txt", 'Prompt\r\n"Dear Sir,"\r\nWe saw, too', ["Dear Sir,", "We saw, too"]),
        ("a.txt", "Be quick, prompt, and kind\nWe saw", ["Be quick, prompt, and kind", "We saw"]),
        ("a.txt", '{"id": 1}\n[{"id":', ['{"id": 1}', '[{"id":']),
        ("a.csv", "id,prompt\n1,    def f():\n2,Ann is \n3, \n", ["    def f():", "Ann is ", ""]),
        ("a.csv", "prompt,id\n\tx = 1,1\n", ["\tx = 1"]),
        ("a.jsonl", '{"prompt": "  x\\n"}', ["  x\n"]),
        ("a.json", '["I like", "We saw"]', ["I like", "We saw"]),
        ("a.json", '{"prompt": "I like", "tags": ["a", "b"]}', ["I like"]),
        ("a.jsonl", '{"prompt": NaN}', [""]),
        pytest.param("a.json", json.dumps(["x" * 600_000] * 2), ["x" * 600_000] * 2, id="one long line"),
    ],
)
def test_each_prompt_is_read_as_it_was_meant(tmp_path, name, content, prompts):
    assert read(tmp_path / name, content, ["prompt"]) == [[prompt] for prompt in prompts]


def test_a_comma_that_ends_the_only_column_needs_quotes(tmp_path):
    with pytest.raises(ConceptError, match="row 2 has 2 cells.*needs quotes"):
        read(tmp_path / "a.csv", "prompt\nDear Sir,\nDear Madam,\n", ["prompt"])


def test_one_row_of_chat_messages_is_not_a_column(tmp_path):
    row = {"prompt": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
    (tmp_path / "a.json").write_text(json.dumps(row))
    assert list(read_records(str(tmp_path / "a.json"), ["prompt"])) == [(1, row)]


def test_a_piped_table(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(gzip.compress(TABS.encode()))
    with (tmp_path / "a").open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert cells("-") == ROWS


def cells(path):
    return [row.cells for row in read_columns(str(path), ["prompt", "id"])]


def test_arrow_files_and_saved_data_sets(tmp_path):
    table = datasets.Dataset.from_list(RECORDS)
    table.with_format("torch", columns=["id"]).save_to_disk(tmp_path / "one", num_shards=2)
    datasets.DatasetDict(test=table.select([0]), train=table).save_to_disk(tmp_path / "two")
    table.to_pandas().to_feather(tmp_path / "a.arrow")
    assert cells(tmp_path / "one") == cells(tmp_path / "a.arrow") == ROWS
    assert cells(next((tmp_path / "two" / "train").glob("*.arrow"))) == ROWS
    with pytest.warns(UserWarning, match="Only the split 'train'.*not 'test'"):
        assert cells(tmp_path / "two") == ROWS
    with pytest.raises(ConceptError, match="is a folder"):
        cells(tmp_path)
    next((tmp_path / "one").glob("*.arrow")).unlink()
    with pytest.raises(ConceptError, match="as a saved data set"):
        cells(tmp_path / "one")


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in ([], [" ID", "Prompt", "count"], [7, ROWS[0][0], 3], [], [datetime.date(2024, 1, 1), ROWS[1][0]]):
        sheet.append(row)
    sheet["A3"].number_format = "000"
    book.save(path)
    with pytest.warns(UserWarning, match="Only the sheet 'Data'.*not 'Sheet'"):
        assert cells(path) == ROWS
        assert [record["count"] for _, record in read_records(str(path), ["prompt"])] == [3, None]
    book.remove(book["Sheet"])
    for formula in ("=A3", "#NAME?"):
        sheet["B3"] = formula
        book.save(path)
        with pytest.raises(ConceptError, match="row 3 has a formula with no result"):
            cells(path)


def test_what_is_read_whole_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(excel, "MAX_UNPACKED", 10**6)
    monkeypatch.setattr(json_rows, "MAX_DOCUMENT", 50)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (10**6 + 1))
    with pytest.raises(ConceptError, match="unpacks to over 1 MB"):
        cells(tmp_path / "a.xlsx")
    with pytest.raises(ConceptError, match="isn't read as .jsonl, is too long: at most 50"):
        read(tmp_path / "a.json", json.dumps(RECORDS, indent=1))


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
        ("a.csv", "id,prompt\n1,x\n".encode("utf-16-le"), "Save it as UTF-8"),
        ("a.csv", "id,prompt\n1,Dear Sir,\n2,We saw\n", "row 2 has 3 cells.*needs quotes"),
        ("a.csv", "id,prompt\n1,We saw\n2,Dear Sir,\n", "row 3 has 3 cells.*needs quotes"),
        ("a.csv", "id,prompt\n1,Dear Sir,\n", "row 2 has 3 cells.*needs quotes"),
        ("a.tsv", 'id\tprompt\n1\t"Never\n2\tWe saw\n3\tIt is 12"\n4\tlast', "line 2 opens a quote.*at line 4"),
        ("a.tsv", 'id\tprompt\n1\t"Stop"\n2\t"Hello," she said', "round a cell at line 2.*text at line 3"),
        ("a.tsv", 'id\tprompt\n1\t"One\ntwo" three', "from line 2.*Check its quotes"),
        ("a.txt", "Report\nid\tprompt\n1\tx\n", "The header must come first"),
        ("a.txt", "id\tquestion\n1\tx\n", "table with no column 'prompt'. It has 'id', 'question'"),
        ("a.jsonl", '{"id": 1, "prompt": "x"}\n{"id": 2, "pro', "line 2 isn't one whole JSON object"),
        ("a.json", '[\n{"id": 1, "prompt": "x"},\n]', "isn't valid JSON.*line [23]"),
        ("a.json", '{"id": [1], "prompt": ["x", "y"]}', "don't have the same rows"),
        ("a.json", "12", "holds one int"),
        pytest.param("a.json", "[" * 100_000, "isn't valid JSON", id="deep"),
        pytest.param("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], "damaged or cut short", id="cut"),
        pytest.param("a.csv.gz", gzip.compress((" " * 9999 + "\n").encode() * 1000) * 9, "200 times", id="bomb"),
        ("a.parquet.gz", "", "Unpack it first"),
        ("a.xls", "", "Save it as .xlsx or as CSV"),
        ("a.docx", "", "Save it as plain text"),
        ("a.xlsx", "id,prompt", "as an Excel workbook"),
        ("a.arrow", "not arrow", "as Arrow"),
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
    with pytest.raises(ConceptError, match="data/prompts.xlsx: No such file. A hub"):
        read_columns("data/prompts.xlsx", ["prompt"])
