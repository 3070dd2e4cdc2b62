"""Passes in which only some of the tokens are needed, as when one row of a batch looks ahead."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn


def tokenwise_parts(module: nn.Module) -> list[nn.Module]:
    """Its dense feed-forward blocks and its other linear layers, which are most of a large pass's work."""
    is_block = type(module).__name__.endswith("MLP") and not hasattr(module, "experts")
    if is_block or hasattr(module, "in_features"):
        return [module]
    return [part for child in module.children() for part in tokenwise_parts(child)]


@contextmanager
def skipping(parts: list[nn.Module], needed: Tensor) -> Iterator[None]:
    """Let a twin's `parts` give zeros where `needed` [B, n] is false. No needed token may attend to such a token."""
    places, own = needed.flatten().nonzero()[:, 0], [vars(part).get("forward") for part in parts]
    for part in parts:
        vars(part)["forward"] = partial(_forward, part.forward, needed.shape, places)
    try:
        yield
    finally:
        for part, forward in zip(parts, own, strict=True):
            del vars(part)["forward"]
            if forward:
                vars(part)["forward"] = forward


def _forward(
    whole: Callable[..., Tensor], shape: tuple[int, ...], places: Tensor, states: Tensor, *others: Any, **options: Any
) -> Tensor:
    if states.shape[:-1] != shape:  # as for an expert, whose rows are other tokens
        return whole(states, *others, **options)
    part = whole(states.flatten(0, 1).index_select(0, places.to(states.device))[None], *others, **options)[0]
    result = part.new_zeros(shape[0] * shape[1], part.shape[1])
    return result.index_copy_(0, places.to(part.device), part).unflatten(0, shape)
