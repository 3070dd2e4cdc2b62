"""The playground's page and routes."""

import time
from functools import partial

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from . import comparing
from .gateway import Gateway
from .protocol import Trial


def routes(gateway: Gateway, needs_key: bool) -> list[Route]:
    return [
        Route("/compare", partial(_compare, gateway), methods=["POST"]),
        Route("/", lambda _: HTMLResponse(comparing.playground(gateway.inputs, needs_key))),
    ]


async def _compare(gateway: Gateway, request: Request) -> Response:
    trial, inputs, answers = await gateway.admission.read(request, Trial), gateway.inputs, []
    concept, requests = await gateway.in_thread(comparing.trial, inputs, trial)
    for asked in requests:  # one at a time, for its own time
        start = time.perf_counter()
        ending = [event async for _, event in gateway.events([asked], request, "playground")][-1]
        answers.append((ending, time.perf_counter() - start))
    return JSONResponse(await gateway.in_thread(comparing.judged, inputs, trial.question, concept, answers))
