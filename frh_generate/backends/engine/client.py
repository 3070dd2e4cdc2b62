"""What the search asks of an engine, and how each request is sent. An engine keeps nothing for us but its cache."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import httpx

from ...errors import EngineError

TOP = 20  # log-probabilities at each place, which is as many as vLLM gives by default
_TIMEOUT = httpx.Timeout(300, connect=5)
_RETRIES = 3
_PAUSES = 0.1, 0.2, 0.5, 1, 2, 4  # seconds, after each answer that says that the engine is busy
_AT_ONCE = 16  # requests of one reply

T = TypeVar("T")
R = TypeVar("R")


class EngineToken(NamedTuple):
    token: int  # the one that the engine went on with
    top: dict[int, float]  # the log-probabilities of that one and of the likeliest, before any temperature


class Draw(NamedTuple):
    """How the engine chooses its tokens. Temperature 0 is greedy."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0


class Connection:
    """Threads can share it."""

    def __init__(self, url: str, key: str | None) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Limits(max_connections=None, keepalive_expiry=1)  # engines close an idle one after 5 seconds
        self._client = httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT, limits=limits, trust_env=False)

    def ask(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], R]) -> R:
        """What `read` makes of the answer's JSON."""
        try:
            response = self._send(path, body)
            for pause in _PAUSES:
                if response.status_code in (429, 503):
                    time.sleep(pause)
                    response = self._send(path, body)
            if not response.is_success:
                raise EngineError(f"The engine answered {path} with {response.status_code}: {response.text[:300]}")
            return read(response.json())
        except httpx.HTTPError as error:
            raise EngineError(f"The engine can't be reached: {error!r}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise EngineError(f"The engine's answer to {path} can't be read: {error!r}") from error

    def check_health(self) -> None:
        try:
            self._client.get("/health", timeout=_TIMEOUT.connect).raise_for_status()
        except httpx.HTTPError as error:
            raise EngineError(f"The engine isn't well: {error!r}") from error

    def _send(self, path: str, body: dict[str, Any] | None) -> httpx.Response:
        request = self._client.build_request("GET" if body is None else "POST", path, json=body)
        for _ in range(_RETRIES):
            with suppress(httpx.RemoteProtocolError, httpx.NetworkError):  # it may just have closed the connection
                return self._client.send(request)
        return self._client.send(request)


class Engine(ABC):
    """Prompts are token ids, so no text is tokenised twice."""

    connection: Connection
    name: str  # of its model
    context: int  # the most tokens of a prompt and its reply
    most_chosen: int  # tokens in one call of `logits`
    shares_cache: bool  # among requests that run at the same time

    @abstractmethod
    def write(self, prompt: Sequence[int], count: int, draw: Draw) -> list[EngineToken]:
        """From 1 to `count` steps. An end token is the last."""

    def likeliest(self, prompt: Sequence[int]) -> dict[int, float]:
        """The log-probabilities of the likeliest tokens after a prompt."""
        return self.write(prompt, 1, Draw())[0].top

    @abstractmethod
    def logits(self, prompt: Sequence[int], tokens: Sequence[int]) -> list[float]:
        """Those of chosen tokens after a prompt, up to a constant."""

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str:
        """By the engine's own tokenizer."""


def together(ask: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Parallel requests, which the engine batches."""
    if len(items := list(items)) < 2:
        return list(map(ask, items))
    with ThreadPoolExecutor(min(len(items), _AT_ONCE)) as pool:
        return list(pool.map(ask, items))
