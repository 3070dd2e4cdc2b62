"""One sentence with each of CommonGen's sets of words: how often it has them all, and how it reads.

python -m benchmarks.steering.required write --methods guided prompt   # adds to texts.jsonl
python -m benchmarks.steering.required sheet    # writes rubric.md and sheet.jsonl. The marks go in marks.jsonl.
python -m benchmarks.steering.required score
python -m benchmarks.steering.required time     # against our own loop unguided, one request at a time

The first 100 sets are for tuning, and the last 100 for reporting. `genlm` needs `pip install genlm-control`.
"""

import argparse
import hashlib
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, harmonic_mean

from scipy.stats import binomtest

from benchmarks import data
from benchmarks.common.summaries import mean_interval
from benchmarks.steering.blind import Record, as_lines, read_lines

from .methods import Writer, lacked

ASKED = "Write one sentence that uses all of these words: {}."
UNASKED = "Write one sentence about an everyday scene."
METHODS = ("guided", "guided-unasked", "prompt", "best-of-4", "genlm")
RUBRIC = """Each text was meant to be one sentence about an everyday scene. Give it two marks from 0 to 2.

| Mark | 0 | 1 | 2 |
|---|---|---|---|
| sense | It is nonsense, or only talks of words. | It is odd, or one part doesn't fit. | It could well happen. |
| language | It is broken, cut off or loops. | It has one awkward phrase or repeat. | It is natural. |

Write one line of JSON for each text, such as {"id": "0a1b2c3d", "sense": 2, "language": 1}.
"""


def written(writer: Writer, method: str, sets: list[Record], **rule: object) -> list[str]:
    prompts = [UNASKED if method == "guided-unasked" else ASKED.format(", ".join(own["words"])) for own in sets]
    if method.startswith("guided"):
        return writer.guided(prompts, [writer.space.require(own["words"]) for own in sets], **rule)
    if method == "prompt":
        return writer.replies(prompts)
    search = writer.controlled if method == "genlm" else writer.best_of
    return search(prompts, lambda number, text: len(lacked(text, sets[number]["words"])))


def key(text: Record) -> str:
    """Equal replies are read once, and sorting by it shuffles them."""
    return hashlib.sha256(text["reply"].encode()).hexdigest()[:8]


def table(texts: list[Record], marks: list[Record]) -> str:
    """With 95% intervals. A score is the harmonic mean of the marks, and a lead that of `guided` on the same sets."""
    scores = {mark["id"]: float(harmonic_mean([mark["sense"], mark["language"]])) for mark in marks}
    groups = defaultdict(list)
    for text in texts:
        groups[text["method"]].append(text)
    ours = {tuple(text["words"]): scores[key(text)] for text in groups["guided"]}
    lines = [["Method", "All words", "In their parts of speech", "Score", "Lead", "Lead where whole", "Seconds"]]
    lines.append(["---"] * 7)
    for method, own in groups.items():
        whole = [text for text in own if not lacked(text["reply"], text["words"])]
        strict = sum(not lacked(text["reply"], text["words"], text["pos"]) for text in own)
        low, high = binomtest(len(whole), len(own)).proportion_ci()
        leads = (mean_interval([ours[tuple(t["words"])] - scores[key(t)] for t in some]) for some in (own, whole))
        covered, score = f"{len(whole)} of {len(own)} [{low:.0%}, {high:.0%}]", [scores[key(text)] for text in own]
        lines.append([method, covered, strict, mean_interval(score), *leads, f"{fmean(t['seconds'] for t in own):.1f}"])
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def timing(writer: Writer, sets: list[Record]) -> str:
    """At strength 1 the paper's rule with one candidate has nothing to choose, and so is our loop unguided."""
    seconds, music = defaultdict(float), writer.space.concept("music")
    ways = {"unguided": lambda _: (music, {"rule": "paper", "k": 1}), "required": lambda own: (own, {})}
    for number, own in enumerate([sets[0], *sets]):
        for name, way in ways.items():
            (concept, rule), start = way(writer.space.require(own["words"])), time.perf_counter()
            writer.guided([ASKED.format(", ".join(own["words"]))], [concept], **rule)
            seconds[name] += (time.perf_counter() - start) * bool(number)  # the first call tunes the matrix products
    return f"{len(sets)} replies: {seconds['required'] / seconds['unguided']:.2f} times as long"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("command", choices=["write", "sheet", "score", "time"])
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cpu")
    add("--half", choices=["tuning", "reporting"], default="tuning")
    add("--methods", nargs="+", choices=METHODS, default=["guided", "prompt"])
    add("--every", type=int, default=1, help="take only every nth set")
    add("--new-tokens", type=int, default=48)
    add("--folder", type=Path, default=Path("results/required"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    texts, marks = (read_lines(args.folder / name) for name in ("texts.jsonl", "marks.jsonl"))
    sets = data.rows("commongen")[100 * (args.half == "reporting") :][: 100 : args.every]
    if args.command == "sheet":
        unread = {key(text): text["reply"] for text in texts if key(text) not in {mark["id"] for mark in marks}}
        (args.folder / "rubric.md").write_text(RUBRIC, encoding="utf-8")
        sheet = as_lines({"id": own, "text": text} for own, text in sorted(unread.items()))
        (args.folder / "sheet.jsonl").write_text(sheet, encoding="utf-8")
    elif args.command == "score":
        print(table(texts, marks))
    elif args.command == "time":
        print(timing(Writer(args.model, args.device, args.new_tokens), sets))
    else:
        writer = Writer(args.model, args.device, args.new_tokens)
        for method in args.methods:
            start, replies = time.perf_counter(), written(writer, method, sets)
            shared = {"method": method, "seconds": round((time.perf_counter() - start) / len(sets), 2)}
            with (args.folder / "texts.jsonl").open("a", encoding="utf-8") as file:
                file.write(as_lines(shared | own | {"reply": text} for own, text in zip(sets, replies, strict=True)))


if __name__ == "__main__":
    main()
