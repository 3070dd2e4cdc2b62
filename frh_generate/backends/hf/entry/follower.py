"""Guidance inside a loop that can't go back, and that shows us only token ids and scores."""

from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor

from ....steering.draft import Draft
from ....steering.guard import guard
from ....steering.writer import RULED_OUT
from ..generation.choosing import is_replayable
from ..internals import require
from .searches import Job

_FORCED = -1e4  # the least score of a token that has to be taken. A beam that needs one falls behind.
_SPOILT = -100.0  # nats for a beam that has taken a member of an avoided subject


class Follower:
    """A logits processor for one call. It writes ahead in its own lanes until the next token is settled."""

    _search: Any = None  # until the first scores show their width and device

    def __init__(self, job: Job) -> None:
        self._job, self.width = job, job.width
        rows = enumerate(zip(job.concepts, job.lanes.prompt.mask.tolist(), strict=True))
        # Only rows of one kind can be beams of each other.
        self._kinds = [row // job.call.copies if job.call else (concept, *mask) for row, (concept, mask) in rows]
        self.drafts: list[Draft] = []
        self._ahead: list[dict[int, tuple[Tensor, Tensor]]] = []  # each row's scores before and after, by position
        self._seen: list[list[int]] = []  # the rows of the last step, if that ran to its end

    def begin(self, scores: Tensor) -> None:
        self._search, self.drafts = self._job.start(scores)
        self._ahead = [{} for _ in self.drafts]

    def continues(self, input_ids: Tensor) -> bool:
        """Whether each row is one that was last seen, and one more token."""
        return self._parents(input_ids.tolist()) is not None

    def logits(self, input_ids: Tensor) -> Tensor:
        """The model's own, for a loop that leaves the reading to our lanes. A call with scores must follow."""
        self._follow(input_ids)
        lanes, length = self._search.lanes, input_ids.shape[1] - self.width
        plain = [d.lane if len(d) == length else d.lane.copy().rewind(len(d) - length) for d in self.drafts]
        hinted = [draft.hinted_lane() for draft in self.drafts if len(draft) == length and not draft.is_over]
        lanes.read([*plain, *filter(None, hinted)])
        return lanes.logits(plain)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._search is None:
            self.begin(scores)
        texts, length = self._follow(input_ids), input_ids.shape[1] - self.width
        given = scores.to(torch.float32, copy=True)
        rows = [row for row, text in enumerate(texts) if not self._has_ended(text)]
        self._search.caller.earliest = length
        for row in (confined := self._confined(rows, length, given)):
            given[row].masked_fill_(self._guard(row, length, given[row]).isinf(), -torch.inf)
            self.drafts[row].goes_by_word = True
        for row in rows:
            self.drafts[row].given = {length: given[row]} if self.drafts[row].reply.waits else {}
        self._confirm(rows, length, given)
        self._write(rows, length, given)
        for row in confined:
            self._go_on(row, length, given[row])
        guided = given.clone()
        for row in rows:
            guided[row] = self._offered(row, length, given[row])
            if self.drafts[row].is_spoilt:  # which counts only against other beams
                guided[row], self.drafts[row].is_spoilt = guided[row] + _SPOILT, False
        self._seen = texts
        return guided.to(scores.dtype)

    def _follow(self, input_ids: Tensor) -> list[list[int]]:
        """Bring each draft in line with the tokens that the caller has taken."""
        texts, length = input_ids.tolist(), input_ids.shape[1] - self.width
        require(length >= 0 and len(texts) == len(self.drafts), "calls of generate share their configuration")
        parents = self._parents(texts)
        if parents and parents != sorted(set(parents)):  # beams
            self.drafts = [self.drafts[parent].copy() for parent in parents]
            self._ahead = [dict(self._ahead[parent]) for parent in parents]
        for draft, text, ahead in zip(self.drafts, texts, self._ahead, strict=True):
            new = text[self.width :]
            if draft.reply.tokens[:length] != new or (self._seen and not parents):
                kept = len(commonprefix([draft.reply.tokens, new]))
                draft.follow(kept, new[kept:])
                draft.reply.refusals.pop(length, None)  # assisted decoding may have shown us made-up scores here
            ahead.pop(length - 1, None)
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
        return bool(self._job.call) and not self._search.setting.ends.isdisjoint(text[self.width :])

    def _confined(self, rows: list[int], length: int, given: Tensor) -> list[int]:
        """The rows with bans in which a grammar has ruled out most tokens. It may not allow what we write ahead."""
        if self._job.call and all(map(is_replayable, self._job.before)):
            return []
        rows = [row for row in rows if self.drafts[row].reply.bans and not _is_given_up(self.drafts[row], length)]
        is_narrow = (2 * (given < RULED_OUT).sum(1) > given.shape[1]).tolist() if rows else []
        return [row for row in rows if is_narrow[row]]

    def _go_on(self, row: int, length: int, guarded: Tensor) -> None:
        """A token was refused for what we wrote after it. If the grammar has no other, it may have another sequel."""
        draft, setting = self.drafts[row], self._search.setting
        others = guarded.masked_fill(setting.marked(setting.ends), -torch.inf)
        if draft.given_up_at == length and others.max() > RULED_OUT:
            draft.go_on(int(self._search.caller.choose([draft], [length], others[None])))
            self._ahead[row][length] = guarded, others

    def _confirm(self, rows: list[int], length: int, given: Tensor) -> None:
        """A token that was written ahead stays only if the caller's real scores would have given it too."""
        for row in rows:
            draft = self.drafts[row]
            if length in draft.chosen:
                if given[row, draft.reply.tokens[length]] < RULED_OUT:
                    draft.rewind(length)
            elif len(draft) > length and not _is_given_up(draft, length):
                before, after = self._ahead[row][length]
                scores = given[row] + (after - before).nan_to_num(0, 0, -torch.inf)
                self._ahead[row][length] = given[row], scores
                token = draft.reply.tokens[length]
                if self._search.caller.choose([draft], [length], scores[None]) != token or scores[token].isneginf():
                    draft.rewind(length)

    def _write(self, rows: list[int], length: int, given: Tensor) -> None:
        while rows := [row for row in rows if _is_open(self.drafts[row], length)]:
            if not (writing := [row for row in rows if not self.drafts[row].is_due]):
                self._search.review([self.drafts[row] for row in rows])
                continue
            here = [row for row in writing if len(self.drafts[row]) == length]
            drafts = [self.drafts[row] for row in here or writing]
            positions = list(map(len, drafts))
            before, after = self._search.step(drafts, given[here] if here else None)
            for number, (row, position) in enumerate(zip(here or writing, positions, strict=True)):
                self._ahead[row][position] = before[number], after[number]

    def _offered(self, row: int, length: int, given: Tensor) -> Tensor:
        """[V]: one row's scores, in which the best token is the settled one."""
        draft, caller = self.drafts[row], self._search.caller
        token = self._search.setting.tensor([draft.token_at(length)])
        if not _is_given_up(draft, length) and length not in draft.chosen:
            scores, draws = self._ahead[row][length][1], caller.samples and not self._job.leads
            if not (draft.reply.bans or draft.needs) or (self._job.knows_choice and not draws):
                return scores
            costs = self._guard(row, length, scores)
            for avoided in draft.avoided if not draft.reply.is_aside(length) else ():  # only our token has been read
                costs.masked_fill_(self._search.setting.wide(avoided.subject.suspects), torch.inf)
            if draft.needs and not draft.reply.is_aside(length):  # only we know whether the text may end here
                costs[list(self._search.setting.ends)] = torch.inf
            scores = scores - costs.index_fill_(0, token, 0)
            if not draws or caller.foretells(draft, length, scores):
                return scores
        return torch.full_like(given, -torch.inf).scatter_(0, token, given[token].clamp(min=_FORCED))

    def _guard(self, row: int, length: int, scores: Tensor) -> Tensor:
        reply = self.drafts[row].reply.copy()
        reply.rewind(length)
        return guard(reply, scores, self._search.setting)


def _is_given_up(draft: Draft, length: int) -> bool:
    return draft.given_up_at is not None and draft.given_up_at <= length


def _is_open(draft: Draft, length: int) -> bool:
    return draft.given_up_at is None and draft.reply.settled <= length
