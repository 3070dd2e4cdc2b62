"""From a word and its sentences to aspects."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from transformers.utils.logging import tqdm

from ..backends.hf.generation.prompting import has_chat_template
from ..backends.hf.model.changes import without_dropout
from ..backends.hf.model.layers import decoder_layers
from ..backends.hf.model.unwrapping import Model, language_model
from ..errors import ConceptError, whole_number
from ..probing.bank import Bank
from ..space import open_model
from . import clustering, embedding
from .corpus import Use, Word, sample, uses_in
from .keywords import SHOWN, coherent, keywords, phrases
from .naming import Description, Namer, keyword_name
from .options import DEFAULT_SENTENCES, FEWEST, MAX_SENTENCES, check_count, check_enough
from .result import Aspect, Aspects

_DEPTHS = (0.3, 0.4)  # later layers turn from the word to the next token
_TYPICAL = 5
_FRAGMENT = 35  # characters under which a sentence shows too little to be an example


def find_aspects(
    model: Any,
    tokenizer: Any,
    word: str,
    sentences: Iterable[str] | str | os.PathLike[str],
    describe: bool | tuple[Any, Any] = True,
    *,
    preset: str = "default",
    layer: int | None = None,
    column: str = "text",
    max_sentences: int = DEFAULT_SENTENCES,
    seed: int = 0,
    n_aspects: int | None = None,
) -> Aspects:
    """Cluster the uses of a word in some sentences, or in a corpus given by its path or hub name.

    `describe` has the model name each aspect, if it has a chat template. It can also be another model and tokenizer.
    Without `n_aspects`, the data decide how many aspects there are.
    """
    target, model = Word(word), language_model(model)
    if preset not in FEWEST:
        raise ConceptError(f"Unknown preset {preset!r}. The presets are {', '.join(map(repr, FEWEST))}.")
    size = whole_number("max_sentences", max_sentences, FEWEST[preset], MAX_SENTENCES)
    count, seed, depth = check_count(n_aspects, preset), whole_number("seed", seed, 0), len(decoder_layers(model))
    layers = [depth] if preset == "paper" else embedding.layers_at(model, _DEPTHS)
    layers = layers if layer is None else [whole_number("layer", layer, 1, depth)]
    namer = _namer(describe, model, tokenizer, target, seed)
    texts, placed, uses = _gather(target, sentences, column, size, seed)
    check_enough(target.forms, uses, preset, count)
    builder, reader = open_model(model, tokenizer)

    if preset == "paper":
        clusters = clustering.paper_clusters(embedding.word_states(model, tokenizer, target.text, uses, layers[0]))
    else:
        views = embedding.views(model, tokenizer, target.text, uses, layers)
        clusters = clustering.stable_clusters(views, count, seed % 2**32)
    labels, directions = _by_size(clusters.labels), normalize(clusters.points - clusters.points.mean(0))
    descriptions = _describe(namer, target, uses, labels)
    if preset == "paper" and namer:
        labels, descriptions = _merge_namesakes(labels, descriptions, directions)

    aspects: list[Aspect] = []
    for label, (words, (name, cohesion)) in enumerate(zip(keywords(target, uses, labels), descriptions, strict=True)):
        members = np.flatnonzero(labels == label)
        central = members[np.argsort(-directions[members] @ directions[members].mean(0))]
        typical = tuple(sorted((uses[i].text for i in central), key=lambda text: len(text) < _FRAGMENT)[:_TYPICAL])
        taken = {aspect.name.casefold() for aspect in aspects}
        names = (name, keyword_name(target, words), f"{target.text} {label + 1}")
        unique = next(option for option in names if option.casefold() not in taken)
        concept = builder.from_words(coherent(builder.head, words) or [target.text], name=f"{target.text}: {unique}")
        labelled = namer is not None and unique == name
        shown, bank = tuple(words[:SHOWN]), partial(Bank, builder, reader)
        stability = None if clusters.stability is None else float(clusters.stability[members[0]])
        aspects.append(Aspect(unique, labelled, cohesion, len(members), shown, typical, concept, bank, stability))
    named_by = namer.model.name_or_path if namer else None
    settings = {"model": model.name_or_path, "named_by": named_by, "preset": preset, "layers": layers, "seed": seed}
    label_of, nesting = dict(zip(uses, labels.tolist(), strict=True)), clustering.nesting(directions, labels)
    return Aspects(
        target.text, aspects, texts, placed, settings | {"n_aspects": count}, label_of, clusters.points, nesting
    )


def _namer(describe: Any, model: Model, tokenizer: Any, word: Word, seed: int) -> Namer | None:
    if isinstance(describe, tuple | list) and len(describe) == 2:
        model, tokenizer = language_model(describe[0]), describe[1]
        if not has_chat_template(tokenizer):
            raise ConceptError(f"{model.name_or_path or 'The model'} has no chat template, so it can't name aspects.")
    elif not isinstance(describe, bool):
        raise ConceptError("describe must be True, False, or a pair of a model and its tokenizer.")
    return Namer(without_dropout(model), tokenizer, word, seed) if describe and has_chat_template(tokenizer) else None


def _gather(
    word: Word, sentences: Any, column: str, size: int, seed: int
) -> tuple[list[str], Sequence[Use | None], list[Use]]:
    """The sentences to label, the word's use in each, and the sample of uses to cluster."""
    if isinstance(sentences, str | os.PathLike):
        uses = sample(uses_in(os.fspath(sentences), word, column), size, seed)
        return [use.text for use in uses], uses, uses
    texts = list(sentences) if isinstance(sentences, Iterable) else [sentences]
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise ConceptError(f"The sentence at index {index} must be a string, got {type(text).__name__}.")
    placed = list(map(word.use, texts))
    return texts, placed, sample(filter(None, placed), size, seed)


def _by_size(labels: np.ndarray) -> np.ndarray:
    """Renumbered from the largest cluster. Noise stays -1."""
    found, sizes = np.unique(labels[labels >= 0], return_counts=True)
    numbers = {label: number for number, label in enumerate(found[np.argsort(-sizes, kind="stable")])}
    return np.array([numbers.get(label, -1) for label in labels])


def _describe(namer: Namer | None, word: Word, uses: list[Use], labels: np.ndarray) -> list[Description]:
    words = keywords(word, uses, labels)
    if namer is None:
        return [Description(keyword_name(word, own), None) for own in words]
    clusters = list(enumerate(zip(words, phrases(word, uses, labels), strict=True)))
    return [
        namer.describe([uses[index] for index in np.flatnonzero(labels == label)], *hints)
        for label, hints in tqdm(clusters, "Naming aspects", leave=False, unit="aspect")
    ]


def _merge_namesakes(
    labels: np.ndarray, descriptions: list[Description], directions: np.ndarray
) -> tuple[np.ndarray, list[Description]]:
    """Merge the clusters that got one name and lie on one side of the word's mean."""
    centres, merged = clustering.membership(labels) @ directions, labels.copy()
    for a, b in combinations(range(len(descriptions)), 2):
        if descriptions[a].name.casefold() == descriptions[b].name.casefold() and centres[a] @ centres[b] > 0:
            merged[labels == b] = merged[labels == a][0]
    final = _by_size(merged)
    return final, [descriptions[merged[final == label][0]] for label in range(final.max() + 1)]
