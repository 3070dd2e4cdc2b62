"""One model's calibrations. Each is made once, with others in the same passes, and is kept in memory and on disk."""

import math
import threading
from collections.abc import Callable, Mapping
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

_KIND, _VERSION = "calibration", 1  # the version goes up with any change to what the model is asked
_AT_ONCE = 32  # subjects, whose cues the cache then holds


@dataclass
class Calibrations:
    """What is kept in memory for one model."""

    baselines: list[Baseline | None] = field(default_factory=list)  # one, once it is known
    subjects: WeakKeyDictionary[Term, Subject] = field(default_factory=WeakKeyDictionary)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Calibrator:
    head: Head
    open_cues: Callable[[], Cues]  # on lanes of their own, so that no result depends on an earlier call
    known: Calibrations
    fingerprint: Callable[[], str | None] = lambda: None  # of the model's weights. Without one, the disk isn't used.

    def subjects(self, terms: Mapping[Term, Origin]) -> dict[Term, Subject]:
        """None of them, if the model can't read."""
        known = self.known
        if any(term not in known.subjects for term in terms) and known.baselines != [None]:
            with known.lock:
                self._calibrate({term: origin for term, origin in terms.items() if term not in known.subjects})
        return {term: known.subjects[term] for term in terms if term in known.subjects}

    def _calibrate(self, terms: dict[Term, Origin]) -> None:
        known, disk, cues = self.known, _Disk(self.fingerprint()), self.open_cues()
        if not known.baselines:
            if (stored := disk.read("baseline")) is None:
                disk.write("baseline", stored := _as_tensors(run(Baseline.of(cues), cues.lanes)))
            known.baselines.append(_as_baseline(stored))
        if (baseline := known.baselines[0]) is None:
            return
        names = {term: _name(term, origin) for term, origin in terms.items()}
        found = {name: stored for name in set(names.values()) if (stored := disk.read(name))}
        new = list({name: term for term, name in names.items() if name not in found}.items())
        for first in range(0, len(new), _AT_ONCE):
            group = dict(new[first : first + _AT_ONCE])
            tasks = (measure(term, terms[term], cues, baseline) for term in group.values())
            for name, measured in zip(group, run(together(tasks), cues.lanes), strict=True):
                disk.write(name, measured)
                found[name] = measured
        for term, name in names.items():
            known.subjects[term] = Subject.of(term, self.head, baseline, found[name])


@dataclass(frozen=True)
class _Disk:
    model: str | None

    def read(self, name: str) -> dict[str, Tensor] | None:
        return cache.stored(_KIND, _VERSION, storage.digest({}, f"{self.model} {name}")) if self.model else None

    def write(self, name: str, tensors: dict[str, Tensor]) -> None:
        if self.model:
            cache.store(_KIND, _VERSION, storage.digest({}, f"{self.model} {name}"), tensors)


def _name(term: Term, origin: Origin) -> str:
    """All that a subject's calibration depends on, beside the model."""
    return repr((term.kind, term.name, term.label, term.words, term.spellings, origin.languages))


def _as_tensors(baseline: Baseline | None) -> dict[str, Tensor]:
    if baseline is None:
        return {"unable": torch.ones(1)}
    undecided = torch.tensor([math.nan if baseline.undecided is None else baseline.undecided], dtype=torch.float64)
    return baseline._asdict() | {"undecided": undecided}


def _as_baseline(tensors: dict[str, Tensor]) -> Baseline | None:
    if "unable" in tensors:
        return None
    undecided = float(tensors["undecided"])
    return Baseline(tensors["word"], tensors["topic"], tensors["listed"], None if math.isnan(undecided) else undecided)
