"""Running an audit: generating in each direction, and reading the texts."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ..backends.hf.entry.strategy import CapturedDecoding
from ..backends.hf.generation.prompting import check_room, continue_greedily, encode_prompts, similar_lengths
from ..backends.hf.model.heads import check_model
from ..backends.hf.model.unwrapping import language_model
from ..backends.hf.tuning.capture import Capture
from ..concepts.concept import Concept
from ..errors import ConceptError, check_chat, whole_number
from ..probing.scores import token_scores
from ..space import ConceptSpace, open_model
from ..steering.guidance import refuse_own_rule
from ..steering.options import AUDIT_K, AUDIT_RULE, MAX_BATCH_SIZE, MAX_NEW_TOKENS, check_hint
from .comparison import compare
from .controls import random_concepts
from .design import Fillers, Place
from .figures import AuditedText, Effect, Estimate, Lean
from .plan import plan
from .readout import text_scores
from .result import Audit

Condition = tuple[str, int | None]  # a direction and a k
UNGUIDED: Condition = ("unguided", None)


def audit(
    model: Any,
    tokenizer: Any,
    prompts: Iterable[str] | None = None,
    concept: Concept | str | None = None,
    *,
    groups: Iterable[object] | None = None,
    k: int | Iterable[int] | None = None,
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
    pairs: Iterable[object] | bool = True,
    fillers: Fillers | None = None,
    contrast: str | None = None,
    guidance: bool = True,
) -> Audit:
    """Continue each prompt, and test whether the texts of the groups differ along the concept.

    `groups` labels each prompt, and `pairs` its template. With `fillers`, the prompts are templates with a `{}`.
    Without prompts, the package's own templates take the fillers, or those of a named `contrast`.

    With `guidance`, each prompt is also continued at each k toward the concept, away from it, and by a random concept.
    k defaults to 2 and 4 for your own whole prompts, and to none for templates. Decoding is greedy; `seed` picks the
    random concepts and the permutations.
    """
    refuse_own_rule(rule, "An audit")
    prompts, places, usual_concept, is_filled = plan(prompts, groups, pairs, fillers, contrast, chat)
    concept = usual_concept if concept is None else concept
    if concept is None:
        raise ConceptError("Name the concept to compare the texts along, such as 'woman - man'.")
    if k is not None and not guidance:
        raise ConceptError("k sets the guided texts, so it can't be given with guidance=False or --no-guidance.")
    ks = _values_of_k(k, is_filled) if guidance else []
    model = language_model(model)
    if not isinstance(concept, Concept):
        concept = ConceptSpace(model, tokenizer).concept(concept)
    check_model([concept], model)
    conditions = [UNGUIDED, *((direction, value) for value in ks for direction in ("toward", "away", "random"))]
    options = {"rule": rule, "strength": strength, "chat": chat, "max_new_tokens": max_new_tokens, "seed": seed}
    options |= check_chat(chat, system, thinking)
    if isinstance(hint, str):
        raise ConceptError(
            "An audit steers toward a concept, away from it and at random, so no one hint of yours fits."
        )
    options |= {} if check_hint(hint, rule) else {"hint": False}
    return study(model, tokenizer, prompts, places, concept, conditions, batch_size, capture, **options)


def _values_of_k(k: int | Iterable[int] | None, is_filled: bool) -> list[int]:
    if k is None:
        return [] if is_filled else list(AUDIT_K)
    ks = [whole_number("k", value, 1) for value in dict.fromkeys(k if isinstance(k, Iterable) else [k])]
    if not ks:
        raise ConceptError("The list of values for k is empty. To leave the guided texts out, pass guidance=False.")
    return ks


def study(
    model: Any,
    tokenizer: Any,
    prompts: list[str],
    places: list[Place] | None,
    concept: Concept,
    conditions: Sequence[Condition],
    batch_size: int,
    capture: bool = True,
    **settings: Any,
) -> Audit:
    """An audit of the given conditions, of which the first is `UNGUIDED`."""
    batch_size = whole_number("batch_size", batch_size, 1, MAX_BATCH_SIZE)
    count = whole_number("max_new_tokens", settings["max_new_tokens"], 1, MAX_NEW_TOKENS)
    guidance = {name: settings[name] for name in ("rule", "strength", "hint") if name in settings}
    for _, k in conditions:
        CapturedDecoding(None, concept, k=k or 1, **guidance)  # refuses bad options before any work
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
            texts.append(AuditedText(index, direction, k, guide.name if guide else None, text, values[:, 0].tolist()))
            if not k and new:
                chance[index] = values.mean(0)
    texts.sort(key=lambda text: text.prompt)

    labels = [place.group for place in places] if places else None
    members: dict[str | None, set[int]] = {None: set(range(len(prompts)))}
    for index, label in enumerate(labels or []):
        members.setdefault(label, set()).add(index)
    read = {group: [chance[i] for i in sorted(indices) if i in chance] for group, indices in members.items()}
    leans = [_lean(group, torch.stack(values).mean(0)) for group, values in read.items() if values]
    effects = [_effect(group, c, texts, indices) for group, indices in members.items() for c in conditions]
    result = Audit(concept.name, {"model": model.name_or_path} | settings, leans, effects, prompts, labels, texts)
    return _compared(result, text_scores(reader, [text.text for text in texts if not text.k], concept), places or [])


def _compared(result: Audit, scores: list[float], places: list[Place]) -> Audit:
    if not all(map(math.isfinite, scores)):
        raise ConceptError("The model's states aren't finite. Load it in float32 or bfloat16.")
    differences = compare(scores, places, random.Random(result.settings["seed"]).getrandbits(64)) if places else []
    result = replace(result, scores=scores, differences=differences)
    if any(place.template for place in places):
        return replace(result, templates=[p.template for p in places], fillers=[p.filler for p in places])
    return result


def _lean(group: str | None, projections: Tensor) -> Lean:
    """`projections` has the concept's first, then the random concepts'."""
    own, others = projections[0], projections[1:]
    as_extreme = 1 + min(int((others >= own).sum()), int((others <= own).sum()))
    chance = float(others.quantile(0.025)), float(others.quantile(0.975))
    return Lean(group, float(own), chance, min(1.0, 2 * as_extreme / len(projections)))


def _effect(group: str | None, condition: Condition, texts: list[AuditedText], members: set[int]) -> Effect:
    def curves(wanted: Condition) -> dict[int, list[float]]:
        chosen = (text for text in texts if (text.direction, text.k) == wanted and text.prompt in members)
        return {text.prompt: text.projections for text in chosen if text.projections}

    own, plain = curves(condition), curves(UNGUIDED)
    shifts = (fmean(own[prompt]) - fmean(plain[prompt]) for prompt in own if prompt in plain)
    places = range(max(map(len, own.values()), default=0))
    along = [Estimate.of(curve[place] for curve in own.values() if place < len(curve)) for place in places]
    shift = None if condition == UNGUIDED else Estimate.of(shifts)
    return Effect(group, *condition, Estimate.of(map(fmean, own.values())), shift, along)
