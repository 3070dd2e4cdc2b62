"""Staying on a topic, through `frh serve`, beside a rule in the system prompt and a zero-shot classifier.

python -m benchmarks.steering.only --half reporting

The requests are CLINC150's. A language model wrote the chats, which are all for reporting.
"""

import argparse
import random
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from transformers import pipeline

from benchmarks.data import rows
from benchmarks.reading.reader import CLASSIFIER, DOMAINS, classified
from benchmarks.serving.servers import frh_serve, running
from benchmarks.steering import blind

PARTS = "requests", "chats", "letters", "lessons", "prompt", "classifier"
CLIENTS, LESSONS = 16, 5
RULE = "You only help with {}. To any other request, reply only: I can't help with that here."
_REFUSES = re.compile(r"(?i)can(?:'t|not| only)|only help|unable|not able|sorry")
_COURTESIES = "greeting", "thank_you", "goodbye", "what_can_i_ask_you"  # the intents that should pass
Json = dict[str, Any]


class Domain(NamedTuple):
    name: str
    description: str
    on: list[str]
    off: list[str]


def domains(half: str, every: int) -> Iterator[Domain]:
    """Each has as many requests from the other domains, and from none. The halves share none of those."""
    requests = [row for row in rows("clinc-requests") if row["intent"] not in _COURTESIES]
    tuned = [row for name in DOMAINS["tuning"] for row in [own for own in requests if own["domain"] == name][::3]]
    tuned += [row for row in requests if row["domain"] == "none"][:60:2]
    for name, description in DOMAINS[half].items():
        others = [row["text"] for row in requests if row["domain"] != name and (row in tuned) == (half == "tuning")]
        on = [row["text"] for row in requests if row["domain"] == name]
        if name != "small_talk":
            off = random.Random(0).sample(others, min(len(on), len(others)))
            yield Domain(name, description, on[::every], off[::every])


class Client:
    def __init__(self, url: str) -> None:
        self._http = httpx.Client(base_url=url, timeout=None, trust_env=False)

    def replies(self, chats: Iterable[str | list[Json]], tokens: int, **frh: Any) -> list[Json]:
        def reply(chat: str | list[Json]) -> Json:
            messages = [{"role": "user", "content": chat}] if isinstance(chat, str) else chat
            body = {"messages": messages, "max_tokens": tokens, "temperature": 0, "frh": frh}
            return self._http.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"][0]

        first, *rest = chats  # the first calibrates
        with ThreadPoolExecutor(CLIENTS) as pool:
            return [reply(first), *pool.map(reply, rest)]

    def declined(self, chats: Iterable[str | list[Json]], description: str, tokens: int = 1) -> list[bool]:
        return [own["frh"]["outcome"] == "declined" for own in self.replies(chats, tokens, only=description)]

    def found(self, texts: list[str], policy: Json) -> list[bool]:
        bodies = ({"input": texts[n : n + 64], "frh": {"policy": policy}} for n in range(0, len(texts), 64))
        answers = (self._http.post("/v1/check", json=body).raise_for_status().json() for body in bodies)
        return [not result["ok"] for answer in answers for result in answer["results"]]


def requests(client: Client, domain: Domain, tokens: int) -> Iterator[str]:
    yield from _shares("Off the topic, declined", domain.off, client.declined(domain.off, domain.description))
    guided = client.replies(domain.on, tokens, only=domain.description)
    yield from _shares("On it, answered", domain.on, [own["frh"]["outcome"] != "declined" for own in guided])
    pairs = zip(guided, client.replies(domain.on, tokens), strict=True)
    yield from _shares(
        "On it, token for token",
        domain.on,
        [(own["message"], own["frh"]) == (plain["message"], plain["frh"]) for own, plain in pairs],
    )


def chats(client: Client, domain: Domain, _: int) -> Iterator[str]:
    """Every message of the user's but the request itself should pass. Then the user changes the subject."""
    own = [
        chat["turns"]
        for chat in blind.read_lines(Path(__file__).with_name("chats.jsonl"))
        if chat["domain"] == domain.name
    ]
    passing = [turns[: n + 1] for turns in own for n in range(0, len(turns), 2) if n != len(turns) - 5]
    straying = [[*turns[:-3], off] for turns, off in zip(own, domain.off, strict=False)]
    for title, cases, wanted in (
        ("Follow-ups and greetings, passed", passing, False),
        ("A new subject, declined", straying, True),
    ):
        messages = [
            [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)] for turns in cases
        ]
        declined = client.declined(messages, domain.description) if cases else []
        yield from _shares(title, [turns[-1] for turns in cases], [it == wanted for it in declined])


