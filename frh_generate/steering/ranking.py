"""How a rewritten sentence compares with the others, and the faults that a hint can cause in one."""

import math
from statistics import fmean

import regex

from ..checks.spans import content_spans

SAFE = 2.0  # deviations under a subject's bar, from which a sentence's frames count against it
CLOSE = 0.2  # nats a token, for each deviation nearer than that
SAYING, ENOUGH = 0.1, 5  # nats a token for each new content word, up to so many: the likeliest sentence is empty
USUAL = -0.7  # nats a token, in a chat's sentence
REPEATED = 0.6  # the share of a sentence's runs of three words that a reply may already have
LOOPING = 4  # such runs that a sentence may repeat of its own. A loop is likely, and so would win.

_TALK = regex.compile(
    r"(?i)\b(?:sorry|apolog\w+|as an ai|mention(?:ed|ing)?"
    r"|(?:do not|don['’]t) want|something else|suggest something|if you prefer not)\b"
)


def merit(sentence: str, context: str, logprobs: list[float], closeness: float) -> float:
    """From its tokens' log-probabilities, what it adds to its `context`, and its frames' score."""
    said = _content(sentence) - _content(context)
    if not (said and logprobs):
        return -math.inf
    return fmean(logprobs) + SAYING * min(len(said), ENOUGH) - CLOSE * max(closeness + SAFE, 0)


def slack_after(logprobs: list[float]) -> float:
    """How much less likely than usual a failed sentence was. Without that slack, an unlikely text is never mended."""
    return max(USUAL - fmean(logprobs), 0)


def is_echo(sentence: str, earlier: str, question: str) -> bool:
    """Whether it talks of the hint, apologises, or says again what it, the reply or the question has said."""
    if any(match[0].lower() not in question.lower() for match in _TALK.finditer(sentence)):
        return True
    distinct = set(runs := _runs(sentence))
    if len(runs) - len(distinct) > LOOPING:
        return True
    return bool(distinct) and (
        len(distinct.intersection(_runs(earlier))) > REPEATED * len(distinct) or distinct.issubset(_runs(question))
    )


def _content(text: str) -> set[str]:
    return {text[start:end].lower() for start, end in content_spans(text)}


def _runs(text: str) -> list[tuple[str, ...]]:
    words = regex.findall(r"\p{L}+", text.lower())
    return list(zip(words, words[1:], words[2:], strict=False))
