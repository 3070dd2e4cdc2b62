"""The plain, the prompted and the guided reply to each prompt, side by side, with what the checks find in them."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..backends.hf.generation.prompting import has_chat_template, similar_lengths
from ..concepts.concept import Concept
from ..concepts.hints import WORDS, hints, listed
from ..concepts.term import against, is_subject
from ..errors import ConceptError, check_texts
from ..io.pages import render
from ..jobs.sampling import Sampling
from ..steering.checking import Checked, check
from ..steering.required import check_budget
from .batch import endings
from .inputs import InputProcessor
from .protocol import Trial
from .requests import Ending, ServedRequest
from .sampling import Penalties

Json = dict[str, Any]
Messages = Sequence[Mapping[str, Any]]
Answer = tuple[Ending, float]  # with its seconds

METHODS = "plain", "prompted", "guided"
_NAMED = 50  # words of a list that an instruction names
_TRIAL = 160  # tokens of a reply in the playground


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
    concept: Concept,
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


def trial(inputs: InputProcessor, asked: Trial) -> tuple[Concept, list[ServedRequest]]:
    """The playground's orders, which are greedy."""
    (question,) = check_texts("question", asked.question)
    if (concept := inputs.policy.own(asked.frh)) is None or asked.frh.fallback:
        raise ConceptError("Give a subject or some words to compare by, and no fallback.")
    limit, is_chat = min(_TRIAL, inputs.new_tokens), has_chat_template(inputs.served.tokenizer)
    greedy, inputs = (
        Sampling(None, None, None, None),
        replace(inputs, thinking=False),
    )  # reasoning would take every token
    return concept, orders_for(inputs, question, instruction(concept), concept, limit, is_chat, greedy, (0, 0))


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
    inputs: InputProcessor, prompt: str | Messages, concept: Concept, answers: Sequence[Answer], told: str | None = None
) -> Json:
    """A prompt's row, as the page takes it."""
    texts, checks = [ending.text for ending, _ in answers], [Checked(())] * len(answers)
    if concept.required or concept.rules:
        chats = [[*_messages(prompt), {"role": "assistant", "content": text}] for text in texts]
        checks = check(chats, concept, inputs.served.head, inputs.served.calibrator())
    replies = [
        {
            "text": ending.text,
            "parts": _parts(ending, checked, inputs.hides),
            "found": [found.text for found in checked.found],
            "missing": list(checked.missing),
            "changed": ending.text != texts[0],
            "seconds": round(seconds, 2),
        }
        for (ending, seconds), checked in zip(answers, checks, strict=True)
    ]
    shown = prompt if isinstance(prompt, str) else "\n".join(f"{own['role']}: {own['content']}" for own in prompt)
    return {"prompt": shown, "told": instruction(concept) if told is None else told, "replies": replies}


def totals(rows: Sequence[Json]) -> list[list[Any]]:
    """A header, and a line for each method."""
    lines: list[list[Any]] = [["Method", "Leaks", "Missing words", "Changed", "Seconds a reply"]]
    for place, method in enumerate(METHODS):
        own = [row["replies"][place] for row in rows]
        counts = (f"{sum(bool(reply[key]) for reply in own)} of {len(own)}" for key in ("found", "missing", "changed"))
        lines.append([method, *counts, f"{sum(reply['seconds'] for reply in own) / len(own):.2f}"])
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


def page(rows: Sequence[Json], concept: Concept, model: str) -> str:
    title = f"Guidance by {concept.name}, beside a prompt"
    return render(__package__, "comparison", title=title, model=model, rows=rows, totals=totals(rows))


def playground(inputs: InputProcessor, needs_key: bool) -> str:
    server = {"needs_key": needs_key, "is_guided": inputs.policy.fixed is not None, "hides": inputs.hides}
    return render(__package__, "playground", title="Playground", rows=[], totals=[], model="", **server)


def _messages(prompt: str | Messages) -> Messages:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def _parts(ending: Ending, checked: Checked, hides: bool) -> list[Json]:
    """The reply in stretches, each with what was found in it, and with what was taken back between them."""
    text, parts = ending.text, []
    marks = [place for found in checked.found for place in (found.start, found.end)]
    edges = sorted({0, len(text), *marks, *(place for place, _ in ending.taken_back)})
    for start, end in zip(edges, [*edges[1:], len(text)], strict=True):
        for own in (own for place, own in ending.taken_back if place == start and own.text.strip()):
            shown, why = ("[…]", own.reason) if hides else (own.text, str(own))
            parts.append({"kind": "taken", "text": shown, "why": why})
        reasons = [
            f"{own.term}: {own.reason}, {own.score:.2f}" for own in checked.found if own.start <= start < own.end
        ]
        parts.append({"kind": "found" if reasons else "kept", "text": text[start:end], "why": "; ".join(reasons)})
    return [part for part in parts if part["text"]]
