"""One token's decision on the device. It mirrors `balanced.rule`, and takes a mask wherever that takes a branch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..balanced.dose import GAP
from ..balanced.leaning import CONTRAST, hint_effect
from ..balanced.repeats import MEMORY
from ..balanced.reranking import REACH
from ..balanced.rule import CHECKED, RULED_OUT
from ..base import is_allowed
from ..guard import with_control
from .advancing import advanced, dosed
from .avoiding import Watch
from .matching import Seen
from .pushing import pushes
from .reranking import frame_gains
from .rows import Rows
from .tables import GuideTables

Ahead = tuple[Tensor, Tensor]  # the states [B, k, d] after the candidates, and the logits [B, k, V] of those
Pass = Callable[[Tensor], Ahead]


class Given(NamedTuple):
    rows: Rows
    scores: Tensor  # [B, V]
    states: Tensor  # [B, d]: after the text
    padding: Tensor  # [B]: the pad token in rows that have ended, -1 in the others
    is_last: Tensor  # []: no step follows
    has_hint: Tensor  # [B]
    branches: tuple[Tensor, Tensor] | None = None  # [B, V]: the plain and the hinted log-probabilities
    ahead: Ahead | None = None  # if the candidates of an earlier try at this step have been read


class Decided(NamedTuple):
    rows: Rows  # if the best tokens are taken, they have read those already
    scores: Tensor
    candidates: Tensor  # [B, k], and the pad token in rows that have ended
    needs: Tensor  # [3] bool: the hint, the lookahead, the host. The rest holds only if the step had what it needs.


def decide(tables: GuideTables, look: Pass | None, given: Given) -> Decided:
    return _Step(tables, given).decide(look)


class _Step:
    """Masks and amounts are [B]. Making one does all that comes before the candidates are chosen."""

    def __init__(self, tables: GuideTables, given: Given) -> None:
        rows, scores, vocabulary = given.rows, given.scores, tables.vocabulary
        self.tables, self.given, self.firsts = tables, given, scores.argmax(1)
        self.is_on = rows.is_guided & (rows.closer == 0) & (given.padding < 0)
        rows = dosed(rows, self.is_on, given.states, tables)
        self.watch = Watch(rows, self.is_on, scores, self.firsts, tables) if tables.words.avoids else None
        self.rows = rows = self.watch.rows if self.watch else rows
        is_held = (rows.opening + rows.ticks % 2 + rows.depth) > 0
        self.is_exact = is_held | vocabulary.is_exact[self.firsts]
        self.due = tables.toward * (1 - 2 * rows.debts).clamp(min=0)  # [B, P]

        leaned, self.reads_hint = self._leaned()
        self.wishes, self.sequels = leaned.argmax(1), tables.words.sequels(rows.text)
        hinted = given.branches[1] if given.branches else None
        change = pushes(rows, self.due, self.sequels, self.wishes, self.is_exact, self.reads_hint, hinted, tables)
        change = self.watch.restrained(change, self.wishes) if self.watch else change
        self.proposed = leaned + change.where(self.is_on[:, None], 0)

    def decide(self, look: Pass | None) -> Decided:
        tables, given, proposed, is_open = self.tables, self.given, self.proposed, torch.zeros_like(self.is_on)
        candidates = self._candidates()
        read = candidates.where(given.padding[:, None] < 0, given.padding[:, None])
        ahead = look(read) if look else given.ahead
        is_fed = tables.takes_best or (tables.k > 1 and bool(self.watch or ahead))
        seen = tables.words.matchers.feed(self.rows.text.repeated(tables.k), candidates.flatten()) if is_fed else None
        if tables.k > 1:
            values, is_open = self._reranked(candidates, seen, ahead)
            is_steered = self.is_on & ((self.rows.alert > 0) | tables.wants)
            checked = (CHECKED * tables.firmness * is_steered).float()[:, None]
            proposed = proposed.scatter(1, candidates, values + checked * is_allowed(values, values.amax(1, True)))
        best, choices = proposed.max(1)
        scores, _ = with_control(given.scores, proposed.where(best[:, None] > RULED_OUT, given.scores), tables.control)
        rows = self.rows._replace(choice=choices.where(self.is_on & (choices != self.firsts), -1))
        is_hard = self.watch.is_hard if self.watch else torch.zeros_like(is_open)
        if seen and tables.takes_best:
            is_best = candidates == scores.argmax(1, keepdim=True)
            places = scores.gather(1, candidates).masked_fill(is_best, torch.inf).argmax(1, keepdim=True)
            winners, is_hard = candidates.gather(1, places), is_hard | ~is_best.any(1)
            scores = scores.scatter(1, winners, torch.inf)  # so that a tie can't go to a token that wasn't read
            rows = advanced(tables, rows, winners[:, 0], seen.picked(places), self.sequels)
        return Decided(rows, scores, read, torch.stack([self.reads_hint, is_open, is_hard & self.is_on]).any(1))

    def _leaned(self) -> tuple[Tensor, Tensor]:
        """As `balanced.leaning.lean`: the scores with the hint's effect, and the rows that read their hint."""
        tables, rows, given = self.tables, self.rows, self.given
        away = tables.away.amax(1) * (rows.alert > 0)
        share = (tables.toward.amax(1) * ~self.is_exact).maximum(away).clamp(max=1)
        reads_hint = self.is_on & given.has_hint & (rows.opening == 0) & (share > 0)
        if given.branches is None:
            return given.scores, reads_hint
        need = tables.toward.where(tables.is_tone, self.due).amax(1) * ~self.is_exact
        amounts = torch.stack([share, CONTRAST * need.maximum(away) * ~rows.is_foreign], 1) * reads_hint[:, None]
        only_lowers = ~(tables.wants | (rows.in_play > 0) | (rows.alert > MEMORY - GAP))[:, None]
        share, contrast = amounts.float().split(1, 1)
        return given.scores + hint_effect(*given.branches, share, contrast, only_lowers, tables.echoes), reads_hint

    def _candidates(self) -> Tensor:
        """The model's own choice wins if it is a control token, so greedy decoding has to read that too."""
        candidates = self.proposed.topk(self.tables.k).indices
        if not self.tables.takes_best:
            return candidates
        is_missing = self.tables.control[self.firsts] & (candidates != self.firsts[:, None]).all(1)
        return torch.cat([candidates[:, :-1], self.firsts.where(is_missing, candidates[:, -1])[:, None]], 1)

    def _reranked(self, candidates: Tensor, seen: Seen | None, ahead: Ahead | None) -> tuple[Tensor, Tensor]:
        """The candidates' values after any lookahead, and the rows whose token it could change."""
        tables, watch, values = self.tables, self.watch, self.proposed.gather(1, candidates)
        pressure, gaps = self.due * ~(self.is_exact[:, None] | tables.is_tone), values[:, :1] - values
        is_open = gaps[:, 1] < REACH * (pressure.sum(1) + (watch.is_wary if watch else 0))
        if watch and seen:
            at_risk, is_followed = (flags & ~self.given.is_last for flags in watch.risks(seen.text))
            is_open = is_open | (is_followed & (gaps < REACH)).any(1)
        is_open = is_open & self.is_on
        if not (ahead and seen):
            return values, is_open
        gains = frame_gains(ahead[0], seen, pressure, tables)
        if watch:
            is_tried = at_risk & is_open[:, None] & is_allowed(values, values[:, :1]) & ~tables.ends[candidates]
            is_refused, more = watch.judged(seen.text, is_tried, candidates == self.wishes[:, None], ahead[1])
            values, gains = values.masked_fill(is_refused, -torch.inf), gains + more
        counts = is_allowed(values, values.amax(1, keepdim=True)) & is_open[:, None]
        return values + (gains - gains.where(counts, torch.inf).amin(1, keepdim=True)).where(counts, 0), is_open
