"""llama.cpp's server."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Condition, Lock
from typing import Any
from urllib.parse import urlencode

from ...errors import EngineError
from .client import TOP, Connection, Draw, Engine, EngineToken, R

_LIFT = 200.0  # nats, which put the chosen tokens above all others
_HEAT = 8.0  # a temperature at which none of their probabilities is rounded to 0
_FULL, _BROKEN = "Context size has been exceeded", "Failed to parse input"  # in its errors


class LlamaCpp(Engine):
    """Each request names the model, which a server in router mode needs."""

    most_chosen, shares_cache = 4096, False  # each of its slots has a cache of its own

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        settings = f"/props?{urlencode({'model': name})}"
        self.context = connection.ask(settings, None, lambda own: int(own["default_generation_settings"]["n_ctx"])) - 1
        self._room = _Room()

    def write(self, prompt: Sequence[int], count: int, draw: Draw) -> list[EngineToken]:
        """It fails where what it wrote isn't valid UTF-8, as a run that starts inside a character is not."""
        samplers = ["temperature", "top_k", "top_p", "min_p"] if draw.temperature else ["top_k"]
        choice = draw._asdict() | {"samplers": samplers} | ({} if draw.temperature else {"top_k": 1})
        try:
            return self._complete(prompt, count, _steps, n_probs=TOP, **choice)
        except EngineError as error:
            if _BROKEN not in str(error):
                raise
        return [_drawn(self.likeliest(prompt), draw)]

    def likeliest(self, prompt: Sequence[int]) -> dict[int, float]:
        """It lists none beside a token that ends inside a character, so it is made to write a letter."""

        def read(answer: Any) -> dict[int, float]:
            return {own["id"]: own["logprob"] for own in answer["completion_probabilities"][0]["top_logprobs"]}

        return self._complete(prompt, 1, read, n_probs=TOP, logit_bias=[["a", _LIFT]], samplers=["top_k"], top_k=1)

    def logits(self, prompt: Sequence[int], tokens: Sequence[int]) -> list[float]:
        """It gives only the likeliest tokens' probabilities, so the chosen ones are made the likeliest."""

        def read(answer: Any) -> list[float]:
            chances = {entry["id"]: entry["prob"] for entry in answer["completion_probabilities"][0]["top_probs"]}
            return [_HEAT * math.log(chances[token]) for token in tokens]

        lifted = {"logit_bias": [[token, _LIFT] for token in tokens], "top_k": len(tokens), "n_probs": len(tokens)}
        flat = {"samplers": ["top_k", "temperature"], "temperature": _HEAT, "post_sampling_probs": True}
        return self._complete(prompt, 1, read, **lifted, **flat)

    def text(self, tokens: Sequence[int]) -> str:
        return self.connection.ask(
            "/detokenize", {"model": self.name, "tokens": list(tokens)}, lambda own: own["content"]
        )

    def _complete(self, prompt: Sequence[int], count: int, read: Callable[[Any], R], **options: Any) -> R:
        """Slots may share one context, which shows only when it overflows. From then on, requests wait for room."""
        shown = {"return_tokens": True, "response_fields": ["tokens", "completion_probabilities"]}
        body = {
            "model": self.name,
            "prompt": list(prompt),
            "n_predict": count,
            "cache_prompt": True,
            **shown,
            **options,
        }
        for tries_left in reversed(range(3)):
            try:
                with self._room.taken(len(prompt) + count):
                    return self.connection.ask("/completion", body, read)
            except EngineError as error:
                if _FULL not in str(error) or not tries_left:
                    raise
                self._room.most = self.context
        raise AssertionError


class _Room:
    """The tokens of the requests under way. The one that waits for room holds back the others."""

    def __init__(self) -> None:
        self.most, self._used, self._change, self._turn = math.inf, 0, Condition(), Lock()

    @contextmanager
    def taken(self, count: int) -> Iterator[None]:
        with self._turn, self._change:
            self._change.wait_for(lambda: not self._used or self._used + count <= self.most)
            self._used += count
        try:
            yield
        finally:
            with self._change:
                self._used -= count
                self._change.notify()


def _drawn(top: dict[int, float], draw: Draw) -> EngineToken:
    best = max(top, key=top.__getitem__)
    if not draw.temperature:
        return EngineToken(best, top)
    weights = [math.exp((logprob - top[best]) / draw.temperature) for logprob in top.values()]
    return EngineToken(random.Random(draw.seed).choices(list(top), weights)[0], top)


def _steps(answer: Any) -> list[EngineToken]:
    """A token that ends inside a character comes without probabilities."""
    entries, steps = list(answer.get("completion_probabilities") or ()), []
    for token in answer["tokens"]:
        entry: Any = entries.pop(0) if entries and entries[0]["id"] == token else {"logprob": 0.0, "top_logprobs": []}
        steps.append(
            EngineToken(token, {own["id"]: own["logprob"] for own in entry["top_logprobs"]} | {token: entry["logprob"]})
        )
    return steps
