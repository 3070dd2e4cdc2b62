"""The push for a wanted term's own words, and the restraints that follow from it. All are in nats."""

from typing import NamedTuple

import torch
from torch import Tensor

from .dose import GAP
from .guide import Guide
from .leaning import PLAUSIBLE, plausible
from .repeats import repeats
from .state import State

PUSH = 9.0  # nats at pressure 1, for a term's own word: it lifts a word that could fit, and not one that can't
NEAR_PUSH = 7.0  # nats at pressure 1, for a fully near token: under PUSH, so that the term's own words come first
FINISH = 20.0  # nats, for the next token of a word that was begun: half a word is worse than any whole one
GLUE = 6.0  # nats against turning a pushed word into another, as `war` into `warped`; a needed suffix can still win
REPEAT = 2.0  # nats for each token of a repeated run: a common pair survives, and a clause doesn't


class Push(NamedTuple):
    """One sequence's amounts at one step."""

    pressure: list[float]  # for each wanted term, toward beginning one of its words
    is_led: bool  # a hint leads the text, which then takes a term's word only where the hinted text might
    glue: float  # against a token that goes on with the last word
    tokens: dict[int, float]  # for single tokens, in place of the others

    @classmethod
    def of(cls, state: State, is_hinted: bool) -> "Push":
        """A hint in front of a plain text is soon forgotten, and so leads only its first sentence."""
        guide, is_led = state.guide, is_hinted and (state.is_chat or len(state.recent) < GAP)
        is_pushed = [is_spelt or not is_hinted for is_spelt in guide.is_spelt]
        pressure = [due * counts for due, counts in zip(state.dose.pressure(guide.toward), is_pushed, strict=True)]
        weight = REPEAT * min(max(guide.toward), 1)
        tokens = {token: -weight * run for token, run in repeats(state.recent, state.counted).items() if run}
        is_committed = False
        for token, term, place, share, is_begun in guide.sequels(state.starts):
            if is_pushed[term]:  # a word's first token may be a word of its own, or just a space
                sure = min(guide.toward[term] if place > 1 else 2 * pressure[term] * is_begun, 1)
                if push := PUSH * pressure[term] * share + FINISH * sure:
                    tokens[token] = max(push, tokens.get(token, 0))
                is_committed |= sure == 1
        glue = GLUE * state.pushed * state.in_word * (not is_led)
        return cls([0.0] * len(pressure) if is_committed else pressure, is_led, glue, tokens)


def pulls(guide: Guide, pressure: Tensor, is_led: Tensor, hinted: Tensor | None) -> Tensor:
    """[B, V] nats toward beginning a word, at a `pressure` [B, P]. `is_led` is [B, 1]."""
    own, near = ((pressure[:, :, None] * table).amax(1) for table in (guide.firsts, guide.near))
    free = torch.maximum(NEAR_PUSH * near, PUSH * own)
    return free if hinted is None else torch.where(is_led, PLAUSIBLE * own * plausible(hinted), free)
