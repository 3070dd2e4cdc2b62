"""One call of `generate`, or one loop of a user's own, as requests to a decoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from ....concepts.concept import Concept
from ....errors import ConceptError
from ....steering.decoder import Decoder, Reply
from ....steering.grammar import Grammar, Schema
from ....steering.guidance import Guidance
from ....steering.request import Request
from ....steering.subjects.cues import Cues
from ....steering.trace import Steps, steps_of
from ....steering.writer import Setting
from ..generation.call import Call, end_tokens
from ..generation.choosing import CallNoise, is_replayable, sampler_of, split_processors
from ..lanes.base import ModelLanes
from ..model.heads import head_for
from ..model.unwrapping import Model
from .reading import calibrator_of


@dataclass(frozen=True)
class Job:
    """A user's own loop has no `call`."""

    model: Model
    guidance: Guidance
    concepts: list[Concept | None]
    lanes: ModelLanes
    call: Call | None
    before: Sequence[Any] = ()  # the call's processors that run before guidance
    after: Sequence[Any] = ()
    is_traced: bool = False
    schema: Schema | None = None
    leads: bool = False  # the loop is ours, and takes the decoder's tokens

    @property
    def width(self) -> int:
        """The column of the ids at which generated tokens begin."""
        return self.call.start if self.call and self.lanes.prompt.content.ndim == 3 else self.lanes.prompt.width

    @property
    def knows_choice(self) -> bool:
        """Whether we can choose a token just as the caller would, and so write ahead from that one."""
        others, late = split_processors(self.after)
        return bool(self.call and self.call.config.num_beams == 1 and not others and all(map(is_replayable, late)))

    def start(self, scores: Tensor) -> tuple[Decoder, list[Request]]:
        """A request for each row. `scores` [B, V] are like those of each step."""
        guidance, call, lanes = self.guidance, self.call, self.lanes
        assert guidance.first
        has_beams = bool(call and call.config.num_beams > 1)  # each would rewrite its sentence at each step
        if has_beams and any(concept and concept.required for concept in self.concepts):
            raise ConceptError("Required words have a beam search of their own. Use num_beams=1, and k for its width.")

        if has_beams and self.is_traced:
            raise ConceptError("A trace follows one sequence a row, so it can't be kept under beam search.")

        head = head_for(guidance.first, self.model)
        ends = frozenset(call.ends if call else end_tokens(self.model.generation_config))
        setting = Setting(head, guidance.k, guidance.strength, scores.shape[1], scores.device, ends, lanes.room)
        decoder = Decoder(lanes, guidance.writer(setting), partial(Cues, lanes, head), self.is_traced)

        prompts = call.input_ids if call else lanes.prompt.content
        noise = CallNoise(len(prompts), self.leads) if call and call.config.do_sample and self.knows_choice else None
        sampler = sampler_of(prompts, self.before, self.after if self.knows_choice else (), noise)
        guides = guidance.guides(head, calibrator_of(self.model, head))
        limit, stops = (call.max_length - call.start, call.stops) if call else (math.inf, ())
        rows = enumerate(zip(lanes.roots, self.concepts, strict=True))
        return decoder, [
            Request(root, guides[concept], sampler, row, limit, has_beams, grammar=self._grammar(setting), stops=stops)
            for row, (root, concept) in rows
        ]

    def _grammar(self, setting: Setting) -> Grammar | None:
        return self.schema and Grammar(self.schema, setting.head.vocabulary, setting.ends)


def traced(reply: Reply, tokens: list[int], model: Model) -> Steps:
    """The steps of a reply, of which the caller has taken these tokens."""
    draft, concept = reply.draft, reply.draft.request.guide.concept
    about = draft.request.prompt.tokens, concept.name if concept else "", model.name_or_path
    candidates = [record.candidates for record in draft.records]
    steps = steps_of(tokens, draft.setting.head.vocabulary, candidates, draft.taken_back, *about)
    steps.missing = reply.outcome(0, len(tokens)).missing
    return steps
