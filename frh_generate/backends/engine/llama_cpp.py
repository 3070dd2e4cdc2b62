"""llama.cpp's server."""

import math
from collections.abc import Sequence
from typing import Any

from .client import TOP, Connection, Draw, Engine, EngineToken

_LIFT = 200.0  # nats, which put the chosen tokens above all others
_HEAT = 8.0  # a temperature at which none of their probabilities is rounded to 0


class LlamaCpp(Engine):
    most_chosen, shares_cache = 4096, False  # each of its slots has a cache of its own

    def __init__(self, connection: Connection, name: str) -> None:
        self._ask, self.name = connection.ask, name
        self.context = self._ask("/props", None, lambda props: int(props["default_generation_settings"]["n_ctx"])) - 1

    def write(self, prompt: Sequence[int], count: int, draw: Draw) -> list[EngineToken]:
        samplers = ["temperature", "top_k", "top_p", "min_p"] if draw.temperature else ["top_k"]
        choice = draw._asdict() | {"samplers": samplers} | ({} if draw.temperature else {"top_k": 1})
        return self._ask("/completion", _request(prompt, count, n_probs=TOP, **choice), _steps)

    def logits(self, prompt: Sequence[int], tokens: Sequence[int]) -> list[float]:
        """It gives only the likeliest tokens' probabilities, so the chosen ones are made the likeliest."""

        def read(answer: Any) -> list[float]:
            chances = {entry["id"]: entry["prob"] for entry in answer["completion_probabilities"][0]["top_probs"]}
            return [_HEAT * math.log(chances[token]) for token in tokens]

        lifted = {"logit_bias": [[token, _LIFT] for token in tokens], "top_k": len(tokens), "n_probs": len(tokens)}
        flat = {"samplers": ["top_k", "temperature"], "temperature": _HEAT, "post_sampling_probs": True}
        return self._ask("/completion", _request(prompt, 1, **lifted, **flat), read)

    def text(self, tokens: Sequence[int]) -> str:
        return self._ask("/detokenize", {"tokens": list(tokens)}, lambda answer: answer["content"])


def _request(prompt: Sequence[int], count: int, **options: Any) -> dict[str, Any]:
    shown = {"return_tokens": True, "response_fields": ["tokens", "completion_probabilities"]}
    return {"prompt": list(prompt), "n_predict": count, "cache_prompt": True, **shown, **options}


def _steps(answer: Any) -> list[EngineToken]:
    """A token that ends inside a character comes without probabilities."""
    entries, steps = list(answer.get("completion_probabilities") or ()), []
    for token in answer["tokens"]:
        entry: Any = entries.pop(0) if entries and entries[0]["id"] == token else {"logprob": 0.0, "top_logprobs": []}
        steps.append(
            EngineToken(token, {own["id"]: own["logprob"] for own in entry["top_logprobs"]} | {token: entry["logprob"]})
        )
    return steps
