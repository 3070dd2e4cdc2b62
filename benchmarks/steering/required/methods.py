"""The ways to get some words into a reply: ours, a prompt, sampling again, and genlm-control."""

import asyncio
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.common.measure import load
from frh_generate import Concept, ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts, similar_lengths
from frh_generate.jobs.sampling import Sampling
from frh_generate.lexicon.morphology import inflections

_BATCH = 25
SAMPLES = 4


def lacked(text: str, words: Sequence[str], parts: Sequence[str] = ()) -> list[str]:
    """A word counts in any form as a noun or a verb, or only in those of its part of speech in CommonGen."""
    written, pairs = set(re.findall(r"[a-z]+", text.lower())), zip(words, parts or ["NV"] * len(words), strict=True)
    forms = {word: [word, *(form for part in own for form in inflections(word, part.lower()))] for word, own in pairs}
    return [word for word in words if written.isdisjoint(forms[word])]


class Writer:
    def __init__(self, name: str, device: str, new_tokens: int) -> None:
        self.model, self.tokenizer = load(name, device)
        self.space, self.new_tokens = ConceptSpace(self.model, self.tokenizer), new_tokens

    def replies(self, prompts: Sequence[str], options: Callable[[list[int]], Any] = lambda _: {}) -> list[str]:
        rows, replies = encode_prompts(self.tokenizer, prompts, True), {}
        for batch in similar_lengths(rows, _BATCH):
            new = continue_greedily(self.model, [rows[n] for n in batch], self.new_tokens, **options(batch))
            replies |= zip(batch, self.tokenizer.batch_decode(new), strict=True)
        return [replies[n].strip() for n in range(len(prompts))]

    def guided(self, prompts: Sequence[str], concepts: Sequence[Concept], **rule: Any) -> list[str]:
        return self.replies(
            prompts, lambda batch: {"custom_generate": ConceptGuidedDecoding([concepts[n] for n in batch], **rule)}
        )

    def best_of(self, prompts: Sequence[str], faults: Callable[[int, str], int]) -> list[str]:
        """Of up to four samples at temperature 0.8, the first with the fewest faults."""
        best, left = {}, list(range(len(prompts)))
        for seed in range(SAMPLES):

            def sampled(batch: list[int], seed: int = seed) -> dict[str, Any]:
                return {"logits_processor": Sampling(0.8, None, None, None).processors(seed, batch)}

            for n, text in zip(left, self.replies([prompts[n] for n in left], sampled), strict=True):
                best[n] = min(best.get(n, text), text, key=lambda own, n=n: faults(n, own))
            left = [n for n in left if faults(n, best[n])]
        return [best[n] for n in range(len(prompts))]

    def controlled(self, prompts: Sequence[str], faults: Callable[[int, str], int]) -> list[str]:
        """Sequential Monte Carlo with four particles. No text may end while it lacks a word, and each costs 3 nats."""
        from genlm.backend.llm import AsyncTransformer
        from genlm.control import AWRS, Potential, PromptedLLM

        class Covering(Potential):
            number = 0

            def __init__(self, vocabulary: Any, cost: float) -> None:
                super().__init__(vocabulary)
                self._cost = cost

            async def prefix(self, context: Any) -> float:
                return -self._cost * faults(Covering.number, as_text(context))

            async def complete(self, context: Any) -> float:
                return -math.inf if faults(Covering.number, as_text(context)) else 0.0

        def as_text(context: Any) -> str:
            return b"".join(token for token in context if isinstance(token, bytes)).decode(errors="replace")

        async def write() -> list[str]:
            model, replies = PromptedLLM(AsyncTransformer(self.model, self.tokenizer), temperature=0.8), []
            sampler, critic = AWRS(model, Covering(model.vocab, 0), seed=0), Covering(model.vocab, 3)
            for Covering.number, prompt in enumerate(encode_prompts(self.tokenizer, prompts, True)):
                model.prompt_ids = prompt
                model.model.clear_cache()
                model.model.cache_kv(prompt)
                found = await sampler.smc(SAMPLES, 0.5, self.new_tokens, critic)
                ranked = sorted(zip(found.log_weights, map(as_text, found.contexts), strict=True), reverse=True)
                replies.append(min((text for _, text in ranked), key=lambda t: faults(Covering.number, t)).strip())
            return replies

        return asyncio.run(write())
