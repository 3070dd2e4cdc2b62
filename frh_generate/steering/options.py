"""Defaults and limits, apart from torch so that the command line can apply them at once."""

from numbers import Real

from ..errors import ConceptError, check_texts
from ..policy.options import MAX_FALLBACK

DEFAULT_K = 4
DEFAULT_RULE = "balanced"
AUDIT_K, AUDIT_RULE = (2, 4), "paper"
MAX_AUDIT_PROMPTS, MAX_AUDIT_GROUPS = 20_000, 50
MAX_K = 256
MAX_STRENGTH = 100
MAX_BATCH_SIZE = MAX_NEW_TOKENS = 1_000_000
MAX_SEED = 2**63 - 1
MIN_TEMPERATURE, MAX_TEMPERATURE = 1e-20, 100  # far below the least, scores overflow when they are divided by it
MAX_HINT = 2000  # characters
# A rule's revision goes up with each release that changes its tokens.
RULE_REVISIONS = {"balanced": 6, "paper": 1, "authors": 1}
RULE_NAMES = tuple(RULE_REVISIONS)
RERANKERS = "paper", "authors"  # these only rerank tokens, and ban nothing


def check_strength(strength: object, rule: object) -> float:
    """`strength` as a float, if `rule` is known and takes it."""
    if rule not in RULE_NAMES:
        raise ConceptError(f"Unknown rule {rule!r}. The rules are {', '.join(map(repr, RULE_NAMES))}.")
    if not isinstance(strength, Real) or strength < 0 or not strength <= MAX_STRENGTH:
        raise ConceptError(
            f"strength must be from 0 to {MAX_STRENGTH}, got {strength!r}. "
            "To steer away from a concept, guide with -concept."
        )
    if rule != "balanced" and strength not in (0, 1):
        raise ConceptError(f"The rule {rule!r} takes only strength 0 or 1, got {strength!r}.")
    return float(strength)


def check_temperature(temperature: object) -> None:
    if temperature is None or temperature == 0:
        return
    if not isinstance(temperature, Real) or temperature < MIN_TEMPERATURE or not temperature <= MAX_TEMPERATURE:
        raise ConceptError(
            f"temperature must be 0, which is greedy, or from {MIN_TEMPERATURE} to {MAX_TEMPERATURE}, "
            f"got {temperature!r}."
        )


def check_hint(hint: object, rule: object) -> bool | str:
    """`hint` without stray spaces, if `rule` takes it."""
    if isinstance(hint, bool):
        return hint
    if not isinstance(hint, str) or not 0 < len(hint.strip()) <= MAX_HINT:
        raise ConceptError(
            f"hint must be True, False or a sentence of up to {MAX_HINT:,} characters, got {hint!r:.60}."
        )
    if rule != "balanced":
        raise ConceptError("Only the rule 'balanced' reads a hint.")
    return check_texts("hint", hint)[0].strip()


def check_fallback(fallback: object, rule: object) -> str | None:
    """`fallback` without stray spaces, if `rule` takes it."""
    if fallback is None:
        return None
    if not isinstance(fallback, str) or not 0 < len(fallback.strip()) <= MAX_FALLBACK:
        raise ConceptError(f"fallback must be a text of up to {MAX_FALLBACK:,} characters, got {fallback!r:.60}.")
    if rule in RERANKERS:
        raise ConceptError(f"The rule {rule!r} bans nothing, so it would never need a fallback.")
    return check_texts("fallback", fallback)[0].strip()
