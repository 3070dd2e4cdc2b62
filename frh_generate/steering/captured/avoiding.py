"""Watching for avoided words on the device. What would take further passes, or look-alikes, is left to the host."""

import torch
from torch import Tensor

from ..balanced.avoiding import GOES_ON
from ..balanced.dose import GAP
from ..balanced.pushing import AVOID
from ..balanced.repeats import MEMORY
from ..balanced.reranking import way_clear
from ..balanced.rule import NEAR_AVOID
from ..balanced.watching import IN_PLAY
from .rows import Rows
from .tables import GuideTables
from .text import Text
from .words import BANNED, LIGHT, STRICT


class Watch:
    """One step's watch, as in `balanced.watching` and `balanced.avoiding`. `firsts` are the best by `scores`.

    `is_hard` [B] gathers the rows that the host has to decide.
    """

    def __init__(self, rows: Rows, is_on: Tensor, scores: Tensor, firsts: Tensor, tables: GuideTables) -> None:
        self._tables, self._words, text = tables, tables.words, rows.text
        plays = is_on & ((scores.softmax(1) * self._words.always[:, 0]).sum(1) >= IN_PLAY)
        is_seen = is_on & ((tables.nearness(firsts) >= 1) & (tables.away > 0)).any(1)
        is_strict = torch.arange(text.whole.shape[1], device=plays.device) == STRICT
        is_copied = (plays & (rows.in_play == 0))[:, None] & is_strict  # as in `State.playing`
        text = text._replace(
            begun=text.begun[:, BANNED, None].where(is_copied[:, :, None], text.begun),
            whole=text.whole[:, BANNED, None].where(is_copied, text.whole),
        )
        alert, in_play = rows.alert.masked_fill(is_seen, MEMORY), rows.in_play.masked_fill(plays, GAP)
        self.rows, self.is_wary = rows._replace(text=text, alert=alert, in_play=in_play), (alert > 0) & tables.bans
        self._shuns = (alert > 0) & (plays | (is_seen & ~tables.bans))
        self._active = torch.where(in_play > 0, STRICT, BANNED)[:, None, None]  # the matcher of the banned words

        self._suspects = self._words.suspects(text)
        self._banned = self._suspects.take_along_dim(self._active - BANNED, 1)[:, 0]
        is_pending = text.is_pending & (tables.away > 0).any(1)
        self.is_hard = is_pending | self._of_banned(text.whole)[:, 0] | (is_seen & self._is_banned(firsts))

    def restrained(self, change: Tensor, wishes: Tensor) -> Tensor:
        """`change` [B, V] with the bans, and the nats against discouraged words and near tokens."""
        tables = self._tables
        self.is_hard = self.is_hard | self._is_banned(wishes)
        change = change - AVOID * (tables.light[:, :, None] * self._suspects[:, LIGHT - BANNED :]).sum(1)
        return (change - NEAR_AVOID * self._shuns[:, None] * tables.near_avoided).masked_fill(self._banned, -torch.inf)

    def risks(self, after: Text) -> tuple[Tensor, Tensor]:
        """[B, k]: whether the text `after` each candidate may end in a banned word's start, and is worth following."""
        at_risk = self._of_banned(self._words.is_at_risk(after))
        is_suspicious = self._of_banned(self._words.is_harmful(after) | after.whole | after.is_pending[:, None])
        return at_risk, at_risk & (is_suspicious | (self.rows.alert + self.rows.in_play > 0)[:, None])

    def judged(self, after: Text, is_tried: Tensor, is_wish: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """[B, k]: whether the model would go on from a candidate with a banned word, and the candidate's gain."""
        chances = logits.float().softmax(2)
        chance, tokens = chances.max(2)
        seen = self._words.matchers.feed(after, tokens.flatten(), begin=False)
        goes_on = self._of_banned(self._words.is_at_risk(seen.text) & seen.text.begun.any(2)) & (chance >= GOES_ON)
        closes = is_tried & self._of_banned(seen.closed)
        is_refused = closes | (is_tried & goes_on)
        is_unclear = is_tried & self._of_banned(after.whole | after.is_pending[:, None])
        self.is_hard = self.is_hard | is_refused[:, 0] | (is_unclear | (closes & is_wish)).any(1)
        always = self._words.always.take_along_dim(self._active - BANNED, 1)[:, 0]
        return is_refused, way_clear(chances, always & self.is_wary[:, None])

    def _is_banned(self, tokens: Tensor) -> Tensor:
        return self._banned.gather(1, tokens[:, None])[:, 0]

    def _of_banned(self, flags: Tensor) -> Tensor:
        """[B n, S] to [B, n]: the flags of the matcher whose words are banned at this step."""
        return flags.unflatten(0, (len(self._active), -1)).take_along_dim(self._active, 2)[:, :, 0]
