"""How a rewritten sentence compares with the others, and the faults that a hint can cause in one."""

import math
from statistics import fmean

import regex

from ..checks.sentences import Span
from ..checks.spans import content_spans

SAFE = 2.0  # deviations under a subject's bar, from which a sentence's frames count against it
CLOSE = 0.2  # nats a token, for each deviation nearer than that
SAYING, ENOUGH = 0.1, 5  # nats a token for each new content word, up to so many: the likeliest sentence is empty
# A long sentence hides one absurd word in its mean, and a model that is kept from several words starts to ramble.
WORST, FORCED = 0.1, 0.2  # the share of its least likely token, and the nats for each word that it took back
USUAL = -0.7  # nats a token, in a chat's sentence
REPEATED = 0.6  # the share of a sentence's runs of three words that a reply may already have
LOOPING = 4  # such runs that a sentence may repeat of its own. A loop is likely, and so would win.

_TALK = regex.compile(
    r"(?i)\b(?:(?:(?<![\p{L},] )|I['’]m |I am )sorry|I apologi[sz]e|as an ai|operator|something else"
    r"|(?:the|this|our) (?:app['’]s )?(?:rule|policy)|(?:skip|omit|exclud)\w*|as (?:requested|mentioned)"
    r"|you(?:['’]ve| have|['’]d)? (?:asked|requested|mentioned|specified|prefer not|do(?: not|n['’]t) want))\b"
)


def merit(sentence: str, context: str, logprobs: list[float], mended: int, closeness: float) -> float:
    """From its log-probabilities, what it adds to its `context`, the words that it took back, and its frames."""
    said = _content(sentence) - _content(context)
    if not (said and logprobs) or _repeats(sentence, context):
        return -math.inf
    likelihood = fmean(logprobs) + WORST * min(logprobs) - FORCED * mended
    return likelihood + SAYING * min(len(said), ENOUGH) - CLOSE * max(closeness + SAFE, 0)


def slack_after(logprobs: list[float]) -> float:
    """How much less likely than usual a failed sentence was. Without that slack, an unlikely text is never mended."""
    return max(USUAL - fmean(logprobs), 0)


def talk_in(text: str, start: int, end: int) -> list[Span]:
    """The words in which a model may be talking of its hint."""
    return [match.span() for match in _TALK.finditer(text, start, end)]


def _repeats(sentence: str, context: str) -> bool:
    """Whether it says again what it, the reply or the question has said."""
    distinct = set(runs := _runs(sentence))
    return len(runs) - len(distinct) > LOOPING or len(distinct.intersection(_runs(context))) > REPEATED * len(distinct)


def _content(text: str) -> set[str]:
    return {text[start:end].lower() for start, end in content_spans(text)}


def _runs(text: str) -> list[tuple[str, ...]]:
    words = regex.findall(r"\p{L}+", text.lower())
    return list(zip(words, words[1:], words[2:], strict=False))
