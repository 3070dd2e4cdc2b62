"""A random model can't read, so a subject's cost on one needs verdicts that are made up. The passes are real."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch

from frh_generate.backends.hf.entry import job, reading
from frh_generate.checks.base import Finding
from frh_generate.head.head import Head
from frh_generate.steering import asked, text, verdicts
from frh_generate.steering.scheduler import Steps
from frh_generate.steering.subjects.calibration import Baseline
from frh_generate.steering.subjects.calibrator import Calibrations, Calibrator
from frh_generate.steering.subjects.cues import TOPIC, Cues
from frh_generate.steering.subjects.sentence import Score, Sentence

_SENTENCE = 24  # tokens, since a random model writes no full stops


@contextmanager
def made_up_verdicts(is_invited: bool) -> Iterator[None]:
    """Within it, each sentence is read with two cues. If the subject is invited, a reply's first sentence fails."""
    known, begun = Calibrations(), WeakSet[Cues]()

    def calibrator_of(model: Any, head: Head) -> Calibrator:
        known.baselines = [Baseline(torch.zeros(len(head.whitening.mean)), *torch.zeros(2, head.vocabulary.size))]
        return Calibrator(head, partial(reading.cues_of, model, head), known)

    def read_sentences(cues: Cues, sentences: Sequence[Sentence]) -> Steps[list[list[Score]]]:
        margin = 1.0 if is_invited and cues not in begun else -9.0
        begun.add(cues)
        if lanes := [cues.shown(sentence.shown) for sentence in sentences]:
            yield from cues.answers([(lane, cue) for lane in lanes for cue in ("word", TOPIC)])
        return [[Score(Finding(own.start, own.end, "topic"), own.avoided[0].term, margin)] for own in sentences]

    def asked_for(cues: Cues, question: str, *_: object, is_strict: bool) -> Steps[list[Score]]:
        yield from cues.answers([(cues.shown(question), TOPIC)])
        return []

    with (
        patch.object(job, "calibrator_of", calibrator_of),
        patch.object(verdicts, "read_sentences", read_sentences),
        patch.object(asked, "asked_for", asked_for),
        patch.object(text, "LONGEST_SENTENCE", _SENTENCE),
    ):
        yield
