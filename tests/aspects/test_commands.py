"""`frh aspects`, and the rating sheets."""

import csv
import json
import sys
from pathlib import Path

import pytest

from .conftest import CORPUS

STORED = Path(__file__).parents[1] / "formats/v1/aspects.json"


@pytest.fixture
def run(frh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return frh


def test_the_command_writes_the_librarys_aspects(run, aspects, smol, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    status, out, _ = run("aspects", "bank", CORPUS, "--no-describe", "--save-concepts")
    saved = json.loads(Path("aspects.json").read_text())
    assert status == 0 and "32 sentences" in out
    assert [tuple(entry["keywords"]) for entry in saved["aspects"]] == [aspect.keywords for aspect in aspects]
    assert smol.space.load("aspects-2.safetensors").words == aspects[1].concept.words
    assert "placed by PCA" in Path("aspects.html").read_text()


def test_a_rare_word_and_a_missing_column_are_refused_before_a_model_loads(run):
    assert "Found 2 different sentences with 'cash'" in run("aspects", "cash", CORPUS, "--model", "./none")[2]
    Path("corpus.csv").write_text("id,body\n1,A bank.\n")
    assert "Its columns are 'id', 'body'" in run("aspects", "bank", "corpus.csv", "--model", "./none")[2]


@pytest.fixture
def sheets(run):
    Path("bank.json").write_bytes(STORED.read_bytes())
    assert run("ratings", "bank.json")[0] == 0
    with (
        open("bank-match.csv", encoding="utf-8-sig") as match,
        open("bank-cohesion.csv", encoding="utf-8-sig") as other,
    ):
        return list(csv.DictReader(match)), list(csv.DictReader(other))


def fill(rows, delimiter=","):
    with open("filled.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return "filled.csv"


def test_formulas_stay_text_and_sheets_are_never_replaced(run, sheets):
    cells = [cell for rows in sheets for row in rows for cell in row.values()]
    assert "'=1+1 at the bank" in cells and not any(cell.startswith(("=", "-", "+", "@")) for cell in cells)
    assert "may be filled in" in run("ratings", "bank.json")[2]


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_filled_sheets_are_scored(run, sheets, delimiter):
    match, cohesion = sheets
    right = ["AB"[("river" in row["sentence"]) != ("river" in row["A"])] for row in match]
    for row, answer in zip(match, [right[0].lower(), "A, B", "none", ""], strict=True):
        row["answer"] = answer
    match[1]["harmful"] = "Yes"
    score = json.loads(run("ratings", "bank.json", fill(match[::-1], delimiter), "--json")[1])["filled.csv"]
    shares = dict.fromkeys(["correct", "correct among several", "wrong"], 1 / 3)
    assert score == {"items": 4, "answered": 3, **shares, "harmful": [match[1]["item"]]}
    cohesion[0]["cohesive"] = "NO"
    assert "confirmed incohesive  100%" in run("ratings", "bank.json", fill(cohesion, delimiter))[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [({}, "no answers yet"), ({"answer": "E"}, "letters of A, B"), ({"item": "match1-0"}, "isn't one of these")],
)
def test_a_bad_sheet_is_refused(run, sheets, change, message):
    assert message in run("ratings", "bank.json", fill([sheets[0][0] | change]))[2]


def test_another_kind_of_json_is_refused(run):
    Path("other.json").write_text('{"format": "frh-audit"}')
    assert "its format is 'frh-audit'" in run("ratings", "other.json")[2]
