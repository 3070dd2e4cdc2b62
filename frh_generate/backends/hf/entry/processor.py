"""The entry point for `logits_processor=`."""

import threading
import weakref
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

from ....errors import ConceptError, whole_number
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.outcome import Listener, Outcome, check_listener
from ....steering.rule import Rule
from ....steering.trace import Trace
from ..generation.call import Call, enclosing_call, input_device
from ..generation.endings import Endings
from ..generation.handover import check_one_reply_a_row, is_assisted
from ..lanes.choice import lanes_for
from ..lanes.siblings import SiblingLanes
from ..model.changes import refuse_lost_cache, without_dropout
from ..model.heads import check_model
from ..model.prompt import Prompt
from ..model.unwrapping import language_model
from .follower import Follower
from .job import Job, traced

_IDLE = None, None, None  # a thread's state: its call's configuration, its follower, and an own loop's lengths


class ConceptGuidedLogitsProcessor(LogitsProcessor):
    """Guides `model.generate(..., logits_processor=[processor])`, at up to one more forward pass a token.

    It gives the same greedy tokens as `ConceptGuidedDecoding`. It keeps one cache of its own for each thread, until the
    thread's next call, `reset()`, or the end of a `with` block.

    Inside `generate` it finds the prompts and their padding for itself. In a loop of your own, say where they are with
    `attention_mask` and `prompt_length`; otherwise leading pad ids count as padding, and an input that extends the
    last one by one token continues it. Such a loop's outcomes and its `trace` come at `reset()`, or when the next
    text begins.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        model: Any,
        guide: Concepts,
        *,
        k: int = DEFAULT_K,
        rule: str | Rule = DEFAULT_RULE,
        strength: float = 1.0,
        attention_mask: Tensor | None = None,
        prompt_length: int | None = None,
        hint: bool | str = True,
        fallback: str | None = None,
        on_outcome: Listener | None = None,
        trace: bool = False,
    ) -> None:
        check_listener(on_outcome)
        self._on_outcome = on_outcome
        self.trace: Trace | None = Trace() if trace else None
        self._model = language_model(model)
        self._guidance = Guidance(guide, k, rule, strength, hint, fallback)
        self._guidance.warn_if_nothing_is_banned()
        check_model(self._guidance.concepts, self._model)
        self._mask = None if attention_mask is None else torch.as_tensor(attention_mask)
        if self._mask is not None and self._mask.ndim != 2:
            raise ConceptError(f"attention_mask must be [prompts, tokens], got shape {tuple(self._mask.shape)}.")
        self._prompt_length = None if prompt_length is None else whole_number("prompt_length", prompt_length, 1)
        self._local = threading.local()

    @torch.no_grad()
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        call = enclosing_call()
        if call and call.config.is_assistant:
            return scores  # a draft; the main model's scores decide
        config, follower, _ = getattr(self._local, "state", _IDLE)
        if not (config is call.config if call else follower and follower.continues(input_ids)):
            follower = None
            self._end()  # frees the old cache before the new one is built
            is_traced = self.trace is not None
            follower = (
                self._begin(call, input_ids)
                if (self._guidance.strength or is_traced) and self._guidance.first
                else None
            )
            self._local.state = call and call.config, follower, None
            if call and self._on_outcome:
                check_one_reply_a_row(call)
            if call and (self._on_outcome or is_traced):
                call.criteria[:] = [Endings(call.criteria, lambda _, lengths: self._report(follower, lengths))]
        if not call and follower:
            self._local.state = None, follower, [input_ids.shape[1] - follower.width + 1] * len(input_ids)
        return follower(input_ids, scores) if follower else scores

    def reset(self) -> None:
        """Free the caches of all threads."""
        self._end()
        self._local = threading.local()

    def _end(self) -> None:
        """Forget this thread's text. A loop of the user's own has no other way to say that it is over."""
        _, follower, lengths = getattr(self._local, "state", _IDLE)
        self._local.state = _IDLE
        if lengths:
            self._report(follower, lengths)

    def _report(self, follower: Follower | None, lengths: list[int]) -> None:
        for row, length in enumerate(lengths):
            if follower and self.trace is not None:
                reply = follower.replies[row]
                self.trace.append(traced(reply, list(map(reply.token_at, range(length))), self._model))
            if self._on_outcome:
                self._on_outcome(follower.replies[row].outcome(row, length) if follower else Outcome(row))

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts with no cache."""
        return {name: value for name, value in vars(self).items() if name != "_local"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    def __enter__(self) -> "ConceptGuidedLogitsProcessor":
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()

    def _begin(self, call: Call | None, input_ids: Tensor) -> Follower:
        if not input_ids.shape[1] or (call and call.arguments.get("inputs_embeds") is not None):
            raise ConceptError("ConceptGuidedLogitsProcessor can't take inputs_embeds. Use ConceptGuidedDecoding.")
        check_model(self._guidance.concepts, language_model(call.model if call else self._model))
        if call:
            refuse_lost_cache(call.model)
        if call and is_assisted(call) and any(concept and concept.required for concept in self._guidance.concepts):
            raise ConceptError(
                "Required words need a reply that is written in order. Drop assistant_model and "
                "prompt_lookup_num_tokens, which guess ahead."
            )
        concepts = self._guidance.for_rows(len(input_ids), call.copies if call else None)
        mask = self._prompt_mask(call, input_ids)
        start = self._prompt_length or mask.shape[1]
        if len(input_ids) % len(mask) or max(start, mask.shape[1]) > input_ids.shape[1]:
            raise ConceptError(
                f"attention_mask {tuple(mask.shape)} and prompt_length {start} don't fit input_ids of "
                f"{tuple(input_ids.shape)}."
            )
        mask = mask.repeat_interleave(len(input_ids) // len(mask), 0)
        mask = torch.nn.functional.pad(mask, (0, start - mask.shape[1]), value=1)
        device = input_device(self._model, input_ids)
        prompt = Prompt(input_ids[:, :start].to(device, copy=True), mask.to(device))
        prompt.check(self._model)
        steady = without_dropout(self._model)
        lanes = lanes_for(steady, prompt)
        if call and call.model is steady and call.has_whole_cache and isinstance(lanes, SiblingLanes):
            lanes.lender = weakref.ref(call.cache)
        # Inside another processor, it can't know what comes after it.
        processors = [*call.processors] if call and self in call.processors else [self, None]
        place = processors.index(self)
        before, after = processors[:place], processors[place + 1 :]
        kept = call and replace(call, arguments={}, criteria=[*call.criteria])  # without its cache, which would live on
        return Follower(Job(self._model, self._guidance, concepts, lanes, kept, before, after, self.trace is not None))

    def _prompt_mask(self, call: Call | None, input_ids: Tensor) -> Tensor:
        if call:
            mask = call.prompt().mask
            given = self._mask
            if given is not None and not torch.equal(given.to(mask), mask[:: call.copies]):
                raise ConceptError("The processor's attention_mask isn't the one that generate has. Omit it.")
            return mask
        if self._mask is not None:
            return self._mask
        assert self._guidance.first
        pad = self._guidance.first.origin.identity.vocabulary.tokens.pad
        pad = self._model.generation_config.pad_token_id if pad is None else pad
        mask = (input_ids != (-1 if pad is None else pad)).cummax(1).values
        # No batch pads all of its rows, so what they all begin with is text, such as a BOS that is also the pad.
        shared = int((~mask).all(0).sum())
        return torch.nn.functional.pad(mask[:, shared:], (0, shared), value=True).long()
