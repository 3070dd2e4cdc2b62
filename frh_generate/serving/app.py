"""The web application: OpenAI's routes, and the playground."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, StreamingResponse
from starlette.responses import Response as Http
from starlette.routing import Route

from ..errors import ConceptError, EngineError
from . import comparing
from .calls import UnreadableCall
from .desk import Desk
from .door import Door
from .orders import Cancelled, Ending, Event, Order
from .protocol import ChatCompletion, Completion, Generation, Trial
from .refusals import refusal
from .responses import Response
from .workers import Workers


def application(desk: Desk, key: str | None, batch_size: int, queue: int) -> Starlette:
    door, workers = Door(key, queue), Workers(desk.served, batch_size, queue)
    server = _Server(desk, door, workers)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        workers.close()

    async def refuse(_: Request, error: Exception) -> Http:
        status, body = refusal(error)
        return Http(json.dumps(body), status, {"Retry-After": "1"} if status == 429 else None, "application/json")

    routes = [
        Route("/v1/chat/completions", partial(server.generate, ChatCompletion, desk.chat), methods=["POST"]),
        Route("/v1/completions", partial(server.generate, Completion, desk.completion), methods=["POST"]),
        Route("/v1/models", server.models),
        Route("/v1/models/{name:path}", server.models),
        Route("/health", lambda _: JSONResponse({"replies": door.inside})),
        Route("/compare", server.compare, methods=["POST"]),
        Route("/", lambda _: HTMLResponse(comparing.playground(desk, needs_key=bool(key)))),
    ]
    errors = HTTPException, ValidationError, ConceptError, EngineError, UnreadableCall, Cancelled, Exception
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, refuse), lifespan=lifespan)


class _Server:
    def __init__(self, desk: Desk, door: Door, workers: Workers) -> None:
        self._desk, self._door, self._workers, self._started = desk, door, workers, int(time.time())

    async def models(self, request: Request) -> Http:
        self._door.check_key(request)
        card = {"object": "model", "created": self._started, "owned_by": "frh"}
        if "name" in request.path_params:
            return JSONResponse({"id": self._name(request.path_params["name"]), **card})
        return JSONResponse({"object": "list", "data": [{"id": name, **card} for name in self._desk.served.names]})

    async def generate(self, kind: type[Generation], prepare: Callable[[Any], list[Order]], request: Request) -> Http:
        asked = await self._door.read(request, kind)
        name, orders = self._name(asked.model), await self._in_thread(prepare, asked)
        response = Response(orders, name, kind is ChatCompletion, self._desk.reveals)
        events = self._events(orders, request)
        if not asked.stream:
            async for index, event in events:
                response.chunk(index, event)
            return JSONResponse(response.whole())
        first = response.chunk(*await anext(events))  # until it comes, an error can still set the status
        chunks = _chunks(first, events, response, asked.stream_options.include_usage)
        return StreamingResponse(chunks, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})

    async def compare(self, request: Request) -> Http:
        trial, desk, answers = await self._door.read(request, Trial), self._desk, []
        concept, orders = await self._in_thread(comparing.trial, desk, trial)
        for order in orders:  # one at a time, for its own time
            start = time.perf_counter()
            ending = [event async for _, event in self._events([order], request)][-1]
            answers.append((ending, time.perf_counter() - start))
        return JSONResponse(await self._in_thread(comparing.judged, desk, trial.question, concept, answers))

    def _name(self, asked: str | None) -> str:
        if asked not in (None, *(names := self._desk.served.names)):
            raise HTTPException(404, f"This server has no model {asked!r:.100}. It has {names[0]!r}.")
        return asked or names[0]

    async def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> Any:
        self._door.enter(1)
        try:
            return await run_in_threadpool(work, *arguments)
        finally:
            self._door.leave()

    async def _events(self, orders: list[Order], request: Request) -> Any:
        """Each order's index and events. A worker never waits for the client, and stops once that has gone."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[tuple[int, Event]]()

        def arrive(index: int, event: Event) -> None:
            self._door.leave(isinstance(event, Ending | Exception))
            arrived.put_nowait((index, event))

        def listen(index: int, event: Event) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(arrive, index, event)

        def cancel() -> None:
            for order in orders:
                self._workers.cancel(order)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            cancel()

        self._door.enter(left := len(orders))
        for index, order in enumerate(orders):
            order.listen = partial(listen, index)
            self._workers.add(order)
        watcher = asyncio.create_task(watch())
        try:
            while left:
                index, event = await arrived.get()
                if isinstance(event, Exception):
                    raise event
                left -= isinstance(event, Ending)
                yield index, event
        finally:
            watcher.cancel()
            cancel()


async def _chunks(first: Any, events: Any, response: Response, has_usage: bool) -> AsyncIterator[str]:
    async with aclosing(events):
        yield _event(first)
        try:
            async for index, event in events:
                yield _event(response.chunk(index, event))
        except Exception as error:
            yield _event(refusal(error)[1])
            return
    if has_usage:
        yield _event(response.usage_chunk())
    yield "data: [DONE]\n\n"


def _event(body: Any) -> str:
    return f"data: {json.dumps(body)}\n\n"
