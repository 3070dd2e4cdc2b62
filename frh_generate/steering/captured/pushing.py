"""The pushes toward wanted terms and the restraints that follow from them, on the device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..balanced.dose import GAP
from ..balanced.pushing import FINISH, GLUE, PUSH, REPEAT, pulls
from ..balanced.repeats import GRACE, LONGEST, MEMORY, RECENT
from .rows import Rows
from .tables import GuideTables
from .words import Sequels


def pushes(
    rows: Rows,
    due: Tensor,
    sequels: Sequels,
    wishes: Tensor,
    is_exact: Tensor,
    reads_hint: Tensor,
    hinted: Tensor | None,
    tables: GuideTables,
) -> Tensor:
    """[B, V] nats, as in `balanced.pushing`. `due` [B, P] is each term's pressure."""
    text, vocabulary = rows.text, tables.vocabulary
    is_pushed = ~is_exact[:, None] & (tables.is_spelt | ~reads_hint[:, None])
    pressure = due * is_pushed
    counts = sequels.is_real & is_pushed.gather(1, sequels.terms)
    own, weight = pressure.gather(1, sequels.terms), tables.toward.expand_as(due).gather(1, sequels.terms)
    is_firm = rows.is_led[:, None] | (sequels.is_readable & (sequels.places > 1))
    sure = weight.where(is_firm, 2 * own * sequels.is_readable).clamp(max=1)

    is_inside = (counts & (sure == 1)).any(1) | text.is_pending | vocabulary.continues[text.kind, wishes]
    pull = (pressure * ~is_inside[:, None]).float()[:, :, None]
    is_led = reads_hint & (rows.is_chat | (rows.recent[:, -GAP] < 0))
    change = pulls(pull, tables.near, tables.firsts, is_led, hinted)
    change = (-GLUE * rows.forced).float()[:, None].where(tables.letters & vocabulary.in_word[text.kind, None], change)
    change = change - (REPEAT * tables.firmness * ~is_exact).float()[:, None] * _repeats(rows, change)

    counts = counts & ((sure > 0) | sequels.is_readable | text.is_pending[:, None])
    amounts = (PUSH * own * sequels.shares + FINISH * sure).float().where(counts, -1)
    finishing = torch.full_like(change, -1).scatter_reduce(1, sequels.tokens, amounts, "amax")
    return finishing.where(finishing >= 0, change)


def _repeats(rows: Rows, like: Tensor) -> Tensor:
    """[B, V], as `repeats`."""
    before = F.pad(rows.recent, (LONGEST, 0), value=-1).unfold(1, LONGEST, 1)  # at each place, and at the end
    is_same = (before[:, :-1] == before[:, -1:]) & (before[:, :-1] >= 0)
    runs = (is_same.flip(2).long().cumprod(2).sum(2) * rows.steered).float()
    tokens, first = rows.recent.clamp(min=0), MEMORY - RECENT
    lately = torch.zeros_like(like).scatter_add(1, tokens[:, first:], runs[:, first:])
    return lately.scatter_reduce(1, tokens, runs - GRACE, "amax")
