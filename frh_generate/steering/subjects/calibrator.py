"""One model's calibrations. Each is made once, with others in the same passes, and is kept in memory and on disk."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...concepts.concept import Origin
from ...concepts.term import Term
from ...head.head import Head
from ...io import cache, storage
from ..scheduler import run, together
from .calibration import Baseline, Subject, measure
from .cues import Cues
from .label import Label, labels_of

_KIND, _VERSION = "calibration", 2  # the version goes up with any change to what the model is asked
_AT_ONCE = 32  # subjects, whose cues the cache then holds

Known = Mapping[Term, Sequence[Subject]]


@dataclass
class Calibrations:
    """What is kept in memory for one model."""

    baselines: list[Baseline | None] = field(default_factory=list)  # one, once it is known
    subjects: WeakKeyDictionary[Term, Sequence[Subject]] = field(default_factory=WeakKeyDictionary)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Calibrator:
    head: Head
    open_cues: Callable[[], Cues]  # on lanes of their own, so that no result depends on an earlier call
    known: Calibrations
    fingerprint: Callable[[], str | None] = lambda: None  # of the model's weights. Without one, the disk isn't used.

    def subjects(self, terms: Mapping[Term, Origin]) -> Known:
        """Those that each term lists. There are no terms, if the model can't read."""
        known = self.known
        if any(term not in known.subjects for term in terms) and known.baselines != [None]:
            with known.lock:
                self._calibrate({term: origin for term, origin in terms.items() if term not in known.subjects})
        return {term: known.subjects[term] for term in terms if term in known.subjects}

    def _calibrate(self, terms: dict[Term, Origin]) -> None:
        known, disk, cues = self.known, _Disk(self.fingerprint()), self.open_cues()
        if not known.baselines:
            if (stored := disk.read("baseline")) is None:
                baseline = run(Baseline.of(cues), cues.lanes)
                disk.write("baseline", stored := baseline._asdict() if baseline else {"unable": torch.ones(1)})
            known.baselines.append(None if "unable" in stored else Baseline(**stored))
        if (baseline := known.baselines[0]) is None:
            return
        labels = {term: {_name(label, term, terms[term]): label for label in labels_of(term)} for term in terms}
        parts = {name: (label, term, terms[term]) for term in terms for name, label in labels[term].items()}
        found = {name: stored for name in parts if (stored := disk.read(name))}
        new = [name for name in parts if name not in found]
        for first in range(0, len(new), _AT_ONCE):
            names = new[first : first + _AT_ONCE]
            tasks = (measure(*parts[name], cues, baseline) for name in names)
            for name, measured in zip(names, run(together(tasks), cues.lanes), strict=True):
                disk.write(name, measured)
                found[name] = measured
        for term, own in labels.items():
            known.subjects[term] = [Subject.of(label, term, self.head, found[name]) for name, label in own.items()]


@dataclass(frozen=True)
class _Disk:
    model: str | None

    def read(self, name: str) -> dict[str, Tensor] | None:
        return cache.stored(_KIND, _VERSION, storage.digest({}, f"{self.model} {name}")) if self.model else None

    def write(self, name: str, tensors: dict[str, Tensor]) -> None:
        if self.model:
            cache.store(_KIND, _VERSION, storage.digest({}, f"{self.model} {name}"), tensors)


def _name(label: Label, term: Term, origin: Origin) -> str:
    """All that a subject's calibration depends on, beside the model."""
    return repr((label.name, label.synset and (label.synset, term.words), origin.languages))
