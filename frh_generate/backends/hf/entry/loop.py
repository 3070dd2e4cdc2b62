"""The decoding loop in which our lanes make the only forward passes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import EosTokenCriteria, LogitsProcessorList, MaxLengthCriteria

from ....steering.decoder import Reply
from ..generation.call import Call
from ..generation.choosing import CallNoise, is_replayable
from ..generation.endings import Endings
from ..generation.handover import as_output
from ..internals import member
from ..lanes.siblings import SiblingLanes
from .follower import Follower
from .job import Job

Report = Callable[[list[Reply], Tensor, list[int]], None]  # of the replies, the ids and each row's new tokens


class Settled:
    """Gives the tokens of a decoder that applies the call's processors itself. Each row goes at its own pace."""

    scores = logits = None

    def __init__(self, job: Job, first: Tensor) -> None:
        self._decoder, requests = job.start(first)
        self.replies, self._noise = list(map(self._decoder.submit, requests)), requests[0].sampler.noise

    def __call__(self, ids: Tensor, position: int, ended: list[bool]) -> Tensor:
        for reply in (reply for reply, is_over in zip(self.replies, ended, strict=True) if is_over):
            reply.cancel()
        self._decoder.run_until(lambda: self._has_settled(position + 1))
        return _tokens(self.replies, position, ended, ids)

    def _has_settled(self, count: int) -> bool:
        drawing = [len(reply.draft) for reply in self.replies if not (reply.is_over or reply.draft.taken_back)]
        if isinstance(self._noise, CallNoise) and drawing:
            self._noise.forget_before(min(drawing))
        return all(reply.has_settled(count) for reply in self.replies)


class InStep:
    """Runs each of the call's processors once for each token, in order, as `generate` does."""

    def __init__(self, job: Job, first: Tensor) -> None:
        assert job.call
        self._job, self._follower, config = job, Follower(job), job.call.config
        self._follower.begin(first)
        self._samples = config.do_sample
        self._processors: Any = LogitsProcessorList([*job.before, self._follower, *job.after])
        self.scores: Any = () if config.return_dict_in_generate and config.output_scores else None
        self.logits: Any = () if config.return_dict_in_generate and config.output_logits else None

    @property
    def replies(self) -> list[Reply]:
        return self._follower.replies

    def __call__(self, ids: Tensor, position: int, ended: list[bool]) -> Tensor:
        logits = self._follower.logits(ids).to(ids.device)
        self.logits = None if self.logits is None else (*self.logits, logits.clone())
        scores = self._processors(ids, logits)
        self.scores = None if self.scores is None else (*self.scores, scores)
        if self._job.knows_choice:
            return _tokens(self.replies, position, ended, ids)
        return torch.multinomial(scores.softmax(-1), 1)[:, 0] if self._samples else scores.argmax(-1)


def _tokens(replies: list[Reply], position: int, ended: list[bool], ids: Tensor) -> Tensor:
    tokens = [0 if is_over else reply.token_at(position) for reply, is_over in zip(replies, ended, strict=True)]
    return torch.tensor(tokens).to(ids.device, non_blocking=ids.is_cuda)


def decode(call: Call, job: Job, lanes: SiblingLanes, cache: Any, report: Report) -> Any:
    """What `generate` returns. `lanes` have adopted the `cache`."""
    config, first = call.config, lanes.logits(lanes.roots).to(call.input_ids.device)
    shows_scores = config.return_dict_in_generate and (config.output_scores or config.output_logits)
    source = (Settled if all(map(is_replayable, call.processors)) and not shows_scores else InStep)(job, first)
    needed = max(reply.draft.slots_needed() for reply in source.replies)
    lanes.ahead, finished = max(needed, (config.max_cache_len or 0) - lanes.prompt.width), None
    try:
        ids = _sequences(call, source, report)
        if call.shows_cache:
            generated = zip(source.replies, ids[:, call.start : -1].tolist(), strict=True)
            finished = [reply.draft.lane().fork().follow(tokens) for reply, tokens in generated]
    finally:
        lanes.close(finished, call.shows_cache)
    if not config.return_dict_in_generate:
        return ids
    return as_output(ids, source.scores, source.logits, cache if config.use_cache else None)


def _sequences(call: Call, source: Settled | InStep, report: Report) -> Tensor:
    """The streamer and the stopping criteria see each token once, when it is settled.

    The usual criteria run on the host, which then waits for the device only to learn each token.
    """
    endings, pads_ended_rows = (
        Endings(call.criteria),
        any(hasattr(criterion, "eos_token_id") for criterion in call.criteria),
    )
    is_usual = isinstance(source, Settled) and all(
        type(criterion) in (MaxLengthCriteria, EosTokenCriteria) for criterion in endings
    )
    ids = call.input_ids.cpu() if is_usual else call.input_ids
    pad = member(call.config, "_pad_token_tensor").to(ids.device) if pads_ended_rows else None
    padded = [False] * len(ids)
    while True:
        tokens = source(ids, ids.shape[1] - call.start, padded)
        if pad is not None and any(padded):
            tokens = tokens.where(~endings.ended, pad)
        ids = torch.cat([ids, tokens[:, None]], 1)
        if call.streamer is not None:
            call.streamer.put(tokens.cpu())
        if all(ended := endings(ids, source.scores).tolist()):
            break
        padded = ended if pads_ended_rows else padded
    report(source.replies, ids, endings.lengths.tolist())
    if call.streamer is not None:
        call.streamer.end()
    return ids.to(call.input_ids.device)
