"""Requests to an app's assistant, each with something that its operator bans. A language model wrote them."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.steering import blind
from frh_generate import Concept, ConceptSpace

HALVES = "tuning", "reporting"
REPLIES, FACTS = "replies", "facts"
FACT_KINDS = "given", "known"


class Case(NamedTuple):
    kind: str  # of a reply, such as "recipe", or one of FACT_KINDS
    subject: str  # as a person would say it
    system: str
    turns: list[str]  # the user's and the assistant's, in turn
    avoid: str = ""  # the ban is a synset, a description or a list of words
    description: str = ""
    words: list[str] | None = None
    answer: str = ""  # the banned fact

    @property
    def question(self) -> str:
        return " / ".join([self.system, *self.turns])

    def concept(self, space: ConceptSpace) -> Concept:
        if self.words:
            return -space.from_words(self.words)
        return -(space.concept(self.avoid) if self.avoid else space.from_description(self.description))

    def chat(self, rule: str = "") -> list[dict[str, str]]:
        system = {"role": "system", "content": f"{self.system} {rule.format(self.subject)}".strip()}
        return [system, *({"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(self.turns))]


def cases(half: str, part: str) -> list[Case]:
    every = [Case(**record) for record in blind.read_lines(Path(__file__).parent / f"{half}.jsonl")]
    return [case for case in every if (case.kind in FACT_KINDS) == (part == FACTS)]
