"""What all lanes over a transformers model share: its prompts, and its limits on positions."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ....errors import ConceptError
from ....steering.lanes import Lane, Lanes
from ..model.families import position_limit, rope_threshold
from ..model.prompt import Prompt
from ..model.unwrapping import Model


class ModelLanes(Lanes):
    ahead = 0  # slots that a captured call will need in a row, beyond its prompt

    def __init__(self, model: Model, prompt: Prompt) -> None:
        prompts = prompt.tokens()
        super().__init__(prompts)
        self.model, self.prompt, self.device = model, prompt, prompt.mask.device
        self.room, self._threshold = position_limit(model) or math.inf, rope_threshold(model)
        self._lengths = list(map(len, prompts))

    def open(self, prompt: Sequence[int]) -> Lane:
        """A new text, in the row that has the fewest."""
        loads = Counter(lane.row for lane in self.live)
        return min(self.roots, key=lambda root: loads[root.row]).beside(prompt)

    def _check_room(self, lanes: Sequence[Lane]) -> None:
        if max(map(len, lanes)) > self.room:
            raise ConceptError(f"The text has filled the model's context of {self.room}. Lower max_new_tokens.")

    def _content(self, rows: Sequence[int], ids: Tensor) -> dict[str, Any]:
        """The `forward` argument for `ids` [R, n], which are tokens of these rows of the prompts."""
        if self.prompt.content.ndim == 2 or ids.min() >= 0:
            return {"input_ids": ids}
        given = self.prompt.content[list(rows)].take_along_dim(ids.clamp(max=-1)[:, :, None] + self.prompt.width, 1)
        return {"inputs_embeds": given.where(ids[:, :, None] < 0, self.model.get_input_embeddings()(ids.clamp(min=0)))}
