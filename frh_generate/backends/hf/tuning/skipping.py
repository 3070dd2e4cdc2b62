"""Passes in which only some of the tokens are needed, as when one row of a batch looks ahead."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor


class Skipping:
    """Multiplying by the weights is most of a large pass, and works on each token alone. So it can leave tokens out."""

    _needed: tuple[tuple[int, ...], Tensor] | None = None  # a pass's shape, and the flat places of its needed tokens

    def install(self, module: Any) -> None:
        """Let a twin's linear layer, or its whole dense feed-forward block, give zeros for the other tokens."""
        is_block = type(module).__name__.endswith("MLP") and not hasattr(module, "experts")
        if not (is_block or hasattr(module, "in_features")):
            return
        whole = module.forward

        def forward(states: Tensor, *others: Any, **options: Any) -> Tensor:
            if self._needed is None or states.shape[:-1] != self._needed[0]:
                return whole(states, *others, **options)
            shape, places = self._needed
            part = whole(states.flatten(0, 1).index_select(0, places.to(states.device))[None], *others, **options)[0]
            result = part.new_zeros(shape[0] * shape[1], part.shape[1])
            return result.index_copy_(0, places.to(part.device), part).unflatten(0, shape)

        vars(module)["forward"] = forward

    @contextmanager
    def only(self, needed: Tensor) -> Iterator[None]:
        """`needed` [B, n] marks tokens. No needed token may attend to one that isn't."""
        self._needed = tuple(needed.shape), needed.flatten().nonzero()[:, 0]
        try:
            yield
        finally:
            self._needed = None
