"""A run never mixes its rows with another run's, another input's or another rule's."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest
from transformers import pipeline

from frh_generate import ConceptError, run
from frh_generate.io.writing import replacing
from frh_generate.jobs.journal import Journal
from frh_generate.jobs.rows import RowWriter
from frh_generate.jobs.source import Source

from .. import tiny
from ..rig import Rig
from .test_run import PROMPTS, read, texts

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<eos>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


def held_by_a_process(code, *arguments):
    """A process that has run `code` up to its call of `wait()`."""
    start = "import sys\ndef wait(): print(flush=True); sys.stdin.read()\n"
    command = [sys.executable, "-c", start + code, *map(str, arguments)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"\n"
    return process


@pytest.fixture
def interrupt(go, tmp_path, monkeypatch):
    """Leaves a run with one batch done, and the record as `change` makes it."""

    def interrupt(change, *arguments, **options):
        append = Journal.append

        def once(journal, rows):
            append(journal, rows)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Journal, "append", once)
            go(*arguments, **options)
        record = json.loads((tmp_path / "out.jsonl.run.json").read_text())
        change(record)
        (tmp_path / "out.jsonl.run.json").write_text(json.dumps(record))
        (part,) = (tmp_path / "out.jsonl.parts").iterdir()
        part.write_text(part.read_text().replace('"generated_text": "', '"generated_text": "OLD'))

    return interrupt


def test_of_two_runs_that_start_together_one_is_refused(go, tmp_path, monkeypatch):
    rigs, meeting, write = (
        {word: Rig(tiny.build()) for word in ("music", "dog")},
        Barrier(2, timeout=60),
        RowWriter.write,
    )

    def attempt(word):
        try:
            return go(PROMPTS[:4], rig=rigs[word], concept=rigs[word].space.from_words([word]))
        except ConceptError as error:
            meeting.wait()
            return str(error)

    monkeypatch.setattr(RowWriter, "write", lambda *arguments: (meeting.wait(), write(*arguments))[1])
    with ThreadPoolExecutor(2) as pool:
        rows, refusal = sorted(pool.map(attempt, rigs), key=lambda result: isinstance(result, str))
    assert "Another run is writing" in refusal
    assert {row["concept_name"] for row in rows} == {
        json.loads((tmp_path / "out.jsonl.run.json").read_text())["concept"]
    }
    assert sorted(os.listdir(tmp_path)) == ["out.jsonl", "out.jsonl.run.json"]


@pytest.mark.parametrize("rank", [0, 1], ids=["a run", "a worker that outlived its launch"])
def test_a_live_process_owns_the_output_and_a_killed_one_leaves_nothing(go, frh, tmp_path, rank):
    code = f"""
