"""vLLM's server, which needs no plugin."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...errors import EngineError
from .client import TOP, Connection, Draw, Engine, EngineToken


class Vllm(Engine):
    most_chosen, shares_cache = 128, True

    def __init__(self, connection: Connection, name: str, context: int) -> None:
        self.connection, self._ask, self.name, self.context = connection, connection.ask, name, context
        with suppress(EngineError):  # 0.32 refuses so many, and 0.36 takes them
            self.most_chosen = len(self.logits([0], range(256)))

    def write(self, prompt: Sequence[int], count: int, draw: Draw) -> list[EngineToken]:
        return self._ask("/v1/completions", self._request(prompt, count, logprobs=TOP, **draw._asdict()), _steps)

    def logits(self, prompt: Sequence[int], tokens: Sequence[int]) -> list[float]:
        def read(answer: Any) -> list[float]:
            return list(map(_steps(answer)[0].top.__getitem__, tokens))

        request = self._request(prompt, 1, logprobs=1, logprob_token_ids=list(tokens), **Draw()._asdict())
        return self._ask("/v1/completions", request, read)

    def text(self, tokens: Sequence[int]) -> str:
        return self._ask("/detokenize", {"model": self.name, "tokens": list(tokens)}, lambda answer: answer["prompt"])

    def _request(self, prompt: Sequence[int], count: int, **options: Any) -> dict[str, Any]:
        """The penalty is ours to apply, and vLLM would take one from the checkpoint."""
        shown = {"return_token_ids": True, "return_tokens_as_token_ids": True, "repetition_penalty": 1.0}
        return {"model": self.name, "prompt": list(prompt), "max_tokens": count, **shown, **options}


def _steps(answer: Any) -> list[EngineToken]:
    choice = answer["choices"][0]
    return [
        EngineToken(token, {int(name.removeprefix("token_id:")): logprob for name, logprob in top.items()})
        for token, top in zip(choice["token_ids"], choice["logprobs"]["top_logprobs"], strict=True)
    ]
