"""Work that a block starts may run after it has ended: a thread, a pool's task, or a pipeline's lazy iterator."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

Opening = Callable[[], AbstractContextManager[object]]  # opens a block again, for the calling thread alone

# These libraries' threads are pools' workers and monitors, which outlive the work that started them.
_LASTING = ("anyio", "concurrent", "huggingface_hub", "multiprocessing", "torch", "tqdm")


class Carrier:
    """While it is installed, such work takes along the blocks that `current` gives where the work is started."""

    def __init__(self, current: Callable[[], Opening | None]) -> None:
        self._current = current
        self._replaced: list[tuple[type, str, Any, Any]] = []

    def install(self) -> None:
        from transformers.pipelines.pt_utils import PipelineIterator

        hooks = (threading.Thread, "start", self._start), (ThreadPoolExecutor, "submit", self._submit)
        for owner, name, hook in (*hooks, (PipelineIterator, "__init__", self._iterate)):
            original = vars(owner)[name]
            setattr(owner, name, wrapper := wraps(original)(hook(original)))
            self._replaced.append((owner, name, original, wrapper))

    def remove(self) -> None:
        for owner, name, original, wrapper in self._replaced:
            if vars(owner)[name] is wrapper:  # or another library has wrapped ours, which now does nothing
                setattr(owner, name, original)
        self._replaced = []

    def _carried(self, work: Callable[..., Any]) -> Callable[..., Any]:
        if (opening := self._current()) is None:
            return work

        def carried(*arguments: Any, **options: Any) -> Any:
            with opening():
                return work(*arguments, **options)

        return carried

    def _start(self, start: Callable[..., None]) -> Callable[..., None]:
        def hooked(thread: Any) -> None:
            home = getattr(vars(thread).get("_target"), "__module__", None) or type(thread).__module__
            if home.partition(".")[0] not in _LASTING and self._current():
                thread.run = self._carried(thread.run)
            start(thread)

        return hooked

    def _submit(self, submit: Callable[..., Any]) -> Callable[..., Any]:
        return lambda pool, work, /, *arguments, **options: submit(pool, self._carried(work), *arguments, **options)

    def _iterate(self, begin: Callable[..., None]) -> Callable[..., None]:
        def hooked(iterator: Any, *arguments: Any, **options: Any) -> None:
            begin(iterator, *arguments, **options)
            iterator.infer = self._carried(iterator.infer)

        return hooked
