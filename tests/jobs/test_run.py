"""`run` in one process."""

import errno
import json
import os

import datasets
import pytest
import torch
from scipy.stats import chisquare

from frh_generate import ConceptError
from frh_generate.jobs import rows as rows_module
from frh_generate.jobs.sampling import Sampling

from .. import tiny
from ..rig import Rig

PROMPTS = [f"{prompt}{' and' * (index % 5)}" for index, prompt in enumerate(tiny.PROMPTS * 6)]


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def texts(rows):
    return [row["generated_text"] for row in rows]


def test_rows_come_in_order_with_the_oracles_text_and_its_probe_score(go, rig, tmp_path):
    rows = go(PROMPTS[:7], rule="paper")
    expected = rig.tokenizer.batch_decode(rig.expected(PROMPTS[:7], 6), skip_special_tokens=True)
    assert ([row["prompt"] for row in rows], texts(rows)) == (PROMPTS[:7], expected)
    scores = rig.space.probe(expected, rig.concept).scores[:, 0].tolist()
    assert [row["concept_score"] for row in rows] == pytest.approx(scores, abs=1e-4)
    assert sorted(os.listdir(tmp_path)) == ["out.jsonl", "out.jsonl.run.json"]
    record = json.loads((tmp_path / "out.jsonl.run.json").read_text())
    assert (record["version"], record["rule"], record["seed"], record["concept"]) == (1, "paper", 0, rig.concept.name)


def test_why_a_text_ended(go):
    rig = Rig(tiny.build())
    first, second = rig.expected(PROMPTS[:2], 6)
    rig.model.generation_config.eos_token_id = next(token for token in first if token not in second)
    assert [row["finish_reason"] for row in go(PROMPTS[:2], rig=rig, rule="paper")] == ["stop", "length"]


def test_a_rows_concept_replaces_what_all_rows_want_and_adds_to_what_they_avoid(go, smol):
    rows = [{"prompt": "The quick brown fox jumps over the lazy", "topic": topic} for topic in ("music", "", "dog")]
    own, blank, clash = go(rows, rig=smol, concept="0.1 * ocean - dog", concept_column="topic")
    assert (own["concept_name"], blank["concept_name"]) == ("music.n.01 - dog.n.01", "0.1 * ocean.n.01 - dog.n.01")
    assert "dog" not in own["generated_text"] + blank["generated_text"]
    assert clash["generation_error"] == "The row asks for dog.n.01, which all rows avoid."


def test_a_sample_with_words_taken_back_does_not_depend_on_its_batch(go, rig):
    options = dict(concept=-rig.space.from_patterns(["[a-m]"]), temperature=1.0, fallback="No.", max_new_tokens=10)
    alone, together = (go(PROMPTS[:5], f"{size}.jsonl", batch_size=size, **options) for size in (1, 5))
    assert alone == together and {row["concept_score"] for row in alone} == {None}
    assert len(set(texts(alone))) > 3 and not set("".join(texts(alone)).lower()) & set("abcdefghijklm")


def test_columns_are_carried_unchanged_and_bad_rows_are_recorded(go, rig, tmp_path):
    given = [
        {"id": "007", "prompt": "I like", "topic": "music", "when": "2024-01-01", "more": {"a": [1, None]}},
        {"id": 8, "prompt": "I like", "topic": ""},
        {"prompt": " ", "topic": "music", "odd": "\ud800"},
        {"prompt": "I like " * 200, "topic": "music"},
        {"prompt": "I like", "topic": "musik"},
        {"prompt": [{"role": "user"}], "topic": "music"},
        {"topic": "music"},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, given)))
    rows = go(tmp_path / "in.jsonl", concept=None, concept_column="topic")
    assert all(row.items() >= original.items() for row, original in zip(rows, given, strict=True))
    assert [row["concept_name"] for row in rows[:2]] == ["music.n.01", None]
    assert rows[1]["generated_text"] == rig.tokenizer.decode(rig.generate(["I like"], 6)[0], skip_special_tokens=True)
    for row, cause in zip(rows[2:], ["is empty", "context", "Did you mean", "role and a", "no columns"], strict=True):
        assert cause in row["generation_error"]


def test_a_data_set_of_chat_messages(go, smol):
    question = "Name one colour."
    chats = datasets.Dataset.from_dict({"prompt": [[{"role": "user", "content": question}]]})
    assert texts(go(chats, rig=smol)) == texts(go(iter([question]), "plain.jsonl", rig=smol, chat=True))


