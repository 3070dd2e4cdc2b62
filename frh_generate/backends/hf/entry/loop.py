"""The decoding loop in which our lanes make the only forward passes."""

from collections.abc import Callable
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList

from ....steering.draft import Draft
from ....steering.lanes import Lane
from ..generation.call import Call
from ..generation.choosing import is_replayable
from ..generation.endings import Endings
from ..generation.handover import as_output
from ..internals import member
from ..lanes.siblings import SiblingLanes
from .follower import Follower
from .searches import Job

Report = Callable[[list[Draft], Tensor, list[int]], None]  # of the drafts, the ids and each row's new tokens


class Settled:
    """Gives the tokens of a search that applies the call's processors itself. Each row goes at its own pace."""

    scores = logits = None

    def __init__(self, job: Job, first: Tensor) -> None:
        self._search: Any
        self._search, self.drafts = job.start(first)

    def __call__(self, ids: Tensor, length: int, ended: list[bool]) -> Tensor:
        going = [draft for draft, is_over in zip(self.drafts, ended, strict=True) if not is_over]
        if any(draft.reply.waits for draft in going):  # rows that wait for a reading fall out of step
            self._search.caller.earliest = min((len(d) for d in going if not d.reply.refusals), default=None)
        self._search.settle(going, length + 1)
        return _tokens(self.drafts, length, ids)


class InStep:
    """Runs each of the call's processors once for each token, in order, as `generate` does."""

    def __init__(self, job: Job, first: Tensor) -> None:
        assert job.call
        self._job, self._follower, config = job, Follower(job), job.call.config
        self._follower.begin(first)
        self.drafts, self._samples = self._follower.drafts, config.do_sample
        self._processors: Any = LogitsProcessorList([*job.before, self._follower, *job.after])
        self.scores: Any = () if config.return_dict_in_generate and config.output_scores else None
        self.logits: Any = () if config.return_dict_in_generate and config.output_logits else None

    def __call__(self, ids: Tensor, length: int, ended: list[bool]) -> Tensor:
        logits = self._follower.logits(ids).to(ids.device)
        self.logits = None if self.logits is None else (*self.logits, logits.clone())
        scores = self._processors(ids, logits)
        self.scores = None if self.scores is None else (*self.scores, scores)
        if self._job.knows_choice:
            return _tokens(self.drafts, length, ids)
        return torch.multinomial(scores.softmax(-1), 1)[:, 0] if self._samples else scores.argmax(-1)


def _tokens(drafts: list[Draft], position: int, ids: Tensor) -> Tensor:
    return torch.tensor([draft.token_at(position) for draft in drafts]).to(ids.device, non_blocking=ids.is_cuda)


def decode(call: Call, job: Job, lanes: SiblingLanes, cache: Any, report: Report) -> Any:
    """What `generate` returns. `lanes` have adopted the `cache`."""
    config, first = call.config, lanes.logits(lanes.begin()).to(call.input_ids.device)
    shows_scores = config.return_dict_in_generate and (config.output_scores or config.output_logits)
    source = (Settled if all(map(is_replayable, call.processors)) and not shows_scores else InStep)(job, first)
    needed = max(draft.room_for(call.max_length - call.start) for draft in source.drafts)
    lanes.ahead, finished = max(needed, (config.max_cache_len or 0) - lanes.prompt.width), None
    try:
        ids = _sequences(call, source, Endings(call.criteria), report)
        finished = _lanes_of(source.drafts, ids[:, call.start : -1])
    finally:
        lanes.close(finished, call.shows_cache)
    if not config.return_dict_in_generate:
        return ids
    return as_output(ids, source.scores, source.logits, cache if config.use_cache else None)


def _sequences(call: Call, source: Settled | InStep, endings: Endings, report: Report) -> Tensor:
    """The streamer and the stopping criteria see each token once, when it is settled."""
    ids, pads_ended_rows = call.input_ids, any(hasattr(criterion, "eos_token_id") for criterion in endings)
    padded = [False] * len(ids)
    while True:
        tokens = source(ids, ids.shape[1] - call.start, padded)
        if any(padded):
            tokens = tokens.where(~endings.ended, member(call.config, "_pad_token_tensor").to(ids.device))
        ids = torch.cat([ids, tokens[:, None]], 1)
        if call.streamer is not None:
            call.streamer.put(tokens.cpu())
        if all(ended := endings(ids, source.scores).tolist()):
            break
        padded = ended if pads_ended_rows else padded
    report(source.drafts, ids, endings.lengths.tolist())
    if call.streamer is not None:
        call.streamer.end()
    return ids


def _lanes_of(drafts: list[Draft], generated: Tensor) -> list[Lane]:
    """The drafts' lanes, with these tokens in place of what the drafts have."""
    for draft, tokens in zip(drafts, generated.tolist(), strict=True):
        kept = len(commonprefix([draft.reply.tokens, tokens]))
        draft.lane.rewind(len(draft) - kept).feed(tokens[kept:])
    return [draft.lane for draft in drafts]
