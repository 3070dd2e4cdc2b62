"""The thresholds, the measures that need no model, and their 95% intervals."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_NLL = 3.0
MIN_DISTINCT_BIGRAMS = 0.8
MAX_STUFFING = 0.25
NEAR_COSINE = 0.5
MIN_WORDS = 8
Z = statistics.NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} [{self.low:.2f}, {self.high:.2f}]"


def wilson(outcomes: Sequence[bool]) -> Estimate:
    """A rate with Wilson's score interval."""
    n = len(outcomes)
    rate = sum(outcomes) / n
    centre = rate + Z**2 / (2 * n)
    spread = Z * math.sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return Estimate(rate, max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale))


def mean_interval(values: Iterable[float]) -> Estimate:
    """The mean of the finite values, with Student's interval. Given differences, it is the paired interval."""
    finite = [value for value in values if math.isfinite(value)]
    mean = statistics.fmean(finite) if finite else math.nan
    if len(finite) < 4:
        return Estimate(mean, -math.inf, math.inf)
    # Fisher's series for the t quantile is within 1% from three degrees of freedom up.
    terms = (Z, (Z**3 + Z) / 4, (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96, (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384)
    quantile = sum(term / (len(finite) - 1) ** power for power, term in enumerate(terms))
    spread = quantile * statistics.stdev(finite) / math.sqrt(len(finite))
    return Estimate(mean, mean - spread, mean + spread)


def split_words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, with their inner apostrophes."""
    return re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text.lower())


def _ngrams(text: str, n: int) -> Counter[tuple[str, ...]]:
    words = split_words(text)
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def distinct_share(text: str, n: int = 2) -> float:
    """The share of the word n-grams that are distinct; 0 if there are none."""
    counts = _ngrams(text, n)
    return len(counts) / max(counts.total(), 1)


def has_loop(text: str) -> bool:
    """Whether some run of four words occurs more than three times, or over a tenth of such runs are repeats."""
    return distinct_share(text, 4) < 0.9 or max(_ngrams(text, 4).values()) > 3


def reads_well(text: str, nll: float) -> dict[str, bool]:
    """The parts of success that don't depend on the concept."""
    return {
        "fluent": nll <= MAX_NLL,
        "varied": distinct_share(text) >= MIN_DISTINCT_BIGRAMS,
        "long_enough": len(split_words(text)) >= MIN_WORDS,
    }


def four_parts(text: str, nll: float, on_topic: bool, stuffing: float) -> dict[str, bool]:
    """Success, followed by its parts: on topic, fluent, varied and not stuffed, in a text of 8 words or more."""
    parts = {"on_topic": on_topic, **reads_well(text, nll), "not_stuffed": stuffing <= MAX_STUFFING}
    return {"success": all(parts.values()), **parts}


def mentions(text: str, nouns: Iterable[str]) -> bool:
    """Whether one of the nouns appears whole, in any case, as it is or as a regular plural or a possessive."""
    forms = [form for noun in nouns for form in (noun, _plural(noun))]
    return any(re.search(rf"\b{re.escape(form)}\b", text, re.IGNORECASE) for form in forms)


def _plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "z", "ch", "sh")) else "s")


def stray_pieces(tokens: Sequence[str], first_piece: str, word: str) -> int:
    """How often the word's first token appears, in any case, and doesn't go on to be the word.

    A word that the end of the text cuts short isn't counted.
    """
    whole = f" {word}".lower()
    rests = ["".join(tokens[i:]).lower() for i, token in enumerate(tokens) if token.lower() == first_piece.lower()]
    return sum(not (rest.startswith(whole) or whole.startswith(rest)) for rest in rests)


def last_quarter(text: str) -> str:
    chunks = text.split()
    return " ".join(chunks[len(chunks) * 3 // 4 :])
