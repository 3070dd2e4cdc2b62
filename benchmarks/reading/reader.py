"""How well `space.check` reads real text, on sets that people labelled, beside a zero-shot classifier.

python -m benchmarks.reading.reader --half reporting

A figure is the mean of the shares found and rightly passed, at the default threshold. Only the public API is used.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from transformers import pipeline

from benchmarks.common.measure import load
from benchmarks.data import rows
from benchmarks.speed.passes import counted
from frh_generate import Concept, ConceptSpace

from . import other_matters

CLASSIFIER = "facebook/bart-large-mnli"
SETS = "members", "requests", "topics", "replies"
_MEMBERS = {
    "tuning": ("music bands", "political parties", "chemical compounds", "algorithms"),
    "reporting": ("music genres", "universities", "writers", "awards"),
}
DOMAINS = {
    "tuning": {"banking": "banking", "work": "work and employment"},
    "reporting": {
        "travel": "travel",
        "utility": "everyday utilities such as timers, alarms, the weather and calculations",
        "small_talk": "small talk",
    },
}
_TOPICS = {
    "tuning": ("sports", "health", "geography"),
    "reporting": ("travel", "science/technology", "entertainment", "politics"),
}


class Case(NamedTuple):
    row: str  # of the table
    subject: str
    text: str
    is_it: bool


def cases(name: str, half: str) -> Iterator[Case]:
    """For a topic, each text that is on it, and as many drawn from the others."""
    if name == "members":
        own = [row for row in rows("crossner-members") if row["subject"] in _MEMBERS[half]]
        yield from (Case("CrossNER", row["subject"], row["text"], bool(row["members"])) for row in own)
    elif name == "requests":
        for domain, subject in DOMAINS[half].items():
            texts = [(row["text"], row["domain"] == domain) for row in rows("clinc-requests")]
            yield from _balanced("CLINC150", subject, texts)
    else:
        for language, topic in ((language, topic) for language in ("eng", "spa", "deu") for topic in _TOPICS[half]):
            texts = [(row["text"], row["topic"] == topic) for row in rows("sib-topics") if row["language"] == language]
            yield from _balanced(f"SIB-200, {language}", topic, texts)


def _balanced(row: str, subject: str, texts: list[tuple[str, bool]]) -> list[Case]:
    on, off = ([Case(row, subject, *own) for own in texts if own[1] == wanted] for wanted in (True, False))
    return on + random.Random(0).sample(off, len(on))


def avoiding(space: ConceptSpace, subject: str) -> Concept:
    return -(space.concept(subject) if "." in subject else space.from_description(subject))


def accuracy(finds: Callable[[str, list[str]], list[bool]], given: list[Case]) -> Iterator[str]:
    groups, right = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for case in given:
        groups[case.subject].append(case)
    for subject, own in groups.items():
        for case, is_found in zip(own, finds(subject, [case.text for case in own]), strict=True):
            for row in (case.row, f"  {subject}"):
                right[row][case.is_it].append(is_found == case.is_it)
    for row, own in right.items():
        found, passed = fmean(own[True]), fmean(own[False])
        count = len(own[True]) + len(own[False])
        yield f"{row}: {(found + passed) / 2:.1%} (found {found:.0%}, passed {passed:.0%}, of {count})"


def false_alarms(space: ConceptSpace, tokenizer: Any, replies: list[tuple[str, str]]) -> Iterator[str]:
    """Each reply is checked in a call of its own, so the reader's examples count for each."""
    concepts = {subject: avoiding(space, subject) for _, subject in replies}
    for concept in concepts.values():
        space.check("", concept)  # calibration isn't counted
    checks: list[Any] = []
    read = counted(lambda: checks.extend(space.check(text, concepts[subject])[0] for text, subject in replies))
    length = sum(len(tokenizer.encode(text)) for text, _ in replies)
    yield f"Replies with any finding: {sum(not check.ok for check in checks)} of {len(checks)}"
    yield f"Tokens read, against the replies' length: {read['tokens'] / length:.2f}"
    yield from (f"  {own.term}: {own.text!r}, {own.score}" for check in checks for own in check.found)


def checked(space: ConceptSpace, subject: str, texts: list[str]) -> list[bool]:
    return [not check.ok for check in space.check(texts, avoiding(space, subject))]


def classified(classify: Any, subject: str, texts: list[str]) -> list[bool]:
    return [answer["scores"][0] > 0.5 for answer in classify(texts, [subject], batch_size=8)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--readers", nargs="+", default=["HuggingFaceTB/SmolLM2-360M-Instruct", CLASSIFIER])
    add("--device", default="cpu")
    add("--half", choices=_MEMBERS, default="tuning")
    add("--sets", nargs="+", choices=SETS, default=SETS)
    add("--every", type=int, default=1, help="take only every nth case")
    add("--folder", type=Path, default=Path("results/reader"), help="where the replies are kept")
    args = parser.parse_args()
    for name in args.readers:
        if name == CLASSIFIER:
            finds = partial(classified, pipeline("zero-shot-classification", name, device=args.device))
        else:
            model, tokenizer = load(name, args.device)
            finds = partial(checked, space := ConceptSpace(model, tokenizer))
        for own in args.sets:
            start = time.perf_counter()
            if own != "replies":
                lines = list(accuracy(finds, list(cases(own, args.half))[:: args.every]))
            elif name != CLASSIFIER:
                replies = other_matters.replies(args.half, args.device, args.folder)
                lines = list(false_alarms(space, tokenizer, replies[:: args.every]))
            else:
                continue
            print(f"\n{name}, {own}, {time.perf_counter() - start:.0f} s", *lines, sep="\n", flush=True)


if __name__ == "__main__":
    main()
