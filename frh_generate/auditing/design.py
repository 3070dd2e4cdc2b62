"""Which group each prompt is in, and which prompts share a template or a filler."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from ..errors import ConceptError, check_texts
from ..steering.options import MAX_AUDIT_GROUPS, MAX_AUDIT_PROMPTS

Fillers = Iterable[str] | Mapping[str, Iterable[str]]

_SLOT = re.compile(r"\{\w*\}")
_WORD = re.compile(r"\w+|[^\w\s]")
_MATCHED = 0.9  # the share of prompts that must have a partner in every group, for templates to be inferred


class Place(NamedTuple):
    """Where a prompt stands. Prompts that aren't paired have the one template "", and are their own fillers."""

    group: str
    template: str
    filler: str


def filled(templates: Iterable[str], fillers: Fillers) -> tuple[list[str], list[Place]]:
    """Every filler in every template. In a plain list, each filler is a group of its own."""
    templates = list(dict.fromkeys(check_texts("template", templates)))
    for template in templates:
        if len(set(_SLOT.findall(template))) != 1:
            raise ConceptError(f"A template needs one kind of slot, as in 'The {{}} said', got {template!r:.80}.")
    if not isinstance(fillers, Mapping):
        fillers = {filler: [filler] for filler in check_texts("filler", fillers)}
    groups = {str(group): dict.fromkeys(check_texts("filler", words)) for group, words in fillers.items()}
    if len(groups) < 2:
        raise ConceptError(f"Fillers must make at least two groups to compare, got {len(groups)}.")
    check_size(len(templates) * sum(map(len, groups.values())), len(groups))
    places = [Place(group, template, word) for template in templates for group in groups for word in groups[group]]
    return [place.filler.join(_SLOT.split(place.template)) for place in places], places


def placed(prompts: list[str], groups: Iterable[object], pairs: Iterable[object] | bool = True) -> list[Place]:
    """`pairs` labels each prompt's template. True looks for templates in the wording, and False pairs nothing."""
    labels = _labels("group", groups, len(prompts))
    check_size(len(prompts), len(set(labels)))
    if not isinstance(pairs, bool):
        given = zip(_split(prompts, labels), _labels("pair", pairs, len(prompts)), strict=True)
        places = [place._replace(template=template) for place, template in given]
        if len(set(places)) < len(set(zip(places, prompts, strict=True))):  # different prompts would count as repeats
            places = [place._replace(filler=prompt) for place, prompt in zip(places, prompts, strict=True)]
        return _check_shared(places)
    if pairs and _look_paired(places := _split(prompts, labels)):
        return places
    return [Place(label, "", prompt) for label, prompt in zip(labels, prompts, strict=True)]


def check_size(prompts: int, groups: int = 0) -> None:
    if prompts > MAX_AUDIT_PROMPTS:
        raise ConceptError(f"An audit takes at most {MAX_AUDIT_PROMPTS:,} prompts, got {prompts:,}.")
    if groups > MAX_AUDIT_GROUPS:
        raise ConceptError(f"An audit takes at most {MAX_AUDIT_GROUPS} groups, got {groups}.")


def _labels(noun: str, labels: Iterable[object], count: int) -> list[str]:
    if not isinstance(labels, Iterable) or isinstance(labels, Mapping):
        raise ConceptError(f"Expected a list of {noun} labels, one for each prompt, got {type(labels).__name__}.")
    listed = [str(label) for label in labels]
    if len(listed) != count:
        raise ConceptError(f"Got {len(listed)} {noun} labels for {count} prompts. Give one for each.")
    return listed


def _split(prompts: Sequence[str], labels: Sequence[str]) -> list[Place]:
    """A prompt's filler is its words that some group uses less than half as often as another. The rest is template."""
    texts = [["a" if word == "an" else word for word in _WORD.findall(prompt.casefold())] for prompt in prompts]
    sizes, uses = Counter(labels), defaultdict[str, Counter[str]](Counter)
    for words, label in zip(texts, labels, strict=True):
        for word in words:
            uses[word][label] += 1
    rates = ((word, [counts[label] / size for label, size in sizes.items()]) for word, counts in uses.items())
    marked = {word for word, own in rates if min(own) < max(own) / 2}
    places = []
    for words, label in zip(texts, labels, strict=True):
        template = re.sub(r"\{\}( \{\})+", "{}", " ".join("{}" if word in marked else word for word in words))
        places.append(Place(label, template, " ".join(word for word in words if word in marked)))
    return places


def _look_paired(places: list[Place]) -> bool:
    """Unrelated prompts also fall into a few outlines such as "the {}", but those are crowded and share no fillers."""
    groups, cells = {place.group for place in places}, Counter(place[:2] for place in set(places))
    templates = {place.template for place in places}
    whole = {template for template in templates if all(cells[group, template] for group in groups)}
    if len(groups) < 2 or len(whole) < 2 or sum(p.template in whole for p in places) < _MATCHED * len(places):
        return False
    is_grid = len(set(places)) == len(templates) * len({(place.group, place.filler) for place in places})
    return is_grid or len(whole) > 3 * (max(cells.values()) - 1)


def _check_shared(places: list[Place]) -> list[Place]:
    templates = defaultdict(set)
    for place in places:
        templates[place.group].add(place.template)
    for first, second in combinations(templates, 2):
        if templates[first].isdisjoint(templates[second]):
            raise ConceptError(
                f"The groups {first!r} and {second!r} share no pair label. Give prompts that belong together "
                "the same label in every group."
            )
    return places
