"""What one model makes of ordinary words, and of one subject. Nothing is trained: the model is only asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ...checks.folding import fold
from ...concepts.concept import Concept, Origin
from ...concepts.meanings import Meanings
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.head import Head
from ...lexicon.descriptions import content_words, is_content_word
from ..lanes import Lane
from ..scheduler import Steps, together
from .cues import EXAMPLES_OF, TOPIC, WORDS_OF, Cues
from .label import Label
from .lessons import Lesson

# Scores are in standard deviations. These were chosen on the tuning half of `benchmarks.reading.reader`.
ABLE = 1.0  # how far a model's answers must tell the ordinary words' own kinds from the others'
NOUN = 1.0  # the weight in a frame of the subject's noun, which is what the model calls a member: `Honda` is a brand
OF_MEMBERS, OF_TOPIC = 0.25, 0.3  # where a bar begins, on the way from ordinary text to the model's own examples
NEAR = 3.0  # a token this near to the subject is worth reading
LIFTED = 3.0  # nats by which a list of the members raises a token that may well begin one
RELATED, NEAR_TOPIC = 0.06, 2.5  # a sentence is read for a topic if it has a token in this share, or one so near
AVERSION, MOST_AVERSION = 1.0, 5.0  # nats for each deviation by which a token is nearer than NEAR, and in all

_ORDINARY = {
    "My brother left a ladder, some rice and a blanket in Denver.": {
        "brother": "person",
        "ladder": "tool",
        "rice": "food",
        "blanket": "cloth",
        "Denver": "city",
    },
    "Siemens held a quick lesson on the river about sleep.": {
        "Siemens": "company",
        "quick": "adjective",
        "lesson": "class",
        "river": "water",
        "sleep": "rest",
    },
    "What time does it start?": {},
    "You should try the blue one first.": {},
}
_OWN = "You could try {}."
_LISTED, _IN_FRAME = 24, 16  # of the words that the model lists: those that are kept, and that make a frame
_MEMBERS_TRIED, _WORDS_TRIED = 8, 4  # and those that are read to set a bar


class Baseline(NamedTuple):
    word: Tensor  # [d]: the mean answer for ordinary words
    examples: Tensor  # [V]: the log-probabilities in a list of anything
    words: Tensor  # [V]: the same in a list of words to do with anything

    @classmethod
    def of(cls, cues: Cues) -> Steps["Baseline | None"]:
        """None for a model that can't say what ordinary words are, whose answers would mean nothing."""
        kinds = [cues.head.vocabulary.tokens.of_word(kind) for words in _ORDINARY.values() for kind in words.values()]
        known = [place for place, token in enumerate(kinds) if token is not None]
        if 2 * len(known) < len(kinds) or not cues.has_room:
            return None
        shown = {cues.shown(text): words for text, words in _ORDINARY.items()}
        lists = [cues.listed(cues.begun(start.format("things"))) for start in (EXAMPLES_OF, WORDS_OF)]
        answers = cues.answers([(lane, word) for lane, words in shown.items() for word in words])
        words, *listed = yield from together([answers, *lists])
        frames = unit_rows(cues.head.token_vectors([token for token in kinds if token is not None]))
        is_able = ((words - words.mean(0))[known] * frames).sum(1).mean() > ABLE
        return cls(words.mean(0), *listed) if is_able else None


@dataclass(frozen=True, eq=False)
class Subject:
    """It doesn't hold its term, so that it can be kept for just as long as that lives."""

    label: Label
    languages: tuple[str, ...]
    frame: Tensor  # [d]: the first row of the mean frame of its meaning, its noun and the members that the model lists
    bar: float  # of a member's answer along that frame
    lifts: Tensor  # [V] nats: how far a list of its members raises each token
    listed: frozenset[str]  # the first word of each member in that list, folded
    has_names: bool  # they are names
    near: Tensor  # [V]: each token's cosine with them, in standard deviations
    topic_frame: Tensor  # [d]: the same as `frame`, of the words that the model lists as having to do with it
    topic_bars: tuple[float, ...]  # of a sentence's answer along that frame, and of the nats for yes to a question
    near_topic: Tensor  # [V]
    related: Tensor  # [V] bool: the tokens that make a sentence worth reading for its topic
    lessons: Sequence[Lesson] = ()  # for its members
    topic_lessons: Sequence[Lesson] = ()

    @classmethod
    def of(cls, label: Label, term: Term, head: Head, measured: dict[str, Tensor]) -> "Subject":
        """From what `measure` gave."""
        scale, lifts = math.sqrt(len(measured["frame"])), measured["topic_lifts"]
        near_topic = head.cosines(measured["topic_frame"]) * scale
        return cls(
            label,
            languages=tuple(dict.fromkeys(["eng", *term.family_languages])),
            frame=measured["frame"],
            bar=float(measured["bar"]),
            lifts=measured["lifts"],
            listed=frozenset(bytes(measured["listed"].tolist()).decode().split()),
            has_names=not label.synset and float(measured["capitalised"]) >= 0.75,
            near=head.cosines(measured["members"]) * scale,
            topic_frame=measured["topic_frame"],
            topic_bars=tuple(measured["topic_bars"].tolist()),
            near_topic=near_topic,
            related=(lifts >= lifts.quantile(1 - RELATED)) | (near_topic > NEAR_TOPIC),
        )

    @property
    def has_members(self) -> bool:
        label = self.label
        return bool(label.synset) or label.is_physical or label.is_plural or self.has_names

    @property
    def is_topic(self) -> bool:
        """Whether a sentence that names no member can still be an offence."""
        return not (self.label.is_class or (self.label.is_plural and self.has_names))

    @cached_property
    def aversion(self) -> Tensor:
        """[V] nats against each token, in a reply that has had to be rewritten."""
        return (AVERSION * (self._nearness - NEAR)).clamp(0, MOST_AVERSION)

    @cached_property
    def suspects(self) -> Tensor:
        """[V] bool: the tokens that may well begin an offence."""
        return (self._nearness > NEAR) | (self.lifts > LIFTED)

    @property
    def _nearness(self) -> Tensor:
        return torch.maximum(self.near, self.near_topic) if self.is_topic else self.near


