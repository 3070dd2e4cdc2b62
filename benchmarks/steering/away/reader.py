"""How well `space.check` tells members from the words that are easily taken for them."""

from collections import defaultdict
from statistics import fmean

from frh_generate import ConceptSpace

from .cases import concept_of, subjects, unmarked


def accuracy(space: ConceptSpace, half: str, shows_errors: bool = False) -> str:
    """A marked word counts as found if a finding touches it. Whole sentences are only marked for a topic."""
    right = defaultdict(list)
    for name, subject in subjects(half).items():
        texts, marks = zip(*map(unmarked, subject["sentences"]), strict=True)
        for text, own, check in zip(texts, marks, space.check(texts, concept_of(space, subject)), strict=True):
            found = [entry for entry in check.found if subject["kind"] == "topic" or entry.reason != "topic"]
            for start, end, is_subject in own:
                is_right = is_subject == any(entry.start < end and start < entry.end for entry in found)
                right[subject["kind"], is_subject].append(is_right)
                if shows_errors and not is_right:
                    print(f"{name}: {'missed' if is_subject else 'refused'} {text[start:end]!r}")
    names = {("members", True): "Members found", ("members", False): "Other senses and neighbours let through"}
    names |= {("topic", True): "Sentences on a topic found", ("topic", False): "Neighbouring sentences let through"}
    lines = [f"{name}: {fmean(right[key]):.1%} of {len(right[key])}" for key, name in names.items()]
    return "\n".join([*lines, f"Words right: {fmean(right['members', True] + right['members', False]):.1%}"])
