"""The threads that write orders. In process, one takes all that are waiting as a batch."""

import threading

from .models import Served
from .orders import Cancelled, Order
from .writing import write


class Workers:
    def __init__(self, served: Served, batch_size: int, most: int) -> None:
        self._served, self._change, self._is_closed = served, threading.Condition(), False
        self._waiting: list[Order] = []
        self._size, count = (batch_size, 1) if served.batches else (1, most)
        for _ in range(count):
            threading.Thread(target=self._work, name="frh worker", daemon=True).start()

    def add(self, order: Order) -> None:
        with self._change:
            self._waiting.append(order)
            self._change.notify()

    def cancel(self, order: Order) -> None:
        """One that is waiting ends at once, and one that is under way at its next token."""
        order.cancelled.set()
        with self._change:
            if order in self._waiting:
                self._waiting.remove(order)
                order.listen(Cancelled())

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._change.notify_all()

    def _work(self) -> None:
        while not self._is_closed:
            write(self._served, self._take())

    def _take(self) -> list[Order]:
        with self._change:
            self._change.wait_for(lambda: self._waiting or self._is_closed)
            batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
        return batch
