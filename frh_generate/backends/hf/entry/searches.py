"""Starting a search on a loaded model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ....concepts.concept import Concept
from ....errors import ConceptError
from ....steering.draft import Draft
from ....steering.guidance import Guidance
from ....steering.search import Search
from ....steering.writer import Setting
from ..generation.call import Call, end_tokens
from ..generation.choosing import Choosing, is_replayable, split_processors
from ..lanes.base import ModelLanes
from ..model.heads import head_for
from ..model.unwrapping import Model
from .reading import subject_reader


@dataclass(frozen=True)
class Job:
    """What one call asks of guidance. A user's own loop has no `call`."""

    model: Model
    guidance: Guidance
    concepts: list[Concept | None]
    lanes: ModelLanes
    call: Call | None
    before: Sequence[Any] = ()  # the call's processors that run before guidance
    after: Sequence[Any] = ()
    is_traced: bool = False
    leads: bool = False  # the loop is ours, and takes the search's tokens

    @property
    def width(self) -> int:
        """The column of the ids at which generated tokens begin."""
        return self.call.start if self.call and self.lanes.prompt.content.ndim == 3 else self.lanes.prompt.width

    @property
    def knows_choice(self) -> bool:
        """Whether we can choose a token just as the caller would, and so write ahead from that one."""
        others, late = split_processors(self.after)
        return bool(self.call and self.call.config.num_beams == 1 and not others and all(map(is_replayable, late)))

    def start(self, scores: Tensor) -> tuple[Search, list[Draft]]:
        """`scores` [B, V] are like those of each step."""
        guidance, call = self.guidance, self.call
        assert guidance.first
        if call and call.config.num_beams > 1 and any(concept and concept.required for concept in self.concepts):
            raise ConceptError("Required words have a beam search of their own. Use num_beams=1, and k for its width.")
        ends = frozenset(call.ends if call else end_tokens(self.model.generation_config))
        limit = call.max_length - call.start if call else math.inf
        head, room = head_for(guidance.first, self.model), self.lanes.room
        setting = Setting(head, guidance.k, guidance.strength, scores.shape[1], scores.device, ends, limit, room)
        ids = call.input_ids if call else self.lanes.prompt.content
        late, samples = (self.after, call.config.do_sample) if call and self.knows_choice else ((), False)
        caller = Choosing(ids, self.before, late, samples, self.leads)
        search = Search(guidance, setting, self.lanes, caller, subject_reader(self.model, head), self.is_traced)
        drafts = search.begin(self.concepts)
        for draft in drafts:  # each beam would rewrite its sentence at each step
            draft.goes_by_word = bool(call and call.config.num_beams > 1)
        return search, drafts
