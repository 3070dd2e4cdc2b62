"""An inner layer's states as the head would read them (the logit lens)."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ....errors import whole_number
from ....probing.reader import Window, Windows
from .layers import decoder_layers
from .states import head_inputs, windows
from .unwrapping import Model


def lens(model: Model, layer: int) -> Windows:
    """`windows` for a layer, counted from 1."""
    number = whole_number("layer", layer, 1, len(decoder_layers(model)))

    def read(texts: Sequence[Sequence[int]]) -> Iterator[Window]:
        return windows(model, texts, partial(_head_inputs_from, number))

    return read


def _head_inputs_from(number: int, model: Model, **inputs: Any) -> Tensor:
    """The layer's output stands in for the last one's, so it passes whatever a family has before its head."""
    layers, thread, kept = decoder_layers(model), threading.get_ident(), []

    def keep(_: object, __: object, output: Any) -> None:
        if threading.get_ident() == thread:
            kept.append((output if isinstance(output, Tensor) else output[0]).clone())

    def stand_in(_: object, __: object, output: Any) -> Any:
        if threading.get_ident() != thread:
            return None
        return kept[-1].to(output) if isinstance(output, Tensor) else (kept[-1].to(output[0]), *output[1:])

    with layers[number - 1].register_forward_hook(keep), layers[-1].register_forward_hook(stand_in):
        return head_inputs(model, **inputs)
