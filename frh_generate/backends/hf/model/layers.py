"""Reading a model's inner layers, and running no further than the last that is wanted."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ....errors import ConceptError
from .states import head_inputs
from .unwrapping import Model


class _Enough(Exception):
    pass


def decoder_layers(model: Model) -> nn.ModuleList:
    count = model.config.get_text_config(decoder=True).num_hidden_layers
    found = (m for m in model.get_decoder().modules() if isinstance(m, nn.ModuleList) and len(m) == count)
    if (layers := next(found, None)) is None:
        raise ConceptError(f"Can't find the {count} layers of {type(model).__name__}.")
    return layers


@torch.no_grad()
def layer_states(model: Model, ids: Tensor, numbers: Sequence[int]) -> Tensor:
    """[B, layers, T, d] in float32 on the CPU. Layers count from 1, and the last is read after the final norm."""
    layers, thread = decoder_layers(model), threading.get_ident()
    states: dict[int, Tensor] = {}

    def keep(number: int, _: object, __: object, output: Any) -> None:
        if threading.get_ident() == thread:
            states[number] = output if isinstance(output, Tensor) else output[0]
            if number == max(numbers):
                raise _Enough

    with ExitStack() as hooks, suppress(_Enough):
        for number in set(numbers) - {len(layers)}:
            hooks.enter_context(layers[number - 1].register_forward_hook(partial(keep, number)))
        states[len(layers)] = head_inputs(model, input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    return torch.stack([states[number].cpu().float() for number in numbers], 1)
