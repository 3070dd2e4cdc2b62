"""Made-up models and readers, which a decoder can drive."""

import re
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch

from frh_generate.checks.base import Finding
from frh_generate.steering import verdicts
from frh_generate.steering.decoder import Decoder
from frh_generate.steering.guidance import Guidance
from frh_generate.steering.lanes import End, Lanes
from frh_generate.steering.request import Request
from frh_generate.steering.sampler import Sampler
from frh_generate.steering.subjects import requests
from frh_generate.steering.subjects.calibrator import Calibrations, Calibrator
from frh_generate.steering.subjects.judgements import DECLINES, EDITS, REPORTS, STATES, Judgement
from frh_generate.steering.subjects.label import Label
from frh_generate.steering.subjects.sentence import Score
from frh_generate.steering.writer import Setting


class MadeUp(Lanes):
    """`read(ids)` gives the logits after a text. `passes` counts the passes."""

    def __init__(self, read, prompts):
        super().__init__(prompts)
        self._logits, self.passes = read, 0

    def _advance(self, lanes):
        self.passes += 1
        for lane in lanes:
            lane.remember(End(None, torch.as_tensor(self._logits(lane.tokens))))


def unable(head):
    """The calibrator of a model that can't read."""
    return Calibrator(head, None, Calibrations([None]))


class Spotter:
    """A reader whose members are the matches of a pattern, and whose scores are those of `closeness`."""

    def __init__(self, pattern, closeness=None):
        self.pattern, self.closeness, self.seen = re.compile(pattern), closeness or {}, []

    @contextmanager
    def reading(self):
        """Within it, every model reads so."""
        with (
            patch.object(Calibrator, "subjects", lambda own, terms: dict.fromkeys(terms, [self._subject(own.head)])),
            patch.object(verdicts, "read_sentences", self._read),
            patch.object(requests, "read_sentences", self._read),
            patch.object(Judgement, "margin", _judged),
        ):
            yield self

    def _subject(self, head):
        vocabulary = head.vocabulary
        suspects = [bool(self.pattern.search(vocabulary.tokens.text(token))) for token in range(vocabulary.size)]
        return SimpleNamespace(
            aversion=torch.zeros(vocabulary.size), suspects=torch.tensor(suspects), label=Label.of_name("things")
        )

    def _read(self, _, sentences):
        self.seen += [sentence.text[sentence.start : sentence.end] for sentence in sentences if sentence.avoided]
        yield from ()
        return [self._scores(sentence) if sentence.avoided else [] for sentence in sentences]

    def _scores(self, sentence):
        words = re.compile(r"[^\W\d_]+").finditer(sentence.text, sentence.start, sentence.end)
        margins = [(w, 1 if self.pattern.fullmatch(w[0]) else self.closeness.get(w[0], -9)) for w in words]
        term = sentence.avoided[0].term
        return [Score(Finding(*w.span(), "member"), term, margin) for w, margin in margins if w.end() > sentence.begin]


def _judged(judgement, _, text, word=""):
    yes = {
        DECLINES.yes: rf"(?:\bno|n't|without)\b.*{word}",
        REPORTS.yes: "^(Who|Which|Convert|Summarise)",
        EDITS.yes: "^Convert",
        STATES.yes: "^(?!.*rich)",
    }
    yield from ()
    return 3 if re.search(yes[judgement.yes], text) else -3


def _unlikely(text, tokens):
    yield from ()
    return -9


def search(
    head, read, prompts, concepts, limit, k=1, reader=None, share_passes=True, ends=(), rule="balanced", **options
):
    """Each prompt's draft, at its end."""
    guidance, lanes = Guidance(concepts, k, rule, 1, **options), MadeUp(read, prompts)
    lanes.share_passes = share_passes
    setting = Setting(head, k, 1.0, len(read(prompts[0])), torch.device("cpu"), frozenset(ends))
    cues = SimpleNamespace(has_room=reader is not None, logprob=_unlikely)
    decoder, greedy = Decoder(lanes, guidance.writer(setting), lambda _: cues), Sampler(torch.empty(0))
    with reader.reading() if reader else nullcontext():
        guides = guidance.guides(head, unable(head))
        requests = [
            Request(root, guides[own], greedy, limit=limit) for root, own in zip(lanes.roots, concepts, strict=True)
        ]
        replies = list(map(decoder.submit, requests))
        decoder.run_until(lambda: all(reply.has_settled(limit) for reply in replies))
    search.passes = lanes.passes
    return [reply.draft for reply in replies]
