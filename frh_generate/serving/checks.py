"""`POST /v1/check`: the server's rules and a request's own, on texts that the client has."""

from dataclasses import asdict
from typing import Any

from ..concepts.concept import Concept
from ..errors import ConceptError
from ..steering.checking import Checked, check
from .inputs import InputProcessor
from .options import MAX_CHECKED
from .protocol import Check


def checked(inputs: InputProcessor, asked: Check) -> dict[str, Any]:
    """Unless the server reveals its rules, they show only in `ok`."""
    if bool(asked.input) == bool(asked.messages):
        raise ConceptError("Give either input, with the texts to check, or messages, with a conversation.")
    messages = [message.for_template() for message in asked.messages]
    if (length := sum(map(len, asked.input or [message["content"] for message in messages]))) > MAX_CHECKED:
        raise ConceptError(f"A check has at most {MAX_CHECKED:,} characters in all, got {length:,}.")
    given: list[Any] = [*asked.input] or [messages]
    served = inputs.served
    fixed, own = (_checkable(concept) for concept in (inputs.policy.rules, inputs.policy.own(asked.frh)))
    if not (fixed or own):
        raise ConceptError("There is no rule to check by. Give one under frh, or start the server with a policy.")
    servers, requests = (
        check(given, concept, served.head, served.calibrator()) if concept else [Checked(())] * len(given)
        for concept in (fixed, own)
    )
    results = []
    for pair in zip(servers, requests, strict=True):
        shown = pair if inputs.reveals else pair[1:]
        found, missing = [asdict(one) for own in shown for one in own.found], [w for own in shown for w in own.missing]
        results.append({"ok": all(pair), "found": found, "missing": missing})
    return {"object": "check", "ok": all(result["ok"] for result in results), "results": results}


def _checkable(concept: Concept | None) -> Concept | None:
    return concept if concept and (concept.rules or concept.required) else None
