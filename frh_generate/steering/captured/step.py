"""One token's decision on the device. It mirrors `balanced.rule`, and takes a mask wherever that takes a branch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..balanced.avoiding import GOES_ON
from ..balanced.dose import GAP
from ..balanced.leaning import CONTRAST, hint_effect
from ..balanced.pushing import AVOID
from ..balanced.repeats import MEMORY
from ..balanced.reranking import REACH, way_clear
from ..balanced.rule import CHECKED, NEAR_AVOID, RULED_OUT
from ..balanced.watching import IN_PLAY
from ..base import is_allowed
from ..guard import with_control
from .advancing import advanced, dosed
from .matching import Seen
from .pushing import pushes
from .reranking import frame_gains
from .rows import Rows
from .tables import GuideTables
from .words import BANNED, LIGHT, STRICT

Pass = Callable[[Tensor], tuple[Tensor, Tensor]]  # from candidates [B, k] to their states [B, k, d] and next logits


class Given(NamedTuple):
    rows: Rows  # as the last step left them
    tokens: Tensor  # [B]: those chosen since, or -1
    scores: Tensor  # [B, V]
    states: Tensor  # [B, d]: after those tokens
    padding: Tensor  # [B]: the pad token in rows that have ended, -1 in the others
    is_last: Tensor  # []: no step follows
    has_hint: Tensor  # [B]
    branches: tuple[Tensor, Tensor] | None  # [B, V]: the plain and the hinted log-probabilities


class Decided(NamedTuple):
    rows: Rows
    scores: Tensor
    candidates: Tensor
    needs: Tensor  # [3] bool: the hint, the lookahead, the host. The rest holds only if the step had what it needs.


def decide(tables: GuideTables, look: Pass | None, given: Given) -> Decided:
    step = _Step(tables, given)
    step.watch()
    step.propose()
    return step.choose(look)


class _Step:
    """Masks and amounts are [B]. `is_hard` marks the rows in which an avoided word may be about to end."""

    def __init__(self, tables: GuideTables, given: Given) -> None:
        self.tables, self.given, self.words, self.scores = tables, given, tables.words, given.scores
        self.salts = self.words.matchers.salts.expand(len(given.scores), -1)
        rows = advanced(given.rows, given.tokens, tables, self.salts)
        self.is_on = rows.is_guided & (rows.closer == 0) & (given.padding < 0)
        self.rows, self.firsts = dosed(rows, self.is_on, given.states, tables), given.scores.argmax(1)
        self.is_hard = self.at_risk = torch.zeros_like(self.is_on)

        rows, vocabulary = self.rows, tables.vocabulary
        opens = (vocabulary.ticks[self.firsts] % 2 > 0) | (vocabulary.opened[self.firsts] > 0)
        is_held = (rows.opening > 0) | (rows.ticks % 2 > 0) | (rows.depth > 0)
        self.is_exact = is_held | opens | vocabulary.is_digit[self.firsts]
        self.due = tables.toward * (1 - 2 * rows.debts).clamp(min=0)  # [B, P]

    def watch(self) -> None:
        """Note whether an avoided subject is coming up, and find the tokens that might finish one of its words."""
        if not self.words.avoids:
            return
        rows, text = self.rows, self.rows.text
        plays = self.is_on & ((self.scores.softmax(1) * self.words.always[:, 0]).sum(1) >= IN_PLAY)
        is_seen = self.is_on & ((self.tables.nearness(self.firsts) >= 1) & (self.tables.away > 0)).any(1)
        is_strict = torch.arange(self.salts.shape[1], device=plays.device) == STRICT
        is_copied = (plays & (rows.in_play == 0))[:, None] & is_strict
        text = text._replace(
            begun=text.begun[:, BANNED, None].where(is_copied[:, :, None], text.begun),
            whole=text.whole[:, BANNED, None].where(is_copied, text.whole),
        )
        alert, in_play = rows.alert.masked_fill(is_seen, MEMORY), rows.in_play.masked_fill(plays, GAP)
        self.rows = rows._replace(text=text, alert=alert, in_play=in_play)
        self.at_risk = plays | (is_seen & ~self.tables.bans)
        self.active = torch.where(in_play > 0, STRICT, BANNED)  # the matcher whose words are banned at this step

        self.suspects = self.words.suspects(text, self.salts)
        self.banned = self.suspects.take_along_dim(self.active[:, None, None] - BANNED, 1)[:, 0] & self.is_on[:, None]
        is_pending = text.is_pending & (self.tables.away > 0).any(1)
        self.is_hard = is_pending | _at(text.whole, self.active) | (is_seen & _at(self.banned, self.firsts))

    def propose(self) -> None:
        tables, rows, leaned, hinted = self.tables, self.rows, self.scores, None
        share, contrast, raises = self._amounts()
        self.reads_hint = self.is_on & self.given.has_hint & (rows.opening == 0) & (share + contrast > 0)
        if self.given.branches is not None:
            plain, hinted = self.given.branches
            share, contrast = ((amount * self.reads_hint).float()[:, None] for amount in (share, contrast))
            leaned = leaned + hint_effect(plain, hinted, share, contrast, ~raises[:, None], tables.echoes)
        self.wishes = leaned.argmax(1)
        change = pushes(rows, self.due, self.wishes, self.is_exact, self.reads_hint, hinted, tables, self.salts)
        if self.words.avoids:
            change = change - AVOID * (tables.light[:, :, None] * self.suspects[:, LIGHT - BANNED :]).sum(1)
            near = (tables.away.float()[:, :, None] * tables.near).amax(1)
            change = change - NEAR_AVOID * near * (self.at_risk & (rows.alert > 0))[:, None]
            change = change.masked_fill(self.banned, -torch.inf)
            self.is_hard = self.is_hard | _at(self.banned, self.wishes)
        self.proposed = leaned + change.where(self.is_on[:, None], 0)

    def choose(self, look: Pass | None) -> Decided:
        tables = self.tables
        values, candidates = self.proposed.topk(tables.k)
        proposed, is_open = self.proposed, torch.zeros_like(self.is_on)
        if tables.k > 1:
            if look and tables.takes_best:
                values, candidates = self._with_control_token(candidates)
            values, is_open = self._reranked(values, candidates, look)
            is_steered = self.is_on & ((self.rows.alert > 0) | (tables.toward > 0).any(1))
            checked = (CHECKED * tables.firmness * is_steered).float()[:, None]
            proposed = proposed.scatter(1, candidates, values + checked * is_allowed(values, values.amax(1, True)))
        best, choices = proposed.max(1)
        scores, _ = with_control(self.scores, proposed.where(best[:, None] > RULED_OUT, self.scores), tables.control)
        if look and tables.takes_best:
            self.is_hard = self.is_hard | (scores.amax(1) > scores.gather(1, candidates).amax(1))
        choice = choices.where(choices != self.firsts, -1).where(self.is_on, self.rows.choice)
        needs = torch.stack([self.reads_hint, is_open, self.is_hard & self.is_on]).any(1)
        return Decided(self.rows._replace(choice=choice), scores, candidates, needs)

    def _amounts(self) -> tuple[Tensor, Tensor, Tensor]:
        """As in `balanced.leaning`: the share and the contrast, and whether the hint may raise a token."""
        tables, rows = self.tables, self.rows
        toward, away = tables.toward.amax(1), tables.away.amax(1) * (rows.alert > 0)
        need = tables.toward.where(tables.is_tone, self.due).amax(1) * ~self.is_exact
        raises = (toward > 0) | (rows.in_play > 0) | (rows.alert > MEMORY - GAP)
        share = (toward * ~self.is_exact).maximum(away).clamp(max=1)
        return share, CONTRAST * need.maximum(away) * ~rows.is_foreign, raises

    def _with_control_token(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """The model's own choice wins if it is a control token, so the pass has to read it."""
        is_missing = self.tables.control[self.firsts] & (candidates != self.firsts[:, None]).all(1)
        candidates = torch.cat([candidates[:, :-1], self.firsts.where(is_missing, candidates[:, -1])[:, None]], 1)
        return self.proposed.gather(1, candidates), candidates

    def _reranked(self, values: Tensor, candidates: Tensor, look: Pass | None) -> tuple[Tensor, Tensor]:
        """The candidates' values after the lookahead, and the rows whose token it could change."""
        tables, rows, k, padding = self.tables, self.rows, self.tables.k, self.given.padding[:, None]
        salts, gaps = self.salts.repeat_interleave(k, 0), values[:, :1] - values
        seen = self.words.matchers.feed(rows.text.repeated(k), candidates.flatten(), salts)
        pressure, is_wary = self.due * ~(self.is_exact[:, None] | tables.is_tone), (rows.alert > 0) & tables.bans
        is_open = gaps[:, 1] < REACH * (pressure.sum(1) + is_wary)
        if self.words.avoids:
            at_risk = self._active(self.words.is_at_risk(seen.text, salts)) & ~self.given.is_last
            is_suspicious = self.words.is_harmful(seen.text, salts) | seen.text.whole | seen.text.is_pending[:, None]
            is_followed = at_risk & (((rows.alert > 0) | (rows.in_play > 0))[:, None] | self._active(is_suspicious))
            is_open = is_open | (is_followed & (gaps < REACH)).any(1)
        is_open = is_open & self.is_on
        if not look:
            return values, is_open

        hidden, logits = look(candidates.where(padding < 0, padding))
        gains = frame_gains(hidden, seen, pressure, tables, salts)
        if self.words.avoids:
            chances = logits.float().softmax(2)
            is_tried = at_risk & is_open[:, None] & is_allowed(values, values[:, :1]) & ~tables.ends[candidates]
            values = values.masked_fill(self._refused(candidates, is_tried, seen, chances, salts), -torch.inf)
            always = self.words.always.take_along_dim(self.active[:, None, None] - BANNED, 1)[:, 0]
            gains = gains + way_clear(chances, always & is_wary[:, None])
        counts = is_allowed(values, values.amax(1, keepdim=True)) & is_open[:, None]
        return values + (gains - gains.where(counts, torch.inf).amin(1, keepdim=True)).where(counts, 0), is_open

    def _refused(self, candidates: Tensor, is_tried: Tensor, seen: Seen, chances: Tensor, salts: Tensor) -> Tensor:
        """[B, k]: the model would go on from it with a banned word. For the best candidate, that takes more passes."""
        chance, tokens = chances.max(2)
        ahead = self.words.matchers.feed(seen.text, tokens.flatten(), salts, begin=False)
        goes_on = self._active(self.words.is_at_risk(ahead.text, salts) & ahead.text.begun.any(2)) & (chance >= GOES_ON)
        closes = is_tried & self._active(ahead.closed)
        is_refused = closes | (is_tried & goes_on)
        is_unclear = is_tried & self._active(seen.text.whole | seen.text.is_pending[:, None])
        is_thwarted = closes & (candidates == self.wishes[:, None])
        self.is_hard = self.is_hard | is_refused[:, 0] | (is_unclear | is_thwarted).any(1)
        return is_refused

    def _active(self, flags: Tensor) -> Tensor:
        """[B k, S] to [B, k]: what each row's active matcher says of its candidates."""
        return flags.unflatten(0, (-1, self.tables.k)).take_along_dim(self.active[:, None, None], 2)[:, :, 0]


def _at(flags: Tensor, places: Tensor) -> Tensor:
    return flags.gather(1, places[:, None])[:, 0]
