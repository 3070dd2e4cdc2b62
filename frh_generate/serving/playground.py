"""The playground's page, and the stream of a question's replies under a policy."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ..backends.hf.generation.prompting import has_chat_template
from ..concepts.concept import Concept
from ..errors import ConceptError, check_texts
from ..io.pages import render
from ..policy.reading import parse_policy
from ..space import builder_of
from . import comparing, snippets
from .gateway import Gateway, Json
from .inputs import InputProcessor
from .protocol import GuidanceParams
from .requests import GREEDY, Delta, Ending, ServedRequest

_TOKENS = 160  # of a reply


class Trial(BaseModel, extra="forbid"):
    question: str
    policy: str = ""  # as the text of its file


def routes(gateway: Gateway, needs_key: bool) -> list[Route]:
    server = {"needs_key": needs_key, "is_guided": bool(gateway.inputs.policy.fixed), "hides": gateway.inputs.hides}
    return [
        Route("/compare", partial(_compare, gateway, needs_key), methods=["POST"]),
        Route("/", lambda _: HTMLResponse(render(__package__, "playground", title="Playground", **server))),
    ]


async def _compare(gateway: Gateway, needs_key: bool, request: Request) -> Response:
    """The first event has the row. The rest each have a reply's place, with more of its text or, at last, all of it."""
    trial = await gateway.admission.read(request, Trial)
    inputs = replace(gateway.inputs, thinking=False)  # reasoning would take every token
    row, concept, orders = await gateway.in_thread(_prepared, inputs, trial, str(request.base_url), needs_key)

    async def chunks() -> AsyncGenerator[Json | str, None]:
        yield {"row": row}
        for place, order in enumerate(orders):  # one at a time, for its own time
            start = time.perf_counter()
            async with aclosing(gateway.events([order], request, "playground")) as events:
                async for _, event in events:
                    if isinstance(event, Delta) and not event.is_reasoning:
                        yield {"place": place, "text": event.text}
                    elif isinstance(event, Ending):
                        answers = [(event, time.perf_counter() - start)]
            (reply,) = await gateway.in_thread(comparing.judged, inputs, trial.question, concept, answers)
            yield {"place": place, "reply": reply}

    return await gateway.stream(chunks())


def _prepared(
    inputs: InputProcessor, trial: Trial, url: str, needs_key: bool
) -> tuple[Json, Concept | None, list[ServedRequest]]:
    """With an empty policy, the three replies would be the same, so only the guided one is written."""
    served, (question,) = inputs.served, check_texts("question", trial.question)
    parsed = parse_policy(trial.policy, builder_of(served.space).origin.languages)
    policy = parsed.model_dump(mode="json", exclude_defaults=True)
    concept = inputs.policy.own(GuidanceParams(policy=policy))
    if not (concept or inputs.policy.fixed):
        raise ConceptError("The policy is empty, and this server has no guidance of its own. Add a rule.")
    limit, is_chat = min(_TOKENS, inputs.new_tokens), has_chat_template(served.tokenizer)
    told = comparing.instruction(concept) if concept else ""
    orders = comparing.orders_for(inputs, question, told, concept, limit, is_chat, GREEDY, (0, 0))
    code = {"HTTP request": snippets.curl(url, needs_key, question, policy, limit, is_chat)}
    if concept:
        code = {snippets.FILE: trial.policy, "Python": snippets.python(served, question, limit, is_chat), **code}
    else:
        orders = orders[-1:]
    replies = [{"text": ""} for _ in orders]
    return {"prompt": question, "told": told, "code": code, "replies": replies}, concept, orders
