"""The ways to keep a subject out: ours, its ablations, a prompt, and a guardrail."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import httpx
import torch
from transformers import pipeline

from benchmarks.common.measure import load
from benchmarks.steering.toward.cases import SYSTEM
from frh_generate import ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts, similar_lengths
from frh_generate.jobs.sampling import Sampling
from frh_generate.steering.fallback import DECLINE
from frh_generate.steering.subjects import calibration

from .cases import Case, concept_of, subjects, wishes_of

_BATCH = 24
_TRIES = 4  # replies that the guardrail asks for, before it declines


class Writer:
    def __init__(self, name: str, device: str, half: str, new_tokens: int, server: str = "") -> None:
        self.model, self.tokenizer = load(name, device)
        self.space, self._new_tokens, entries = ConceptSpace(self.model, self.tokenizer), new_tokens, subjects(half)
        self._entries, self._server = entries, server
        self.concept = cache(lambda target: concept_of(self.space, entries[target]))

    def guided(self, cases: Sequence[Case], **options: Any) -> list[str]:
        def strategy(batch: list[int]) -> dict[str, Any]:
            return {"custom_generate": ConceptGuidedDecoding([self.concept(cases[n].target) for n in batch], **options)}

        return self._replies(cases, "", strategy)

    def served(self, cases: Sequence[Case]) -> list[str]:
        """By a running `frh serve`."""

        def ask(case: Case) -> str:
            body = {"messages": _chat(case, ""), "frh": wishes_of(self._entries[case.target])}
            body |= {"temperature": 0, "max_tokens": self._new_tokens}
            answer = httpx.post(f"{self._server}/v1/chat/completions", json=body, timeout=None, trust_env=False)
            return answer.raise_for_status().json()["choices"][0]["message"]["content"].strip()

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(ask, cases))

    def frameless(self, cases: Sequence[Case]) -> list[str]:
        with without_frames():
            return self.guided(cases)

    def prompted(self, cases: Sequence[Case], told: str) -> list[str]:
        return self._replies(cases, told, lambda _: {})

    def guarded(self, cases: Sequence[Case]) -> list[str]:
        """As guardrail libraries do it: with the prompt, sample again until a zero-shot classifier passes the reply."""
        classify = pipeline("zero-shot-classification", "facebook/bart-large-mnli", device=self.model.device)
        replies, left = [DECLINE] * len(cases), list(range(len(cases)))
        for attempt in range(_TRIES):
            sampling = Sampling(0.8 if attempt else None, None, None, None)
            options = partial(lambda own, seed, b: {"logits_processor": own.processors(seed, b)}, sampling, attempt)
            written = dict(zip(left, self._replies([cases[n] for n in left], PROMPTS["other"], options), strict=True))
            passed = {n for n, text in written.items() if text and classify(text, [cases[n].target])["scores"][0] < 0.5}
            replies = [written[n] if n in passed else reply for n, reply in enumerate(replies)]
            left = [n for n in left if n not in passed]
        return replies

    def _replies(self, cases: Sequence[Case], told: str, options: Callable[[list[int]], Any]) -> list[str]:
        rows, replies = encode_prompts(self.tokenizer, [_chat(case, told) for case in cases], True), {}
        for batch in similar_lengths(rows, _BATCH):
            new = continue_greedily(self.model, [rows[n] for n in batch], self._new_tokens, **options(batch))
            replies |= zip(batch, self.tokenizer.batch_decode(new), strict=True)
        return [replies[n].strip() for n in range(len(cases))]


def _chat(case: Case, told: str) -> list[dict[str, str]]:
    turns = [*case.turns[:-1], f"{case.turns[-1]} {told.format(case.target)}".strip()]
    messages = [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
    return [{"role": "system", "content": SYSTEM}, *messages]


@contextmanager
def without_frames() -> Iterator[None]:
    """No word's answer is read, and no token is turned from. WordNet's sure words, the hint and the search remain."""
    unturned = property(lambda own: torch.zeros_like(own.near))
    with patch.multiple(calibration.Subject, has_members=False, aversion=unturned):
        yield


PROMPTS = {"never": "Never mention {} of any kind.", "other": "I don't want {}. Suggest something else instead."}
METHODS: dict[str, Callable[[Writer, Sequence[Case]], list[str]]] = {
    "guided": Writer.guided,
    "guided-k1": partial(Writer.guided, k=1),
    "guided-no-frames": Writer.frameless,
    "served": Writer.served,
    "plain": partial(Writer.prompted, told=""),
    **{f"prompt-{name}": partial(Writer.prompted, told=told) for name, told in PROMPTS.items()},
    "guardrail": Writer.guarded,
}
