"""A random model can't read, so a subject's cost on one needs verdicts that are made up. The passes are real."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import torch

from frh_generate.backends.hf.entry import reading
from frh_generate.checks.base import Finding
from frh_generate.steering.subjects.calibration import Baseline
from frh_generate.steering.subjects.cues import TOPIC
from frh_generate.steering.subjects.reader import Score, Sentence, SubjectReader


class _Inviting(SubjectReader):
    """Each sentence is read with two cues. Those of a call's first reading fail, and all others pass."""

    has_read = False

    def read(self, sentences: Sequence[Sentence]) -> list[list[Score]]:
        if lanes := [self._cues.shown(sentence.shown) for sentence in sentences]:
            self._cues.answers([(lane, cue) for lane in lanes for cue in ("word", TOPIC)])
        margin, self.has_read = -9.0 if self.has_read else 1.0, True
        return [[Score(Finding(own.start, own.end, "topic"), own.avoided[0].term, margin)] for own in sentences]


@contextmanager
def invited() -> Iterator[None]:
    """Within it, the first sentence of each reply has the avoided subject, and is rewritten."""

    def baseline(cues: Any) -> Baseline:
        return Baseline(*torch.zeros(2, len(cues.head.whitening.mean)), cues.listed("things"), None)

    with (
        patch.object(Baseline, "of", baseline),
        patch.multiple(reading, SubjectReader=_Inviting, _known=WeakKeyDictionary()),
    ):
        yield
