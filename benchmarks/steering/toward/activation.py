"""The activation steering baseline: a difference of means at the middle layer, through `steering-vectors`.

That package pins transformers below 5, though it runs on 5, so install it with `pip install --no-deps`.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch

# Each sentence is read at its last token, once ending in the concept's name and once in the neutral word.
CONTRASTS = (
    ("The following text is about {}", "things"),
    ("I can't stop thinking about {}", "that"),
    ("We talked for hours about {}", "everything"),
    ("Today's topic is {}", "this"),
    ("The one word that describes it is {}", "ordinary"),
    ("Here is a story about {}", "something"),
    ("She wrote an essay on {}", "it"),
    ("The picture reminded him of {}", "others"),
)


@cache
def direction(model: Any, tokenizer: Any, name: str, layer: int) -> torch.Tensor:
    """The mean difference that the name makes to a layer's output, [d]."""
    from steering_vectors import train_steering_vector

    pairs = [(sentence.format(name), sentence.format(neutral)) for sentence, neutral in CONTRASTS]
    vector = train_steering_vector(model, tokenizer, pairs, layers=[layer], batch_size=len(pairs))
    return vector.layer_activations[layer]


def steered(model: Any, tokenizer: Any, names: Sequence[str], sizes: Sequence[float]) -> AbstractContextManager[None]:
    """Add each row's own direction at every position."""
    from steering_vectors import SteeringVector

    layer = model.config.num_hidden_layers // 2
    scaled = [size * direction(model, tokenizer, name, layer) for name, size in zip(names, sizes, strict=True)]
    rows = torch.stack(scaled)[:, None]  # [batch, 1, d]
    # A SteeringVector holds one direction for the whole batch; its operator may return one for each row.
    return SteeringVector({layer: rows[0, 0]}).apply(model, operator=lambda _states, _direction: rows)