from frh_generate.io.writing import replacing
from frh_generate.jobs.lock import Team, owning
team = Team()
team.rank = {rank}
with owning(sys.argv[1], team), replacing(sys.argv[1]): wait()"""
    (tmp_path / "link").symlink_to(tmp_path / "out.jsonl")
    with held_by_a_process(code, tmp_path / "out.jsonl") as owner:
        with pytest.raises(ConceptError, match="Another run is writing"):
            go()
        status, _, error = frh("run", "in.txt", "-o", tmp_path / "link", "--concept", "music", "--model", "./none")
        assert status == 2 and "Another run is writing" in error
        owner.kill()
    assert len(list(tmp_path.glob(".*.tmp"))) == 1
    with replacing(tmp_path / "other") as draft:
        assert len(go(PROMPTS[:2])) == 2
        assert set(os.listdir(tmp_path)) == {"link", "out.jsonl", "out.jsonl.run.json", draft.name}


@pytest.mark.parametrize("changed", [["I like", "Other"], ["I like"], ["I like", "We saw", "More"]])
@pytest.mark.parametrize("moment", ["begin", "append"], ids=["before it is read again", "after"])
def test_an_input_that_changes_is_refused_until_it_is_put_back(go, tmp_path, monkeypatch, changed, moment):
    path, method = tmp_path / "in.txt", getattr(Journal, moment)
    path.write_text("I like\nWe saw")
    with monkeypatch.context() as patch, pytest.raises(ConceptError, match="in.txt changed during the run, at row"):
        patch.setattr(Journal, moment, lambda *arguments: (path.write_text("\n".join(changed)), method(*arguments))[1])
        go(path)
    assert not (tmp_path / "out.jsonl").exists()
    path.write_text("I like\r\nWe saw\r\n")
    assert [row["prompt"] for row in go(path)] == ["I like", "We saw"]


def test_rows_of_another_rule_are_kept_or_redone_only_by_choice(go, interrupt, tmp_path):
    expected = texts(go(PROMPTS[:6], "whole"))
    for choice, old in (("keep", 4), ("redo", 0)):
        (tmp_path / "out.jsonl").unlink(missing_ok=True)
        interrupt(lambda record: record.pop("rule_revision"), PROMPTS[:6])
        before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        with pytest.raises(ConceptError, match="4 of its 6 rows are done. Add --on-rule-change keep"):
            go(PROMPTS[:6])
        assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        found = texts(go(PROMPTS[:6], on_rule_change=choice))
        assert ([t.removeprefix("OLD") for t in found], sum(t.startswith("OLD") for t in found)) == (expected, old)
        record = json.loads((tmp_path / "out.jsonl.run.json").read_text())
        assert [method["rule_revision"] for method in record.get("earlier_methods", [])] == [1] * bool(old)
        assert texts(go(PROMPTS[:6])) == found


@pytest.mark.parametrize("options", [{"rule": "paper"}, {"strength": 0}])
def test_a_run_whose_tokens_are_as_they_were_resumes_with_no_choice(go, interrupt, options):
    interrupt(lambda record: record.pop("rule_revision"), PROMPTS[:6], **options)
    assert sum(text.startswith("OLD") for text in texts(go(PROMPTS[:6], **options))) == 4


def test_a_last_message_of_the_assistants_is_continued_as_a_pipeline_does(go, interrupt):
    rig = Rig(tiny.build())
    rig.tokenizer.chat_template = TEMPLATE
    asked = [{"role": "user", "content": "I like"}]
    chats = [[*asked, {"role": "assistant", "content": "We saw"}], asked]
    generator = pipeline("text-generation", rig.model, tokenizer=rig.tokenizer, device="cpu")
    options = dict(max_new_tokens=6, do_sample=False, return_full_text=False, clean_up_tokenization_spaces=False)
    expected = [generator(chat, **options, **rig.argument("strategy", rule="paper"))[0] for chat in chats]
    assert texts(go(chats, "whole", rig=rig, rule="paper")) == texts(expected)

    interrupt(lambda record: record.pop("continues_replies"), chats, rig=rig, rule="paper", batch_size=1)
    with pytest.raises(ConceptError, match="wrote other tokens"):
        go(chats, rig=rig, rule="paper")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(max_new_tokens=10**9), "max_new_tokens must be a whole number from 1 to"),
        (dict(max_new_tokens=1000), "No prompt has room for 1,000 new tokens"),
        (dict(prompts=["I like " * 20, ""], max_new_tokens=120), "No prompt has room"),
        (dict(temperature=1e-45), "temperature must be 0"),
        (dict(batch_size=10**18), "batch_size must be"),
        (dict(strength=10**400), "strength must be"),
        (dict(concept="1e39 * music"), "weight"),
        (dict(on_rule_change="mix"), "must be 'keep' or 'redo'"),
        (dict(column=None), "column name"),
    ],
)
def test_a_mistake_in_the_options_writes_nothing(go, tmp_path, options, message):
    with pytest.raises(ConceptError, match=message):
        go(**options)
    assert not os.listdir(tmp_path)


def test_the_least_temperature_is_greedy(go):
    options = dict(concept="1000000 * music", strength=100)
    assert texts(go(PROMPTS[:2], "cold", temperature=1e-20, **options)) == texts(go(PROMPTS[:2], **options))


def test_a_data_frame_gives_its_rows_and_an_absurd_weight_fails_only_its_own(rig, tmp_path):
    frame = pd.DataFrame({"prompt": ["I like"] * 3, "c": ["music", "1e39 * music", float("nan")]})
    summary = run(rig.model, rig.tokenizer, frame, tmp_path / "out", concept_column="c", max_new_tokens=2)
    rows = read(tmp_path / "out")
    assert summary.errors == 1 and "weight" in rows[1]["generation_error"]
    assert [row["concept_name"] for row in rows] == ["music.n.01", None, None]
    assert rows[2]["c"] is None and summary.to_pandas().to_dict("records") == [
        {"rows": 3, "errors": 1, "unchanged": 1, "rewritten": 1, "masked": 0, "cut": 0, "declined": 0}
    ]


def test_a_data_frame_from_parquet_keeps_its_lists(rig, tmp_path):
    pd.DataFrame({"prompt": ["I like"], "tags": [["a", "b"]]}).to_parquet(tmp_path / "in.parquet")
    run(rig.model, rig.tokenizer, pd.read_parquet(tmp_path / "in.parquet"), tmp_path / "out", "music", max_new_tokens=1)
    assert read(tmp_path / "out")[0]["tags"] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,prompt\n007,I like\n008,We saw\n"),
        ("a.csv", "id,prompt\n007,I like,\n008,We saw,\n"),
        ("a.tsv", 'id\tprompt\n007\t"I like"\n008\tWe saw\n'),
        ("a.json", '{"id": "007", "prompt": "I like"}\n{"id": "008", "prompt": "We saw"}'),
    ],
)
def test_an_input_has_the_hash_that_version_1_recorded(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    recorded = "cbdaa7c93d58f73fe0aac3e4fcfa8084c706200206dd8412c856f7ef163c8445"
    assert Source(tmp_path / name, "prompt", None).digest == recorded
