"""The decoding loop in which the lookahead is the only forward pass."""

from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, PrefixConstrainedLogitsProcessor, StoppingCriteriaList

from ....steering.engine import Engine
from ....steering.later import Later
from ....steering.trace import Recorder
from ..generation.call import Call
from ..generation.handover import as_output
from ..internals import member
from ..lookahead.siblings import SiblingLookahead


class Endings(StoppingCriteriaList):
    """Stopping criteria that remember which rows have ended, and after how many tokens."""

    ended = torch.tensor(False)
    lengths = torch.tensor(0)

    def __call__(self, input_ids: Any, scores: Any, **options: Any) -> Any:
        stops = super().__call__(input_ids, scores, **options)
        self.lengths = self.lengths + (~self.ended).expand_as(stops).to(stops.device)
        self.ended = self.ended | stops
        return self.ended


def _runs_users_code(processor: Any) -> bool:
    """A grammar would refuse a text that goes on after its end."""
    is_built_in = type(processor).__module__.startswith("transformers.")
    return not is_built_in or isinstance(processor, PrefixConstrainedLogitsProcessor)


def decode(
    call: Call,
    engine: Engine,
    logits: Tensor,
    early: list[Any],
    late: list[Any],
    endings: Endings,
    recorder: Recorder | None,
) -> Any:
    """Greedy or sampled decoding from the prompts' `logits`, with guidance between the two lists of processors."""
    config, ids, start = call.config, call.input_ids, call.input_ids.shape[1]
    lookahead = engine.lookahead
    assert isinstance(lookahead, SiblingLookahead)
    before: Any = LogitsProcessorList(early)
    after: Any = LogitsProcessorList(late)
    all_scores: Any = () if config.return_dict_in_generate and config.output_scores else None
    all_logits: Any = () if config.return_dict_in_generate and config.output_logits else None
    pads_ended_rows = any(hasattr(criterion, "eos_token_id") for criterion in endings)
    padding = None  # [B]: the pad token in rows that have ended, -1 in the others
    # Without waiting for the device, Python prepares a step while the last one runs. The price is one step too many
    # after an early end, so this is only for calls that show nothing of that step.
    observed = call.streamer is not None or config.return_dict_in_generate or lookahead.has_position_limit
    observed = observed or any(map(_runs_users_code, early))
    may_run_ahead = lookahead.is_captured and not (observed or config.do_sample or late)
    had_ended: Later | None = None  # whether all rows had, one step ago
    try:
        while True:
            logits = logits.to(ids.device, torch.float32, copy=True)
            scores = before(ids, logits)
            decision = engine.step(scores, ids[:, start:], padding)
            runs_ahead = may_run_ahead and engine.runs_ahead
            is_read = runs_ahead and decision.is_read
            if recorder:
                recorder.add(scores, decision)
            scores = after(ids, decision.scores)
            if all_scores is not None:
                all_scores += (scores,)
            if all_logits is not None:
                all_logits += (logits,)

            tokens = torch.multinomial(scores.softmax(-1), 1)[:, 0] if config.do_sample else scores.argmax(-1)
            if is_read:  # an outsider can at most tie with the best candidate
                best = scores.gather(1, decision.candidates).argmax(1, keepdim=True)
                tokens = decision.candidates.gather(1, best)[:, 0]
            if padding is not None:
                tokens = tokens.where(padding < 0, padding)
            if had_ended and had_ended.get():
                break
            ids = torch.cat([ids, tokens[:, None]], 1)
            if call.streamer is not None:
                call.streamer.put(tokens.cpu())

            ended = endings(ids, all_scores)
            if runs_ahead:
                had_ended = Later(ended.all())
            if ids.shape[1] >= call.max_length if runs_ahead else ended.all():
                break
            if pads_ended_rows:
                padding = torch.where(ended, member(config, "_pad_token_tensor").to(ids.device), -1)
            logits = lookahead.advance(ids[:, start:].to(lookahead.prompt.mask.device), was_candidate=is_read)
    finally:
        cache = lookahead.hand_back()
    if call.streamer is not None:
        call.streamer.end()
    if not config.return_dict_in_generate:
        return ids
    return as_output(ids, all_scores, all_logits, cache if config.use_cache else None)
