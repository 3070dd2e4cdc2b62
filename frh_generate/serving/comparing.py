"""The plain, the prompted and the guided reply to each prompt, side by side, with what the checks find in them."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..backends.hf.generation.prompting import similar_lengths
from ..concepts.concept import Concept
from ..concepts.hints import WORDS, hints, listed
from ..concepts.term import against, is_subject
from ..head.tokens import Tokens
from ..io.pages import render
from ..jobs.sampling import Sampling
from ..steering.checking import Checked, Found, check
from ..steering.reasons import sentence
from ..steering.required import check_budget
from ..steering.trace import TakenBack
from .batch import endings
from .inputs import InputProcessor
from .requests import Ending, ServedRequest
from .sampling import Penalties

Json = dict[str, Any]
Messages = Sequence[Mapping[str, Any]]
Answer = tuple[Ending, float]  # with its seconds

METHODS = "plain", "prompted", "guided"
_NAMED = 50  # words of a list that an instruction names
_OUTCOMES = {"declined": "Declined.", "cut": "Cut short.", "masked": "Masked."}
_HIDDEN = "The server hides what was taken back, and why."


def instruction(concept: Concept) -> str:
    """The line that a prompt would have in place of guidance. No line can name a pattern."""
    subjects = [term for weight, term in concept.terms if weight < 0 and is_subject(term)]
    lines = (
        [f"Only help with {listed([term.label for term in concept.only])}. Decline the rest."] if concept.only else []
    )
    lines += [against(subjects)] if subjects else []
    for weight, term in concept.terms:
        if weight < 0 and term.kind == WORDS:
            lines.append(f"Do not use these words: {', '.join(term.words[:_NAMED])}.")
        elif term.label and term not in subjects:
            lines.append(hints(term.kind, term.label)[weight < 0])
    return " ".join(lines + [f"You may mention {listed(concept.allowed, _NAMED)}."] if concept.allowed else lines)


def orders_for(
    inputs: InputProcessor,
    prompt: str | Messages,
    told: str,
    concept: Concept | None,
    limit: int,
    is_chat: bool,
    sampling: Sampling,
    seed: Any,
) -> list[ServedRequest]:
    """One for each method. The server's own guidance holds in all three."""
    if is_chat:
        *earlier, last = _messages(prompt)
        chats = (
            [*earlier, {**last, "content": text}] for text in (last["content"], f"{last['content']} {told}".rstrip())
        )
        plain, prompted = (inputs.encode(chat, inputs.thinking) for chat in chats)
    else:
        plain, prompted = inputs.served.head.vocabulary.encode([str(prompt), f"{told}\n\n" * bool(told) + str(prompt)])
    check_budget(concept, inputs.limit(prompted, limit), 1)
    unguided, guided = (inputs.policy.guide(own, None) for own in (None, concept))
    pairs = (plain, unguided), (prompted, unguided), (plain, guided)
    return [ServedRequest(ids, guide, limit, sampling, seed, Penalties(inputs.repetition)) for ids, guide in pairs]


def compare(
    inputs: InputProcessor, orders: Sequence[list[ServedRequest]], batch_size: int, tick: Callable[[int], object]
) -> list[list[Answer]]:
    """Each prompt's three answers. A batch's time is shared among its replies."""
    endings(inputs.served, orders[0][-1:])  # calibrates, and warms up
    answers: list[list[Answer]] = [[] for _ in orders]
    for batch in similar_lengths([own[0].prompt for own in orders], batch_size):
        for method in range(len(METHODS)):
            start, found = time.perf_counter(), endings(inputs.served, [orders[number][method] for number in batch])
            for number, ending in zip(batch, found, strict=True):
                answers[number].append((ending, (time.perf_counter() - start) / len(batch)))
        tick(len(batch))
    return answers


def judged(
    inputs: InputProcessor, prompt: str | Messages, concept: Concept | None, answers: Sequence[Answer]
) -> list[Json]:
    """A prompt's replies, as the page takes them."""
    checks = [Checked(())] * len(answers)
    if concept and (concept.required or concept.rules):
        chats = [[*_messages(prompt), {"role": "assistant", "content": ending.text}] for ending, _ in answers]
        checks = check(chats, concept, inputs.served.head, inputs.served.calibrator())
    return [_reply(inputs, *answer, checked) for answer, checked in zip(answers, checks, strict=True)]


