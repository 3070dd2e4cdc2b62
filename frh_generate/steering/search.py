"""The decoder's one loop: write a token, read the text, and take back what a check refuses."""

from typing import Protocol

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..geometry.precision import full_precision
from .draft import Draft
from .guidance import Guidance
from .lanes import Lane, Lanes
from .trace import candidates_of
from .writer import RULED_OUT, Hinted, Setting


class Caller(Protocol):
    """The options of the call that guidance runs in. Each row is a draft's, after so many of its tokens."""

    def penalised(self, drafts: list[Draft], lengths: list[int], logits: Tensor) -> Tensor:
        """The scores [B, V] after its penalties and bans."""

    def choose(self, drafts: list[Draft], lengths: list[int], scores: Tensor) -> Tensor:
        """[B]: the best token, or a sample after its temperature and truncation."""


class Search:
    def __init__(self, guidance: Guidance, setting: Setting, lanes: Lanes, caller: Caller, is_traced: bool) -> None:
        self.setting, self.lanes, self.caller = setting, lanes, caller
        self._guidance, self._writer, self._is_traced = guidance, guidance.writer(setting), is_traced

    def begin(self, concepts: list[Concept | None]) -> list[Draft]:
        guidance, rows = self._guidance, zip(concepts, self.lanes.begin(), strict=True)
        return [Draft(self._writer, own, lane, guidance.hint_for(own), guidance.fallback) for own, lane in rows]

    def settle(self, drafts: list[Draft], length: int) -> None:
        """Write until each draft has settled so many tokens, or is over. Those that are ahead write on meanwhile."""
        while any(draft.reply.settled < length and not draft.is_over for draft in drafts):
            going = [draft for draft in drafts if not draft.is_over]
            # A draft that has just gone back needs no pass of the model, so it doesn't wait for one.
            self.step([draft for draft in going if len(draft) in draft.reply.refusals] or going)

    def step(self, drafts: list[Draft], scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Write one token in each draft. Returns the scores [B, V] before guidance, which may be given, and after."""
        lengths, writer = list(map(len, drafts)), self._writer

        # 1. The model reads what is new in each lane, and in the lane that has the hint.
        scores, hinted = self._read(drafts, lengths, scores)

        # 2. The rule scores the next token, without those that were taken back from this place.
        moments = [draft.moment() for draft in drafts]
        with full_precision(scores.device):
            adjusted = writer.adjust(moments, scores, hinted)
        guided = allowed = self._without_refused(drafts, adjusted.scores)

        # 3. A rule that reranks gets the state after each of the k best, from k forks of the lane.
        forks: list[dict[int, Lane]] = [{} for _ in drafts]
        if writer.reranks or self._is_traced:
            candidates = allowed.topk(self.setting.k).indices
            forks, states = self._look_ahead(drafts, candidates)
            with full_precision(scores.device):
                guided, frame_scores = writer.rerank(moments, allowed, candidates, states)
        guided = writer.guarded(scores, guided)
        if self._is_traced:
            found = candidates_of(self.setting, candidates, frame_scores, scores, adjusted, allowed, guided)
            for draft, own in zip(drafts, found, strict=True):
                draft.candidates[len(draft)] = own

        # 4. Each draft writes its token, and goes back if the text now fails a check. -1 says that no token is left.
        tokens = self.caller.choose(drafts, lengths, guided).masked_fill(guided.amax(1) < RULED_OUT, -1).tolist()
        for draft, token, own_forks in zip(drafts, tokens, forks, strict=True):
            if token >= 0 and (offence := draft.write(token, own_forks.get(token))):
                draft.take_back(offence)
            if token < 0 or draft.is_stuck:
                draft.give_up()
            draft.reply.settle(draft.is_over)
        return scores, guided

    def _read(self, drafts: list[Draft], lengths: list[int], scores: Tensor | None) -> tuple[Tensor, Hinted | None]:
        plain, hints = [draft.lane for draft in drafts], [draft.hinted_lane(self.lanes.room) for draft in drafts]
        if scores is not None and not any(hints):
            return scores, None
        told = [hint or lane for hint, lane in zip(hints, plain, strict=True)] if any(hints) else []
        logits = self.lanes.logits(plain + told).to(self.setting.device)
        own, hinted = logits[: len(drafts)], logits[len(drafts) :]
        scores = self.caller.penalised(drafts, lengths, own) if scores is None else scores
        return scores, Hinted(list(map(bool, hints)), own, hinted) if told else None

    def _without_refused(self, drafts: list[Draft], scores: Tensor) -> Tensor:
        refusals = [(row, own) for row, draft in enumerate(drafts) for own in draft.reply.refusals.get(len(draft), ())]
        if not refusals:
            return scores
        places = self.setting.tensor([(row, refusal.token) for row, refusal in refusals]).unbind(1)
        return scores.index_put(places, self.setting.tensor([-own.ban.cost for _, own in refusals]), accumulate=True)

    def _look_ahead(self, drafts: list[Draft], candidates: Tensor) -> tuple[list[dict[int, Lane]], Tensor]:
        """Each draft's forks by their tokens, and their states [B, k, d]. A full context gives zeros, which tie."""
        self.lanes.read([draft.lane for draft in drafts])
        forks = [
            {token: fork.feed([token]) for token, fork in zip(tokens, draft.lane.fork(len(tokens)), strict=True)}
            for draft, tokens in zip(drafts, candidates.tolist(), strict=True)
        ]
        states = torch.zeros(*candidates.shape, len(self.setting.head.whitening.mean), device=self.setting.device)
        if rows := [row for row, draft in enumerate(drafts) if len(draft.lane) < self.lanes.room]:
            found = self.lanes.states([fork for row in rows for fork in forks[row].values()])
            states[self.setting.tensor(rows)] = found.to(states.device).unflatten(0, (len(rows), -1))
        return forks, states
