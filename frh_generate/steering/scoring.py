"""Choosing the next token of all the drafts that are ready for one, in one batch."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..geometry.precision import full_precision
from ..memo import remembered
from .draft import PLAIN, Draft, Record
from .guide import Guide
from .lanes import Lane, Lanes
from .sampler import Position, Sampler
from .scheduler import Need, Steps, read
from .trace import candidates_of
from .writer import RULED_OUT, Hinted, Writer

Forks = dict[int, dict[str, Lane]]  # for each candidate token, the draft's lanes with it


class Choice(NamedTuple):
    token: int | None  # None if all are ruled out
    record: Record
    scores: Tensor  # [V], after guidance
    lanes: dict[str, Lane] | None  # those in which the model has read the token already


class Scorer:
    def __init__(self, lanes: Lanes, writer: Writer, is_traced: bool) -> None:
        self._lanes, self._writer, self._setting, self._is_traced = lanes, writer, writer.setting, is_traced

    def next_token(self, draft: Draft) -> Steps[Choice]:
        state = draft.state()
        looks_ahead = self._is_traced or (state is not None and self._writer.reranks(state))
        need = Need((), self._choose_ahead if looks_ahead else self._choose, draft)
        while not need.is_done:
            if not need.is_taken:  # the caller may give its own scores while the draft waits
                need.lanes, need.batch = self._lanes_to_read(draft), _given(draft) is None
            yield [need]
        return need.result

    def _choose_ahead(self, drafts: list[Draft]) -> Steps[list[Choice]]:
        return self._choose(drafts, looks_ahead=True)

    def _choose(self, drafts: list[Draft], looks_ahead: bool = False) -> Steps[list[Choice]]:
        writer, states = self._writer, [draft.state() for draft in drafts]

        # 1. The model's scores, and the same after the hint.
        scores, hinted = self._model_scores(drafts)

        # 2. The rule's scores, without the tokens that were taken back from this place.
        with full_precision(scores.device):
            adjusted = writer.adjust(states, scores, hinted)
        guided = allowed = self._without_refused(drafts, self._averted(drafts, adjusted.scores))

        # 3. The k best tokens each get a fork, and the rule reranks them by the states after them.
        forks: list[Forks] = [{} for _ in drafts]
        if looks_ahead:
            candidates = allowed.topk(self._setting.k).indices
            forks, hidden = yield from self._look_ahead(drafts, candidates.tolist())
            with full_precision(scores.device):
                guided, frame_scores = writer.rerank(states, allowed, candidates, hidden)
        guided = writer.guarded(scores, guided)

        # 4. Each request's sampler chooses.
        tokens, records = self._sampled(drafts, scores, hinted, guided)
        if self._is_traced:
            traced = candidates_of(self._setting, candidates, frame_scores, scores, adjusted, allowed, guided)
            records = [record._replace(candidates=tried) for record, tried in zip(records, traced, strict=True)]
        _show_to_callers(drafts, scores, guided)
        return [
            Choice(token if token >= 0 else None, record, row, lanes.get(token))
            for token, record, row, lanes in zip(tokens, records, guided, forks, strict=True)
        ]

    def _lanes_to_read(self, draft: Draft) -> list[Lane]:
        """Its plain lane and then its hinted one. Where lanes share no pass, a hinted one stands for both."""
        lanes = list(draft.lanes().values())
        if len(lanes) == 1:
            return lanes if _given(draft) is None else []
        return lanes if self._lanes.share_passes else [lanes[1], lanes[1]]

    def _model_scores(self, drafts: list[Draft]) -> tuple[Tensor, Hinted | None]:
        """[B, V] after the requests' penalties. Either all of the drafts have their callers' own scores, or none."""
        lanes, given = list(map(self._lanes_to_read, drafts)), list(map(_given, drafts))
        rows = [row for row, pair in enumerate(lanes) if len(pair) > 1]
        allowed = list(map(_allowed, drafts))
        for draft, pair, own in zip(drafts, lanes, allowed, strict=True):
            if pair and (own is not None or len(draft) in draft.text.refusals):
                self._lanes.list_more(pair[0], own)
        asked = [pair[0] for pair in lanes if pair] + [lanes[row][1] for row in rows]
        logits = self._lanes.logits(asked).to(self._setting.device) if asked else torch.empty(0)
        _confine(
            logits, [own for own, pair in zip(allowed, lanes, strict=True) if pair] + [allowed[row] for row in rows]
        )
        plain, hinted = logits[: len(asked) - len(rows)], logits[len(asked) - len(rows) :]
        if given[0] is not None:
            scores = torch.stack([row for row in given if row is not None])
            _confine(scores, allowed)
        else:
            scores = _within_given(drafts, _by_sampler(drafts, plain, lambda sampler: sampler.penalised))
            plain = plain if len(rows) in (0, len(drafts)) else plain[self._setting.tensor(rows)]
        return scores, Hinted(rows, plain, hinted) if rows else None

    def _averted(self, drafts: list[Draft], scores: Tensor) -> Tensor:
        """Once a sentence has failed, the tokens that lie near its subjects' frames lose some of their scores."""
        rows = [row for row, draft in enumerate(drafts) if draft.has_failed and not draft.text.is_aside(len(draft))]
        if not rows:
            return scores
        nats = torch.stack([self._aversion(drafts[row].request.guide) for row in rows])
        return scores.index_add(0, self._setting.tensor(rows), nats, alpha=-1)

    def _aversion(self, guide: Guide) -> Tensor:
        """[V], on the device for as long as the guide lives."""
        nats = (avoided.aversion for avoided in guide.subjects)
        return remembered(guide, "aversion", lambda: self._setting.wide(torch.stack(list(nats)).amax(0)))

    def _without_refused(self, drafts: list[Draft], scores: Tensor) -> Tensor:
        refusals = [
            (row, refusal) for row, draft in enumerate(drafts) for refusal in draft.text.refusals.get(len(draft), ())
        ]
        if not refusals:
            return scores
        places = self._setting.tensor([(row, refusal.token) for row, refusal in refusals]).unbind(1)
        return scores.index_put(
            places, self._setting.tensor([-refusal.ban.cost for _, refusal in refusals]), accumulate=True
        )

    def _look_ahead(self, drafts: list[Draft], candidates: list[list[int]]) -> Steps[tuple[list[Forks], Tensor]]:
        """The forks, and the states [B, k, d] after the candidates. A full context can't read its own, which tie."""
        setting = self._setting
        parents = [{name: lane for name, lane in d.lanes().items() if len(lane) < setting.room} for d in drafts]
        forks = [
            {token: {name: lane.fork().feed([token]) for name, lane in lanes.items()} for token in tokens}
            for lanes, tokens in zip(parents, candidates, strict=True)
        ]
        forked = [lanes for by_token in forks for lanes in by_token.values()]
        yield from read(lane for lanes in (*parents, *forked) for lane in lanes.values())
        hidden = torch.zeros(len(forked), len(setting.head.whitening.mean), device=setting.device)
        if places := [place for place, lanes in enumerate(forked) if lanes]:
            states = self._lanes.states([forked[place][PLAIN] for place in places])
            hidden[setting.tensor(places)] = states.to(setting.device)
        return forks, hidden.unflatten(0, (len(drafts), -1))

    def _sampled(
        self, drafts: list[Draft], scores: Tensor, hinted: Hinted | None, guided: Tensor
    ) -> tuple[list[int], list[Record]]:
        """The tokens, or -1 where none is left. All comes from the device in one piece, so the host waits once."""
        chosen = _by_sampler(drafts, guided, lambda sampler: sampler.choose)
        may_differ = guided is not scores and not all(draft.is_steered for draft in drafts)
        unguided = _by_sampler(drafts, scores, lambda sampler: sampler.choose) if may_differ else chosen
        logprobs = hinted_logprobs = torch.zeros_like(scores[:, 0])
        if any(draft.text.bans for draft in drafts):  # which tell facts and rank candidates by these
            logprobs = hinted_logprobs = _logprobs(scores, chosen)
            if hinted:
                rows = self._setting.tensor(hinted.rows)
                hinted_logprobs = logprobs.index_put((rows,), _logprobs(hinted.hinted, chosen[rows]))
        tokens = chosen.masked_fill(guided.amax(1) < RULED_OUT, -1)
        table = torch.stack([tokens, unguided, logprobs, hinted_logprobs], 1).tolist()
        alone = set(hinted.rows if hinted and not self._lanes.share_passes else ())  # the plain text wasn't read
        records = [
            Record(logprob, hinted_logprob, token != other or row in alone)
            for row, (token, other, logprob, hinted_logprob) in enumerate(table)
        ]
        return [int(token) for token, *_ in table], records


