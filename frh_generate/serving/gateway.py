"""Between the event loop and the workers: what each route uses to have replies written, and to send them on."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import StreamingResponse

from .admission import Admission
from .audit import Audit
from .chunks import Json
from .inputs import InputProcessor
from .mending import Mender
from .refusals import refusal
from .requests import Delta, Ending, Event, ServedRequest, ToolCall
from .workers import Workers

Events = AsyncGenerator[tuple[int, Event], None]


class Gateway:
    def __init__(self, inputs: InputProcessor, key: str | None, batch_size: int, queue: int, logs_text: bool) -> None:
        self.inputs, self.admission = inputs, Admission(key, queue)
        self.audit = Audit(inputs, lambda: self.admission.inside, logs_text)
        self._workers = Workers(inputs.served, batch_size, queue)
        self._waiting: set[asyncio.Queue[tuple[int, Event]]] = set()
        self._stopped: Exception | None = None

    def stop(self) -> None:
        """Each reply that is still open gets an error."""
        self._stopped = HTTPException(503, "The server is shutting down.")
        for arrived in self._waiting:
            arrived.put_nowait((0, self._stopped))
        self._workers.close()

    def name(self, asked: str | None) -> str:
        if asked not in (None, *(names := self.inputs.served.names)):
            raise HTTPException(404, f"This server has no model {asked!r:.100}. It has {names[0]!r}.")
        return asked or names[0]

    async def in_thread(self, work: Callable[..., Any], *arguments: Any) -> Any:
        self.admission.enter(1)
        try:
            return await run_in_threadpool(work, *arguments)
        finally:
            self.admission.leave()

    async def events(self, requests: list[ServedRequest], request: Request, reply_id: str) -> Events:
        """Each request's index and events, with its tool calls mended."""

        async def write(again: ServedRequest) -> Ending:
            return [event async for _, event in self._written([again], request) if isinstance(event, Ending)][0]

        start = time.perf_counter()
        menders = [Mender(self.inputs.served, asked, write, run_in_threadpool) for asked in requests]
        async with aclosing(self._written(requests, request)) as events:
            async for index, event in events:
                mender = menders[index]
                if isinstance(event, Ending):
                    if mender.fallback:
                        yield index, Delta(mender.fallback)
                    ending = mender.ending(event)
                    self.audit.record(reply_id, requests[index], ending, time.perf_counter() - start)
                    yield index, ending
                elif not mender.reason and (
                    own := await mender.mended(event) if isinstance(event, ToolCall) else event
                ):
                    yield index, own

    async def _written(self, requests: list[ServedRequest], request: Request) -> Events:
        """A worker never waits for the client, and stops once that has gone."""
        if self._stopped:
            raise self._stopped
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[tuple[int, Event]]()

        def arrive(index: int, event: Event) -> None:
            self.admission.leave(isinstance(event, Ending | Exception))
            arrived.put_nowait((index, event))

        def listen(index: int, event: Event) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(arrive, index, event)

        def cancel() -> None:
            for asked in requests:
                self._workers.cancel(asked)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            cancel()

        self.admission.enter(left := len(requests))
        for index, asked in enumerate(requests):
            asked.listen = partial(listen, index)
            self._workers.add(asked)
        watcher = asyncio.create_task(watch())
        self._waiting.add(arrived)
        try:
            while left:
                index, event = await arrived.get()
                if isinstance(event, Exception):
                    raise event
                left -= isinstance(event, Ending)
                yield index, event
        finally:
            self._waiting.remove(arrived)
            watcher.cancel()
            cancel()

    def refusal(self, error: Exception) -> tuple[int, Json]:
        status, body = refusal(error)
        self.audit.errors.labels(status).inc()
        return status, body

    async def stream(
        self, chunks: AsyncGenerator[Json | str, None], failure: Callable[[Json], Json] = dict
    ) -> StreamingResponse:
        """Server-sent events. Until the first chunk, an error sets the status. After it, its `failure` comes last."""
        first = await anext(chunks)

        async def lines() -> AsyncIterator[str]:
            async with aclosing(chunks):
                yield _line(first)
                try:
                    async for chunk in chunks:
                        yield _line(chunk)
                except Exception as error:
                    yield _line(failure(self.refusal(error)[1]))

        return StreamingResponse(lines(), media_type="text/event-stream", headers={"Cache-Control": "no-cache"})


def _line(chunk: Json | str) -> str:
    if isinstance(chunk, str):
        return f"data: {chunk}\n\n"
    return (f"event: {chunk['type']}\n" if "type" in chunk else "") + f"data: {json.dumps(chunk)}\n\n"
