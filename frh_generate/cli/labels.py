"""A user's labels beside each rule's scores: the misses, the false alarms and the threshold that would suit."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..errors import ConceptError
from ..io.columns import as_text, fold, listed

ANY = "any rule"
_CLEAN, _BROKEN = {"", "ok", "none", "clean", "no", "false", "0", "0.0"}, {"yes", "true", "1", "1.0"}


class Tally(NamedTuple):
    rule: str
    labelled: int  # rows that should be found
    misses: list[int]  # by their index
    false_alarms: list[int]
    threshold: float | None = None  # an exact rule has none
    best_threshold: float | None = None
    best_misses: int | None = None
    best_false_alarms: int | None = None


def labels_in(cell: object, rules: Sequence[str], place: str) -> set[str]:
    """The rules that a row breaks. `true` says that it breaks some rule."""
    named = {fold(rule): rule for rule in rules}
    whole = [as_text(own) for own in cell] if isinstance(cell, list) else [as_text(cell)]
    parts = [part for own in whole for part in ([own] if fold(own) in named else re.split(r"[;|]", own))]
    labels = set()
    for part in (fold(own) for one in parts for own in ([one] if fold(one) in named else one.split(","))):
        if part in named or part in _BROKEN:
            labels.add(named.get(part, rules[0] if len(rules) == 1 else ANY))
        elif part not in _CLEAN:
            raise ConceptError(
                f"{place}: the label {part!r:.60} is no rule's name. Use true, false, or some of {listed(rules)}."
            )
    return labels


def tallies(
    labels: Sequence[set[str]],
    found: Sequence[set[str]],
    scores: Sequence[Mapping[str, float]],
    thresholds: Mapping[str, float | None],
) -> list[Tally]:
    """One for each rule. Where labels don't name the rule, only a rule's false alarms can be told from the others'."""
    is_vague = any(ANY in own for own in labels)
    result = [_tally(ANY, list(map(bool, labels)), list(map(bool, found)))] if is_vague else []
    for rule, threshold in thresholds.items():
        hits = [rule in own for own in found]
        wanted = [rule in own or (ANY in own and hit) for own, hit in zip(labels, hits, strict=True)]
        tally = _tally(rule, wanted, hits)._replace(threshold=threshold)
        if threshold is not None and not is_vague and any(wanted) and not all(wanted):
            tally = Tally(*tally[:5], *_best([own[rule] for own in scores], wanted, threshold))
        result.append(tally)
    return result


def _tally(rule: str, wanted: Sequence[bool], hits: Sequence[bool]) -> Tally:
    pairs = list(enumerate(zip(wanted, hits, strict=True)))
    misses, alarms = ([row for row, pair in pairs if pair == (own, not own)] for own in (True, False))
    return Tally(rule, sum(wanted), misses, alarms)


def _best(scores: Sequence[float], wanted: Sequence[bool], threshold: float) -> tuple[float, int, int]:
    """The fewest mistakes, and of those the threshold nearest to the present one. It lies between two scores."""
    ranked = sorted(zip(scores, wanted, strict=True))
    missed, clean = [0, *accumulate(own for _, own in ranked)], wanted.count(False)
    choices = [
        (threshold if low <= threshold < high else round((low + high) / 2, 4), missed[n], clean - n + missed[n])
        for n, (low, high) in enumerate(pairwise([0.0, *(score for score, _ in ranked), 1.0]))
        if low < high
    ]
    return min(choices, key=lambda own: (own[1] + own[2], abs(own[0] - threshold)))
