"""Reading a model's hidden states for whole texts, in bounded memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ....errors import ConceptError
from ....probing.reader import Window
from .changes import without_dropout
from .families import context_length, rope_threshold
from .unwrapping import Model

MAX_WINDOW = 4096
_BATCH_TOKENS = 2048


def head_inputs(model: Model, **inputs: Any) -> Tensor:
    return read_through(model, **inputs)[0]


def read_through(model: Model, **inputs: Any) -> tuple[Tensor, Tensor]:
    """Run the whole model. Returns what its head reads [B, T, d], and the logits [B, V] of the last position only."""
    caught, thread = [], threading.get_ident()

    def catch(_: object, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...] | None:
        if threading.get_ident() != thread:
            return None
        caught.append(arguments[0])
        return (arguments[0][:, -1:], *arguments[1:])

    with model.get_output_embeddings().register_forward_pre_hook(catch):
        logits = model(**inputs)[0]
    if not caught:
        raise ConceptError(f"{type(model).__name__} never calls its output head, so its states can't be read.")
    return caught[-1], logits[:, -1]


def window_length(model: Model) -> int:
    """Past its threshold, longrope would let a long text change the states of its batch-mates."""
    return min(filter(None, (MAX_WINDOW, context_length(model), rope_threshold(model))))


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices, longest first, in groups that pad to a bounded number of tokens."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        size = max(1, _BATCH_TOKENS // lengths[order[start]])
        yield order[start : start + size]
        start += size


def padded(model: Model, rows: Sequence[Sequence[int]]) -> Tensor:
    """[B, T]. Padding goes on the right, where a causal model never sees it, so it needs no mask."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    return ids if model.device.type == "meta" else ids.to(model.device)


def windows(
    model: Model, texts: Sequence[Sequence[int]], read: Callable[..., Tensor] = head_inputs
) -> Iterator[Window]:
    """The head's states for each text. A long one is read in windows that overlap by a quarter, in order."""
    model, length = without_dropout(model), window_length(model)
    overlap = length // 4
    spans = [
        (index, start, min(length, len(ids) - start))
        for index, ids in enumerate(texts)
        for start in range(0, max(len(ids) - overlap, 1), length - overlap)
    ]
    for batch in batches([size for *_, size in spans]):
        chosen = [spans[index] for index in batch]
        ids = padded(model, [texts[index][start : start + size] for index, start, size in chosen])
        with torch.no_grad():
            states = read(model, input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
        for (index, start, size), row in zip(chosen, states, strict=True):
            yield Window(index, start, row[:size], overlap if start else 0)
