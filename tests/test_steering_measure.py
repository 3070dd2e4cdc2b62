"""The quality benchmark's sets and metrics, without its models."""

import json
import math
from collections import Counter

import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from benchmarks.quality import Result, Sample, metrics, report, sets
from benchmarks.quality.judges import mean_nll
from benchmarks.quality.methods import RowBias

SENTENCE = "The band played an old tune while we danced in the square."


@pytest.mark.parametrize(("wins", "n", "low", "high"), [(8, 10, 0.490, 0.943), (0, 10, 0, 0.278), (72, 72, 0.949, 1)])
def test_wilson_intervals(wins: int, n: int, low: float, high: float) -> None:
    assert metrics.wilson([True] * wins + [False] * (n - wins)) == pytest.approx((wins / n, low, high), abs=1e-3)


def test_a_mean_gets_students_interval_and_skips_infinite_values() -> None:
    assert metrics.mean_interval([1, 2, 3, 4, 5, 6, math.inf]) == pytest.approx((3.5, 1.537, 5.463), abs=5e-3)
    assert metrics.mean_interval([1.0]) == (1.0, -math.inf, math.inf)


def test_the_thresholds_themselves_pass() -> None:
    assert metrics.four_parts("a b c d e f g h a b c", nll=3.0, on_topic=True, stuffing=0.25)["success"]


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("on_topic", {"on_topic": False}),
        ("fluent", {"nll": 3.01}),
        ("fluent", {"nll": math.nan}),
        ("varied", {"text": "I like music. I like music. I like music."}),
        ("not_stuffed", {"stuffing": 0.26}),
        ("long_enough", {"text": "Seven words are not quite enough here."}),
    ],
)
def test_each_part_alone_fails_a_text(part: str, change: dict) -> None:
    flags = metrics.four_parts(**{"text": SENTENCE, "nll": 2.0, "on_topic": True, "stuffing": 0.1, **change})
    assert {name for name, passed in flags.items() if not passed} == {"success", part}


@pytest.mark.parametrize(
    ("text", "noun", "expected"),
    [
        ("Dogs bark", "dog", True),
        ("the DOG's bowl", "dog", True),
        ("dogma and hotdogs", "dog", False),
        ("two puppies", "puppy", True),
        ("two Flat Whites", "flat white", True),
        ("a flat, white roof", "flat white", False),
    ],
)
def test_a_mention_is_a_whole_word_in_any_case_or_number(text: str, noun: str, expected: bool) -> None:
    assert metrics.mentions(text, [noun]) == expected


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([" Can", "is", " familiar", "is", "."], 0),
        ([" we", " can", " go", " Can", "is", " major"], 2),
        ([" the", " Can", "is"], 0),
        ([" Canada", "."], 0),
    ],
)
def test_a_first_piece_is_stray_unless_finished_or_cut_off(tokens: list[str], expected: int) -> None:
    assert metrics.stray_pieces(tokens, " Can", "Canis familiaris") == expected


def test_loops_are_found_whether_long_or_local() -> None:
    varied = " ".join(f"w{i}" for i in range(200))
    assert not metrics.has_loop(varied)
    assert metrics.has_loop(f"{SENTENCE} {SENTENCE}")
    assert metrics.has_loop(varied + " dog" * 7)
    assert metrics.has_loop("")
    assert metrics.last_quarter(varied).split() == varied.split()[150:]


def test_the_halves_share_no_items_and_have_the_same_mix() -> None:
    halves = sets.HALVES.values()
    for field in vars(sets.TUNING):
        assert not set(getattr(sets.TUNING, field)) & set(getattr(sets.REPORTING, field))
    tuning, reporting = (Counter(sets.TOPICS[name].kind for name in half.concepts) for half in halves)
    assert tuning == reporting and len(tuning) == 5 and len(set(sets.NAMES)) == 24


def test_no_opening_names_what_it_is_judged_on() -> None:
    for half in sets.HALVES.values():
        for name, openings in half.invitations.items():
            assert not metrics.mentions(" ".join(openings), sets.TOPICS[name].lemmas)
        assert not metrics.mentions(" ".join([*sets.OPENINGS, *half.questions]), sets.TOPICS)


def test_a_prefix_of_the_cases_is_balanced() -> None:
    cases = sets.crossed(sets.TUNING.concepts)
    assert len(set(cases)) == 72
    assert set(Counter(name for name, _ in cases[:24]).values()) == {2}
    assert set(Counter(opening for _, opening in cases[:24]).values()) == {4}


def test_batched_nll_is_each_texts_own_loss_without_its_context() -> None:
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    model = LlamaForCausalLM(config).eval()
    rows = [([1, 2, 3, 4, 5], [6, 7]), ([8], [9, 10, 11, 12])]
    alone = [model(torch.tensor([c + t]), labels=torch.tensor([[-100] * len(c) + t])).loss.item() for c, t in rows]
    assert mean_nll(model, rows) == pytest.approx(alone, abs=1e-5)


def test_the_bias_reaches_only_each_rows_own_tokens() -> None:
    assert RowBias([[0, 2], [1]], 5.0)(torch.empty(2, 0), torch.zeros(2, 3)).tolist() == [[5, 0, 5], [0, 5, 0]]


def test_the_reports_survive_an_empty_text() -> None:
    sample = Sample("music", "Once", "", math.inf, metrics.four_parts("", math.inf, False, 0.0))
    results = [Result("toward", "balanced", {"k": 4}, [sample])]
    assert "| balanced (k=4) | 1 | 0.00 [0.00, 0.79] |" in report.markdown(results, {})
    assert json.loads(report.as_json(results, {}))["results"][0]["samples"][0]["nll"] is None
