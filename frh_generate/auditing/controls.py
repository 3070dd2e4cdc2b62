"""Random concepts that are built like a given one, to show what chance alone gives."""

import random
from contextlib import suppress

from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..concepts.term import Term
from ..errors import ConceptError
from ..lexicon import wordnet

COUNT = 199  # so that the smallest two-sided p-value is 0.01
_POOL, _KEPT = 600, 200  # the commonest synsets of a part of speech, and those nearest to a term in frame length


def random_concepts(builder: Builder, concept: Concept, seed: int) -> list[Concept]:
    """Each has the concept's weights, on common synsets of the same parts of speech and about the same length.

    A longer frame averages over more rows, so it projects nearer to zero.
    """
    rng, own = random.Random(seed), {word for _, term in concept.terms for word in term.words}
    common = {part: _common_terms(builder, part, own) for part in {_part(term) for _, term in concept.terms}}
    pools = [
        sorted(common[_part(term)], key=lambda other: abs(len(other.frame) - len(term.frame)))[:_KEPT]
        for _, term in concept.terms
    ]
    controls: list[Concept] = []
    for _ in range(2 * COUNT if all(pools) else 0):
        terms = [(weight, rng.choice(pool)) for (weight, _), pool in zip(concept.terms, pools, strict=True)]
        with suppress(ConceptError):  # the same term was drawn twice, and cancelled
            controls.append(Concept(builder.origin, terms))
        if len(controls) == COUNT:
            return controls
    languages = ", ".join(builder.origin.languages)
    raise ConceptError(f"WordNet has too few words in {languages} for random concepts. Add 'eng'.")


def _part(term: Term) -> str:
    return term.part_of_speech.replace("s", "a")


def _common_terms(builder: Builder, part: str, excluded: set[str]) -> list[Term]:
    names, counts, terms = wordnet.all_synsets(), wordnet.tag_counts(), []
    for index in sorted(range(len(names)), key=lambda index: -counts[index]):
        if names[index].rsplit(".", 2)[1].replace("s", "a") == part:
            with suppress(ConceptError):  # it has no words in these languages
                term = builder.synset_term(names[index])
                terms += [term] if excluded.isdisjoint(term.words) else []
        if len(terms) == _POOL:
            break
    return terms
