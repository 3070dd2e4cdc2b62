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
from ..lookahead.choice import own_lookahead
from ..model.heads import check_model
from ..model.unwrapping import language_model
from .engines import start_engine
from .follower import Follower
from .loop import Endings, decode


class ConceptGuidedDecoding:
    """Guides `model.generate(..., custom_generate=strategy)`, at one forward pass a token.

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
    ) -> None:
        self._guidance = Guidance(guide, k, rule, strength)
        self.trace: Trace | None = Trace() if trace else None

    @torch.no_grad()
    def __call__(
        self,
        model: Any,
        input_ids: Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> Any:
        call = Call(model, generation_config, input_ids, model_kwargs, criteria=stopping_criteria)
        if (outer := enclosing_call()) and outer.config is generation_config:
            call = replace(call, streamer=outer.streamer, assistant=outer.assistant)
        try:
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
            logits, lookahead = handover.prefill(call, prompt)
            engine = start_engine(model, guidance, concepts, lookahead, call)
            output = decode(call, engine, logits, early, late, endings, recorder)
        else:
            engine = start_engine(model, guidance, concepts, own_lookahead(model, prompt), call)
            follower = Follower(model, engine, prompt, start, recorder)
            criteria = endings if recorder else stopping_criteria
            output = handover.run_builtin_loop(call, [*early, follower, *late], criteria)
        if recorder and self.trace is not None:
            sequences = output if isinstance(output, Tensor) else output.sequences
            self.trace += recorder.rows(sequences[:, start:], endings.lengths.tolist())
        return output
