"""The passes, tokens and time of 24 whole replies with an avoided subject, against plain `generate`.

python -m benchmarks.speed.passes
python -m benchmarks.speed.passes --beside ../older-checkout    # the same for that package, in the same run

A pass is a call of the model's embedding. Only the public API is used, so any release can be measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F

from benchmarks.common.measure import hardware, load
from frh_generate import Concept, ConceptGuidedDecoding, ConceptGuidedLogitsProcessor, ConceptSpace

from .whole_replies import CASES

PARTS = "calibration", "batch", "single", "processor"
_EVERY = 4  # of the cases, for those that are written one at a time


def counted(work: Callable[[], object]) -> dict[str, float]:
    sizes, embedding = [], F.embedding
    with patch.object(F, "embedding", lambda ids, *rest: sizes.append(ids.numel()) or embedding(ids, *rest)):
        start = time.perf_counter()
        work()
    return {"passes": len(sizes), "tokens": sum(sizes), "seconds": round(time.perf_counter() - start, 1)}


class Bench:
    def __init__(self, name: str, device: str, new_tokens: int) -> None:
        self.model, self._tokenizer = load(name, device)
        self._tokenizer.padding_side, self._new_tokens = "left", new_tokens
        self._space = ConceptSpace(self.model, self._tokenizer)
        self.concepts = {
            kind: [self._avoiding(getattr(case, kind)) for case in CASES] for kind in ("absent", "invited")
        }

    def write(self, rows: range, kind: str | None, is_processor: bool = False, new_tokens: int = 0) -> list[str]:
        chats = [[{"role": "user", "content": CASES[row].request}] for row in rows]
        inputs = self._tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", enable_thinking=False
        ).to(self.model.device)
        options: dict[str, Any] = {"max_new_tokens": new_tokens or self._new_tokens, "do_sample": False}
        if kind and is_processor:
            guide = [self.concepts[kind][row] for row in rows]
            options["logits_processor"] = [ConceptGuidedLogitsProcessor(self.model, guide)]
        elif kind:
            options["custom_generate"] = ConceptGuidedDecoding([self.concepts[kind][row] for row in rows])
        output = self.model.generate(**inputs, **options)[:, inputs["input_ids"].shape[1] :]
        return self._tokenizer.batch_decode(output, skip_special_tokens=True)

    def calibrate(self, kind: str) -> dict[str, float]:
        """All that a first call with one new token takes beyond a second one."""
        first, second = (counted(lambda: self.write(range(len(CASES)), kind, new_tokens=1)) for _ in range(2))
        return {name: round(first[name] - second[name], 1) for name in first}

    def _avoiding(self, subject: str) -> Concept:
        return -(self._space.from_description(subject) if " " in subject else self._space.concept(subject))


def measure(args: argparse.Namespace) -> dict[str, Any]:
    bench, everything = Bench(args.model, args.device, args.new_tokens), range(len(CASES))
    found = {"calibration": bench.calibrate("invited")}
    bench.calibrate("absent")
    singles = [range(row, row + 1) for row in everything[::_EVERY]]
    ways = {
        "batch": lambda kind: bench.write(everything, kind),
        "single": lambda kind: [bench.write(rows, kind) for rows in singles],
        "processor": lambda kind: [bench.write(rows, kind, is_processor=True) for rows in singles],
    }
    for part in (part for part in args.parts if part in ways):
        for kind in (None, "absent", "invited"):
            found[f"{part}, {kind or 'plain'}"] = counted(lambda: ways[part](kind))  # noqa: B023
    return found


def in_new_process(args: argparse.Namespace, package: Path, cache: str, parts: list[str]) -> dict[str, Any]:
    """The package is that of another checkout, and the benchmark is this one."""
    code = f"import sys; sys.path.insert(0, {str(package)!r}); import frh_generate; del sys.path[0]; "
    code += "from benchmarks.speed.passes import main; main()"
    options = "--model", args.model, "--device", args.device, "--new-tokens", str(args.new_tokens), "--parts", *parts
    command = [sys.executable, "-c", code, "--here", *options]
    output = subprocess.run(command, env=os.environ | {"FRH_CACHE": cache}, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def table(found: dict[str, Any]) -> str:
    lines = ["| Work | Passes | Tokens | Seconds | Passes ÷ plain | Time ÷ plain |", "|---|--:|--:|--:|--:|--:|"]
    for name, own in found.items():
        plain = found.get(f"{name.partition(',')[0]}, plain")
        ratios = [f"{own[key] / plain[key]:.2f}" if plain else "" for key in ("passes", "seconds")]
        lines.append(f"| {name} | {own['passes']:,} | {own['tokens']:,} | {own['seconds']} | {' | '.join(ratios)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cpu")
    add("--new-tokens", type=int, default=160)
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--beside", type=Path, help="a folder with another release's frh_generate/")
    add("--here", action="store_true", help="measure in this process, with the usual cache, and print JSON")
    args = parser.parse_args()
    if args.here:
        return print(json.dumps(measure(args)))
    print(hardware(torch.device(args.device)))
    for package in filter(None, (Path(__file__).parents[2], args.beside)):
        with tempfile.TemporaryDirectory() as cache:
            found = in_new_process(args, package.resolve(), cache, args.parts)
            later = in_new_process(args, package.resolve(), cache, ["calibration"])["calibration"]
        print(f"\n{package}\n{table({'calibration in a later process': later} | found)}", flush=True)


if __name__ == "__main__":
    main()
