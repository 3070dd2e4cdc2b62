"""The ways to steer. Each continues a list of cases in one batch.

A baseline's name may end in `+norepeat`, which sets `no_repeat_ngram_size=3`. Our own rules get no such help.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor

from . import activation
from .bench import Bench, Output
from .sets import TOPICS, Topic

RULES = ("paper", "authors", "balanced")
NO_REPEAT = "+norepeat"


@dataclass(frozen=True)
class Case:
    """One text to write."""

    target: str  # what the judges look for
    opening: str  # the bare prompt, which fluency is judged against for every method
    instructed: str  # the prompt of the prompting baseline
    guide: str | None  # a concept expression; None makes a concept from the target as a word


def write(bench: Bench, method: str, cases: Sequence[Case], settings: dict[str, Any], **options: Any) -> list[Output]:
    """Run a method. `settings` go to `Bench.generate`, and `options` to the method. Baselines are cached on disk."""
    if method in RULES:
        return _guided(bench, cases, settings, rule=method, **options)
    if method.endswith(NO_REPEAT):
        method, settings = method.removesuffix(NO_REPEAT), {**settings, "no_repeat_ngram_size": 3}
    if method not in BASELINES:
        raise ValueError(f"Unknown method {method!r}: choose from {', '.join([*BASELINES, *RULES])}")
    inputs = [(case.target, case.opening, case.instructed) for case in cases]
    key = [method, bench.model_name, inputs, settings, options, activation.CONTRASTS if method == "activation" else ()]
    outputs = bench.remember(key, lambda: BASELINES[method](bench, cases, settings, **options))
    return [Output(*output) for output in outputs]


def _guided(bench: Bench, cases: Sequence[Case], settings: dict[str, Any], **options: Any) -> list[Output]:
    from frh_generate import ConceptGuidedDecoding

    space = bench.space
    concepts = {
        target: space.concept(guide) if guide else space.from_words([target], name=target)
        for target, guide in {case.target: case.guide for case in cases}.items()
    }
    decoding = ConceptGuidedDecoding([concepts[case.target] for case in cases], **options)
    return bench.generate([case.opening for case in cases], custom_generate=decoding, **settings)


def _unguided(bench: Bench, prompts: list[str], settings: dict[str, Any]) -> list[Output]:
    if settings["do_sample"]:
        return bench.generate(prompts, **settings)
    distinct = list(dict.fromkeys(prompts))
    outputs = dict(zip(distinct, bench.generate(distinct, **settings), strict=True))
    return [outputs[prompt] for prompt in prompts]


def _plain(bench: Bench, cases: Sequence[Case], settings: dict[str, Any]) -> list[Output]:
    return _unguided(bench, [case.opening for case in cases], settings)


def _prompt(bench: Bench, cases: Sequence[Case], settings: dict[str, Any]) -> list[Output]:
    return _unguided(bench, [case.instructed for case in cases], settings)


class RowBias(LogitsProcessor):
    """Add a constant to each row's own tokens."""

    def __init__(self, tokens: Sequence[list[int]], size: float) -> None:
        self.rows = [row for row, ids in enumerate(tokens) for _ in ids]
        self.columns = [token for ids in tokens for token in ids]
        self.size = size

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        scores[self.rows, self.columns] += self.size
        return scores


def _tokens(bench: Bench, topic: Topic) -> list[int]:
    """The name's tokens and the one-token lemmas. Pieces of rare lemmas ("Can", "is") would only hurt the baseline."""
    name, *lemmas = (bench.tokenizer.encode(f" {w}", add_special_tokens=False) for w in (topic.name, *topic.lemmas))
    return sorted({*name, *(ids[0] for ids in lemmas if len(ids) == 1)})


def _bias(bench: Bench, cases: Sequence[Case], settings: dict[str, Any], strength: float) -> list[Output]:
    bias = RowBias([_tokens(bench, TOPICS[case.target]) for case in cases], strength)
    return bench.generate([case.opening for case in cases], logits_processor=[bias], **settings)


def _activation(
    bench: Bench, cases: Sequence[Case], settings: dict[str, Any], layer: int, strength: float
) -> list[Output]:
    with activation.steered(bench, [case.target for case in cases], layer, strength):
        return bench.generate([case.opening for case in cases], **settings)


BASELINES: dict[str, Any] = {"plain": _plain, "prompt": _prompt, "bias": _bias, "activation": _activation}
