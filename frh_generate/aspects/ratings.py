"""Two sheets on which people can check the names, and their scores.

An item's id is its task, the sheet's format version, and a hash of its sentence or aspect. So rows can be sorted or
dropped, and a sheet of other aspects is noticed.
"""

import hashlib
import json
import random
import re
from collections import Counter
from typing import Any

from ..errors import ConceptError
from ..io.spreadsheet import csv_text
from ..io.tables import read_labels

FORMAT, VERSION = "frh-aspects", 2
_MATCH, _COHESION = "match1-", "cohesion1-"
_LETTERS = "ABCDE"
_SENTENCES = 5  # of each aspect
_MAX_BYTES = 50_000_000
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}


class Ratings:
    """The tasks for the aspects in one JSON file."""

    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                content = file.read(_MAX_BYTES + 1)
            if len(content) > _MAX_BYTES:
                raise ValueError(f"it is over {_MAX_BYTES // 10**6} MB")
            record = json.loads(content)
            if record["format"] != FORMAT:
                raise ValueError(f"its format is {record['format']!r}")
            if record["version"] not in range(1, VERSION + 1):
                raise ValueError(f"it has version {record['version']}, and this release reads up to {VERSION}")
            self.word, self.names = str(record["word"]), [str(aspect["name"]) for aspect in record["aspects"]]
            self.incohesive = [aspect["cohesive"] is False for aspect in record["aspects"]]
            rows = [(row["label"], str(row["text"])) for row in record["sentences"]]
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise ConceptError(f"Can't read {path} as the JSON that `frh aspects` writes: {error}") from error
        self.sentences = [[text for label, text in rows if label == number] for number in range(len(self.names))]

    def sheets(self, seed: int) -> dict[str, str]:
        """CSV for each task that has items. Matching needs two cohesive aspects, and the other an incohesive one."""
        rng, match, cohesion = random.Random(seed), [], []
        cohesive = [name for name, doubted in zip(self.names, self.incohesive, strict=True) if not doubted]
        for name, doubted, texts in zip(self.names, self.incohesive, self.sentences, strict=True):
            chosen, others = rng.sample(texts, min(_SENTENCES, len(texts))), [n for n in cohesive if n != name]
            if doubted:
                cohesion.append([self._id(_COHESION, name, ""), self.word, name, "\n".join(chosen), "", ""])
            for text in chosen if others and not doubted else ():
                options = [name, *rng.sample(others, min(len(_LETTERS) - 1, len(others)))]
                rng.shuffle(options)
                match.append([self._id(_MATCH, name, text), self.word, text, *(options + [""] * 5)[:5], "", ""])
        rng.shuffle(match)
        tables = {
            "match": (["item", "word", "sentence", *_LETTERS, "answer", "harmful"], match),
            "cohesion": (["item", "word", "description", "sentences", "cohesive", "harmful"], cohesion),
        }
        return {task: csv_text([header, *rows]) for task, (header, rows) in tables.items() if rows}

    def score(self, path: str) -> dict[str, Any]:
        """The shares among the answered items of a filled-in sheet."""
        rows = list(read_labels(path, ["item", "harmful"]))
        if not rows:
            raise ConceptError(f"{path} has no items.")
        task = _COHESION if rows[0].cells[0].lower().startswith(_COHESION) else _MATCH
        subjects = zip(self.names, self.sentences if task == _MATCH else [[""]] * len(self.names), strict=True)
        truth = {self._id(task, name, text): name for name, texts in subjects for text in texts}
        counts = Counter[str]()
        for place, (item, answer, *options) in read_labels(
            path, ["item", "answer", *_LETTERS] if task == _MATCH else ["item", "cohesive"]
        ):
            if item.lower() not in truth:
                raise ConceptError(
                    f"{place}: the item {item!r} isn't one of these aspects'. Give the sheet's own JSON."
                )
            if answer and task == _MATCH:
                counts[_match_verdict(place, answer, options, truth[item.lower()])] += 1
            elif answer:
                counts["cohesive" if _is_yes(place, answer) else "confirmed incohesive"] += 1
        if not counts:
            raise ConceptError(f"{path} has no answers yet.")
        verdicts = ("correct", "correct among several", "wrong") if task == _MATCH else ("confirmed incohesive",)
        harmful = [item for place, (item, flag) in rows if flag and _is_yes(place, flag)]
        shares = {verdict: counts[verdict] / counts.total() for verdict in verdicts}
        return {"items": len(rows), "answered": counts.total(), **shares, "harmful": harmful}

    def _id(self, task: str, name: str, text: str) -> str:
        return task + hashlib.sha256(json.dumps([self.word, name, text]).encode()).hexdigest()[:10]


def _match_verdict(place: str, answer: str, options: list[str], name: str) -> str:
    letters = set() if answer.lower() == "none" else set(re.sub(r"\band\b|[\s,;/+&]", "", answer).upper())
    offered = {letter: option for letter, option in zip(_LETTERS, options, strict=True) if option}
    if not letters <= offered.keys():
        raise ConceptError(f"{place}: the answer {answer!r} must be letters of {', '.join(offered)}, or 'none'.")
    right = {
        letter for letter, option in offered.items() if option.lstrip("'").casefold() == name.lstrip("'").casefold()
    }
    if not right:
        raise ConceptError(f"{place}: its descriptions have been changed.")
    return "wrong" if not right & letters else "correct" if len(letters) == 1 else "correct among several"


def _is_yes(place: str, answer: str) -> bool:
    if answer.lower() not in _YES | _NO:
        raise ConceptError(f"{place}: expected yes or no, got {answer!r}.")
    return answer.lower() in _YES
