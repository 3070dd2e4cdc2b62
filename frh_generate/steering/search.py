"""The decoder's one loop: write a token, read the text, and take back what a check refuses."""

import math
from typing import Any, Protocol

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..geometry.precision import full_precision
from .draft import Draft, Logprob
from .editing.editor import Editor
from .guidance import Guidance
from .including.includer import Includer
from .lanes import Lane, Lanes
from .subjects.reader import SubjectReader
from .trace import candidates_of
from .watching import Watch
from .writer import RULED_OUT, Hinted, Setting, Writer


class Caller(Protocol):
    """The options of the call that guidance runs in. Each row is a draft's, after so many of its tokens."""

    def penalised(self, drafts: list[Draft], lengths: list[int], logits: Tensor) -> Tensor:
        """The scores [B, V] after its penalties and bans."""

    def choose(self, drafts: list[Draft], lengths: list[int], scores: Tensor) -> Tensor:
        """[B]: the best token, or a sample after its temperature and truncation."""


class Search:
    def __init__(
        self, guidance: Guidance, setting: Setting, lanes: Lanes, caller: Caller, reader: SubjectReader, is_traced: bool
    ) -> None:
        self.setting, self.lanes, self.caller = setting, lanes, caller
        self._guidance, self._writer, self._is_traced = guidance, guidance.writer(setting), is_traced
        self._watch, self._reader = Watch(setting), reader

    def begin(self, concepts: list[Concept | None]) -> list[Draft]:
        rows = zip(concepts, self.lanes.begin(), strict=True)
        return [self.draft(concept, lane, self._guidance, self._writer) for concept, lane in rows]

    def draft(self, concept: Concept | None, lane: Lane, guidance: Guidance, writer: Writer) -> Draft:
        """A row may have a hint, a fallback and a token limit of its own, under the search's rule."""
        return Draft(writer, concept, lane, guidance.hint_for(concept, lane.tokens), guidance.fallback, self._reader)

    def settle(self, drafts: list[Draft], length: int) -> None:
        """Write until each draft has settled so many tokens, or is over. Those that are ahead write on meanwhile."""
        while any(draft.reply.settled < length and not draft.is_over for draft in drafts):
            going = [d for d in drafts if not d.is_over and (d.reply.settled < length or not d.is_full)]
            writing = [draft for draft in going if not draft.is_due]
            # A finished sentence waits for those of the other drafts, so that they are read and rewritten together.
            if not any(draft.reply.waits or draft.reply.settled < length for draft in writing):
                self.review([draft for draft in going if draft.is_due])
            else:  # a draft that has just gone back needs no pass of the model, so it doesn't wait for one
                self.step([draft for draft in writing if len(draft) in draft.reply.refusals] or writing)

    def review(self, drafts: list[Draft]) -> None:
        """Rewrite each sentence that is due, if it has an avoided subject or leaves no room for required words."""
        for draft in drafts:
            if not draft.avoided and (span := draft.unread()):
                draft.reply.pass_to(span[1])
        Editor(self.setting, self.lanes, self._reader, self.step).review([draft for draft in drafts if draft.avoided])
        Includer(self.setting, self._reader, self._offers).review(drafts)
        for draft in drafts:
            draft.settle()

    def step(self, drafts: list[Draft], scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Write one token in each draft. Returns the scores [B, V] before guidance, which may be given, and after."""
        lengths = list(map(len, drafts))
        scores, hinted, guided = self._score(drafts, scores)

        # Each draft writes its token, and goes back if the text now fails a check. -1 says that no token is left.
        tokens = self.caller.choose(drafts, lengths, guided).masked_fill(guided.amax(1) < RULED_OUT, -1)
        signs = self._watch([draft.reply.bans for draft in drafts], scores)
        if any(draft.avoided for draft in drafts):
            both = torch.stack([scores, hinted.hinted if hinted else scores], 1).log_softmax(2)
            chosen = both.gather(2, tokens.clamp(min=0)[:, None, None].expand(-1, 2, 1))[:, :, 0]
            for draft, pair in zip(drafts, chosen.tolist(), strict=True):
                draft.logprobs[len(draft)] = Logprob(*pair)
        may_differ = guided is not scores and any(draft.steered_at is None for draft in drafts)
        plain = self.caller.choose(drafts, lengths, scores) if may_differ else tokens
        for draft, (token, own, is_sign) in zip(drafts, torch.stack([tokens, plain, signs], 1).tolist(), strict=True):
            if draft.steered_at is None and (token != own or (hinted and not self.lanes.share_passes)):
                draft.steered_at = len(draft)
            if is_sign:
                draft.reply.bring_up()
            if token >= 0 and (offence := draft.write(token)):
                draft.take_back(offence)
            if token < 0 or draft.is_stuck:
                draft.give_up()
            draft.settle()
        return scores, guided

    def _score(self, drafts: list[Draft], scores: Tensor | None) -> tuple[Tensor, Hinted | None, Tensor]:
        lengths, writer = list(map(len, drafts)), self._writer

        # 1. The model reads what is new in each lane, and in the lane that has the hint.
        scores, hinted = self._read(drafts, lengths, scores)

        # 2. The rule scores the next token, without those that were taken back from this place.
        states = [draft.state() for draft in drafts]
        with full_precision(scores.device):
            adjusted = writer.adjust(states, scores, hinted)
        guided = allowed = self._without_refused(drafts, self._averted(drafts, adjusted.scores))

        # 3. Where the k best tokens are close, each gets a fork, and the rule reranks them by the states after them.
        if ahead := self._look_ahead(drafts, states, allowed):
            with full_precision(scores.device):
                guided, frame_scores = writer.rerank(states, allowed, *ahead)
        guided = writer.guarded(scores, guided)
        if ahead and self._is_traced:
            found = candidates_of(self.setting, ahead[0], frame_scores, scores, adjusted, allowed, guided)
            for draft, own in zip(drafts, found, strict=True):
                draft.candidates[len(draft)] = own
        return scores, hinted, guided

    def _offers(self, drafts: list[Draft]) -> tuple[Tensor, list[int]]:
        guided = self._score(drafts, None)[2]
        drawn = self.caller.choose(drafts, list(map(len, drafts)), guided).tolist()
        return guided.log_softmax(1).nan_to_num(-torch.inf).cpu(), drawn

    def _read(self, drafts: list[Draft], lengths: list[int], scores: Tensor | None) -> tuple[Tensor, Hinted | None]:
        plain, hints = [draft.lane for draft in drafts], [draft.hinted_lane() for draft in drafts]
        if scores is not None and not any(hints):
            return scores, None
        told = [hint or lane for hint, lane in zip(hints, plain, strict=True)] if any(hints) else []
        logits = self.lanes.logits((plain if self.lanes.share_passes else told or plain) + told).to(self.setting.device)
        own, hinted = logits[: len(drafts)], logits[len(drafts) :]
        scores = self.caller.penalised(drafts, lengths, own) if scores is None else scores
        if any(len(draft) in draft.given for draft in drafts):
            scores = torch.stack([draft.given.get(len(draft), row) for draft, row in zip(drafts, scores, strict=True)])
        return scores, Hinted(list(map(bool, hints)), own, hinted) if told else None

    def _averted(self, drafts: list[Draft], scores: Tensor) -> Tensor:
        """Once a sentence has failed, the tokens that lie near its subjects' frames lose some of their scores."""
        rows = [row for row, d in enumerate(drafts) if d.is_rewritten and not d.reply.is_aside(len(d))]
        if not rows:
            return scores
        nats = torch.stack([torch.stack([own.aversion for own in drafts[row].avoided]).amax(0) for row in rows])
        return scores.index_add(0, self.setting.tensor(rows), self.setting.wide(nats), alpha=-1)

    def _without_refused(self, drafts: list[Draft], scores: Tensor) -> Tensor:
        refusals = [(row, own) for row, draft in enumerate(drafts) for own in draft.reply.refusals.get(len(draft), ())]
        if not refusals:
            return scores
        places = self.setting.tensor([(row, refusal.token) for row, refusal in refusals]).unbind(1)
        return scores.index_put(places, self.setting.tensor([-own.ban.cost for _, own in refusals]), accumulate=True)

    def _look_ahead(self, drafts: list[Draft], states: list[Any], scores: Tensor) -> tuple[Tensor, Tensor] | None:
        """The k best tokens [B, k] and the states [B, k, d] after them, unless no row has a choice to make."""
        setting, reach = self.setting, [self._writer.reach(state) if state else 0 for state in states]
        if not (any(reach) or self._is_traced):
            return None
        values, candidates = scores.topk(setting.k)
        counts = [setting.k] * len(drafts)
        if not self._is_traced:
            counts = (values > values[:, :1] - setting.tensor(reach)[:, None]).sum(1).tolist()
            if max(counts) < 2 and math.inf not in reach:
                return None
        options = [tokens[:count] for tokens, count in zip(candidates.tolist(), counts, strict=True)]
        if min(counts) < 2 and not self._is_traced:  # such a row reads its next token in the same pass
            sure = self.caller.choose(drafts, list(map(len, drafts)), scores).tolist()
            rows = zip(options, reach, sure, strict=True)
            options = [own if len(own) > 1 or far == math.inf else [token] for own, far, token in rows]
        self.lanes.read([draft.lane for draft in drafts])
        forks = [draft.fork(tokens) for draft, tokens in zip(drafts, options, strict=True)]
        self.lanes.read([lane for own in forks for lanes in own for lane in lanes])
        hidden = torch.zeros(*candidates.shape, len(setting.head.whitening.mean), device=setting.device)
        # A full context can't read its candidates. Their states stay zero, and so they tie.
        if cells := [(row, n) for row, own in enumerate(forks) for n, lanes in enumerate(own) if lanes]:
            found = self.lanes.states([forks[row][n][0] for row, n in cells])
            hidden[setting.tensor(cells).unbind(1)] = found.to(setting.device)
        return candidates, hidden
