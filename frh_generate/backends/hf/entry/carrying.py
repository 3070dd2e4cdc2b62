"""Work that a block starts may run after it has ended: a thread, a pool's task, or a pipeline's lazy iterator."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any

from .blocks import carrying, is_pools, scope_to_carry


class Carrier:
    """While it is installed, such work takes its blocks along. `watching` keeps a model's calls in view meanwhile."""

    def __init__(self, watching: Callable[[Any], AbstractContextManager[object]]) -> None:
        self._watching = watching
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

    def _carried(self, work: Callable[..., Any], is_thread: bool = False) -> Callable[..., Any]:
        scope = scope_to_carry(is_thread)
        if not (scope.carried or scope.is_request):
            return work

        def carried(*arguments: Any, **options: Any) -> Any:
            with carrying(scope), ExitStack() as stack:
                for block in scope.carried:
                    stack.enter_context(self._watching(block.model))
                return work(*arguments, **options)

        return carried

    def _start(self, start: Callable[..., None]) -> Callable[..., None]:
        def hooked(thread: Any) -> None:
            if not is_pools(thread):
                thread.run = self._carried(thread.run, is_thread=True)
            start(thread)

        return hooked

    def _submit(self, submit: Callable[..., Any]) -> Callable[..., Any]:
        return lambda pool, work, /, *arguments, **options: submit(pool, self._carried(work), *arguments, **options)

    def _iterate(self, begin: Callable[..., None]) -> Callable[..., None]:
        def hooked(iterator: Any, *arguments: Any, **options: Any) -> None:
            begin(iterator, *arguments, **options)
            iterator.infer = self._carried(iterator.infer)

        return hooked
