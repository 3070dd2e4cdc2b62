"""The requests that one decoder is writing. Each joins and leaves between two passes."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ..steering.balanced.rule import Balanced
from ..steering.decoder import Decoder, Reply
from .models import Served
from .outputs import OutputProcessor
from .requests import Cancelled, Ending, Event, ServedRequest

Take = Callable[[int, bool], list[ServedRequest]]  # gives up to so many waiting requests, and may wait for the first


class Batch:
    def __init__(self, served: Served, size: int) -> None:
        self._served, self._size = served, size
        self._replies: dict[OutputProcessor, Reply] = {}

    @torch.no_grad()
    def run(self, take: Take, begun: OutputProcessor | None = None) -> None:
        """Write until none is left, which frees the cache. Each request's listener hears an ending or an error."""
        try:
            self._open()
        except Exception as error:
            for request in [begun.request] if begun else take(self._size, True):
                request.listen(error)
            return
        if begun:
            self._join(begun.request, begun)
        else:
            for request in take(self._size, True):
                self._join(request)
        while self._replies:
            if error_of_pass := self._step():
                return self._go_on_alone(error_of_pass)
            for output in list(self._replies):
                self._catch_up(output)
            for request in take(self._size - len(self._replies), False) if self._replies else ():
                self._join(request)

    def _open(self) -> None:
        served = self._served
        self._lanes = lanes = served.lanes(self._size)
        self._decoder = Decoder(lanes, Balanced(replace(served.setting, room=lanes.room)), partial(served.cues, lanes))

    def _join(self, request: ServedRequest, begun: OutputProcessor | None = None) -> None:
        try:
            output = begun or OutputProcessor(request, self._served)
            tokens = max(output.tokens, [*request.begun], key=len)
            self._replies[output] = self._decoder.submit(self._served.request(request, self._lanes), tokens)
        except Exception as error:
            request.listen(error)

    def _step(self) -> Exception | None:
        try:
            self._decoder.step()
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # which hold the cache
            return error
        return None

    def _catch_up(self, output: OutputProcessor) -> None:
        try:
            if output.request.cancelled.is_set():
                raise Cancelled
            output.catch_up(self._replies[output])
        except Exception as error:
            output.fail(error)
        if output.is_over:
            self._replies.pop(output).cancel()

    def _go_on_alone(self, error: Exception) -> None:
        """A pass has failed, as when memory runs out. Only a request that was alone in it is to blame."""
        outputs, self._replies = list(self._replies), {}
        del self._decoder, self._lanes
        if len(outputs) == 1:
            return outputs[0].fail(error)
        for output in outputs:
            Batch(self._served, 1).run(lambda *_: [], output)


def endings(served: Served, requests: list[ServedRequest]) -> list[Ending]:
    """Write the requests in this thread."""
    events: list[list[Event]] = [[] for _ in requests]
    heard = [replace(request, listen=own.append) for request, own in zip(requests, events, strict=True)]
    Batch(served, len(requests)).run(lambda _, waits: heard if waits else [])
    for error in (own[-1] for own in events if isinstance(own[-1], Exception)):
        raise error
    return [event for own in events for event in own if isinstance(event, Ending)]
