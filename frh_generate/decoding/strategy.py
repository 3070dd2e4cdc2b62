"""The entry point for `custom_generate=`."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..errors import ConceptError
from ..models import generation
from ..models.generation import Call
from ..models.head import language_model
from .engine import Engine, Guidance, Guide
from .follower import Follower
from .loop import Endings, decode
from .options import DEFAULT_K, DEFAULT_RULE
from .trace import Recorder, Trace


class ConceptGuidedDecoding:
    """Guides `model.generate(..., custom_generate=strategy)`, at one forward pass a token.

    `guide` is a concept, or a list with one (or None) for each prompt. Each step looks ahead at `k` candidates, and
    `rule` chooses among them. With `trace=True`, `trace` gains a list of steps for each sequence generated.

    transformers refuses `stop_strings` with any `custom_generate` callable: use `guided` for those.
    """

    def __init__(
        self,
        guide: Guide,
        *,
        k: int = DEFAULT_K,
        rule: str = DEFAULT_RULE,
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
        call = Call(model, generation_config, input_ids, model_kwargs)
        if (outer := generation.enclosing_call()) and outer.config is generation_config:
            call = replace(call, streamer=outer.streamer, assistant=outer.assistant)
        try:
            return self._generate(call, list(logits_processor), stopping_criteria)
        except BaseException:
            if call.streamer is not None:
                call.streamer.end()  # or a reader in another thread would wait for ever
            raise

    def _generate(self, call: Call, processors: list[Any], stopping_criteria: Any) -> Any:
        guidance = self._guidance
        guidance.check(language_model(call.model))
        generation.check_mode(call)
        prompt, start = call.prompt(), call.input_ids.shape[1]
        concepts = guidance.for_rows(len(call.input_ids), call.copies)
        if not guidance.has_concept or (not guidance.strength and self.trace is None):
            return generation.run_builtin_loop(call, processors, stopping_criteria)
        if self.trace is not None and call.config.num_beams > 1:
            raise ConceptError("A trace follows one sequence a row, so it can't be kept under beam search.")

        recorder = None if self.trace is None else Recorder(next(filter(None, concepts))._space._vocabulary)
        endings = Endings(stopping_criteria)
        early, late = generation.split_processors(processors)
        if generation.takes_one_pass(call):
            logits, lookahead = generation.prefill(call, prompt)
            output = decode(call, Engine(guidance, concepts, lookahead), logits, early, late, endings, recorder)
        else:
            follower = Follower(call.model, guidance, concepts, prompt, start, recorder)
            criteria = endings if recorder else stopping_criteria
            output = generation.run_builtin_loop(call, [*early, follower, *late], criteria)
        if recorder and self.trace is not None:
            sequences = output if isinstance(output, Tensor) else output.sequences
            self.trace += recorder.rows(sequences[:, start:], endings.lengths.tolist())
        return output
