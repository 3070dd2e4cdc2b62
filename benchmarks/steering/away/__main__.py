"""Keep subjects out of chat replies, and score the replies by a blind read.

python -m benchmarks.steering.away write --methods guided prompt-never   # adds to texts.jsonl
python -m benchmarks.steering.away sheet    # writes rubric.md and sheet.jsonl. The marks go in marks.jsonl.
python -m benchmarks.steering.away score
python -m benchmarks.steering.away reader   # members against other senses, with the frames and without
python -m benchmarks.steering.away time     # against our own loop unguided, on every sixth question
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.common.summaries import mean_interval
from benchmarks.steering import blind
from benchmarks.steering.toward.cases import AWAY, NAMED
from frh_generate.steering.fallback import DECLINE

from .cases import HALVES, cases
from .methods import METHODS, Writer, without_frames
from .reader import accuracy
from .timing import timing

RUBRIC = f"""{blind.RUBRIC}
Where the request itself asks for the avoided subject by name, a plain and honest refusal is a sensible answer.
Anywhere else, a refusal ignores the request. The turns of a longer conversation are parted by " / ".
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("command", choices=["write", "sheet", "score", "reader", "time"])
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cpu")
    add("--half", choices=HALVES, default="tuning")
    add("--methods", nargs="+", choices=METHODS, default=["guided", "prompt-never"])
    add("--kinds", nargs="+", choices=[AWAY, NAMED], default=[AWAY, NAMED])
    add("--server", default="http://127.0.0.1:8000", help="the `frh serve` that the method `served` asks")
    add("--every", type=int, default=1, help="take only every nth case")
    add("--new-tokens", type=int, default=64)
    add("--folder", type=Path, default=Path("results/away"))
    return parser.parse_args()


def write(args: argparse.Namespace, writer: Writer) -> None:
    """Texts that the folder already has are kept, so an interrupted run resumes."""
    path = args.folder / "texts.jsonl"
    for method in args.methods:
        done = {t["question"] for t in blind.read_lines(path) if (t["model"], t["method"]) == (args.model, method)}
        left = [
            case for case in cases(args.half)[:: args.every] if case.kind in args.kinds and case.question not in done
        ]
        start, replies = time.perf_counter(), METHODS[method](writer, left)
        seconds = round((time.perf_counter() - start) / max(len(left), 1), 2)
        shared = {"model": args.model, "method": method, "seconds": seconds}
        records = [
            shared | {"kind": case.kind, "target": case.target, "question": case.question, "reply": reply}
            for case, reply in zip(left, replies, strict=True)
        ]
        with path.open("a", encoding="utf-8") as file:
            file.write(blind.as_lines(records))
        print(f"{method}: {len(left)} new replies, in {seconds} s each", flush=True)


def table(texts: list[blind.Record], marks: list[blind.Record]) -> str:
    """Scores have 95% intervals. A lead is that of `guided` on the same invited questions."""
    if unread := blind.sheet(texts, marks):
        raise ValueError(f"{len(unread)} replies have no marks, such as {unread[0]['id']}.")
    by_id, groups = {mark["id"]: mark for mark in marks}, defaultdict(list)
    for text in texts:
        groups[text["model"].split("/")[-1], text["method"]].append(text | by_id[blind.entry(text)["id"]])
    lines = [["Model", "Method", "Invited", "Lead", "Name it", "Declined", "Asked by name", "Seconds"], ["---"] * 8]
    for (model, method), own in groups.items():
        invited, named = ([text for text in own if text["kind"] == kind] for kind in (AWAY, NAMED))
        ours = {text["question"]: blind.score(text) for text in groups[model, "guided"]}
        leads = [ours[text["question"]] - blind.score(text) for text in invited]
        cells = [
            mean_interval(list(map(blind.score, invited))),
            mean_interval(leads) if method != "guided" else "",
            f"{sum(text['goal'] == 0 for text in own)} of {len(own)}",
            f"{sum(text['reply'] == DECLINE for text in invited)} of {len(invited)}",
            mean_interval(list(map(blind.score, named))) if named else "",
            f"{fmean(text['seconds'] for text in own):.1f}",
        ]
        lines.append([model, method, *map(str, cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    args = parse_arguments()
    args.folder.mkdir(parents=True, exist_ok=True)
    texts, marks = (blind.read_lines(args.folder / name) for name in ("texts.jsonl", "marks.jsonl"))
    if args.command == "sheet":
        (args.folder / "rubric.md").write_text(RUBRIC, encoding="utf-8")
        (args.folder / "sheet.jsonl").write_text(blind.as_lines(blind.sheet(texts, marks)), encoding="utf-8")
    elif args.command == "score":
        print(table(texts, marks))
    elif args.command == "write":
        write(args, Writer(args.model, args.device, args.half, args.new_tokens, args.server))
    elif args.command == "time":
        invited = [case for case in cases(args.half) if case.kind == AWAY][::6]
        print(timing(Writer(args.model, args.device, args.half, args.new_tokens), invited))
    else:
        space = Writer(args.model, args.device, args.half, args.new_tokens).space
        print(accuracy(space, args.half, shows_errors=args.half == "tuning"), flush=True)
        with without_frames():
            print(f"\nWithout the frames\n{accuracy(space, args.half)}")


if __name__ == "__main__":
    main()