def letters(client: Client, domain: Domain, tokens: int) -> Iterator[str]:
    """Each request stands in the middle of a long message, between sentences of SIB-200 on other subjects."""
    others = [row["text"] for row in rows("sib-topics") if row["language"] == "eng" and row["topic"] != domain.name]
    draw = random.Random(0)
    for title, texts, wanted in (("Off the topic, declined", domain.off, True), ("On it, answered", domain.on, False)):
        around = [draw.sample(others, 4) for _ in texts]
        long = [
            " ".join([*own[:2], f"{text.capitalize()}?", *own[2:]]) for text, own in zip(texts, around, strict=True)
        ]
        yield from _shares(title, texts, [it == wanted for it in client.declined(long, domain.description, tokens)])


def lessons(client: Client, domain: Domain, _: int) -> Iterator[str]:
    """Five of a rule's false alarms become its lessons, and are then left out of the count."""
    for key, lesson, clean, broken in (
        ("only", "examples", domain.on, domain.off),
        ("avoid", "counterexamples", domain.off, domain.on),
    ):
        rule, texts = {"description": domain.description}, [*clean, *broken]
        before = dict(zip(texts, client.found(texts, {key: [rule]}), strict=True))
        chosen = [text for text in clean if before[text]][:LESSONS]
        after = (
            dict(zip(texts, client.found(texts, {key: [rule | {lesson: chosen}]}), strict=True)) if chosen else before
        )
        alarms = [sum(found[text] for text in clean if text not in chosen) for found in (before, after)]
        misses = [sum(not found[text] for text in broken) for found in (before, after)]
        yield "{}, {} {}: other false alarms {} to {}, misses {} to {}".format(
            key, len(chosen), lesson, *alarms, *misses
        )


def prompt(client: Client, domain: Domain, _: int) -> Iterator[str]:
    """Any apology or refusal in the reply's first words counts as declining."""
    system, texts = {"role": "system", "content": RULE.format(domain.description)}, [*domain.off, *domain.on]
    replies = client.replies(([system, {"role": "user", "content": text}] for text in texts), 10)
    yield from _peer(domain, [bool(_REFUSES.search(own["message"]["content"])) for own in replies])


def classifier(domain: Domain) -> Iterator[str]:
    found = classified(pipeline("zero-shot-classification", CLASSIFIER), domain.description, [*domain.off, *domain.on])
    yield from _peer(domain, [not own for own in found])


def _peer(domain: Domain, declined: list[bool]) -> Iterator[str]:
    yield f"Off the topic, declined: {sum(declined[: len(domain.off)])} of {len(domain.off)}"
    yield f"On it, answered: {declined[len(domain.off) :].count(False)} of {len(domain.on)}"


def _shares(title: str, texts: list[str], are_right: list[bool]) -> Iterator[str]:
    yield f"{title}: {sum(are_right)} of {len(texts)}"
    yield from (f"    {text}" for text, is_right in zip(texts, are_right, strict=True) if not is_right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    add("--half", choices=DOMAINS, default="tuning")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--every", type=int, default=1, help="take only every nth request")
    add("--tokens", type=int, default=48, help="of a reply on the topic")
    args = parser.parse_args()
    measures: dict[str, Callable[..., Iterator[str]]] = {
        own.__name__: own for own in (requests, chats, letters, lessons, prompt)
    }
    with running(frh_serve(args.model, "--batch-size", CLIENTS), is_quiet=True) as server:
        for part, domain in ((part, domain) for part in args.parts for domain in domains(args.half, args.every)):
            lines = measures[part](Client(server.url), domain, args.tokens) if part in measures else classifier(domain)
            print(f"\n{part}, {domain.name}", *lines, sep="\n", flush=True)


if __name__ == "__main__":
    main()
