"""The reader of subjects on a loaded model."""

from weakref import WeakKeyDictionary

import torch

from ....head.head import Head
from ....steering.lanes import Lanes
from ....steering.subjects.cues import Cues
from ....steering.subjects.reader import Calibrations, SubjectReader
from ..generation.call import input_device
from ..lanes.choice import lanes_for
from ..model.changes import without_dropout
from ..model.prompt import Prompt
from ..model.unwrapping import Model

_known: WeakKeyDictionary[Model, tuple[str, Calibrations]] = WeakKeyDictionary()


def cues_of(model: Model, head: Head) -> Cues:
    def opener(prompt: list[int]) -> Lanes:
        return lanes_for(without_dropout(model), Prompt.of([prompt], input_device(model, torch.empty(0))))

    return Cues(opener, head)


def subject_reader(model: Model, head: Head) -> SubjectReader:
    """Its calibrations stay with the model, under the key of the head that they were made with."""
    if _known.get(model, ("",))[0] != head.identity.key:
        _known[model] = head.identity.key, Calibrations()
    return SubjectReader(cues_of(model, head), _known[model][1])