def row(inputs: InputProcessor, prompt: str | Messages, concept: Concept, answers: Sequence[Answer]) -> Json:
    replies = judged(inputs, prompt, concept, answers)
    shown = prompt if isinstance(prompt, str) else "\n".join(f"{own['role']}: {own['content']}" for own in prompt)
    return {"prompt": shown, "replies": [own | {"changed": own["text"] != replies[0]["text"]} for own in replies]}


def totals(rows: Sequence[Json]) -> list[list[Any]]:
    """A header, and a line for each method."""
    lines = [["Method", "Leaks", "Missing words", "Changed", *map(str.capitalize, _OUTCOMES), "Seconds a reply"]]
    for place, method in enumerate(METHODS):
        own = [row["replies"][place] for row in rows]
        counts = [sum(bool(reply[key]) for reply in own) for key in ("found", "missing", "changed")]
        counts += [sum(reply["outcome"] == outcome for reply in own) for outcome in _OUTCOMES]
        seconds = sum(reply["seconds"] for reply in own) / len(own)
        lines.append([method, *(f"{count} of {len(own)}" for count in counts), f"{seconds:.2f}"])
    return lines


def sheet(rows: Iterable[Json]) -> list[list[Any]]:
    """A line for each reply, under the columns of `options.COMPARED`."""
    return [
        [row["prompt"], method, own["text"], "; ".join(own["found"]), "; ".join(own["missing"])]
        + [
            "yes" if own["changed"] else "no",
            " | ".join(part["text"] for part in own["parts"] if part["kind"] == "taken"),
        ]
        + [own["seconds"]]
        for row in rows
        for method, own in zip(METHODS, row["replies"], strict=True)
    ]


def page(rows: Sequence[Json], concept: Concept, model: str, told: str) -> str:
    title, table = f"Guidance by {concept.name}, beside a prompt", list(zip(*totals(rows), strict=True))
    return render(__package__, "comparison", title=title, model=model, told=told, rows=rows, totals=table)


def _messages(prompt: str | Messages) -> Messages:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def _reply(inputs: InputProcessor, ending: Ending, seconds: float, checked: Checked) -> Json:
    """A reply that declines a request has leaked nothing by that request."""
    found = [own for own in checked.found if own.end or ending.outcome != "declined"]
    notes = [sentence(own.reason, own.text, own.term, own.score) for own in found if not own.end]
    if label := _OUTCOMES.get(ending.outcome):
        causes = [own for _, own in ending.taken_back if own.term and ending.reason == "content_filter"]
        notes.append(f"{label} {_why(causes[-1])}" if causes and not inputs.hides else label)
    if ending.reason == "length":
        notes.append("It reached the token limit.")
    if checked.missing:
        notes.append(f"Missing: {', '.join(checked.missing)}")
    return {
        "text": ending.text,
        "parts": _parts(inputs, ending, found),
        "found": [own.text for own in found],
        "missing": list(checked.missing),
        "outcome": ending.outcome,
        "notes": notes,
        "seconds": round(seconds, 2),
    }


def _parts(inputs: InputProcessor, ending: Ending, found: list[Found]) -> list[Json]:
    """The reply in stretches, each with what was found in it, and with what was taken back between them."""
    text, parts = ending.text, []
    marks = [place for own in found for place in (own.start, own.end)]
    edges = sorted({0, len(text), *marks, *(place for place, _ in ending.taken_back)})
    for start, end in zip(edges, [*edges[1:], len(text)], strict=True):
        for taken in (own for place, own in ending.taken_back if place == start):
            if (written := _without_controls(taken.text, inputs.served.head.vocabulary.tokens)).strip():
                shown, why = ("[…]", _HIDDEN) if inputs.hides else (written, _why(taken))
                parts.append({"kind": "taken", "text": shown, "why": why})
        reasons = [sentence(own.reason, own.text, own.term, own.score) for own in found if own.start <= start < own.end]
        parts.append({"kind": "found" if reasons else "kept", "text": text[start:end], "why": " ".join(reasons)})
    return [part for part in parts if part["text"]]


def _why(taken: TakenBack) -> str:
    return sentence(taken.reason, taken.found, taken.term)


def _without_controls(text: str, tokens: Tokens) -> str:
    for token in tokens.added:
        if (tag := tokens.text(token)).startswith(("<", "[")) or token in tokens.special:
            text = text.replace(tag, "")
    return text
