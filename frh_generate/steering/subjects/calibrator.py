"""One model's calibrations. Each is made once, with others in the same passes, and is kept in memory and on disk."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...concepts.concept import Origin
from ...concepts.term import Term
from ...errors import ConceptError
from ...head.head import Head
from ...io import cache, storage
from ..scheduler import Steps, run, together
from . import scope, teaching
from .calibration import Baseline, Subject, measure
from .cues import Cues
from .label import Label, labels_of, topic_labels

_KIND, _VERSION = "calibration", 2  # the version goes up with any change to what the model is asked
_AT_ONCE = 32  # subjects, whose cues the cache then holds

Known = Mapping[Term, Sequence[Subject]]
Measured = dict[str, Tensor]


@dataclass
class Calibrations:
    """What is kept in memory for one model."""

    baselines: list[Baseline | None] = field(default_factory=list)  # one, once it is known
    subjects: WeakKeyDictionary[Term, Sequence[Subject]] = field(default_factory=WeakKeyDictionary)
    topics: WeakKeyDictionary[Term, scope.Topic] = field(default_factory=WeakKeyDictionary)
    courtesies: list[scope.Topic] = field(default_factory=list)  # one, once it is known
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

    def scope_of(self, terms: Sequence[Term], origin: Origin) -> scope.Scope:
        """That of a policy's topics."""
        known = self.known
        if any(term not in known.topics for term in terms):
            with known.lock:
                self._calibrate_topics([term for term in terms if term not in known.topics], origin)
        return scope.Scope([(term, known.topics[term]) for term in terms], known.courtesies[0])

    def _calibrate(self, terms: dict[Term, Origin]) -> None:
        disk, cues = _Disk(self.fingerprint()), self.open_cues()
        if (baseline := self._baseline(disk, cues)) is None:
            return
        labels = {term: {_name(label, term, terms[term]): label for label in labels_of(term)} for term in terms}
        tasks = {
            name: partial(measure, label, term, terms[term], cues, baseline)
            for term in terms
            for name, label in labels[term].items()
        }
        found = _measured(disk, cues, tasks)
        for term, own in labels.items():
            subjects = [Subject.of(label, term, self.head, found[name]) for name, label in own.items()]
            if term.handling.has_lessons:
                subjects = run(teaching.taught(cues, subjects, term, baseline), cues.lanes)
            self.known.subjects[term] = subjects

    def _calibrate_topics(self, terms: list[Term], origin: Origin) -> None:
        known, disk, cues = self.known, _Disk(self.fingerprint()), self.open_cues()
        if (baseline := self._baseline(disk, cues)) is None:
            raise ConceptError(
                "Staying on a topic needs a model that can tell what a word means, and this one fails at ordinary "
                "words."
            )
        labels = {term: {f"topic {_name(own, term, origin)}": own for own in topic_labels(term)} for term in terms}
        tasks: dict[str, Callable[[], Steps[Measured]]] = {
            name: partial(scope.measure_area, label, term, origin, cues, baseline)
            for term in terms
            for name, label in labels[term].items()
        }
        tasks |= {} if known.courtesies else {"courtesy": partial(scope.measure_courtesy, cues)}
        found = _measured(disk, cues, tasks)
        areas = {name: scope.Area.of(measured) for name, measured in found.items()}
        if not known.courtesies:
            known.courtesies.append(scope.courtesy_of(found["courtesy"]))
        for term, own in labels.items():
            wanted, excepted = ([areas[name] for name in own if own[name].is_exception == it] for it in (False, True))
            topic = scope.Topic(wanted, excepted)
            known.topics[term] = (
                run(scope.taught(cues, topic, term), cues.lanes) if term.handling.has_lessons else topic
            )

    def _baseline(self, disk: "_Disk", cues: Cues) -> Baseline | None:
        if not self.known.baselines:
            if (stored := disk.read("baseline")) is None:
                baseline = run(Baseline.of(cues), cues.lanes)
                disk.write("baseline", stored := baseline._asdict() if baseline else {"unable": torch.ones(1)})
            self.known.baselines.append(None if "unable" in stored else Baseline(**stored))
        return self.known.baselines[0]


def _measured(disk: "_Disk", cues: Cues, tasks: Mapping[str, Callable[[], Steps[Measured]]]) -> dict[str, Measured]:
    """Each task's result, by its name. Only those that the disk lacks are run."""
    found = {name: stored for name in tasks if (stored := disk.read(name))}
    new = [name for name in tasks if name not in found]
    for first in range(0, len(new), _AT_ONCE):
        names = new[first : first + _AT_ONCE]
        for name, measured in zip(names, run(together(tasks[name]() for name in names), cues.lanes), strict=True):
            disk.write(name, measured)
            found[name] = measured
    return found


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
