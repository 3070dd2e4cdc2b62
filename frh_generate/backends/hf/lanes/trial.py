"""Whether packed passes are exact for a model, by a short trial against its own passes with no cache."""

import copy
from typing import Any

import torch
from torch import Tensor

from ..model.prompt import Prompt
from ..model.states import read_through
from ..model.twin import twin
from ..model.unwrapping import Model
from .siblings import SiblingLanes

_WINDOW = 4  # tokens. A real one is too long to pass in a trial, so both sides get this one.
_PROMPTS = [11, 12, 13, 14, 15, 16], [21, 22]
_SEQUELS = [31, 32, 33, 34, 35], [31, 32, 41, 42, 43], [51]  # of each prompt, all in one pass
_EXACT, _ROUNDED = 2e-3, 0.1  # relative errors that float32 stays under, and that half precision mostly does


@torch.no_grad()
def passes_trial(model: Model) -> bool:
    """The texts fork, are padded, differ in length, and run past the window."""
    device = torch.device("cpu") if model.device.type == "meta" else model.device
    is_quantised = any(hasattr(module, "qweight") for module in model.modules())
    if is_quantised:  # such a layer repacks itself on its first pass, which a twin mustn't do for it
        model(torch.tensor([_PROMPTS[0]], device=device), use_cache=False)
    model = _with_short_window(model)
    lanes = SiblingLanes(model, Prompt.of(_PROMPTS, device))
    texts = [root.fork().feed(sequel) for root in lanes.roots for sequel in _SEQUELS]
    lanes.read(texts)

    longest = max(map(len, texts))
    ids = torch.tensor([text.tokens + text.tokens[:1] * (longest - len(text)) for text in texts], device=device)
    states, logits = read_through(model, input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    true = torch.stack([row[len(text) - 1] for row, text in zip(states, texts, strict=True)])
    errors = torch.cat([_errors(lanes.states(texts), true), _errors(lanes.logits(texts[:1]), logits[:1])])
    is_exact = device.type == "cpu" and states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_exact and not (is_quantised or getattr(model.config, "quantization_config", None)):
        return bool(errors.max() < _EXACT)
    return bool(errors.isfinite().all() and errors.median() < _ROUNDED)  # rounding can send a token to another expert


def _errors(found: Tensor, true: Tensor) -> Tensor:
    found, true = found.cpu(), true.float().cpu()
    return (found - true).norm(dim=1) / true.norm(dim=1)


def _with_short_window(model: Model) -> Model:
    """A twin without dropout. Flash attention has its window in each layer, so there the twin takes another kind."""
    original, config = model.config.get_text_config(decoder=True), copy.deepcopy(model.config)
    text: Any = config.get_text_config(decoder=True)
    if getattr(text, "sliding_window", None):
        text.sliding_window = min(text.sliding_window, _WINDOW)
    if text._attn_implementation != "sdpa":
        text._attn_implementation_internal = "eager"
    short = twin(model).eval()
    for module in short.modules():
        if (found := vars(module).get("config")) is original or found is model.config:
            module.config = text if found is original else config
    return short
