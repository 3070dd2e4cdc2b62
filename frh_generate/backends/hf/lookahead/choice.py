"""The lookahead that a model takes."""

from ..model.families import path_of
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from .paired import PairedLookahead
from .rows import Lookahead, RowLookahead


def own_lookahead(model: Model, prompt: Prompt) -> Lookahead:
    """The fastest exact lookahead that keeps a cache of its own."""
    kinds = {"siblings": PairedLookahead, "rows": RowLookahead, "recompute": Lookahead}
    return kinds[path_of(model).name](model, prompt)
