"""The entry point for `custom_generate=`."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.rule import Rule
from ....steering.trace import Trace, steps_of
from ..generation import handover
from ..generation.call import Call, enclosing_call
from ..generation.choosing import split_processors
from ..internals import require
from ..lanes.choice import lanes_for
from ..model.changes import without_dropout
from ..model.heads import check_model
from ..model.unwrapping import language_model
from ..tuning.capture import Capture, can_record
from .follower import Follower
from .loop import Endings, decode
from .searches import Job


class ConceptGuidedDecoding:
    """Guides `model.generate(..., custom_generate=strategy)`, at about one forward pass a token.

    `guide` is a concept, or a list with one (or None) for each prompt. `rule` scores the tokens, and what
    has an avoided word is taken back and written again. `fallback` stands in for a reply of which nothing was
    acceptable. With `trace=True`, `trace` gains a list of steps for each sequence generated.

    transformers refuses `stop_strings` with any `custom_generate` callable: use `guided` for those.
    """

    def __init__(
        self,
        guide: Concepts,
        *,
        k: int = DEFAULT_K,
        rule: str | Rule = DEFAULT_RULE,
        strength: float = 1.0,
        trace: bool = False,
        hint: bool | str = True,
        fallback: str | None = None,
    ) -> None:
        self._guidance = Guidance(guide, k, rule, strength, hint, fallback)
        self._warn()
        self.trace: Trace | None = Trace() if trace else None

    @torch.no_grad()
    def __call__(
        self,
        model: Any = None,
        input_ids: Any = None,
        logits_processor: Any = None,
        stopping_criteria: Any = None,
        generation_config: Any = None,
        *,
        token_healing: bool = False,  # named here, it reaches us before generate misses its tokenizer
        **model_kwargs: Any,
    ) -> Any:
        given = (model, input_ids, logits_processor, stopping_criteria, generation_config)
        require(all(value is not None for value in given), "custom_generate gets other arguments")
        call = Call(
            model, generation_config, input_ids, model_kwargs, criteria=stopping_criteria, processors=logits_processor
        )
        if (outer := enclosing_call()) and outer.model is model:
            call = replace(call, streamer=outer.streamer, assistant=outer.assistant)
        try:
            if token_healing:
                raise ConceptError("token_healing works only with ConceptGuidedLogitsProcessor.")
            return self._generate(call)
        except BaseException:
            if call.streamer is not None:
                call.streamer.end()  # or a reader in another thread would wait for ever
            raise

    def _generate(self, call: Call) -> Any:
        guidance, model = self._guidance, language_model(call.model)
        check_model(guidance.concepts, model)
        handover.check_mode(call)
        call = replace(call, model=without_dropout(call.model))
        prompt, concepts = call.prompt(), guidance.for_rows(len(call.input_ids), call.copies)
        if not guidance.first or (not guidance.strength and self.trace is None):
            return handover.run_builtin_loop(call, call.processors, call.criteria)
        if self.trace is not None and call.config.num_beams > 1:
            raise ConceptError("A trace follows one sequence a row, so it can't be kept under beam search.")

        early, late = split_processors(call.processors)
        job = partial(
            Job, model, guidance, concepts, call=call, before=early, after=late, is_traced=self.trace is not None
        )
        endings = Endings(call.criteria)
        if handover.takes_one_pass(call):
            lanes, cache = handover.prefill(call, prompt, self._capture(call))
            output, drafts = decode(call, job(lanes, leads=True), lanes, cache, endings)
        else:
            follower = Follower(job(lanes_for(call.model, prompt)))
            criteria = call.criteria if self.trace is None else endings
            output, drafts = handover.run_builtin_loop(call, [*early, follower, *late], criteria), follower.drafts
        if self.trace is not None:
            generated = (output if isinstance(output, Tensor) else output.sequences)[:, call.start :].tolist()
            for draft, tokens, length in zip(drafts, generated, endings.lengths.tolist(), strict=True):
                vocabulary = guidance.first.origin.identity.vocabulary
                self.trace.append(steps_of(tokens[:length], vocabulary, draft.candidates, draft.taken_back))
                self.trace[-1].missing = draft.missing_after(length)
        return output

    def _warn(self) -> None:
        self._guidance.warn_if_nothing_is_banned()

    def _capture(self, call: Call) -> Capture | None:
        return handover.asked_capture(call)


class CapturedDecoding(ConceptGuidedDecoding):
    """For our own jobs, which share a `Capture` among their calls, one at a time, and never ask for the cache."""

    def __init__(self, capture: Capture | None, guide: Concepts, **options: Any) -> None:
        super().__init__(guide, **options)
        self._shared = capture

    def _warn(self) -> None:
        """A job warns once for itself, and an audit means no ban."""

    def _capture(self, call: Call) -> Capture | None:
        return self._shared if can_record(call.model.device) else None

    @property
    def guidance(self) -> Guidance:
        return self._guidance