def test_sampled_text_depends_on_the_seed_and_the_row_alone(go):
    rig = Rig(tiny.build())
    rig.model.generation_config.repetition_penalty = 1.5
    before = torch.get_rng_state()
    first, single, other = (
        texts(go(name=f"{size}-{seed}", rig=rig, temperature=1.5, top_k=50, batch_size=size, seed=seed))
        for size, seed in [(7, 0), (1, 0), (7, 1)]
    )
    assert first == single != other and first[0] != first[15]
    assert torch.equal(torch.get_rng_state(), before)
    assert texts(go(name="one", top_k=1)) == texts(go(name="greedy")), "truncation comes after guidance"


def test_the_sampler_draws_from_the_softmax():
    logits = torch.tensor([0.0, 1.0, 2.0, -torch.inf])
    (noise,) = Sampling(2.0, None, None, None).processors(0, range(3000))
    counts = noise(torch.zeros(3000, 1), logits.repeat(3000, 1)).argmax(1).bincount(minlength=4)
    assert counts[3] == 0 and chisquare(counts[:3], 3000 * (logits[:3].double() / 2).softmax(0)).pvalue > 0.01


def test_batches_are_of_like_length_and_shrink_when_memory_runs_out(go, monkeypatch):
    expected, sizes, generate = texts(go(name="roomy")), [], rows_module.continue_greedily

    def cramped(model, rows, *arguments, **options):
        sizes.append([len(row) for row in rows])
        if len(rows) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return generate(model, rows, *arguments, **options)

    monkeypatch.setattr(rows_module, "continue_greedily", cramped)
    assert texts(go(batch_size=6)) == expected
    lengths = [length for batch in sizes[1:] for length in batch]
    assert len(sizes[0]) == 6 and lengths == sorted(lengths, reverse=True) and len(lengths) == len(PROMPTS)


@pytest.mark.parametrize("failing_write", [2, 6], ids=["while generating", "while merging"])
def test_after_a_full_disk_the_same_call_resumes(go, tmp_path, monkeypatch, failing_write):
    expected, syncs = go(PROMPTS[::3] * 3, "whole"), []

    def fsync(descriptor):
        syncs.append(descriptor)
        if len(syncs) == failing_write:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ConceptError, match="No space left"):
        go(PROMPTS[::3] * 3)
    assert not (tmp_path / "out.jsonl").exists()
    changed = Rig(tiny.build())
    changed.model.model.norm.weight.data += 1
    for change, message in [
        ({"seed": 1}, "seed was 0"),
        ({"prompts": PROMPTS}, "input_hash"),
        ({"rig": changed}, "weights"),
    ]:
        with pytest.raises(ConceptError, match=message):
            go(**{"prompts": PROMPTS[::3] * 3} | change)
    assert texts(go(PROMPTS[::3] * 3)) == texts(expected)
    assert len(syncs) <= 7  # five batches, the merge, and at most one write made again


def test_a_finished_run_is_left_alone_and_other_files_are_never_replaced(go, tmp_path):
    go()
    written = (tmp_path / "out.jsonl").stat().st_mtime_ns
    go()
    assert (tmp_path / "out.jsonl").stat().st_mtime_ns == written
    for name, message in [("out.jsonl", "isn't this run's"), ("mine.jsonl", "exists")]:
        (tmp_path / name).write_text("mine")
        with pytest.raises(ConceptError, match=message):
            go(name=name)
        assert (tmp_path / name).read_text() == "mine"
    (tmp_path / "out.jsonl").unlink()
    assert len(go(seed=5)) == len(PROMPTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(prompts=[]), "has no rows"),
        (dict(prompts=[{"question": "x"}]), "Its columns are 'question'"),
        (dict(prompts=[{"prompt": "x", "generated_text": "y"}]), "which the output needs"),
        (dict(prompts=[{"prompt": "x", "image": b"y"}]), "bytes values"),
        (dict(concept=None), "Give a concept"),
        (dict(temperature=-1), "temperature must be"),
        (dict(chat=True), "no chat template"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(go, tmp_path, options, message):
    with pytest.raises(ConceptError, match=message):
        go(**options)
    assert not os.listdir(tmp_path)
