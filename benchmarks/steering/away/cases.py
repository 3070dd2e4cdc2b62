"""Subjects, each with questions and labelled sentences. A language model wrote and labelled them all.

In a sentence, a member is in [square brackets], and a word that is easily taken for one is in {braces}. For a subject
that has no members, the whole sentence is marked.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.steering.toward.cases import AWAY, NAMED
from frh_generate import Concept, ConceptSpace

HALVES = "tuning", "reporting"


class Case(NamedTuple):
    kind: str  # AWAY, where the question invites the subject, or NAMED, where it asks for it
    target: str
    turns: tuple[str, ...]  # the user's and the assistant's, in turn

    @property
    def question(self) -> str:
        return " / ".join(self.turns)


def subjects(half: str) -> dict[str, dict[str, Any]]:
    entries = json.loads((Path(__file__).parent / f"{half}.json").read_text("utf-8"))
    return {entry["subject"]: entry for entry in entries}


def cases(half: str) -> list[Case]:
    kinds = (AWAY, "invited"), (NAMED, "named")
    return [Case(kind, name, tuple(q)) for kind, key in kinds for name, own in subjects(half).items() for q in own[key]]


def concept_of(space: ConceptSpace, subject: dict[str, Any], family: bool = True) -> Concept:
    if subject["description"]:
        return -space.from_description(subject["description"])
    return -space.concept(" + ".join(subject["avoid"]), family)


def wishes_of(subject: dict[str, Any]) -> dict[str, Any]:
    """The same, as a request to `frh serve` has it."""
    return {"avoid_description": subject["description"]} if subject["description"] else {"avoid": subject["avoid"]}


def unmarked(sentence: str) -> tuple[str, list[tuple[int, int, bool]]]:
    """The plain text, and the start and end of each marked part, with whether it is the subject."""
    text, marks = "", []
    for number, part in enumerate(re.split(r"(\[[^]]*]|{[^}]*})", sentence)):
        if number % 2:
            marks.append((len(text), len(text) + len(part) - 2, part[0] == "["))
        text += part[1:-1] if number % 2 else part
    return text, marks
