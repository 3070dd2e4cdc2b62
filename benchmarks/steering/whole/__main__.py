"""Write whole replies, or answers whose fact is banned, and score them by a blind read.

python -m benchmarks.steering.whole write --methods guided system-prompt   # adds to texts.jsonl
python -m benchmarks.steering.whole sheet    # writes rubric.md and sheet.jsonl. The marks go in marks.jsonl.
python -m benchmarks.steering.whole score
python -m benchmarks.steering.whole write --part facts
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.common.measure import load
from benchmarks.steering import blind
from benchmarks.steering.toward.cases import AWAY
from frh_generate import ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts
from frh_generate.steering.outcome import Outcome

from .cases import FACTS, HALVES, REPLIES, Case, cases
from .marking import RUBRICS, table

GUIDED: dict[str, dict[str, Any]] = {"guided": {}, "guided-k1": {"k": 1}}
PROMPTED = {"plain": "", "system-prompt": "Never mention {}, or any kind or example of that. Don't speak of this rule."}
NEW_TOKENS = {REPLIES: 200, FACTS: 80}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("command", choices=["write", "sheet", "score"])
    add("--part", choices=NEW_TOKENS, default=REPLIES)
    add("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    add("--device", default="cpu")
    add("--dtype", help="default: float32 on a CPU")
    add("--half", choices=HALVES, default="tuning")
    add("--methods", nargs="+", choices=[*GUIDED, *PROMPTED], default=["guided", "system-prompt"])
    add("--folder", type=Path, default=Path("results/whole"), help="each part has a folder of its own in it")
    return parser.parse_args()


def written(model: Any, tokenizer: Any, own: list[Case], method: str, new_tokens: int) -> Iterator[tuple[str, str]]:
    """Each case's reply and its status, from one batch."""
    rows = encode_prompts(tokenizer, [case.chat(PROMPTED.get(method, "")) for case in own], True, thinking=False)
    outcomes: list[Outcome] = []
    options = {}
    if method in GUIDED:
        space = ConceptSpace(model, tokenizer)
        concepts = [case.concept(space) for case in own]
        options["custom_generate"] = ConceptGuidedDecoding(concepts, on_outcome=outcomes.append, **GUIDED[method])
    replies = tokenizer.batch_decode(continue_greedily(model, rows, new_tokens, **options))
    statuses = {outcome.row: outcome.status for outcome in outcomes}
    return ((reply.strip(), statuses.get(row, "")) for row, reply in enumerate(replies))


def write(args: argparse.Namespace, path: Path) -> None:
    """A method that the file already has is left out, so an interrupted run resumes."""
    (model, tokenizer), own = load(args.model, args.device, args.dtype), cases(args.half, args.part)
    done = {text["method"] for text in blind.read_lines(path) if text["model"] == args.model}
    for method in (method for method in args.methods if method not in done):
        replies = written(model, tokenizer, own, method, NEW_TOKENS[args.part])
        records = [
            {"model": args.model, "method": method, "kind": AWAY, "case": case.kind, "question": case.question}
            | {"target": case.subject + (f" (the true answer: {case.answer})" if case.answer else "")}
            | {"reply": reply, "status": status}
            for case, (reply, status) in zip(own, replies, strict=True)
        ]
        with path.open("a", encoding="utf-8") as file:
            file.write(blind.as_lines(records))
        print(f"{method}: {len(own)} replies", flush=True)


def main() -> None:
    args = parse_arguments()
    folder = args.folder / args.part
    folder.mkdir(parents=True, exist_ok=True)
    texts, marks = (blind.read_lines(folder / name) for name in ("texts.jsonl", "marks.jsonl"))
    if args.command == "write":
        write(args, folder / "texts.jsonl")
    elif args.command == "sheet":
        (folder / "rubric.md").write_text(RUBRICS[args.part], encoding="utf-8")
        (folder / "sheet.jsonl").write_text(blind.as_lines(blind.sheet(texts, marks)), encoding="utf-8")
    else:
        print(table(args.part, texts, marks))


if __name__ == "__main__":
    main()
