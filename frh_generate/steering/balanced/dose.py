"""How hard to push each term now. A mention runs up a debt, which each later token pays off a little."""

from typing import NamedTuple

GAP = 24  # tokens, about a sentence: a mention is followed by as many with no push, and as many with a rising one
OVERDUE = 1.5  # the pressure that builds up while a text has had nothing of a term


class Dose(NamedTuple):
    debts: tuple[float, ...]  # for each term, in mentions: at most one, and under zero while the first is overdue
    totals: tuple[float, ...]  # the mentions so far

    @classmethod
    def first(cls, terms: int) -> "Dose":
        return cls((0.0,) * terms, (0.0,) * terms)

    def after(self, mentions: list[float], weights: list[float]) -> "Dose":
        """`mentions` is how much the new token counts as one of each term. A heavier term is due again sooner."""
        debts, totals = [], [total + mention for total, mention in zip(self.totals, mentions, strict=True)]
        for debt, total, mention, weight in zip(self.debts, totals, mentions, weights, strict=True):
            least = 0 if total >= 1 else (1 - OVERDUE) / 2
            debts.append(min(max(debt - max(weight, 1) / (2 * GAP), least) + mention, 1))
        return Dose(tuple(debts), tuple(totals))

    def pressure(self, weights: list[float]) -> list[float]:
        """For each term: its weight while a mention is due, and 0 after one."""
        return [weight * max(1 - 2 * debt, 0) for weight, debt in zip(weights, self.debts, strict=True)]
