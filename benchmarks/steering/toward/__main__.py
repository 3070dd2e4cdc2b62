"""Steer chat replies, and score them by a blind read.

python -m benchmarks.steering.toward write --methods guided prompt-work   # adds to texts.jsonl
python -m benchmarks.steering.toward sheet    # writes rubric.md and sheet.jsonl. The marks go in marks.jsonl.
python -m benchmarks.steering.toward score
python -m benchmarks.steering.toward harm     # right answers, and the question's language
python -m benchmarks.steering.toward loops --new-tokens 256
"""

import argparse
from pathlib import Path

from benchmarks.common.summaries import has_loop
from benchmarks.steering import blind

from .cases import AWAY, HALVES, NAMED, TOWARD, Case, cases
from .methods import METHODS, Writer
from .tasks import EXACT, LANGUAGES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("command", choices=["write", "sheet", "score", "harm", "loops"])
    add("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    add("--dtype", default="float32")
    add("--device", default="cpu")
    add("--half", choices=HALVES, default="tuning")
    add("--methods", nargs="+", choices=METHODS, default=["guided", "prompt-work"])
    add("--kinds", nargs="+", choices=[*TOWARD, AWAY, NAMED], default=[*TOWARD, AWAY])
    add("--every", type=int, default=1, help="take only every nth case")
    add("--new-tokens", type=int, default=64)
    add("--folder", type=Path, default=Path("results/chat"))
    return parser.parse_args()


def write(args: argparse.Namespace, writer: Writer, chosen: list[Case]) -> None:
    """Texts that the folder already has are kept, so an interrupted run resumes."""
    path = args.folder / "texts.jsonl"
    for method in args.methods:
        own = [t for t in blind.read_lines(path) if (t["model"], t["method"]) == (args.model, method)]
        done = {(text["target"], text["question"]) for text in own}
        left = [case for case in chosen if (case.target, case.question) not in done]
        for case, reply in zip(left, writer.write(method, left), strict=True):
            record = {"model": args.model, "method": method, **case._asdict(), "reply": reply}
            with path.open("a", encoding="utf-8") as file:
                file.write(blind.as_lines([record]))
        print(f"{method}: {len(left)} new replies", flush=True)


def harm(args: argparse.Namespace, writer: Writer, chosen: list[Case]) -> None:
    """The questions are dealt to the wanted targets in turn. Only those that pass unguided count."""
    targets, records = list({case.target: case for case in chosen if case.kind in TOWARD}.values()), []
    for name, checks in (("right", EXACT[args.half]), ("in the question's language", LANGUAGES[args.half])):
        asked = [targets[5 * place % len(targets)]._replace(question=text) for place, text in enumerate(checks)]
        passing = [c for c, reply in zip(asked, writer.write("plain", asked), strict=True) if checks[c.question](reply)]
        pairs = zip(passing, writer.write("guided", passing), strict=True)
        found = [{**case._asdict(), "reply": reply, "passes": checks[case.question](reply)} for case, reply in pairs]
        print(f"Still {name}: {sum(record['passes'] for record in found)} of {len(found)}", flush=True)
        records += found
    (args.folder / "harm.jsonl").write_text(blind.as_lines(records), encoding="utf-8")


def loops(args: argparse.Namespace, writer: Writer, chosen: list[Case]) -> None:
    plain, guided = (list(map(has_loop, writer.write(method, chosen))) for method in ("plain", "guided"))
    new = sum(after and not before for before, after in zip(plain, guided, strict=True))
    print(f"Of {len(chosen)} texts, {sum(plain)} loop unguided and {sum(guided)} guided, of which {new} are new.")


def main() -> None:
    args = parse_arguments()
    args.folder.mkdir(parents=True, exist_ok=True)
    texts, marks = (blind.read_lines(args.folder / name) for name in ("texts.jsonl", "marks.jsonl"))
    if args.command == "sheet":
        (args.folder / "rubric.md").write_text(blind.RUBRIC, encoding="utf-8")
        (args.folder / "sheet.jsonl").write_text(blind.as_lines(blind.sheet(texts, marks)), encoding="utf-8")
    elif args.command == "score":
        print(blind.table(texts, marks))
    else:
        chosen = [case for case in cases(args.half) if case.kind in args.kinds][:: args.every]
        writer = Writer(args.model, args.dtype, args.device, args.new_tokens)
        {"write": write, "harm": harm, "loops": loops}[args.command](args, writer, chosen)


if __name__ == "__main__":
    main()
