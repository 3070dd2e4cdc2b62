"""Guidance inside a loop that can't go back, and that shows us only token ids and scores."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ....steering.decoder import Reply
from ....steering.guard import guard
from ....steering.request import Exchange
from ....steering.writer import RULED_OUT
from ..generation.choosing import CallNoise, is_replayable
from ..internals import require
from .job import Job

_FORCED = -1e4  # the least score of a token that has to be taken. A beam that needs one falls behind.
_SPOILT = -100.0  # nats for a beam that has taken a member of an avoided subject
_LEAD = 32  # settled tokens by which a row may run ahead of the caller, in the passes that other rows need


class Follower:
    """A logits processor for one call. Its replies write ahead in their own lanes until the next token is settled."""

    _decoder: Any = None  # until the first scores show their width and device

    def __init__(self, job: Job) -> None:
        self._job, self.width = job, job.width
        rows = enumerate(zip(job.concepts, job.lanes.prompt.mask.tolist(), strict=True))
        # Only rows of one kind can be beams of each other.
        self._kinds = [row // job.call.copies if job.call else (concept, *mask) for row, (concept, mask) in rows]
        self.replies: list[Reply] = []
        self._seen: list[list[int]] = []  # the rows of the last step, if that ran to its end

    def begin(self, scores: Tensor) -> None:
        self._decoder, requests = self._job.start(scores)
        self.replies = [self._decoder.submit(replace(request, exchange=Exchange())) for request in requests]
        self._sampler, self._setting = requests[0].sampler, self.replies[0].draft.setting

    def continues(self, input_ids: Tensor) -> bool:
        """Whether each row is one that was last seen, and one more token."""
        return self._parents(input_ids.tolist()) is not None

    def logits(self, input_ids: Tensor) -> Tensor:
        """The model's own, for a loop that leaves the reading to our lanes. A call with scores must follow."""
        texts, lanes = self._follow(input_ids), self._job.lanes
        drafts = [(reply.draft, text[self.width :]) for reply, text in zip(self.replies, texts, strict=True)]
        plain = [
            draft.lane() if len(draft) == len(tokens) else draft.lane().fork().follow(tokens)
            for draft, tokens in drafts
        ]
        waiting = [draft for draft, tokens in drafts if len(draft) == len(tokens) and not draft.has_ended]
        lanes.read([*plain, *(lane for draft in waiting for lane in draft.lanes().values())])
        self._last_read = plain  # the next step's lanes go on from these
        return lanes.logits(plain)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._decoder is None:
            self.begin(scores)
        texts, position = self._follow(input_ids), input_ids.shape[1] - self.width
        given, leaks = scores.to(torch.float32, copy=True), [reply.draft.leaks for reply in self.replies]
        rows = [row for row, text in enumerate(texts) if not self._has_ended(text)]
        if isinstance(self._sampler.noise, CallNoise):
            self._sampler.noise.forget_before(position)
        for row in (confined := self._confined(rows, position, given)):
            given[row].masked_fill_(self._guard(row, position, given[row]).isinf(), -torch.inf)
            if not self.replies[row].draft.request.by_word:
                self._restart(row, by_word=True)
        self._settle(rows, position, given)
        for row in confined:
            self._go_on(row, position, given[row])
        guided = given.clone()
        for row in rows:
            guided[row] = self._offered(row, position, given[row])
            if self.replies[row].draft.leaks > leaks[row]:  # which counts only against other beams
                guided[row] += _SPOILT
        self._seen = texts
        return guided.to(scores.dtype)

    # Following the caller

    def _follow(self, input_ids: Tensor) -> list[list[int]]:
        """Bring each reply in line with the tokens that the caller has taken."""
        texts, position = input_ids.tolist(), input_ids.shape[1] - self.width
        require(position >= 0 and len(texts) == len(self.replies), "calls of generate share their configuration")
        parents = self._parents(texts)
        if parents and parents != sorted(set(parents)):  # beams
            earlier = self.replies
            self.replies = [self._split(earlier[parent]) for parent in parents]
            for reply in earlier:
                reply.cancel()
        for row, text in enumerate(texts):
            tokens, reply = text[self.width :], self.replies[row]
            if self._has_ended(text):
                reply.cancel()
            elif reply.draft.text.tokens[:position] != tokens or (self._seen and not parents):
                self._restart(row, tokens, afresh=True, exchange=Exchange())  # assisted decoding makes up scores
        self._seen = []
        return texts

    def _parents(self, texts: list[list[int]]) -> list[int] | None:
        """For each row, the last seen row with its concept that it extends."""
        if len(texts) != len(self._seen):
            return None
        if all(text[:-1] == seen for text, seen in zip(texts, self._seen, strict=True)):
            return list(range(len(texts)))
        rows = {(kind, *seen): row for row, (kind, seen) in enumerate(zip(self._kinds, self._seen, strict=True))}
        parents = [rows.get((kind, *text[:-1]), -1) for kind, text in zip(self._kinds, texts, strict=True)]
        return None if -1 in parents else parents

    def _has_ended(self, text: list[int]) -> bool:
        return bool(self._job.call) and not self._setting.ends.isdisjoint(text[self.width :])

    def _split(self, reply: Reply) -> Reply:
        return self._decoder.branch(reply, exchange=Exchange(changes=dict(_exchange(reply).changes)))

    def _restart(self, row: int, tokens: list[int] | None = None, **changes: Any) -> None:
        self.replies[row].cancel()
        self.replies[row] = self._decoder.branch(self.replies[row], tokens, **changes)

    # Settling the next token

    def _settle(self, rows: list[int], position: int, given: Tensor) -> None:
        for row in rows:
            exchange, guide = _exchange(self.replies[row]), self.replies[row].draft.request.guide
            exchange.given, exchange.guided = {position: given[row]}, {}
            exchange.changes.pop(position - 1, None)
            exchange.wanted = position + 1 + _LEAD * (guide.reviews_sentences and self._job.knows_choice)
        while True:
            for row in (row for row in rows if not self._is_confirmed(row, position)):
                self._restart(row, self.replies[row].draft.text.tokens[:position])
            if all(self.replies[row].has_settled(position + 1) for row in rows):
                return
            self._decoder.run_until(lambda: all(self.replies[row].has_settled(position + 1) for row in rows))

    def _is_confirmed(self, row: int, position: int) -> bool:
        """A token that was written ahead stays only if the caller's real scores would have given it too."""
        draft, exchange = self.replies[row].draft, _exchange(self.replies[row])
        if len(draft) <= position or _is_given_up(self.replies[row], position):
            return True
        token, given = draft.text.tokens[position], exchange.given[position]
        if draft.records[position].is_searched:
            is_forced = draft.records[position].is_edited and not draft.request.by_word  # half a mask is no mask
            return is_forced or not given[token] < RULED_OUT
        if position in exchange.guided:
            return True
        change = exchange.changes.get(position)
        scores = given if change is None else given + change
        if self._sampler.choose([draft.place(position)], scores[None]) != token or scores[token].isneginf():
            return False
        exchange.guided[position] = scores
        return True

    def _confined(self, rows: list[int], position: int, given: Tensor) -> list[int]:
        """The rows with bans in which a grammar has ruled out most tokens. It may not allow what we write ahead."""
        if self._job.call and all(map(is_replayable, self._job.before)):
            return []
        rows = [row for row in rows if self.replies[row].draft.text.bans]
        is_narrow = (2 * (given < RULED_OUT).sum(1) > given.shape[1]).tolist() if rows else []
        return [row for row in rows if is_narrow[row] and not _is_given_up(self.replies[row], position)]

    def _go_on(self, row: int, position: int, guarded: Tensor) -> None:
        """A token was refused for what we wrote after it. If the grammar has no other, it may have another sequel."""
        draft = self.replies[row].draft
        others = guarded.masked_fill(self._setting.marked(self._setting.ends), -torch.inf)
        if draft.given_up_at == position and others.max() > RULED_OUT:
            token = int(self._sampler.choose([draft.place(position)], others[None]))
            self._restart(row, [*draft.text.tokens[:position], token])
            _exchange(self.replies[row]).guided[position] = others

    # What the caller gets

    def _offered(self, row: int, position: int, given: Tensor) -> Tensor:
        """[V]: one row's scores, in which the best token is the settled one."""
        reply = self.replies[row]
        if reply.settled <= position and reply.draft.given_up_at is None:  # a loop of the user's goes on past the end
            return given - self._guard(row, position, given)
        token = self._setting.tensor([reply.token_at(position)])
        if not (_is_given_up(reply, position) or reply.draft.records[position].is_searched):
            scores, guide = _exchange(reply).guided[position], reply.draft.request.guide
            draws = self._sampler.noise is not None and not self._job.leads
            if not (reply.draft.text.bans or guide.reviews_sentences) or (self._job.knows_choice and not draws):
                return scores
            scores = scores - self._unread_costs(row, position, scores).index_fill_(0, token, 0)
            if not draws or self._will_draw(reply, position, scores):
                return scores
        return torch.full_like(given, -torch.inf).scatter_(0, token, given[token].clamp(min=_FORCED))

    def _unread_costs(self, row: int, position: int, scores: Tensor) -> Tensor:
        """Against the tokens that the caller may take in place of ours, which alone has been read."""
        draft, costs = self.replies[row].draft, self._guard(row, position, scores)
        if not draft.text.is_aside(position):
            for avoided in draft.request.guide.subjects:
                costs.masked_fill_(self._setting.wide(avoided.subject.suspects), torch.inf)
            if draft.request.guide.required:  # only we know whether the text may end here
                costs[list(self._setting.ends)] = torch.inf
        return costs

    def _will_draw(self, reply: Reply, position: int, scores: Tensor) -> bool:
        """Whether the caller, if it is now given these scores, will draw the reply's token."""
        place, noise = reply.draft.place(position), self._sampler.noise
        foretold = noise.foretold(place, scores) if isinstance(noise, CallNoise) else None
        if foretold is None:
            return False
        return int((self._sampler.warped([place], scores[None])[0] + foretold).argmax()) == reply.token_at(position)

    def _guard(self, row: int, position: int, scores: Tensor) -> Tensor:
        text = self.replies[row].draft.text.copy()
        text.rewind(position)
        return guard(text, scores, self._setting)


def _exchange(reply: Reply) -> Exchange:
    assert reply.draft.request.exchange
    return reply.draft.request.exchange


def _is_given_up(reply: Reply, position: int) -> bool:
    return reply.draft.given_up_at is not None and reply.draft.given_up_at <= position
