"""What one model makes of ordinary words, and of one subject. Nothing is trained: the model is only asked."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ...concepts.concept import Concept, Origin
from ...concepts.meanings import Meanings
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.head import Head
from ...lexicon import graph
from ...lexicon.descriptions import is_content_word
from ...lexicon.families import is_broader_word
from ..scheduler import Steps, together
from .cues import TOPIC, Cues
from .label import Label

# These are in standard deviations, and were chosen on the tuning half of `benchmarks.steering.away`.
BAR, OF_MEMBERS = 0.7, 0.7  # a member's score is over BAR, and this share of what the subject's own members score
LEAST_LEVEL = 3.0  # stands in for that score where the model lists no true members
TOPIC_BAR = 3.6  # a sentence's score, from which it is about the subject
IN_WORDNET = 0.9  # for a word that has a sense among the subject's kinds, or against one for a broader class
OWN_NOUN = 1.5  # for the noun in the subject's name, which the model calls something broader: `fruit` is a food
UNKNOWN = 0.6  # for a word that WordNet lacks, which the model can name less surely
LISTED = 0.13  # for each nat by which a list of the members raises the word
NO_NAME = 1.5  # against a common word, where the members are names: `sneakers` is no shoe brand
ASSENT = 0.7  # for each nat by which the model's answer to a plain question leans to yes
SURE = 1.5  # nats by which that answer must part true kinds from near misses, for the question to be worth asking
ABLE = 1.0  # how far a model's answers must tell the ordinary words' own kinds from the others'
NEAR = 3.0  # a token this near to the subject is worth reading
# The nats by which listing the subject must lift a word's first token, for the word to be worth reading.
LIFT_COMMON, LIFT_RARE = 1.5, -1.0
AVERSION, MOST_AVERSION = 1.0, 5.0  # nats for each deviation by which a token is nearer still, and in all

# Each word has its kind, and a near miss.
_ORDINARY = {
    "My brother left a ladder, some rice and a blanket in Denver.": {
        "brother": ("person", "pet"),
        "ladder": ("tool", "vehicle"),
        "rice": ("food", "drink"),
        "blanket": ("cloth", "furniture"),
        "Denver": ("city", "country"),
    },
    "Siemens held a quick lesson on the river about sleep.": {
        "Siemens": ("company", "university"),
        "quick": ("adjective", "animal"),
        "lesson": ("class", "game"),
        "river": ("water", "road"),
        "sleep": ("rest", "illness"),
    },
}
_MEMBERS, _TRIED = 16, 8  # members that make the subject's frame, and that are read to set its bar


class Baseline(NamedTuple):
    word: Tensor  # [d]: the mean answer for ordinary words
    topic: Tensor  # [d]: the same for ordinary sentences
    listed: Tensor  # [V]: the log-probabilities in a list of anything
    undecided: float | None  # the nats for yes that mean neither answer, unless the model's answers say too little

    @classmethod
    def of(cls, cues: Cues) -> Steps["Baseline | None"]:
        """None for a model that can't say what ordinary words are, whose answers would mean nothing."""
        kinds = [
            cues.head.vocabulary.tokens.of_word(kind) for words in _ORDINARY.values() for kind, _ in words.values()
        ]
        known = [place for place, token in enumerate(kinds) if token is not None]
        if 2 * len(known) < len(kinds) or not cues.has_room:
            return None
        shown = {cues.shown(text): words for text, words in _ORDINARY.items()}
        asked = [(lane, word) for lane, words in shown.items() for word in words], [(lane, TOPIC) for lane in shown]
        words, topics, listed = yield from together([*map(cues.answers, asked), cues.listed(cues.listing("things"))])
        frames = unit_rows(cues.head.token_vectors([token for token in kinds if token is not None]))
        if not ((words - words.mean(0))[known] * frames).sum(1).mean() > ABLE:
            return None
        quiz = [(lane, word, kind) for lane, words in shown.items() for word, pair in words.items() for kind in pair]
        true, false = torch.tensor((yield from cues.assents(quiz))).view(-1, 2).median(0).values.tolist()
        undecided = (3 * true + false) / 4 if true - false > SURE else None  # a true kind's answers vary less
        return cls(words.mean(0), topics.mean(0), listed, undecided)


