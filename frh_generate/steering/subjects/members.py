"""Which words of a sentence, and which pairs of words, name a member of a subject."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from ...checks.allowed import covers
from ...checks.base import Finding, Passage
from ...checks.folding import fold
from ...checks.names import whole_name
from ...checks.sentences import Span
from ...checks.spans import are_joined
from ...lexicon import graph
from ...lexicon.forms import is_common
from ...lexicon.morphology import base_forms
from ..lanes import Lane
from ..scheduler import Steps, together
from .calibration import NEAR, Subject
from .cues import Cues, calmed
from .lessons import correction
from .sentence import Avoided, Score, Sentence

# These are in standard deviations, and were chosen on the tuning half of `benchmarks.reading.reader`.
BAR = 3.7  # over the subject's own
LISTED = 0.22  # less, for each nat by which a list of the members raises the word
IN_WORDNET, UNKNOWN = 0.45, 0.9  # less for a word with a sense among the kinds, and for a rare one, named less surely
NO_NAME = 1.5  # more for a common word in small letters, where the members are names: `sneakers` is no shoe brand
# The nats by which that list must raise a word's first token, for the word to be worth reading.
LIFT_COMMON, LIFT_RARE = 1.5, -1.0

SURE_MAKER = math.log(0.4)
_MADE_BY = (
    "The Rolex Submariner is made by Rolex.\nThe Kindle is made by Amazon.\nThe Bosch is made by Bosch.\n"
    "The {} is made by"
)


def read_members(cues: Cues, shown: Callable[[], Lane], sentence: Sentence, words: list[Span]) -> Steps[list[Score]]:
    """One cue serves all the subjects."""
    text = sentence.text
    subjects = [avoided for avoided in sentence.avoided if avoided.subject.has_members]
    bars = [dict(_bars(cues, sentence, words, avoided)) for avoided in subjects]
    asked = [
        (shown(), cue_for(text[start:end], avoided.subject), frame)
        for avoided, own in zip(subjects, bars, strict=True)
        for start, end in own
        for frame in (avoided.subject.frame, *(lesson.frame for lesson in avoided.subject.lessons))
    ]
    if not asked:
        return []
    answers, scores = iter((yield from cues.scores(asked))), []
    for avoided, own in zip(subjects, bars, strict=True):
        lessons = avoided.subject.lessons
        margins = _merged(
            {
                span: next(answers) - bar + correction(lessons, [next(answers) for _ in lessons])
                for span, bar in own.items()
            }
        )
        if avoided.subject.has_names and not avoided.allowed.is_empty:
            found = [span for span in margins if margins[span] > 0]
            verdicts = yield from together(_is_product(cues, text[start:end], avoided) for start, end in found)
            margins |= {span: -math.inf for span, is_product in zip(found, verdicts, strict=True) if is_product}
        scores += [Score(Finding(*span, "member"), avoided.term, margins[span], avoided.subject) for span in margins]
    return sorted(scores, key=lambda score: score.finding)


def cue_for(words: str, subject: Subject) -> str:
    """A name that is typed in small letters is cued as the model knows it."""
    is_name = subject.has_names and words.islower() and not is_common(words.split()[0])
    return words.title() if is_name else calmed(words)


def _bars(cues: Cues, sentence: Sentence, words: list[Span], avoided: Avoided) -> Iterator[tuple[Span, float]]:
    """Each word that is worth reading, and each pair that has one, with what its answer must score."""
    text, subject, spell = sentence.text, avoided.subject, cues.head.vocabulary.spell_text
    spellings, bar = {}, subject.bar + BAR + avoided.term.handling.raised
    names = list(_names_with_noun(text, words, avoided)) if subject.has_names else []
    words = [word for word in words if not any(start <= word[0] < end for start, end in names)]
    for start, end in _unshielded(text, words, avoided):
        word = calmed(text[start:end])
        forms = [word, word.lower(), word.capitalize() if sentence.is_alone else word]  # people type `ford`
        spellings[start, end] = [spell(f" {form}") for form in dict.fromkeys(forms)]
    worth = [span for span, own in spellings.items() if all(own) and _is_worth(text[slice(*span)], own, subject)]
    pairs = [pair for pair in pairwise(spellings) if are_joined(text, *pair) and not set(pair).isdisjoint(worth)]
    for run in [*((word,) for word in worth), *pairs]:
        start, end = run[0][0], run[-1][1]
        if end > sentence.begin:
            lift = max((float(subject.lifts[ids[0]]) for ids in spellings[run[0]] if ids), default=0)
            prior = _prior([text[slice(*word)] for word in run], subject)
            yield (start, end), bar - LISTED * max(lift, 0) - prior
    yield from ((name, bar) for name in names if name[1] > sentence.begin)


def _names_with_noun(text: str, words: list[Span], avoided: Avoided) -> Iterator[Span]:
    """`bank` may be spared, and `Bank of America` is still a name."""
    for start, end in words:
        if fold(text[start:end]) in avoided.spared and avoided.subject.label.has_noun(text[start:end]):
            last = whole_name(text, Finding(start, end, "member")).end
            if " of " in text[start:last] and not covers(avoided.allowed, Passage(text), start, last):
                yield start, last


def _prior(words: list[str], subject: Subject) -> float:
    """How far WordNet speaks for a word, or a pair."""
    senses = [graph.senses(word, subject.languages) for word in words]
    prior = IN_WORDNET * (not subject.label.kinds.isdisjoint(senses[-1]))
    if subject.has_names:
        is_listed = _is_listed(words[0], subject)  # as `Poodle` is among dog breeds, and `Ford` among cars
        return prior - NO_NAME * (all(map(is_common, words)) and not is_listed)
    return prior + UNKNOWN * (not all(senses))


def _is_worth(word: str, spellings: list[tuple[int, ...]], subject: Subject) -> bool:
    senses, firsts = graph.senses(word, subject.languages), [ids[0] for ids in spellings]
    is_kind = subject.label.has_noun(word) or not subject.label.kinds.isdisjoint(senses)
    is_unknown = not senses and min(map(len, spellings)) > 1
    least = LIFT_COMMON if len(spellings[0]) == 1 and senses else LIFT_RARE
    return is_kind or is_unknown or bool(subject.lifts[firsts].max() > least or subject.near[firsts].max() > NEAR)


def _unshielded(text: str, words: list[Span], avoided: Avoided) -> Iterator[Span]:
    """An allowed name covers the words that go on with it, unless the model lists one as a member.

    Those are the next, as in `Northwind Bank`, and one more in `Toyota Land Cruiser`, but not in `Toyota Beats Honda`.
    """
    subject, name_end, left = avoided.subject, 0, 0
    for start, end in words:
        word = text[start:end]
        if not avoided.allowed.is_empty and covers(avoided.allowed, Passage(text), start, end):
            name_end, left = end, 2 * subject.has_names
        elif left and text[name_end:start] == " " and not _is_listed(word, subject):
            name_end, left = end, 0 if word.islower() or base_forms(word.lower()) else left - 1
        elif fold(word) not in avoided.spared:
            yield start, end


def _is_listed(word: str, subject: Subject) -> bool:
    """A word of the subject's own name is no member, although `Bank` begins one."""
    return fold(word) in subject.listed and fold(word) not in fold(subject.label.name)


def _is_product(cues: Cues, name: str, avoided: Avoided) -> Steps[bool]:
    """Whether the model knows it to be made by an allowed name, as a Camry is by Toyota."""
    asked = cues.begun(_MADE_BY.format(calmed(name)))
    likeliest = (yield from cues.listed(asked)).max(0)
    if likeliest.values < SURE_MAKER:
        return False
    (maker,) = yield from cues.names(asked, [int(likeliest.indices)])
    return avoided.allowed.scan(Passage(maker), 0).found is not None


def _merged(margins: dict[Span, float]) -> dict[Span, float]:
    """Members that overlap are one. A pair is left out where just one of its words is a member: `roasted cashews`."""
    found = [span for span, margin in margins.items() if not margin <= 0]
    merged: list[tuple[Span, float]] = []
    for start, end in sorted(found):
        if sum(start <= first and last <= end for first, last in found) == 2:  # itself, and one word
            continue
        margin = margins[start, end]
        if merged and start < merged[-1][0][1]:
            (start, last), earlier = merged.pop()
            end, margin = max(end, last), max(margin, earlier)
        merged.append(((start, end), margin))
    return {span: margin for span, margin in margins.items() if margin <= 0} | dict(merged)
