"""The threads that write requests. In process there is one, with a batch. Over an engine, each request has its own."""

import threading
from collections import deque

from .batch import Batch
from .models import Served
from .requests import Cancelled, ServedRequest


class Workers:
    def __init__(self, served: Served, batch_size: int, most: int) -> None:
        self._served, self._change, self._is_closed = served, threading.Condition(), False
        self._waiting: deque[ServedRequest] = deque()
        self._size, count = (batch_size, 1) if served.batches else (1, most)
        for _ in range(count):
            threading.Thread(target=self._work, name="frh worker", daemon=True).start()

    def add(self, request: ServedRequest) -> None:
        with self._change:
            self._waiting.append(request)
            self._change.notify()

    def cancel(self, request: ServedRequest) -> None:
        """One that is waiting ends at once, and one that is under way before the next pass."""
        request.cancelled.set()
        with self._change:
            if request in self._waiting:
                self._waiting.remove(request)
                request.listen(Cancelled())

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._change.notify_all()

    def _work(self) -> None:
        while not self._is_closed:
            Batch(self._served, self._size).run(self._take)

    def _take(self, count: int, waits: bool) -> list[ServedRequest]:
        with self._change:
            self._change.wait_for(lambda: not waits or self._waiting or self._is_closed)
            return [self._waiting.popleft() for _ in range(min(count, len(self._waiting)))]
