"""How hard to push each term now. A mention runs up a debt, which each later token pays off a little."""

import math
from typing import NamedTuple

GAP = 24  # tokens, about a sentence: a mention is followed by as many with no push, and as many with a rising one


class Dose(NamedTuple):
    debts: tuple[float, ...]  # for each term, in mentions, up to one

    def after(self, mentions: list[float], weights: list[float]) -> "Dose":
        """`mentions` is how much the new token counts as one of each term. A heavier term is due again sooner."""
        paid = (math.sqrt(max(weight, 1)) / (2 * GAP) for weight in weights)
        return Dose(tuple(min(max(d - p, 0) + m, 1) for d, p, m in zip(self.debts, paid, mentions, strict=True)))

    def pressure(self, weights: list[float]) -> list[float]:
        """For each term: its weight while a mention is due, and 0 after one."""
        return [weight * max(1 - 2 * debt, 0) for weight, debt in zip(weights, self.debts, strict=True)]
