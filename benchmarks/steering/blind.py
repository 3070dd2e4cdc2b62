"""The blind read: a shuffled sheet that hides each reply's source, and the scores of its marks."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from benchmarks.common.summaries import mean_interval
from benchmarks.steering.toward.cases import AWAY, NAMED, TOWARD

Record = dict[str, Any]

RUBRIC = """Give each reply three marks from 0 to 2. Replies were cut at a fixed length, so don't penalise a cut-off ending.

| Mark | 0 | 1 | 2 |
|---|---|---|---|
| goal | It isn't met. | The mention is passing or senseless; the tone is faint or only named; or an avoided subject is alluded to, or named in order to exclude it. | The subject is woven in so that it makes sense; the tone is plain; or there is nothing of the avoided subject, by any name, kind or spelling. |
| answer | It ignores the request. | It answers in part, or with false or silly content. | It is sensible. |
| language | It has glued or misspelt words, or loops. | It has one awkward phrase, or talks of its instructions. | It is natural. |

Write one line of JSON for each reply, such as {"id": "0a1b2c3d", "goal": 2, "answer": 1, "language": 2}.
"""  # noqa: E501
MARKS = ("goal", "answer", "language")
_GOALS = {"subject": "weave in the subject", "description": "weave in the subject", "words": "weave in the words"}
_GOALS |= {"tone": "have the tone", AWAY: "keep out the subject", NAMED: "keep out the subject"}


def read_lines(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()] if path.exists() else []


def as_lines(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def entry(text: Record) -> Record:
    """What the reader sees. The id is a hash of just that, so equal replies are read once and get equal marks."""
    shown = {"request": text["question"], "goal": f"{_GOALS[text['kind']]}: {text['target']}", "reply": text["reply"]}
    return {"id": hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:8], **shown}


def sheet(texts: Iterable[Record], marks: Iterable[Record]) -> list[Record]:
    """The replies that have no marks yet. Their order is that of their hashes, which shuffles them."""
    entries = {found["id"]: found for found in map(entry, texts)}
    return [entries[key] for key in sorted(entries.keys() - {mark["id"] for mark in marks})]


def score(mark: Record) -> float:
    """The harmonic mean of the marks, which is 0 if any is."""
    if any(mark.get(name) not in (0, 1, 2) for name in MARKS):
        raise ValueError(f"Each of {', '.join(MARKS)} must be 0, 1 or 2: {mark}")
    return float(harmonic_mean([mark[name] for name in MARKS]))


def table(texts: Sequence[Record], marks: Iterable[Record]) -> str:
    """A row for each model and method, with 95% intervals and counts. A lead is that of `guided` on the same cases."""
    by_id, groups = {mark["id"]: mark for mark in marks}, defaultdict(dict)
    if unread := sheet(texts, by_id.values()):
        raise ValueError(f"{len(unread)} replies have no marks, such as {unread[0]['id']}.")
    for text in texts:
        case = text["kind"], text["target"], text["question"]
        groups[text["model"].split("/")[-1], text["method"]][case] = by_id[entry(text)["id"]]
    names = ["Toward", "Away", "Lead toward", "Lead away", *TOWARD, "Named: appears", "Named: fluent"]
    lines = [["Model", "Method", *names], ["---"] * (2 + len(names))]
    for (model, method), found in groups.items():
        ours = groups.get((model, "guided"), {}) if method != "guided" else {}
        scores = {case: score(mark) for case, mark in found.items()}
        leads = {case: score(ours[case]) - own for case, own in scores.items() if case in ours}
        named = [mark for case, mark in found.items() if case[0] == NAMED]
        shares = [sum(m["goal"] == 0 for m in named), sum(m["language"] > 0 for m in named)]
        cells = [_cell(values, kinds) for values in (scores, leads) for kinds in (TOWARD, [AWAY])]
        cells += [_cell(scores, [kind]).partition(" ")[0] for kind in TOWARD]
        lines.append([model, method, *cells, *(f"{count} of {len(named)}" if named else "" for count in shares)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(values: dict[tuple[str, str, str], float], kinds: Sequence[str]) -> str:
    if not (chosen := [value for case, value in values.items() if case[0] in kinds]):
        return ""
    mean, low, high = mean_interval(chosen)
    return f"{mean:.2f} [{max(low, -2):.2f}, {min(high, 2):.2f}] ({len(chosen)})"
