"""The entry point for `custom_generate=`."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.rule import Rule
from ....steering.trace import Recorder, Trace
from ..generation import handover
from ..generation.call import Call, enclosing_call
from ..internals import require
from ..lookahead.choice import own_lookahead
from ..model.changes import without_dropout
from ..model.heads import check_model
from ..model.unwrapping import language_model
from ..tuning.capture import Capture, can_record
from .engines import start_engine
from .follower import Follower
from .loop import Endings, decode


class ConceptGuidedDecoding:
    """Guides `model.generate(..., custom_generate=strategy)`, at about one forward pass a token.

    `guide` is a concept, or a list with one (or None) for each prompt. Each step looks ahead at `k` candidates, and
    `rule` chooses among them. With `trace=True`, `trace` gains a list of steps for each sequence generated.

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
    ) -> None:
        self._guidance = Guidance(guide, k, rule, strength, hint)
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
        call = Call(model, generation_config, input_ids, model_kwargs, criteria=stopping_criteria)
        if (outer := enclosing_call()) and outer.model is model:
            call = replace(call, streamer=outer.streamer, assistant=outer.assistant)
        try:
            if token_healing:
                raise ConceptError("token_healing works only with ConceptGuidedLogitsProcessor.")
            return self._generate(call, list(logits_processor), stopping_criteria)
        except BaseException:
            if call.streamer is not None:
                call.streamer.end()  # or a reader in another thread would wait for ever
            raise

    def _generate(self, call: Call, processors: list[Any], stopping_criteria: Any) -> Any:
        guidance = self._guidance
        model = language_model(call.model)
        check_model(guidance.concepts, model)
        handover.check_mode(call)
        call = replace(call, model=without_dropout(call.model))
        prompt, start = call.prompt(), call.start
        concepts = guidance.for_rows(len(call.input_ids), call.copies)
        if not guidance.first or (not guidance.strength and self.trace is None):
            return handover.run_builtin_loop(call, processors, stopping_criteria)
        if self.trace is not None and call.config.num_beams > 1:
            raise ConceptError("A trace follows one sequence a row, so it can't be kept under beam search.")

        recorder = None if self.trace is None else Recorder(guidance.first.origin.identity.vocabulary)
        endings = Endings(stopping_criteria)
        early, late = handover.split_processors(processors)
        if handover.takes_one_pass(call):
            logits, lookahead = handover.prefill(call, prompt, self._capture(call), guidance.k)
            takes_best = not (call.config.do_sample or call.config.output_scores or late)
            engine = start_engine(model, guidance, concepts, lookahead, call, bool(recorder), takes_best)
            output = decode(call, engine, logits, early, late, endings, recorder)
        else:
            engine = start_engine(model, guidance, concepts, own_lookahead(call.model, prompt), call, bool(recorder))
            follower = Follower(call.model, engine, prompt, start, recorder)
            criteria = endings if recorder else stopping_criteria
            output = handover.run_builtin_loop(call, [*early, follower, *late], criteria)
        if recorder and self.trace is not None:
            sequences = output if isinstance(output, Tensor) else output.sequences
            self.trace += recorder.rows(sequences[:, start:], endings.lengths.tolist())
        return output

    def _capture(self, call: Call) -> Capture | None:
        return handover.asked_capture(call)


class CapturedDecoding(ConceptGuidedDecoding):
    """For our own jobs, which share a `Capture` among their calls, one at a time, and never ask for the cache."""

    def __init__(self, capture: Capture | None, guide: Concepts, **options: Any) -> None:
        super().__init__(guide, **options)
        self._shared = capture

    def _capture(self, call: Call) -> Capture | None:
        return self._shared if can_record(call.model.device) else None
