"""The web application: OpenAI's routes, and our own."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.responses import Response as Http
from starlette.routing import Route

from ..errors import ConceptError, EngineError
from . import playground
from .calls import UnreadableCall
from .checks import checked
from .chunks import Choices, Json
from .gateway import Gateway
from .inputs import InputProcessor
from .options import GRACE
from .protocol import ChatCompletion, Check, Completion, Generation
from .requests import Cancelled, ServedRequest
from .responses import Items, ResponseRequest


def application(
    inputs: InputProcessor,
    key: str | None,
    batch_size: int,
    queue: int,
    logs_text: bool = False,
    origins: Sequence[str] = (),
) -> Starlette:
    gateway = Gateway(inputs, key, batch_size, queue, logs_text)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        gateway.stop()

    async def refuse(_: Request, error: Exception) -> Http:
        status, body = gateway.refusal(error)
        wait = {"Retry-After": "1"} if status in (429, 503) else None
        return Http(json.dumps(body), status, wait, "application/json")

    posted = {
        "/v1/chat/completions": partial(_generate, gateway, ChatCompletion, inputs.chat),
        "/v1/completions": partial(_generate, gateway, Completion, inputs.completion),
        "/v1/responses": partial(_respond, gateway),
        "/v1/check": partial(_check, gateway),
    }
    routes = [
        *(Route(path, answer, methods=["POST"]) for path, answer in posted.items()),
        *(
            Route(path, partial(_models, gateway, int(time.time())))
            for path in ("/v1/models", "/v1/models/{name:path}")
        ),
        Route("/metrics", partial(_metrics, gateway)),
        Route("/health", partial(_health, gateway)),
        *playground.routes(gateway, needs_key=bool(key)),
    ]
    errors = HTTPException, ValidationError, ConceptError, EngineError, UnreadableCall, Cancelled, Exception
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, refuse), lifespan=lifespan)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    app.state.gateway = gateway
    return app


class Server(uvicorn.Server):
    """When it is told to stop, replies have some seconds to end. The rest get an error, and aren't just cut off."""

    def __init__(self, app: Starlette, grace: float = GRACE, log_level: str = "warning") -> None:
        super().__init__(uvicorn.Config(app, log_level=log_level, timeout_graceful_shutdown=int(grace) + 3))
        self._stop, self._grace = app.state.gateway.stop, grace

    async def shutdown(self, sockets: Any = None) -> None:
        asyncio.get_running_loop().call_later(self._grace, self._stop)
        await super().shutdown(sockets)


async def _models(gateway: Gateway, started: int, request: Request) -> Http:
    gateway.admission.check_key(request)
    card = {"object": "model", "created": started, "owned_by": "frh"}
    if "name" in request.path_params:
        return JSONResponse({"id": gateway.name(request.path_params["name"]), **card})
    return JSONResponse({"object": "list", "data": [{"id": name, **card} for name in gateway.inputs.served.names]})


def _health(gateway: Gateway, _: Request) -> Http:
    try:
        gateway.inputs.served.check_health()
    except EngineError as error:
        raise HTTPException(503, "The engine doesn't answer.") from error
    return JSONResponse({"replies": gateway.admission.inside})


async def _metrics(gateway: Gateway, request: Request) -> Http:
    gateway.admission.check_key(request)
    return Http(generate_latest(gateway.audit.registry), media_type=CONTENT_TYPE_LATEST)


async def _check(gateway: Gateway, request: Request) -> Http:
    asked = await gateway.admission.read(request, Check)
    return JSONResponse({"model": gateway.name(asked.model)} | await gateway.in_thread(checked, gateway.inputs, asked))


async def _generate(
    gateway: Gateway, kind: type[Generation], prepare: Callable[[Any], list[ServedRequest]], request: Request
) -> Http:
    asked = await gateway.admission.read(request, kind)
    name, requests = gateway.name(asked.model), await gateway.in_thread(prepare, asked)
    manner = kind is ChatCompletion, gateway.inputs.reveals, asked.stream_options.include_usage
    return await _answer(gateway, request, requests, Choices(requests, name, *manner), asked.stream)


async def _respond(gateway: Gateway, request: Request) -> Http:
    asked = await gateway.admission.read(request, ResponseRequest)
    name, requests = gateway.name(asked.model), await gateway.in_thread(gateway.inputs.chat, asked.as_chat())
    return await _answer(
        gateway, request, requests, Items(asked, requests[0], name, gateway.inputs.reveals), asked.stream
    )


async def _answer(
    gateway: Gateway, request: Request, requests: list[ServedRequest], wire: Choices | Items, streams: bool
) -> Http:
    async def chunks() -> AsyncGenerator[Json | str, None]:
        async with aclosing(gateway.events(requests, request, wire.id)) as events:
            async for index, event in events:
                for chunk in wire.chunks(index, event):
                    yield chunk

    if streams:
        return await gateway.stream(chunks(), wire.failure)
    async for _ in chunks():
        pass
    return JSONResponse(wire.whole())
