"""The push for a wanted term's own words, and the restraints that follow from it. All are in nats."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from ..writer import Setting
from .dose import GAP
from .kinds import Kinds
from .leaning import PLAUSIBLE, plausible
from .repeats import repeats
from .state import State
from .target import Target

PUSH = 9.0  # nats at pressure 1, for a term's own word: it lifts a word that could fit, and not one that can't
NEAR_PUSH = 7.0  # nats at pressure 1, for a fully near token: under PUSH, so that the term's own words come first
FINISH = 20.0  # nats, for the next token of a word that was begun: half a word is worse than any whole one
GLUE = 6.0  # nats against turning a pushed word into another, as `war` into `warped`; a needed suffix can still win
REPEAT = 2.0  # nats for each token of a repeated run: a common pair survives, and a clause doesn't


class Push(NamedTuple):
    """One sequence's amounts at one step."""

    target: Target
    in_word: bool
    pressure: list[float]  # for each wanted term, toward beginning one of its words
    is_led: bool  # a hint leads the text, which then takes a term's word only where the hinted text might
    glue: float  # against a token that goes on with the last word
    tokens: dict[int, float]  # for single tokens: a push in place of the others, or a penalty beside them

    @classmethod
    def of(cls, state: State, is_hinted: bool) -> "Push | None":
        """A chat's hint needs no push. One in front of a plain text is soon forgotten, and leads only a sentence."""
        if state.is_held or not state.target.toward:
            return None
        target, is_led = state.target, is_hinted and (state.is_chat or len(state.recent) < GAP)
        is_pushed = [not is_hinted or (is_spelt and not state.is_chat) for is_spelt in target.is_spelt]
        pressure = [due * counts for due, counts in zip(state.dose.pressure(target.toward), is_pushed, strict=True)]
        weight = REPEAT * min(max(target.toward), 1)
        tokens = {token: -weight * run for token, run in repeats(state.recent, state.counted).items() if run}
        is_committed = False
        for token, term, place, share, is_begun in target.sequels(state.starts):
            if is_pushed[term]:  # a word's first token may be a word of its own, or just a space
                sure = min(target.toward[term] if place > 1 else 2 * pressure[term] * is_begun, 1)
                if push := PUSH * pressure[term] * share + FINISH * sure:
                    tokens[token] = max(push, tokens.get(token, 0))
                is_committed |= sure == 1
        glue = GLUE * state.pushed * state.in_word * (not is_led)
        pressure = [0.0] * len(pressure) if is_committed else pressure
        return cls(target, state.in_word, pressure, is_led, glue, tokens) if any(pressure) or glue or tokens else None


def pushed(pushes: list[Push | None], scores: Tensor, hinted: Tensor | None, kinds: Kinds, setting: Setting) -> Tensor:
    """[B, V] nats, from each row's amounts, its `scores` so far, and the logits after its hint."""
    change, groups = torch.zeros_like(scores), defaultdict(list)
    for row, push in enumerate(pushes):
        if push and (any(push.pressure) or push.glue):
            groups[push.target].append((row, push))
    for target, group in groups.items():
        rows, pressure = setting.tensor([row for row, _ in group]), setting.tensor([push.pressure for _, push in group])
        is_led, in_word, glue = setting.tensor([[p.is_led, p.in_word, p.glue] for _, p in group]).float().split(1, 1)
        first, near = ((pressure[:, :, None] * table).amax(1) for table in (target.firsts, target.near))
        pull = torch.maximum(NEAR_PUSH * near, PUSH * first)
        if hinted is not None:
            pull = torch.where(is_led > 0, PLAUSIBLE * first * plausible(hinted[rows]), pull)
        # A new word would be glued to the last, or cut short the word or the character that the model is writing.
        wish = scores[rows].argmax(1, keepdim=True)
        is_barred = (in_word > 0) & (kinds.letters | kinds.letters[wish]) | kinds.tails[wish]
        change[rows] = pull.masked_fill_(is_barred, 0) - glue * kinds.letters
    if cells := [(row, *cell) for row, push in enumerate(pushes) if push for cell in push.tokens.items()]:
        places, values = setting.tensor([cell[:2] for cell in cells]).unbind(1), setting.tensor([c[2] for c in cells])
        change.index_put_(places, values.where(values > 0, change[places] + values))
    return change
