"""The lanes that a model takes."""

from ..model.families import path_of
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from .base import ModelLanes
from .rows import RecomputedLanes, RowLanes
from .siblings import SiblingLanes


def lanes_for(model: Model, prompt: Prompt) -> ModelLanes:
    """The fastest that are exact."""
    kinds = {"siblings": SiblingLanes, "rows": RowLanes, "recompute": RecomputedLanes}
    return kinds[path_of(model).name](model, prompt)
