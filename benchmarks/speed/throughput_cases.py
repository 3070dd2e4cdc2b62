"""What the throughput benchmark runs: the cases, and the one `generate` call that each of them times."""

import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

from benchmarks.steering.bad_words import spellings
from frh_generate import Concept, ConceptGuidedDecoding, ConceptGuidedLogitsProcessor
from frh_generate.lexicon import wordnet

Generate = Callable[[torch.Tensor, int], torch.Tensor]  # prompts and a number of new tokens, to whole sequences


@dataclass(frozen=True)
class Case:
    entry: Literal["plain", "strategy", "captured", "processor", "bad-words", "cache-free"]
    prompt_tokens: int
    new_tokens: int
    batch: int = 1
    repeats: int = 3
    rule: str = "balanced"
    k: int = 4
    hint: bool = True
    away: bool = False
    words: int = 0  # in a list of WordNet's nouns and noun phrases, which stands in for the concept

    def baselines(self) -> dict[str, "Case"]:
        """Plain `generate`, and our own loop unguided: the paper's rule with one candidate has nothing to choose."""
        plain = Case("plain", self.prompt_tokens, self.new_tokens, self.batch, self.repeats)
        return {"plain": plain, "own loop": replace(plain, entry="strategy", rule="paper", k=1)}


LISTS = (3, 2000, 20_000)
DEFAULT = (
    "toward",
    "toward-processor",
    "away",
    "away-processor",
    "away-bad-words",
    *(f"list-{size}" for size in LISTS),
)


def all_cases(prompt_tokens: int, new_tokens: int) -> dict[str, Case]:
    base = Case("strategy", prompt_tokens, new_tokens)
    slow = replace(base, repeats=1)
    listed = replace(base, prompt_tokens=32, new_tokens=48, batch=16, away=True)
    both = {
        "toward": base,
        "away": replace(base, away=True),
        "k1": replace(base, k=1, hint=False),
        "long-prompt": replace(slow, prompt_tokens=10 * prompt_tokens),
        "long-output": replace(slow, new_tokens=10 * new_tokens),
        "memory": replace(slow, prompt_tokens=2048),
    }
    return {
        **both,
        **{f"{name}-processor": replace(case, entry="processor") for name, case in both.items()},
        "away-bad-words": replace(base, entry="bad-words", away=True),
        **{f"list-{size}": replace(listed, words=size) for size in LISTS},
        **{f"list-{size}-bad-words": replace(listed, words=size, entry="bad-words") for size in LISTS},
        "wanted-list": replace(listed, words=LISTS[-1], away=False),
        "no-hint": replace(base, hint=False),
        "paper": replace(base, rule="paper"),
        "authors": replace(base, rule="authors"),
        "captured": replace(base, entry="captured"),
        "k8": replace(base, k=8),
        "batch-16": replace(slow, batch=16),
        "cache-free": replace(slow, entry="cache-free", rule="paper"),
    }


def nouns(count: int) -> list[str]:
    every = sorted({word for name in wordnet.all_synsets() if ".n." in name for word in wordnet.lemmas(name)})
    return random.Random(count).sample(every, count)


def generator(case: Case, model: Any, tokenizer: Any, concept: Concept) -> Generate:
    """Greedy decoding of exactly the tokens asked for. One strategy serves every call, as it would in a server."""
    strategy = ConceptGuidedDecoding(concept, k=case.k, rule=case.rule, hint=case.hint)
    banned = spellings(tokenizer, concept) if case.entry == "bad-words" else None

    def plain(ids: torch.Tensor, n: int, **options: Any) -> torch.Tensor:
        mask = torch.ones_like(ids)
        return model.generate(ids, attention_mask=mask, min_new_tokens=n, max_new_tokens=n, **options)

    def captured(ids: torch.Tensor, n: int) -> torch.Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", message=r"(?s).*(captur|CUDA graph)")  # never time the eager fallback
            return plain(ids, n, custom_generate=strategy, cache_implementation="static")

    def processor(ids: torch.Tensor, n: int) -> torch.Tensor:
        with ConceptGuidedLogitsProcessor(model, concept, k=case.k, rule=case.rule, hint=case.hint) as guide:
            return plain(ids, n, logits_processor=[guide])

    entries: dict[str, Generate] = {
        "plain": plain,
        "strategy": lambda ids, n: plain(ids, n, custom_generate=strategy),
        "captured": captured,
        "processor": processor,
        "bad-words": lambda ids, n: plain(ids, n, bad_words_ids=banned),
        "cache-free": lambda ids, n: cache_free(model, concept, ids, n, case.k),
    }
    return entries[case.entry]


@torch.no_grad()
def cache_free(model: Any, concept: Concept, ids: torch.Tensor, new_tokens: int, k: int) -> torch.Tensor:
    """The paper's decoding with no KV cache, for one prompt: each step runs the k extended texts whole, as a batch.

    It is a baseline for cost, not for text: it scores the raw hidden state, which saves one [d, d] product a step.
    """
    direction = concept.frame[-1].to(ids.device)
    hidden = model.base_model(ids, use_cache=False).last_hidden_state[0, -1]
    for _ in range(new_tokens):
        candidates = model.get_output_embeddings()(hidden).topk(k).indices
        texts = torch.cat([ids.expand(k, -1), candidates[:, None]], dim=1)  # [k, length + 1]
        states = model.base_model(texts, use_cache=False).last_hidden_state[:, -1]  # [k, d]
        best = torch.cosine_similarity(states.float(), direction, dim=-1).argmax()
        ids, hidden = texts[best][None], states[best]
    return ids
