"""How hard to push each term now: a budget that fills with time, and that each mention draws on.

The budget's unit is the pressure at which a term of weight 1 gets its full push.
"""

import math
from typing import NamedTuple

START = 0.8  # budget: nearly a full push on the first token, so that a short text has the subject too
OPENING = 32  # tokens: about two sentences, in which the subject is being set
EARLY_RISE = 0.06  # budget a token: a second mention is due within the opening
LATE_RISE = 0.025  # budget a token: after it, about one mention in two sentences
EARLY_CEILING = 1.5  # budget: a text that resists gets a harder push while its subject is still open
LATE_CEILING = 1.0  # budget: later, a mention that doesn't fit is not forced
COST = 0.9  # budget, for one mention: a little more than START, so that none is due straight after the first
DEEPEST = 1.5  # budget for each term: the most debt that is kept, so that a text full of its subject can recover
REST = 6  # tokens over which pressure returns after a mention; without it the words come as a list


class Dose(NamedTuple):
    budgets: tuple[float, ...]  # for each term
    length: int = 0  # tokens generated
    lately: tuple[float, ...] = ()  # the largest mention in each of the last REST tokens

    def after(self, mentions: list[float], weights: list[float]) -> "Dose":
        """`mentions` is how much the new token counts as one of each term. Weights are 0 for terms not pushed."""
        rise, ceiling = (EARLY_RISE, EARLY_CEILING) if self.length < OPENING else (LATE_RISE, LATE_CEILING)
        # Terms share the text, so each of several is due less often. A heavier one is due more often.
        pushed = _pushed(weights)
        budgets = tuple(
            min(ceiling, max(-DEEPEST * pushed, budget + rise - mention * COST * pushed / math.sqrt(max(weight, 1))))
            for budget, mention, weight in zip(self.budgets, mentions, weights, strict=True)
        )
        largest = max(mention * (weight > 0) for mention, weight in zip(mentions, weights, strict=True))
        return Dose(budgets, self.length + 1, (*self.lately, largest)[-REST:])

    def pressure(self, weights: list[float]) -> list[float]:
        """For each term: around 1 when a mention is due."""
        fresh = max((2 * mention * (1 - age / REST) for age, mention in enumerate(reversed(self.lately))), default=0)
        return [w * max(budget, 0) * max(1 - fresh, 0) for w, budget in zip(weights, self.budgets, strict=True)]

    def excess(self, weights: list[float]) -> list[float]:
        """For each term: around 1 when the text has had a mention too many."""
        return [min(w, 1) * max(-b, 0) / _pushed(weights) for w, b in zip(weights, self.budgets, strict=True)]


def _pushed(weights: list[float]) -> int:
    return max(1, sum(weight > 0 for weight in weights))
