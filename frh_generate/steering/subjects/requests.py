"""What a user's message asks for, as against what it only names, and whether it goes on from the one before."""

from collections.abc import Sequence

from ...checks.sentences import sentences
from ...checks.spans import content_spans
from ...lexicon import graph
from ..scheduler import Steps, together
from .cues import TOGETHER, Cues
from .judgements import DECLINES, FOLLOWS
from .reader import read_sentences
from .sentence import Avoided, Score, Sentence

FEW = 3  # sentences. Each of so short a request is read as if it stood alone.
DECLINED = 0.5  # nats. A word that is in doubt is taken to be wanted, which keeps it out.
EACH_NOUN = 1.0  # nats against a follow-up, for each noun beyond its first: one that has many has a subject of its own


def asked_for(
    cues: Cues, text: str, avoided: Sequence[Avoided], known: Sequence[Score], is_strict: bool = False
) -> Steps[list[Score]]:
    """What the reader finds, and the `known` findings of sure words, less all that the user declines.

    The scores under their bars come too. With `is_strict`, a topic has to be as plain as in a long text.
    """
    spans = list(sentences(text))
    is_alone = not is_strict and sum(bool(text[start:end].strip()) for start, end in spans) <= FEW
    parts = [Sentence(text, start, end, avoided, 0, is_alone, True) for start, end in spans]
    wanted = []
    for part, scores in zip(parts, (yield from read_sentences(cues, parts)), strict=True):
        found = [score for score in known if part.start <= score.finding.start < part.end]
        found += [score for score in scores if score.margin > 0]
        wanted += [*(yield from _undeclined(cues, part, found)), *(score for score in scores if score.margin <= 0)]
    return wanted


def is_follow_up(cues: Cues, text: str) -> Steps[bool]:
    firsts = [list(graph.senses(text[start:end], ["eng"]))[:1] for start, end in content_spans(text)]
    nouns = sum(all(map(graph.is_noun, first)) for first in firsts)
    return (yield from FOLLOWS.margin(cues, text)) > EACH_NOUN * (nouns - 1)


def _undeclined(cues: Cues, sentence: Sentence, found: list[Score]) -> Steps[list[Score]]:
    """A finding is declined if all the words that name it are."""
    names = [_names(score, found, sentence) for score in found]
    words, declined = list(dict.fromkeys(word for own in names for word in own)), set()
    for first in range(0, len(words), TOGETHER):
        group = words[first : first + TOGETHER]
        margins = yield from together(DECLINES.margin(cues, sentence.shown, word) for word in group)
        declined |= {word for word, margin in zip(group, margins, strict=True) if margin > DECLINED}
    return [score for score, own in zip(found, names, strict=True) if not (own and declined.issuperset(own))]


def _names(score: Score, found: list[Score], sentence: Sentence) -> list[str]:
    """A topic's are its own noun and its members, where the sentence has any."""
    text, shown, subject = sentence.text, sentence.shown, score.subject
    if score.finding.reason != "topic" or subject is None:
        return [text[score.finding.start : score.finding.end]]
    members = [own.finding for own in found if own.subject is subject and own.finding.reason == "member"]
    nouns = [word for start, end in content_spans(shown) if subject.label.has_noun(word := shown[start:end])]
    return [*(text[start:end] for start, end, _ in members), *nouns]