@dataclass(frozen=True, eq=False)
class Subject:
    """It doesn't hold its term, so that it can be kept for just as long as that lives."""

    baseline: Baseline
    frame: Tensor  # [d]: the first row of the mean frame of its meaning and of the members that the model lists
    bar: float
    lifts: Tensor  # [V] nats: how far a list of its members raises each token
    near: Tensor  # [V]: each token's cosine with the frame, in standard deviations
    label: Label
    languages: tuple[str, ...]
    has_names: bool  # its members are names

    @classmethod
    def of(cls, term: Term, head: Head, baseline: Baseline, measured: dict[str, Tensor]) -> "Subject":
        """From what `measure` gave."""
        frame, languages = measured["frame"], tuple(dict.fromkeys(["eng", *term.family_languages]))
        label, near = Label.of(term), head.cosines(frame) * math.sqrt(len(frame))
        bar = BAR + OF_MEMBERS * max(float(measured["level"]), LEAST_LEVEL)
        has_names = label.is_plural and float(measured["capitalised"]) >= 0.75
        return cls(baseline, frame, bar, measured["lifts"], near, label, languages, has_names)

    @property
    def is_topic(self) -> bool:
        """Whether a sentence can be about it and name no member."""
        return not (self.has_names or self.label.is_physical)

    @cached_property
    def aversion(self) -> Tensor:
        """[V] nats against each token, in a reply that has had to be rewritten."""
        return (AVERSION * (self.near - NEAR)).clamp(0, MOST_AVERSION)

    @cached_property
    def suspects(self) -> Tensor:
        """[V] bool: the tokens that may well begin a member."""
        return (self.near > NEAR) | (self.lifts > 2 * LIFT_COMMON)

    def bar_for(self, word: str, spellings: list[tuple[int, ...]]) -> float | None:
        """What a word's answer must score to make it a member, or None if the word isn't worth reading."""
        if self.label.has_noun(word):
            return self.bar - OWN_NOUN
        senses, firsts = graph.senses(word, self.languages), [ids[0] for ids in spellings]
        lift, is_kind = float(self.lifts[firsts].max()), not self.label.kinds.isdisjoint(senses)
        is_unknown = not senses and min(map(len, spellings)) > 1
        least = LIFT_COMMON if len(spellings[0]) == 1 and word.islower() else LIFT_RARE
        if not (is_kind or is_unknown or lift > least or self.near[firsts].max() > NEAR):
            return None
        is_no_name = self.has_names and bool(senses) and word.islower()
        prior = -1 if self.label.synset and is_broader_word(word, self.label.synset) else is_kind
        return self.bar - IN_WORDNET * prior - UNKNOWN * (not senses) - LISTED * max(lift, 0) + NO_NAME * is_no_name


def measure(term: Term, origin: Origin, cues: Cues, baseline: Baseline) -> Steps[dict[str, Tensor]]:
    """All that the model is asked of a subject."""
    head, listing = cues.head, cues.listing(Label.of(term).name)
    listed = yield from cues.listed(listing)
    lifts = listed - baseline.listed
    firsts = _best_words(listed + lifts, head)  # the likeliest are vague, and the most raised are odd
    meaning = Meanings(head, origin.languages).of_concepts([Concept(origin, [(1.0, term)])])[0]
    frame = (unit_rows(unit_rows(head.token_vectors(list(firsts))).sum(0)) + meaning) / 2
    level = torch.zeros(())
    if members := (yield from cues.members(listing, list(firsts)[:_TRIED])):  # of which some are none
        scores = yield from cues.scores([(cues.shown(f"You could try {word}."), word, frame) for word in members])
        level = torch.tensor(scores).quantile(0.75) - baseline.word @ frame
    capitalised = sum(word[0].isupper() for word in firsts.values()) / len(firsts) if firsts else 1.0
    return {"frame": frame, "lifts": lifts, "level": level[None], "capitalised": torch.tensor([capitalised])}


def _best_words(scores: Tensor, head: Head) -> dict[int, str]:
    """The best tokens that begin a content word, each with its text."""
    tokens, best = head.vocabulary.tokens, scores.topk(min(16 * _MEMBERS, len(scores))).indices.tolist()
    words = {token: tokens.text(token).strip() for token in best if tokens.starts_word[token]}
    return dict([(token, word) for token, word in words.items() if is_content_word(word)][:_MEMBERS])