def _allowed(draft: Draft) -> Tensor | None:
    grammar = draft.request.grammar
    return grammar.allowed(draft.text.tokens, draft.setting.width) if grammar else None


def _confine(scores: Tensor, allowed: list[Tensor | None]) -> None:
    for row, own in enumerate(allowed):
        if own is not None:
            scores[row].masked_fill_(~own.to(scores.device), -torch.inf)


def _given(draft: Draft) -> Tensor | None:
    """The caller's scores, unless its model has read a mask."""
    exchange = draft.request.exchange
    return exchange.given.get(len(draft)) if exchange and not draft.hides_masks else None


def _within_given(drafts: list[Draft], scores: Tensor) -> Tensor:
    """What a caller has ruled out stays so, even where we don't go by its scores."""
    for row, draft in enumerate(drafts):
        if (exchange := draft.request.exchange) and (given := exchange.given.get(len(draft))) is not None:
            scores[row].masked_fill_(given < RULED_OUT, -torch.inf)
    return scores


def _show_to_callers(drafts: list[Draft], scores: Tensor, guided: Tensor) -> None:
    for row, draft in enumerate(drafts):
        if (exchange := draft.request.exchange) and len(draft) in exchange.given:
            exchange.guided[len(draft)] = guided[row]
        elif exchange:
            change = None if guided is scores else (guided[row] - scores[row]).nan_to_num(0, 0, -torch.inf)
            exchange.changes[len(draft)] = change


def _by_sampler(
    drafts: list[Draft], scores: Tensor, method: Callable[[Sampler], Callable[[list[Position], Tensor], Tensor]]
) -> Tensor:
    """Run a method of each draft's sampler on its row. The rows of one `generate` call share theirs."""
    places = [draft.place(len(draft))._replace(lane=[*draft.lanes().values()][-1]) for draft in drafts]
    groups = defaultdict(list)
    for row, draft in enumerate(drafts):
        groups[draft.request.sampler].append(row)
    if len(groups) == 1:
        return method(drafts[0].request.sampler)(places, scores)
    results: dict[int, Tensor] = {}
    for sampler, rows in groups.items():
        found = method(sampler)([places[row] for row in rows], torch.stack([scores[row] for row in rows]))
        results.update(zip(rows, found, strict=True))
    return torch.stack([results[row] for row in range(len(drafts))])


def _logprobs(scores: Tensor, tokens: Tensor) -> Tensor:
    return scores.log_softmax(1).gather(1, tokens[:, None])[:, 0]
