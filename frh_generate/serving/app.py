"""The web application: OpenAI's routes, and the playground."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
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
from .admission import Admission
from .audit import Audit
from .calls import UnreadableCall
from .checks import checked
from .inputs import InputProcessor
from .protocol import ChatCompletion, Check, Completion, Generation, Trial
from .refusals import refusal
from .requests import Cancelled, Ending, Event, ServedRequest
from .responses import Response
from .workers import Workers


def application(
    inputs: InputProcessor, key: str | None, batch_size: int, queue: int, logs_text: bool = False
) -> Starlette:
    admission, workers = Admission(key, queue), Workers(inputs.served, batch_size, queue)
    audit = Audit(inputs, lambda: admission.inside, logs_text)
    server = _Server(inputs, admission, workers, audit)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        workers.close()

    async def refuse(_: Request, error: Exception) -> Http:
        status, body = refusal(error)
        audit.errors.labels(status).inc()
        return Http(json.dumps(body), status, {"Retry-After": "1"} if status == 429 else None, "application/json")

    routes = [
        Route("/v1/chat/completions", partial(server.generate, ChatCompletion, inputs.chat), methods=["POST"]),
        Route("/v1/completions", partial(server.generate, Completion, inputs.completion), methods=["POST"]),
        Route("/v1/check", server.check, methods=["POST"]),
        Route("/metrics", server.metrics),
        Route("/v1/models", server.models),
        Route("/v1/models/{name:path}", server.models),
        Route("/health", lambda _: JSONResponse({"replies": admission.inside})),
        Route("/compare", server.compare, methods=["POST"]),
        Route("/", lambda _: HTMLResponse(comparing.playground(inputs, needs_key=bool(key)))),
    ]
    errors = HTTPException, ValidationError, ConceptError, EngineError, UnreadableCall, Cancelled, Exception
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, refuse), lifespan=lifespan)


class _Server:
    def __init__(self, inputs: InputProcessor, admission: Admission, workers: Workers, audit: Audit) -> None:
        self._audit = audit
        self._inputs, self._admission, self._workers, self._started = inputs, admission, workers, int(time.time())

    async def models(self, request: Request) -> Http:
        self._admission.check_key(request)
        card = {"object": "model", "created": self._started, "owned_by": "frh"}
        if "name" in request.path_params:
            return JSONResponse({"id": self._name(request.path_params["name"]), **card})
        return JSONResponse({"object": "list", "data": [{"id": name, **card} for name in self._inputs.served.names]})

    async def metrics(self, request: Request) -> Http:
        self._admission.check_key(request)
        return Http(generate_latest(self._audit.registry), media_type=CONTENT_TYPE_LATEST)

    async def check(self, request: Request) -> Http:
        asked = await self._admission.read(request, Check)
        return JSONResponse({"model": self._name(asked.model)} | await self._in_thread(checked, self._inputs, asked))

    async def generate(
        self, kind: type[Generation], prepare: Callable[[Any], list[ServedRequest]], request: Request
    ) -> Http:
        asked = await self._admission.read(request, kind)
        name, requests = self._name(asked.model), await self._in_thread(prepare, asked)
        response = Response(requests, name, kind is ChatCompletion, self._inputs.reveals)
        events = self._events(requests, request, response.id)
        if not asked.stream:
            async for index, event in events:
                response.chunk(index, event)
            return JSONResponse(response.whole())
        first = response.chunk(*await anext(events))  # until it comes, an error can still set the status
        chunks = _chunks(first, events, response, asked.stream_options.include_usage, self._audit)
        return StreamingResponse(chunks, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})

    async def compare(self, request: Request) -> Http:
        trial, inputs, answers = await self._admission.read(request, Trial), self._inputs, []
        concept, requests = await self._in_thread(comparing.trial, inputs, trial)
        for asked in requests:  # one at a time, for its own time
            start = time.perf_counter()
            ending = [event async for _, event in self._events([asked], request, "playground")][-1]
            answers.append((ending, time.perf_counter() - start))
        return JSONResponse(await self._in_thread(comparing.judged, inputs, trial.question, concept, answers))

    def _name(self, asked: str | None) -> str:
        if asked not in (None, *(names := self._inputs.served.names)):
            raise HTTPException(404, f"This server has no model {asked!r:.100}. It has {names[0]!r}.")
        return asked or names[0]

    async def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> Any:
        self._admission.enter(1)
        try:
            return await run_in_threadpool(work, *arguments)
        finally:
            self._admission.leave()

    async def _events(self, requests: list[ServedRequest], request: Request, reply_id: str) -> Any:
        """Each request's index and events. A worker never waits for the client, and stops once that has gone."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[tuple[int, Event]]()
        start = time.perf_counter()

        def arrive(index: int, event: Event) -> None:
            self._admission.leave(isinstance(event, Ending | Exception))
            arrived.put_nowait((index, event))
            if isinstance(event, Ending):
                self._audit.record(reply_id, requests[index], event, time.perf_counter() - start)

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

        self._admission.enter(left := len(requests))
        for index, asked in enumerate(requests):
            asked.listen = partial(listen, index)
            self._workers.add(asked)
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


async def _chunks(first: Any, events: Any, response: Response, has_usage: bool, audit: Audit) -> AsyncIterator[str]:
    async with aclosing(events):
        yield _event(first)
        try:
            async for index, event in events:
                yield _event(response.chunk(index, event))
        except Exception as error:
            status, body = refusal(error)
            audit.errors.labels(status).inc()
            yield _event(body)
            return
    if has_usage:
        yield _event(response.usage_chunk())
    yield "data: [DONE]\n\n"


def _event(body: Any) -> str:
    return f"data: {json.dumps(body)}\n\n"
