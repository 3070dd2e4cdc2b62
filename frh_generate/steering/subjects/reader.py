"""Whether a sentence has a member of a subject, or is about it. `check`, the decoder and the server all ask here."""

import math
from collections.abc import Sequence
from functools import cache, partial

from ...checks.spans import content_spans
from ..scheduler import Steps, together
from .cues import TOGETHER, Cues
from .members import read_members
from .sentence import Score, Sentence
from .topics import read_topic


def read_sentences(cues: Cues, sentences: Sequence[Sentence]) -> Steps[list[list[Score]]]:
    """For each sentence, the scores of all that was worth reading: the members in order, and then the topics."""
    scores = []
    for first in range(0, len(sentences), TOGETHER):
        scores += yield from together(_read(cues, sentence) for sentence in sentences[first : first + TOGETHER])
    return scores


def _read(cues: Cues, sentence: Sentence) -> Steps[list[Score]]:
    if not sentence.avoided:
        return []
    first = sentence.start
    words = [(first + start, first + end) for start, end in content_spans(sentence.text[first : sentence.end])]
    shown = cache(partial(cues.shown, sentence.shown))
    topics = [read_topic(cues, shown, sentence, words, avoided) for avoided in sentence.avoided]
    found = yield from together([read_members(cues, shown, sentence, words), *topics])
    scores = [score for own in found for score in own]
    return [score._replace(margin=math.inf) if math.isnan(score.margin) else score for score in scores]
