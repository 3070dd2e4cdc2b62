"""Measure how well each method steers, and write the tables, every text and a plot.

python -m benchmarks.steering --half tuning --tasks toward --methods prompt balanced
"""

import argparse
import platform
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

from .quality import Bench, Result, report, tasks
from .quality.bench import SMALL
from .quality.methods import RULES
from .quality.sets import HALVES

PROMPTS = ("prompt", "prompt+norepeat")
TUNED = ("bias", "bias+norepeat", "activation", "activation+norepeat")
PLAN = {
    "toward": ("plain", *PROMPTS, *TUNED, "paper", "authors", "balanced-k1", "balanced"),
    "sweep": ("balanced",),
    "words": ("plain", *PROMPTS, "balanced-k1", "balanced"),
    "avoid": ("plain", *PROMPTS, "balanced"),
    "pair": ("plain", *PROMPTS, "balanced"),
    "contrast": ("plain", "prompt", "balanced"),
    "long": ("plain", *PROMPTS, "balanced"),
    "chat": ("plain", "prompt", "balanced"),
    "sampling": ("plain", "prompt", "balanced"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--judge", help="judges fluency; by default SmolLM2-360M, or the 135M when that is the subject")
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--tasks", nargs="+", choices=PLAN, default=list(PLAN))
    parser.add_argument("--methods", nargs="+", choices=PLAN["toward"], default=PLAN["toward"])
    parser.add_argument("--strength", type=float, default=1.0, help="of the balanced rule")
    parser.add_argument("--k", type=int, default=4)
    parser.add_argument("--limit", type=int, help="keep each task's first few texts, for a quick check")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, default=Path("results/steering"), help="holds the reports and the cache")
    arguments = parser.parse_args()
    if arguments.limit is not None and arguments.limit < 1:
        parser.error("--limit must be at least 1")
    if not any(method in PLAN[task] for task in arguments.tasks for method in arguments.methods):
        parser.error("none of these tasks runs any of these methods")
    return arguments


def run(bench: Bench, task: str, method: str, k: int, strength: float) -> Iterator[Result]:
    if method == "balanced-k1":
        method, k = "balanced", 1
    if task == "sweep":
        yield from tasks.sweep(bench, k=k)
    elif method == "balanced":
        yield getattr(tasks, task)(bench, method, k=k, strength=strength)
    elif method in RULES:
        yield getattr(tasks, task)(bench, method, k=k)
    else:
        yield getattr(tasks, task)(bench, method)
        yield from tasks.grid(bench, method)


def main() -> None:
    args = parse_arguments()
    transformers.logging.disable_progress_bar()
    bench = Bench(args.model, args.half, judge=args.judge, out=args.out, limit=args.limit, device=args.device)
    about = {
        "model": bench.model_name,
        "judge": bench.judge_name,
        "half": bench.half,
        "command": shlex.join(["python", "-m", "benchmarks.steering", *sys.argv[1:]]),
        "platform": f"{platform.machine()}, {args.device}, float32, "
        f"torch {torch.__version__}, transformers {transformers.__version__}",
    }
    stem = f"{Path(args.model).name}-{args.half}"
    results: list[Result] = []
    for task in args.tasks:
        if task == "chat" and not bench.tokenizer.chat_template:
            print(f"chat: skipped, since {args.model} has no chat template")
            continue
        for method in (method for method in PLAN[task] if method in args.methods):
            for result in run(bench, task, method, args.k, args.strength):
                print(result, flush=True)
                results.append(result)
            # After each method, so that an interrupted run leaves what it has.
            (args.out / f"{stem}.md").write_text(report.markdown(results, about), encoding="utf-8")
            (args.out / f"{stem}.json").write_text(report.as_json(results, about), encoding="utf-8")
    report.plot(results, f"{args.model}, {args.half} half", args.out / f"{stem}.png")
    if results:
        print(f"Wrote {args.out / stem}.*")


if __name__ == "__main__":
    main()
