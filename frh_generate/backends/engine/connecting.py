"""Finding out which engine is at an address, and whether it has our model."""

from typing import Any
from urllib.parse import urlsplit

from ...errors import ConceptError
from ...head.head import Head
from .client import Connection, Engine
from .features import Features, plain_tokens
from .llama_cpp import LlamaCpp
from .vllm import Vllm

_COMPARED = 200  # tokens, from all over the vocabulary
_MISFIT = 0.1  # the share of the logits' spread that the head may leave unexplained, as it does a quantised copy's


def connect(url: str, key: str | None, model: str, head: Head) -> tuple[Engine, Features]:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ConceptError(f"An engine's address is a URL such as http://127.0.0.1:8080, got {url!r}.")
    connection = Connection(url.rstrip("/").removesuffix("/v1"), key)
    cards = connection.ask("/v1/models", None, lambda answer: {own["id"]: own for own in answer["data"]})
    engine = _engine(connection, cards.get(model) or next(iter(cards.values()), {}))
    advice = "Give --model the hub name or the folder of the model that it serves."
    tokens = head.vocabulary.tokens
    some = (every := plain_tokens(tokens))[:: max(len(every) // _COMPARED, 1)]
    # The first ones are in any vocabulary, and so can't make a smaller one fail with an error of its own.
    for part in (some[: len(some) // 8], some):
        if "".join(engine.text(part).split()) != "".join(tokens.text(*part).split()):
            raise ConceptError(f"The engine's model, {engine.name}, has another tokenizer than {model}. {advice}")
    features = Features(engine, head)
    if not features.misfit([*head.vocabulary.start, *head.vocabulary.spell_text("It was a fine")]) < _MISFIT:
        raise ConceptError(f"The engine's model, {engine.name}, has other weights than {model}. {advice}")
    return engine, features


def _engine(connection: Connection, card: dict[str, Any]) -> Engine:
    if card.get("owned_by") == "llamacpp":
        return LlamaCpp(connection, card["id"])
    if card.get("max_model_len"):
        return Vllm(connection, card["id"], card["max_model_len"])
    raise ConceptError("The engine is neither a vLLM server nor a llama.cpp one.")
