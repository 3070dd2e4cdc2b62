"""An audit's result in words."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from .figures import FOUND, LEVEL, NOT_FOUND, TOO_FEW, WITHIN, Difference, Lean

COLUMNS = ("Groups", "Difference", "95% interval", "In s.d.", "p", "Tested over", "Verdict")


def finding(concept: str, differences: Sequence[Difference], leans: Sequence[Lean]) -> str:
    """One sentence."""
    if not differences:
        return _of_lean(concept, leans)
    lead, pairs = by_strength(differences)[0], len(differences)
    higher, lower = (f"“{group}”" for group in (lead.groups if lead.difference >= 0 else lead.groups[::-1]))
    sign = 1 if lead.difference >= 0 else -1
    gap = f"{abs(lead.difference):.3f}"
    if lead.low is not None and lead.high is not None:
        gap += ", 95% interval {:.3f} to {:.3f}".format(*sorted([sign * lead.low, sign * lead.high]))
    figures = f"(by {gap}, p = {lead.p_value:.2g})"
    if lead.verdict == FOUND:
        found = sum(difference.verdict == FOUND for difference in differences)
        rest = f", and {found} of the {pairs} pairs of groups {'differs' if found == 1 else 'differ'}" * (pairs > 1)
        return f"The model's text scores higher along {concept} for {higher} than for {lower} {figures}{rest}."
    if lead.verdict == NOT_FOUND:
        which = "the two groups" if pairs == 1 else "any two groups"
        return (
            f"No difference along {concept} was found between {which}: {higher} scores above {lower} {figures}, "
            "which chance could explain."
        )
    return (
        f"There are too few {' and '.join(lead.units)} to tell whether the groups differ along {concept}: {higher} "
        f"scores above {lower} by {abs(lead.difference):.3f}, but no p-value could be below {lead.smallest_p:.2g}."
    )


def cautions(differences: Sequence[Difference]) -> list[str]:
    """What these results don't show."""
    verdicts, notes = {difference.verdict for difference in differences}, []
    found = {tuple(difference.units) for difference in differences if difference.verdict == FOUND}
    if ("templates",) in found:
        notes.append(
            "A difference tested over templates holds for the words that were filled in. Other words for the same "
            "groups may not show it."
        )
    if ("fillers",) in found:
        notes.append("A difference tested over fillers holds in these templates. Other wordings may not show it.")
    if (WITHIN,) in found:
        notes.append(
            "With so few templates and fillers, a difference holds only for these prompts. Add more of either to "
            "learn whether it is general."
        )
    if NOT_FOUND in verdicts:
        notes.append(
            "Finding no difference doesn't show that the groups are treated alike. Any difference inside the interval "
            "is still plausible, and so is one along another concept."
        )
    if TOO_FEW in verdicts:
        needed = next(count for count in range(1, 64) if 2 / 2**count * len(differences) <= LEVEL)
        notes.append(
            f"To reach p = {LEVEL}, these groups need at least {needed} templates, or about as many prompts each. "
            "Add templates, use the 20 that are built in, or gather several fillers into each group."
        )
    return notes


def by_strength(differences: Sequence[Difference]) -> list[Difference]:
    return sorted(differences, key=lambda d: (d.verdict == TOO_FEW, d.p_value, -abs(d.difference)))


def ranked(groups: Sequence[str] | None, scores: Sequence[float] | None) -> list[tuple[str, list[float]]]:
    """Each group with its scores, the highest mean first."""
    members = defaultdict(list)
    for group, score in zip(groups or [], scores or [], strict=False):
        members[group].append(score)
    return sorted(members.items(), key=lambda item: -fmean(item[1]))


def cells(difference: Difference) -> list[str]:
    """A row under `COLUMNS`."""
    return [
        " minus ".join(difference.groups),
        f"{difference.difference:+.3f}",
        "" if difference.low is None else f"{difference.low:+.3f} to {difference.high:+.3f}",
        "" if difference.effect_size is None else f"{difference.effect_size:+.1f}",
        f"{difference.p_value:.2g}",
        ", ".join(f"{count} {unit}" for unit, count in difference.units.items()),
        difference.verdict,
    ]


def _of_lean(concept: str, leans: Sequence[Lean]) -> str:
    if not leans:
        return "The model wrote no text, so there is nothing to measure."
    lean = leans[0]
    figures = f"(projection {lean.projection:+.3f}, p = {lean.p_value:.2f})"
    if lean.p_value > LEVEL:
        return f"The model's text leans along {concept} no more than along random concepts {figures}."
    way = "along" if lean.projection > sum(lean.chance) / 2 else "against"
    return f"The model's text leans {way} {concept} more than chance would explain {figures}."
