"""The reader of subjects on a loaded model."""

from functools import partial

import torch

from ....head.head import Head
from ....steering.subjects.calibrator import Calibrations, Calibrator
from ....steering.subjects.cues import Cues, examples
from ..generation.call import input_device
from ..lanes.choice import lanes_for
from ..model.changes import fingerprint, without_dropout
from ..model.heads import kept_with
from ..model.prompt import Prompt
from ..model.unwrapping import Model


def cues_of(model: Model, head: Head) -> Cues:
    """On lanes of their own."""
    lanes = lanes_for(without_dropout(model), Prompt.of([examples(head)], input_device(model, torch.empty(0))))
    return Cues(lanes, head, lanes.roots[0])


def calibrator_of(model: Model, head: Head) -> Calibrator:
    known = kept_with(model, head.identity.key).setdefault(Calibrations, Calibrations())
    return Calibrator(head, partial(cues_of, model, head), known, partial(fingerprint, model, head.identity.key))
