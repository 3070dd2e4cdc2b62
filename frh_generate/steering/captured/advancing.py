"""`State.after` and the dose, on the device."""

import torch
from torch import Tensor

from ..balanced.dose import GAP, OVERDUE
from ..balanced.lexis import NEAR_FROM, NEAR_FULL
from ..balanced.state import SIGN
from .matching import Seen
from .rows import Rows
from .tables import GuideTables
from .words import STRICT, Sequels


def after_tokens(tables: GuideTables, given: tuple[Rows, Tensor]) -> Rows:
    rows, tokens = given
    seen, sequels = tables.words.matchers.feed(rows.text, tokens), tables.words.sequels(rows.text)
    return advanced(tables, rows, tokens, seen, sequels)


def advanced(tables: GuideTables, rows: Rows, tokens: Tensor, seen: Seen, sequels: Sequels) -> Rows:
    """The rows after their `tokens` [B]. `seen` is what the matchers make of those, and `sequels` come before them."""
    closer, tail = tables.vocabulary.asides.after(rows.closer, rows.tail, tokens)
    return _after(tables, rows, tokens, seen, sequels).where(rows.closer == 0, rows)._replace(closer=closer, tail=tail)


def dosed(rows: Rows, is_on: Tensor, states: Tensor, tables: GuideTables) -> Rows:
    """Count the last token's mentions, with what the `states` [B, d] after it show of each term."""
    mentions = rows.mentions
    if tables.k > 1:
        shown = (tables.deviations(states[:, None])[:, 0, :, 0] - NEAR_FROM) / (NEAR_FULL - NEAR_FROM)
        mentions = mentions.maximum(SIGN * shown.clamp(0, 1) * tables.wants[:, None])
    totals = rows.totals + mentions
    debts = (rows.debts - tables.toward.clamp(min=1) / (2 * GAP)).maximum((totals < 1).double() * (1 - OVERDUE) / 2)
    paid = rows._replace(debts=(debts + mentions).clamp(max=1), totals=totals, is_booked=torch.zeros_like(is_on))
    return paid.where(is_on & rows.is_booked, rows)


def _after(tables: GuideTables, rows: Rows, tokens: Tensor, seen: Seen, sequels: Sequels) -> Rows:
    words, vocabulary = tables.words, tables.vocabulary
    near, own = tables.nearness(tokens), words.ended_terms(seen, tables.terms).double()
    is_chosen = tokens == rows.choice
    is_led = is_chosen | (rows.is_led & (sequels.is_real & (sequels.tokens == tokens[:, None])).any(1))

    last, newlines = rows.recent[:, -1], vocabulary.newlines[tokens]
    earlier = vocabulary.newlines[last] * ((last >= 0) & (newlines == vocabulary.characters.lengths[tokens]))
    in_steered = (is_chosen | rows.in_steered) & ~vocabulary.is_structure[tokens]
    in_steered = rows.steered.any(1).where(~rows.is_chat & (earlier + newlines >= 2), in_steered)
    is_begun = seen.text.begun[:, STRICT : STRICT + 1].flatten(1).any(1)
    return rows._replace(
        text=seen.text,
        mentions=(own * tables.worth).maximum(SIGN * near),
        is_booked=torch.ones_like(is_led),
        ticks=rows.ticks + vocabulary.ticks[tokens],
        depth=(rows.depth + vocabulary.opened[tokens] * (rows.ticks % 2 == 0)).clamp(min=0),
        alert=(rows.alert - 1).clamp(min=0),
        in_play=(rows.in_play - 1).maximum(((rows.in_play > 0) & is_begun).long()),
        opening=(rows.opening - 1).clamp(min=0),
        recent=torch.cat([rows.recent[:, 1:], tokens[:, None]], 1),
        steered=torch.cat([rows.steered[:, 1:], (in_steered & vocabulary.starts_word[tokens])[:, None]], 1),
        in_steered=in_steered,
        is_led=is_led,
        forced=(own.maximum(near) * tables.toward.clamp(max=1)).amax(1) * is_led,
    )
