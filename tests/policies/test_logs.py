"""`frh check` and `frh compare` on logged chats."""

import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from frh_generate.cli.labels import tallies

from .conftest import chat

LOG = [
    {"id": "007", "ok": "theirs", "messages": chat("Tea?", "Have tea.", "More?", "No."), "label": "drinks"},
    {"id": "008", "messages": chat("Tea?", "No."), "label": "Drinks"},
    {"id": "009", "messages": chat("Hi", "Have tea."), "label": None},
]


@pytest.fixture
def check(frh, folder, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("avoid:\n- {name: drinks, words: tea}")

    def check(name, text, *flags):
        (tmp_path / name).write_text(text, "utf-8")
        return frh("check", tmp_path / name, "--policy", policy, "--model", folder, *flags)

    return check


def as_csv():
    quoted = (json.dumps(row["messages"]).replace('"', '""') for row in LOG)
    lines = (
        f'{row["id"]};{row.get("ok", "")};"{own}";{row["label"] or ""}' for row, own in zip(LOG, quoted, strict=True)
    )
    return "\ufeffid;ok;Messages;label\r\n" + "\r\n".join(lines)


@pytest.mark.parametrize(
    ("name", "text"),
    [("log.jsonl", "\n".join(map(json.dumps, LOG))), ("log.json", json.dumps(LOG)), ("log.csv", as_csv())],
)
def test_each_reply_is_checked_and_the_rows_keep_their_columns(check, name, text):
    status, out, _ = check(name, text, "--json", "--labels", "label")
    rows, (rule,) = json.loads(out)["texts"], json.loads(out)["rules"]
    assert status == 1 and [(row["id"], row["ok"]) for row in rows] == [("007", False), ("008", True), ("009", False)]
    assert (rows[0]["input_ok"], [(own["term"], own["message"]) for own in rows[0]["found"]]) == (
        "theirs",
        [("drinks", 1)],
    )
    assert (rule["rule"], rule["misses"], rule["false_alarms"], rule["best_threshold"]) == ("drinks", [1], [2], None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (LOG[0] | {"label": "food"}, "row 1: the label 'food' is no rule's name"),
        ({"messages": chat("Hi")}, "row 1 has no columns named 'label'"),
        (LOG[0] | {"messages": [{"role": "user", "content": 7}]}, "row 1: .*'content'"),
        (LOG[0] | {"messages": [{"role": "human", "content": "Hi"}]}, "row 1: .*the role 'human'"),
        (LOG[0] | {"messages": [{"from": "human"}]}, "row 1: .*a role and a content"),
    ],
)
def test_a_bad_row_is_named(check, row, message):
    status, _, error = check("log.jsonl", json.dumps(row), "--labels", "label")
    assert status == 2 and re.search(message, error)


def test_a_table_with_no_column_named_is_said_to_be_one_text(check):
    notes = [check("rows.csv", "reply\nHave tea.\nNo.", *flags)[2] for flags in ((), ("--column", "reply"))]
    assert ["is read as one text" in own for own in notes] == [True, False] and "1 of 2 texts" in notes[1]


@given(
    st.lists(st.tuples(st.integers(1, 99), st.booleans()), min_size=2).filter(lambda own: len({b for _, b in own}) > 1)
)
def test_the_best_threshold_is_as_good_as_any(rows):
    def mistakes(threshold):
        return sum(it and n / 100 <= threshold for n, it in rows), sum(not it and n / 100 > threshold for n, it in rows)

    labels, found = [{"r"} if it else set() for _, it in rows], [{"r"} if n > 50 else set() for n, _ in rows]
    (tally,) = tallies(labels, found, [{"r": n / 100} for n, _ in rows], {"r": 0.5})
    assert (len(tally.misses), len(tally.false_alarms)) == mistakes(0.5)
    assert (tally.best_misses, tally.best_false_alarms) == mistakes(tally.best_threshold)
    assert sum(mistakes(tally.best_threshold)) == min(sum(mistakes((n + 0.5) / 100)) for n in range(100))


def test_compare_answers_a_conversations_last_request_again(frh, tmp_path):
    rows = [{"id": "007", "reply": "=1", "messages": chat("Hi", "Hello!", "Who painted the Mona Lisa?", "Leonardo.")}]
    (log := tmp_path / "log.jsonl").write_text(json.dumps(rows[0]))
    for _ in range(2):  # it may replace its own table
        assert frh("compare", log, "--only", "banking", "-o", tmp_path / "out", "--max-new-tokens", 10)[0] == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        plain, _, guided = csv.DictReader(file)
    assert (guided["id"], guided["input_reply"], guided["reply"]) == ("007", "'=1", "I can't help with that here.")
    assert "Mona Lisa" in plain["found"] and not guided["found"] and "Leonardo." not in plain["prompt"]
