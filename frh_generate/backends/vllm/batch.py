"""The guided requests in vLLM's slots, and one step over their rows of logits."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .guides import Followed, Guides, LogitGuide
from .options import Options, read_options

ERROR = " [frh_generate error: guidance failed]"  # vLLM gives a processor no way to set a request's status

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Request:
    options: Options | None  # None once its guidance has failed
    ends: frozenset[int]
    guide: LogitGuide | None = None
    text: Followed | None = None
    failed_at: int | None = None  # the place after which the error is written

    def fail(self) -> None:
        _log.exception("A request can't be guided, so its reply ends with an error.")
        self.options = self.guide = self.text = None


class _Row(NamedTuple):
    number: int
    request: _Request
    text: Followed


class GuidedRows:
    """An exception here would stop the engine, so an error ends only the reply that it belongs to.

    The rule's state follows from a request's tokens alone, so one that returns after a preemption is read again.
    """

    def __init__(self, guides: Guides, req_states: Any) -> None:
        self._guides, self._slots = guides, req_states
        self._requests: dict[int, _Request] = {}
        self._error = guides.spell(ERROR)

    def admit(self, slot: int, params: Any) -> bool:
        """Whether the slot's new request is guided."""
        self._requests.pop(slot, None)
        if not params.extra_args:
            return False
        ends = frozenset(token for token in params.all_stop_token_ids if 0 <= token < self._slots.vocab_size)
        request = _Request(None, ends)
        try:
            request.options = read_options(params.extra_args)
            if request.options is None:
                return False
        except Exception:
            request.fail()
        self._requests[slot] = request
        return True

    def guide(self, logits: Tensor, ctx: Any) -> None:
        """Change the guided rows of `logits` [rows, V]. With none, nothing waits for the device."""
        if not self._requests or self._requests.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return
        columns = ctx.expanded_local_pos, ctx.expanded_idx_mapping, ctx.pos, ctx.input_ids
        rounds = defaultdict(list)  # a draft token's row needs the decision on the row before it
        for number, (depth, slot, place, token) in enumerate(torch.stack([c.long() for c in columns], 1).tolist()):
            # vLLM throws away what it samples in the middle of a prompt.
            if slot in self._requests and place + 1 >= self._slots.prefill_len.np[slot]:
                rounds[depth].append((number, slot, place, token))
        for depth in sorted(rounds):
            self._round(logits, rounds[depth])

    def _round(self, logits: Tensor, rows: list[tuple[int, int, int, int]]) -> None:
        groups = defaultdict(list)
        for number, slot, place, token in rows:
            if (request := self._requests[slot]).options:
                try:
                    text = self._follow(request, slot, place, token)
                    groups[request.guide].append(_Row(number, request, text))
                except Exception:
                    request.fail()
        for guide, group in groups.items():
            assert guide
            _decide(guide, group, logits)
        for number, slot, place, _ in rows:
            if not (request := self._requests[slot]).options:
                request.failed_at = place if request.failed_at is None else min(place, request.failed_at)
                forced = self._error[place - request.failed_at :][:1] or sorted(request.ends) or self._error[-1:]
                logits[number].fill_(-torch.inf)[list(forced)] = 0

    def _follow(self, request: _Request, slot: int, place: int, token: int) -> Followed:
        """The request's text up to `token`, which stands at `place` in it."""
        start = int(self._slots.prompt_len.np[slot])
        if request.text is not None and 0 <= place - start <= len(request.text):
            request.text.follow(place - start, [token])
            return request.text
        assert request.options
        tokens = self._slots.all_token_ids.gpu[slot, : place + 1].tolist()
        request.guide = self._guides.get(request.options, request.ends)
        request.text = request.guide.start(tokens[:start])
        request.text.follow(0, tokens[start:])
        return request.text


def _decide(guide: LogitGuide, rows: list[_Row], logits: Tensor) -> None:
    """If the rows fail together, each is tried alone."""
    try:
        numbers = torch.tensor([row.number for row in rows], device=logits.device)
        logits[numbers] = guide.scores([row.text for row in rows], logits[numbers])
    except Exception:
        if len(rows) == 1:
            return rows[0].request.fail()
        for row in rows:
            _decide(guide, [row], logits)
