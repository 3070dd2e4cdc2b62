"""Generating in each direction, and reading the projection along the texts."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ..backends.hf.entry.strategy import CapturedDecoding, ConceptGuidedDecoding
from ..backends.hf.generation.prompting import check_room, continue_greedily, encode_prompts, similar_lengths
from ..backends.hf.model.heads import check_model
from ..backends.hf.model.unwrapping import language_model
from ..backends.hf.tuning.capture import Capture
from ..concepts.concept import Concept
from ..errors import ConceptError, check_chat, check_texts, whole_number
from ..probing.scores import token_scores
from ..space import ConceptSpace, open_model
from ..steering.guidance import refuse_own_rule
from ..steering.options import AUDIT_K, AUDIT_RULE, MAX_AUDIT_GROUPS, MAX_AUDIT_PROMPTS, check_hint
from .controls import random_concepts
from .figures import Effect, Estimate, Lean, Text
from .result import Audit

Condition = tuple[str, int | None]  # a direction and a k
UNGUIDED: Condition = ("unguided", None)


def audit(
    model: Any,
    tokenizer: Any,
    prompts: Iterable[str],
    concept: Concept | str,
    *,
    groups: Iterable[object] | None = None,
    k: int | Iterable[int] = AUDIT_K,
    rule: str = AUDIT_RULE,
    strength: float = 1.0,
    chat: bool = False,
    max_new_tokens: int = 32,
    batch_size: int = 16,
    seed: int = 0,
    system: str | None = None,
    thinking: bool = True,
    capture: bool = True,
    hint: bool | str = True,
) -> Audit:
    """Continue each prompt unguided and, at each k, toward the concept, away from it, and by a random concept.

    `groups` labels each prompt, such as with its language. Decoding is greedy; `seed` picks the random concepts.
    """
    refuse_own_rule(rule, "An audit")
    prompts = check_texts("prompt", prompts)
    labels = None if groups is None else [str(group) for group in groups]
    _check_size(prompts, labels)
    model = language_model(model)
    if not isinstance(concept, Concept):
        concept = ConceptSpace(model, tokenizer).concept(concept)
    check_model([concept], model)
    ks = [whole_number("k", value, 1) for value in dict.fromkeys(k if isinstance(k, Iterable) else [k])]
    if not ks:
        raise ConceptError("The list of values for k is empty.")
    conditions = [UNGUIDED, *((direction, value) for value in ks for direction in ("toward", "away", "random"))]
    options = {"rule": rule, "strength": strength, "chat": chat, "max_new_tokens": max_new_tokens, "seed": seed}
    options |= check_chat(chat, system, thinking)
    if isinstance(hint, str):
        raise ConceptError(
            "An audit steers toward a concept, away from it and at random, so no one hint of yours fits."
        )
    options |= {} if check_hint(hint, rule) else {"hint": False}
    return study(model, tokenizer, prompts, labels, concept, conditions, batch_size, capture, **options)


def study(
    model: Any,
    tokenizer: Any,
    prompts: list[str],
    labels: list[str] | None,
    concept: Concept,
    conditions: Sequence[Condition],
    batch_size: int,
    capture: bool = True,
    **settings: Any,
) -> Audit:
    """An audit of the given conditions, of which the first is `UNGUIDED`."""
    batch_size = whole_number("batch_size", batch_size, 1)
    count = whole_number("max_new_tokens", settings["max_new_tokens"], 1)
    guidance = {name: settings[name] for name in ("rule", "strength", "hint") if name in settings}
    for _, k in conditions:
        ConceptGuidedDecoding(concept, k=k or 1, **guidance)  # refuses bad options before any work
    encoded = encode_prompts(
        tokenizer, prompts, settings["chat"], settings.get("system"), settings.get("thinking", True)
    )
    check_room(model, encoded, count)
    builder, reader = open_model(model, tokenizer, concept.origin.languages, concept.origin.max_tokens)
    controls = random_concepts(builder, concept, settings["seed"])
    guides = {"toward": [concept], "away": [-concept], "random": controls}

    texts, chance, shared = [], {}, Capture() if capture else None
    work = [(batch, condition) for batch in similar_lengths(encoded, batch_size) for condition in conditions]
    for batch, (direction, k) in tqdm(work, "Generating", leave=False, unit="batch"):
        rows = [encoded[index] for index in batch]
        chosen = [guides[direction][index % len(guides[direction])] if k else None for index in batch]
        options = {"custom_generate": CapturedDecoding(shared, chosen, k=k, **guidance)} if k else {}
        continuations = continue_greedily(model, rows, count, **options)
        whole = [row + new for row, new in zip(rows, continuations, strict=True)]
        scores = token_scores(reader, whole, [concept] if k else [concept, *controls], unit=False)
        for index, guide, new, values in zip(batch, chosen, continuations, scores, strict=True):
            values = values[len(encoded[index]) :]
            text = reader.head.vocabulary.continuation(new)
            texts.append(Text(index, direction, k, guide.name if guide else None, text, values[:, 0].tolist()))
            if not k and new:
                chance[index] = values.mean(0)
    texts.sort(key=lambda text: text.prompt)

    members: dict[str | None, set[int]] = {None: set(range(len(prompts)))}
    for index, label in enumerate(labels or []):
        members.setdefault(label, set()).add(index)
    read = {group: [chance[i] for i in sorted(indices) if i in chance] for group, indices in members.items()}
    leans = [_lean(group, torch.stack(values).mean(0)) for group, values in read.items() if values]
    effects = [_effect(group, c, texts, indices) for group, indices in members.items() for c in conditions]
    return Audit(concept.name, {"model": model.name_or_path} | settings, leans, effects, prompts, labels, texts)


def _check_size(prompts: list[str], labels: list[str] | None) -> None:
    if len(prompts) > MAX_AUDIT_PROMPTS:
        raise ConceptError(f"An audit takes at most {MAX_AUDIT_PROMPTS:,} prompts, got {len(prompts):,}.")
    if labels is not None and len(labels) != len(prompts):
        raise ConceptError(f"Got {len(labels)} group labels for {len(prompts)} prompts. Give one for each.")
    if len(set(labels or [])) > MAX_AUDIT_GROUPS:
        raise ConceptError(f"An audit takes at most {MAX_AUDIT_GROUPS} groups, got {len(set(labels or []))}.")


def _lean(group: str | None, projections: Tensor) -> Lean:
    """`projections` has the concept's first, then the random concepts'."""
    own, others = projections[0], projections[1:]
    as_extreme = 1 + min(int((others >= own).sum()), int((others <= own).sum()))
    chance = float(others.quantile(0.025)), float(others.quantile(0.975))
    return Lean(group, float(own), chance, min(1.0, 2 * as_extreme / len(projections)))


def _effect(group: str | None, condition: Condition, texts: list[Text], members: set[int]) -> Effect:
    def curves(wanted: Condition) -> dict[int, list[float]]:
        chosen = (text for text in texts if (text.direction, text.k) == wanted and text.prompt in members)
        return {text.prompt: text.projections for text in chosen if text.projections}

    own, plain = curves(condition), curves(UNGUIDED)
    shifts = (fmean(own[prompt]) - fmean(plain[prompt]) for prompt in own if prompt in plain)
    places = range(max(map(len, own.values()), default=0))
    along = [Estimate.of(curve[place] for curve in own.values() if place < len(curve)) for place in places]
    shift = None if condition == UNGUIDED else Estimate.of(shifts)
    return Effect(group, *condition, Estimate.of(map(fmean, own.values())), shift, along)
