"""The entry point for `custom_generate=`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.decoder import Reply
from ....steering.grammar import Schema, check_schema
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.outcome import Listener, Outcome, check_listener
from ....steering.rule import Rule
from ....steering.trace import Trace
from ..generation import handover
from ..generation.call import Call, enclosing_call
from ..generation.choosing import split_processors
from ..generation.endings import Endings
from ..internals import require
from ..lanes.choice import lanes_for
from ..model.changes import without_dropout
from ..model.heads import check_model
from ..model.unwrapping import language_model
from ..tuning.capture import Capture, can_record
from .follower import Follower
from .job import Job, traced
from .loop import decode


class ConceptGuidedDecoding:
    """Guides `model.generate(..., custom_generate=strategy)`, at about one forward pass a token.

    `guide` is a concept, or a list with one (or None) for each prompt. `rule` scores the tokens, and what
    has an avoided word is taken back and written again. `fallback` stands in for a reply of which nothing was
    acceptable. With `trace=True`, `trace` gains a list of steps for each sequence generated. `on_outcome` is
    called with what became of each. With a JSON `schema`, each reply is JSON that fits it.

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
        on_outcome: Listener | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> None:
        check_listener(on_outcome)
        self._on_outcome = on_outcome
        self._guidance = Guidance(guide, k, rule, strength, hint, fallback)
        self._schema = None
        if schema is not None:
            check_schema("schema", schema)
            if not (self._guidance.first and strength) or rule != "balanced":
                raise ConceptError("A schema needs a concept, the default rule and a strength above 0.")
            self._schema = Schema.of(schema)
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
        if self._on_outcome:
            handover.check_one_reply_a_row(call)

        def run_builtin_loop(processors: list[Any], replies: Callable[[], list[Reply]]) -> Any:
            endings = Endings(call.criteria, lambda ids, lengths: self._report(call, replies(), ids, lengths))
            is_watched = self._on_outcome or (self.trace is not None and guidance.first)
            return handover.run_builtin_loop(call, processors, endings if is_watched else call.criteria)

        if not guidance.first or (not guidance.strength and self.trace is None):
            return run_builtin_loop(call.processors, list)

        early, late = split_processors(call.processors)
        job = partial(
            Job,
            model,
            guidance,
            concepts,
            call=call,
            before=early,
            after=late,
            is_traced=self.trace is not None,
            schema=self._schema,
        )
        if handover.takes_one_pass(call):
            lanes, cache = handover.prefill(call, prompt, self._capture(call))
            return decode(call, job(lanes, leads=True), lanes, cache, partial(self._report, call))
        follower = Follower(job(lanes_for(call.model, prompt)))
        return run_builtin_loop([*early, follower, *late], lambda: follower.replies)

    def _report(self, call: Call, replies: list[Reply], ids: Tensor, lengths: list[int]) -> None:
        """An unguided call has no replies."""
        if self.trace is None and self._on_outcome is None:
            return
        for row, (tokens, length) in enumerate(zip(ids[:, call.start :].tolist(), lengths, strict=True)):
            outcome = replies[row].outcome(row, length) if replies else Outcome(row)
            if self.trace is not None and replies:
                self.trace.append(traced(replies[row], tokens[:length], call.model))
            if self._on_outcome:
                self._on_outcome(outcome)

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
