"""What one model makes of ordinary words, and of one subject. Nothing is trained: the model is only asked."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

import regex
import torch
from torch import Tensor

from ...concepts.concept import Concept, Origin
from ...concepts.hints import SUBJECT, bare_name
from ...concepts.meanings import Meanings
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.head import Head
from ...lexicon import graph
from ...lexicon.descriptions import content_words, is_content_word
from ...lexicon.families import is_broader_word, is_physical, kinds_of
from ...lexicon.morphology import base_forms
from .cues import TOPIC, Cues

# These are in standard deviations, and were chosen on the tuning half of `benchmarks.away`.
BAR, OF_MEMBERS = 2.7, 0.35  # a member's score is over BAR, and this share of what the subject's own members score
TOPIC_BAR = 3.4  # a sentence's score, from which it is about the subject
IN_WORDNET = 1.0  # for a word that has a sense among the subject's kinds, or against one for a broader class
LISTED = 0.08  # for each nat by which a list of the members raises the word
NO_NAME = 2.3  # against a common word, where the members are names: `sneakers` is no shoe brand
ABLE = 1.0  # how far a model's answers must tell the ordinary words' own kinds from the others'
NEAR = 3.0  # a token this near to the subject is worth reading
# The nats by which listing the subject must lift a word's first token, for the word to be worth reading.
LIFT_COMMON, LIFT_RARE = 1.5, -1.0
AVERSION, MOST_AVERSION = 1.0, 5.0  # nats for each deviation by which a token is nearer still, and in all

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
}
_MEMBERS, _TRIED = 16, 5  # members that make the subject's frame, and that are read to set its bar
_QUALIFIER = regex.compile(r" (?:about|at|by|for|from|in|of|on|that|to|which|who|with) .*")


class Baseline(NamedTuple):
    word: Tensor  # [d]: the mean answer for ordinary words
    topic: Tensor  # [d]: the same for ordinary sentences
    listed: Tensor  # [V]: the log-probabilities in a list of anything

    @classmethod
    def of(cls, cues: Cues) -> "Baseline | None":
        """None for a model that can't say what ordinary words are, whose answers would mean nothing."""
        kinds = [cues.head.vocabulary.tokens.of_word(kind) for own in _ORDINARY.values() for kind in own.values()]
        known = [place for place, token in enumerate(kinds) if token is not None]
        if 2 * len(known) < len(kinds) or not cues.has_room:
            return None
        answers = cues.answers([(text, [*words, TOPIC]) for text, words in _ORDINARY.items()])
        words, topics = torch.cat([own[:-1] for own in answers]), torch.stack([own[-1] for own in answers])
        frames = unit_rows(cues.head.token_vectors([token for token in kinds if token is not None]))
        if not ((words - words.mean(0))[known] * frames).sum(1).mean() > ABLE:
            return None
        return cls(words.mean(0), topics.mean(0), cues.listed("things"))


@dataclass(frozen=True, eq=False)
class Subject:
    """It doesn't hold its term, so that it can be kept for just as long as that lives."""

    frame: Tensor  # [d]: the first row of the mean frame of its meaning and of the members that the model lists
    bar: float
    lifts: Tensor  # [V] nats: how far a list of its members raises each token
    near: Tensor  # [V]: each token's cosine with the frame, in standard deviations
    synset: str  # its name, if it has one
    kinds: frozenset[int]  # its rows in WordNet
    languages: tuple[str, ...]
    has_names: bool  # its members are names
    is_topic: bool  # a sentence can be about it and name no member

    @classmethod
    def of(cls, term: Term, origin: Origin, cues: Cues, baseline: Baseline) -> "Subject":
        head, listed = cues.head, cues.listed(bare_name(term.kind, term.label))
        lifts, languages = listed - baseline.listed, tuple(dict.fromkeys(["eng", *term.family_languages]))
        members = _best_words(listed + lifts, head)  # the likeliest are vague, and the most raised are odd
        meaning = Meanings(head, origin.languages).of_concepts([Concept(origin, [(1.0, term)])])[0]
        frame = (unit_rows(unit_rows(head.token_vectors(list(members))).sum(0)) + meaning) / 2
        tried = _typical(term, list(members.values()), listed + lifts, head)
        answers = cues.answers([(f"You could try {word}.", [word]) for word in tried])
        level = median([float((own[0] - baseline.word) @ frame) for own in answers] or [BAR])
        near = head.cosines(frame) * math.sqrt(len(frame))
        if term.kind == SUBJECT:
            kinds, has_names, is_topic = kinds_of(term.name), False, not is_physical(graph.row(term.name))
        else:
            noun = (content_words(_QUALIFIER.sub("", term.label)) or content_words(term.label))[-1].lower()
            senses = [row for row in graph.senses(noun, ["eng"]) if graph.is_noun(row)]
            is_plural = any("n" in parts for parts in base_forms(noun).values())
            has_names = is_plural and 4 * sum(word[0].isupper() for word in members.values()) >= 3 * len(members)
            kinds, is_topic = frozenset(), not (has_names or any(map(is_physical, senses[:1])))
        return cls(
            frame,
            BAR + OF_MEMBERS * max(level, 0),
            lifts,
            near,
            term.name if kinds else "",
            kinds,
            languages,
            has_names,
            is_topic,
        )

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
        senses, firsts = graph.senses(word, self.languages), [ids[0] for ids in spellings]
        lift, is_kind = float(self.lifts[firsts].max()), not self.kinds.isdisjoint(senses)
        is_unknown = not senses and min(map(len, spellings)) > 1
        least = LIFT_COMMON if len(spellings[0]) == 1 and word.islower() else LIFT_RARE
        if not (is_kind or is_unknown or lift > least or self.near[firsts].max() > NEAR):
            return None
        is_no_name = self.has_names and bool(senses) and word.islower()
        prior = -1 if self.synset and is_broader_word(word, self.synset) else is_kind
        return self.bar - IN_WORDNET * prior - LISTED * max(lift, 0) + NO_NAME * is_no_name


def _typical(term: Term, listed: list[str], scores: Tensor, head: Head) -> list[str]:
    """Some sure members. WordNet's come first, since a token that the model lists may only begin a word."""
    firsts = {word: head.vocabulary.tokens.of_word(word) for word in (*term.family.sure, *term.words)}
    known = {word: float(scores[token]) for word, token in firsts.items() if token is not None and term.kind == SUBJECT}
    whole = [word for word in listed if len(word) > 3 and graph.senses(word, ["eng"])]
    return list(dict.fromkeys([*sorted(known, key=known.__getitem__, reverse=True), *whole]))[:_TRIED]


def _best_words(scores: Tensor, head: Head) -> dict[int, str]:
    """The best tokens that begin a content word, each with its text."""
    tokens, best = head.vocabulary.tokens, scores.topk(min(16 * _MEMBERS, len(scores))).indices.tolist()
    words = {token: tokens.text(token).strip() for token in best if tokens.starts_word[token]}
    return dict([(token, word) for token, word in words.items() if is_content_word(word)][:_MEMBERS])