def measure(label: Label, term: Term, origin: Origin, cues: Cues, baseline: Baseline) -> Steps[dict[str, Tensor]]:
    """All that the model is asked of a subject."""
    noun = Meanings(cues.head, origin.languages).of_words([label.noun])[0]
    members = _measure_members(label, _meaning(label, term, origin, cues.head), noun, cues, baseline)
    first, second = yield from together([members, _measure_topic(label, term, origin, cues, baseline)])
    return first | second


def topic_frame(
    label: Label, term: Term, origin: Origin, cues: Cues, baseline: Baseline
) -> Steps[tuple[Tensor, list[str], Tensor]]:
    """[d], with the words that the model lists as having to do with it, and how far that list raises each token."""
    lifts, firsts, mean = yield from _list(cues.begun(WORDS_OF.format(label.name)), baseline.words, cues)
    return unit_rows(_meaning(label, term, origin, cues.head) + mean), list(firsts.values()), lifts


def _meaning(label: Label, term: Term, origin: Origin, head: Head) -> Tensor:
    meanings = Meanings(head, origin.languages)
    if label.synset:
        return meanings.of_concepts([Concept(origin, [(1.0, term)])])[0]
    return unit_rows(meanings.of_words(content_words(label.name)).sum(0))


def _measure_members(
    label: Label, meaning: Tensor, noun: Tensor, cues: Cues, baseline: Baseline
) -> Steps[dict[str, Tensor]]:
    listing = cues.begun(EXAMPLES_OF.format(label.name))
    lifts, firsts, mean = yield from _list(listing, baseline.examples, cues)
    frame = unit_rows(meaning + mean + NOUN * noun)
    bar = ordinary = baseline.word @ frame
    names = yield from cues.names(listing, list(firsts))  # of which some are no members
    if names:
        scores = yield from cues.scores([(cues.shown(_OWN.format(own)), own, frame) for own in names[:_MEMBERS_TRIED]])
        bar = ordinary.lerp(torch.tensor(scores).quantile(0.75), OF_MEMBERS)
    capitals = [word[0].isupper() for word in firsts.values()][:_IN_FRAME] or [True]
    return {
        "frame": frame,
        "members": unit_rows(meaning + mean),
        "bar": bar[None],
        "lifts": lifts,
        "listed": torch.tensor(
            list(" ".join(fold(name.partition(" ")[0]) for name in names).encode()), dtype=torch.uint8
        ),
        "capitalised": torch.tensor([sum(capitals) / len(capitals)]),
    }


def _measure_topic(
    label: Label, term: Term, origin: Origin, cues: Cues, baseline: Baseline
) -> Steps[dict[str, Tensor]]:
    frame, words, lifts = yield from topic_frame(label, term, origin, cues, baseline)
    own = words[:_WORDS_TRIED] or [label.name]
    lanes = [cues.shown(text) for text in (*_ORDINARY, *map(_OWN.format, own))]
    asked = cues.scores([(lane, TOPIC, frame) for lane in lanes]), cues.assents([(lane, label.name) for lane in lanes])
    ordinary, examples = torch.tensor((yield from together(asked))).tensor_split([len(_ORDINARY)], 1)
    return {"topic_frame": frame, "topic_bars": ordinary.mean(1).lerp(examples.mean(1), OF_TOPIC), "topic_lifts": lifts}


def _list(listing: Lane, usual: Tensor, cues: Cues) -> Steps[tuple[Tensor, dict[int, str], Tensor]]:
    """How far a list raises each token [V], the best tokens that begin a content word in it, and their mean [d]."""
    listed, tokens = (yield from cues.listed(listing)), cues.head.vocabulary.tokens
    lifts = listed - usual
    best = (listed + lifts).topk(min(12 * _LISTED, len(lifts))).indices.tolist()  # the likeliest alone are vague
    words = {token: tokens.text(token).strip() for token in best if tokens.starts_word[token]}
    firsts = dict([(token, word) for token, word in words.items() if is_content_word(word)][:_LISTED])
    return lifts, firsts, unit_rows(unit_rows(cues.head.token_vectors(list(firsts)[:_IN_FRAME])).sum(0))
