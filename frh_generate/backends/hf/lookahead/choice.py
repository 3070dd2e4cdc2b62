"""The lookahead that a model takes."""

from ..model.families import path_of
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from .rows import Lookahead, RowLookahead
from .siblings import SiblingLookahead


def own_lookahead(model: Model, prompt: Prompt) -> Lookahead:
    """The fastest exact lookahead that keeps a cache of its own."""
    kinds = {"siblings": SiblingLookahead, "rows": RowLookahead, "recompute": Lookahead}
    return kinds[path_of(model).name](model, prompt)
