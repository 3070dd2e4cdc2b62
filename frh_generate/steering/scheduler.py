"""One scheduler. It gathers what all its tasks need of the model, and gives them that in the same pass.

A task is a generator, which yields the needs that it waits for. It may be resumed at any time, and then yields those
that are still open. So tasks join and leave between any two passes, and `together` runs several as one.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from .lanes import Lane, Lanes

T = TypeVar("T")
Steps = Generator[list["Need"], None, T]


@dataclass(eq=False)
class Need:
    """Lanes for the model to read. Once it has, `answer` is run on the questions of all the needs of one `batch`."""

    lanes: Sequence[Lane]
    answer: Callable[[list[Any]], Steps[list[Any]]] | None = None
    question: Any = None
    batch: Hashable = None
    is_taken: bool = False
    is_done: bool = False
    result: Any = None


def read(lanes: Iterable[Lane]) -> Steps[None]:
    """Wait until the model has read each lane to its end."""
    need = Need(list(lanes))
    while not need.is_done:
        yield [need]


def together(tasks: Iterable[Steps[T]]) -> Steps[list[T]]:
    """Run them side by side, and give their results in order."""
    running = dict(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    while True:
        needs = []
        for number, task in list(running.items()):
            try:
                needs += next(task)
            except StopIteration as stop:
                results[number] = stop.value
                del running[number]
        if not running:
            return results
        yield needs


class Scheduler:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._tasks: list[Steps[None]] = []

    def add(self, task: Steps[None]) -> None:
        self._tasks.append(task)

    def run_until(self, is_done: Callable[[], bool]) -> None:
        """Make passes of the model, but none that isn't needed."""
        waiting = self._poll()
        while not is_done():
            self._lanes.advance([lane for need in waiting for lane in need.lanes])
            del waiting  # or the lanes of finished work would keep their part of the cache
            waiting = self._poll()

    def step(self) -> None:
        """One pass, if any task needs one."""
        answers = iter((False, True))
        self.run_until(lambda: next(answers))

    def _poll(self) -> list[Need]:
        """Let each task go as far as it can without a pass. Returns the needs that then wait for one."""
        while True:
            needs = [need for task in list(self._tasks) for need in self._resume(task) if not need.is_taken]
            ready = [need for need in needs if all(map(self._lanes.is_read, need.lanes))]
            if not ready:
                return needs
            batches = defaultdict(list)
            for need in ready:
                need.is_taken, need.is_done = True, need.answer is None
                if need.answer:
                    batches[need.answer, need.batch].append(need)
            self._tasks[:0] = map(_answered, batches.values())  # first, so that the askers find their answers

    def _resume(self, task: Steps[None]) -> list[Need]:
        try:
            return next(task)
        except StopIteration:
            self._tasks.remove(task)
            return []


@torch.no_grad()
def run(task: Steps[T], lanes: Lanes) -> T:
    """One task alone, to its end."""
    results: list[T] = []

    def keeping() -> Steps[None]:
        results.append((yield from task))

    scheduler = Scheduler(lanes)
    scheduler.add(keeping())
    scheduler.run_until(lambda: bool(results))
    return results[0]


def _answered(needs: list[Need]) -> Steps[None]:
    assert needs[0].answer
    try:
        results = yield from needs[0].answer([need.question for need in needs])
    except BaseException:
        for need in needs:  # or a caller that went on would wait for them for ever
            need.is_taken = False
        raise
    for need, result in zip(needs, results, strict=True):
        need.result, need.is_done = result, True
