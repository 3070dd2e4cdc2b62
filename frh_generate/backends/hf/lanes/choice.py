"""The lanes that a model takes: the fastest that are exact."""

from dataclasses import dataclass
from typing import Any, Literal

import torch

from ..model.changes import foreign_code
from ..model.families import cache_forks
from ..model.prompt import Prompt
from ..model.unwrapping import Model, language_model
from ..tuning.capture import Capture
from .base import ModelLanes
from .rows import RecomputedLanes, RowLanes
from .siblings import SiblingLanes
from .trial import passes_trial

# Any other kind, such as chunked attention, may differ from these only far into a text, where no trial would see it.
_PLAIN_LAYERS = frozenset({"full_attention", "sliding_attention", "linear_attention", "conv", "mamba", "attention"})

_trials: dict[str, bool] = {}  # by architecture, so it holds no model


@dataclass(frozen=True)
class LookaheadPath:
    """How a model's candidates are evaluated. Every path is exact; they differ in speed."""

    name: Literal["siblings", "rows", "recompute"]
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


def lookahead_path(model: Any) -> LookaheadPath:
    """Which lookahead this model takes, and why."""
    return path_of(language_model(model))


def lanes_for(model: Model, prompt: Prompt, capture: Capture | None = None) -> ModelLanes:
    if (name := path_of(model).name) == "siblings":
        return SiblingLanes(model, prompt, capture)
    return RowLanes(model, prompt) if name == "rows" else RecomputedLanes(model, prompt)


def path_of(model: Model) -> LookaheadPath:
    obstacle = _obstacle(model)
    if obstacle is None:
        return LookaheadPath(
            "siblings", f"{model.config.model_type} is exact with all texts in one pass over one cache"
        )
    if cache_forks(model):
        return LookaheadPath("rows", f"{obstacle}, so each candidate gets a batch row and a copy of the cache")
    return LookaheadPath("recompute", f"{obstacle}, and its cache can't be copied, so each step reads the whole text")


def _obstacle(model: Model) -> str | None:
    config = model.config.get_text_config(decoder=True)
    if not type(model).__module__.startswith("transformers.models."):
        return f"{type(model).__name__} is custom code"
    if change := foreign_code(model):
        return change
    if getattr(config, "alibi", False):
        return "ALiBi takes positions from the order of the tokens"
    if others := set(getattr(config, "layer_types", None) or ()) - _PLAIN_LAYERS:
        return f"it has layers of the kind {min(others)}"
    if not (cache_forks(model) and _passes(model)):
        return f"{config.model_type} isn't exact with all texts in one pass"
    return None


def _passes(model: Model) -> bool:
    architecture = f"{type(model)} {model.dtype} {vars(model.config.get_text_config(decoder=True))}"
    if architecture not in _trials:
        try:
            _trials[architecture] = passes_trial(model)
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except Exception:  # a model that can't take such a pass may fail anywhere in it
            _trials[architecture] = False
    return _trials[architecture]
