"""The threads that write orders. In process, one takes all that are waiting as a batch."""

import queue
import threading
from contextlib import suppress

from .models import Served
from .orders import Cancelled, Order
from .writing import write


class Workers:
    def __init__(self, served: Served, batch_size: int, most: int) -> None:
        self._served, self._waiting = served, queue.SimpleQueue[Order | None]()
        self._size, self._count = (batch_size, 1) if served.batches else (1, most)
        for _ in range(self._count):
            threading.Thread(target=self._work, name="frh worker", daemon=True).start()

    def add(self, order: Order) -> None:
        self._waiting.put(order)

    def close(self) -> None:
        self._waiting.put(None)

    def _work(self) -> None:
        while self._write_batch():
            pass
        self.close()  # for the next thread

    def _write_batch(self) -> bool:
        batch = [self._waiting.get()]
        with suppress(queue.Empty):
            while len(batch) < self._size:
                batch.append(self._waiting.get_nowait())
        wanted = []
        for order in filter(None, batch):
            order.listen(Cancelled()) if order.cancelled.is_set() else wanted.append(order)
        write(self._served, wanted)
        return None not in batch
