"""Time and memory of guided decoding against plain `generate` and our own loop unguided, measured side by side.

python -m benchmarks.speed.throughput
python -m benchmarks.speed.throughput --beside HEAD~1
python -m benchmarks.speed.throughput --cases paper cache-free --new-tokens 32
python -m benchmarks.speed.throughput --model random-70b --device cuda
"""

import argparse
import math
import os
import platform
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version as installed
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from benchmarks.common.measure import hardware, measure, reset_peak
from benchmarks.speed import random_awq
from benchmarks.speed.throughput_cases import DEFAULT, LISTS, Case, all_cases
from benchmarks.speed.throughput_prompts import prompts
from benchmarks.speed.throughput_report import Report, Result, Row
from benchmarks.speed.throughput_timers import Timer, Timing, beside
from frh_generate import Concept, ConceptSpace
from frh_generate.backends.hf.model.loading import awq_settings, choose_awq_kernel, kernel_names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name, a folder, or random-70b")
    add("--layers", type=int, default=80, help="layers of random-70b")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--dtype", choices=["float32", "float16", "bfloat16"], help="default: float16 on CUDA or random-70b")
    add("--backend", help="the kernel of a quantised model, such as marlin or gemm_triton")
    add("--concept", default="music.n.01")
    add("--avoid", default="dog.n.01", help="a subject that the prompts don't invite")
    add("--cases", nargs="+", choices=[*all_cases(1, 1), "all", "space"], help="space times only the ConceptSpace")
    add("--beside", metavar="COMMIT", help="time the package as it was at this git commit too, in turn")
    add("--repeats", type=int, help="timed runs of each case (default: 3, and 1 for the slow ones)")
    add("--prompt-tokens", type=int, default=128)
    add("--new-tokens", type=int, default=64)
    add("--out", type=Path, default=Path("results"), help="the folder for throughput.md, .json and .png")
    return parser.parse_args()


def load(args: argparse.Namespace) -> tuple[Any, Any]:
    half = args.device.startswith("cuda") or args.model == "random-70b"
    dtype = getattr(torch, args.dtype or ("float16" if half else "float32"))
    if args.model == "random-70b":
        model, tokenizer = random_awq.build(args.layers, args.device, args.backend, dtype)
    else:
        config = AutoConfig.from_pretrained(args.model)
        if awq_settings(config):
            choose_awq_kernel(config, args.device.startswith("cuda"), dtype, args.backend)
        model = AutoModelForCausalLM.from_pretrained(args.model, config=config, dtype=dtype, device_map=args.device)
        tokenizer = AutoTokenizer.from_pretrained(args.model)

    # A checkpoint's own settings may sample, penalise or turn the cache off.
    pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    eos = model.generation_config.eos_token_id
    model.generation_config = GenerationConfig(do_sample=False, use_cache=True, eos_token_id=eos, pad_token_id=pad)
    with torch.no_grad():  # also brings mapped weights and lazy kernels in before anything is measured
        if not model(prompts(tokenizer, 1, 8).to(model.device)).logits.isfinite().all():
            sys.exit(f"{args.model} gives non-finite logits in {dtype}.")
    return model, tokenizer


def describe(args: argparse.Namespace, model: Any) -> dict[str, str]:
    kernels = kernel_names(model)
    libraries = {"Python": platform.python_version(), "torch": torch.__version__}
    libraries |= {name: installed(name) for name in ["transformers", *(["gptqmodel"] if kernels else [])]}
    layers = f"{model.config.get_text_config().num_hidden_layers} layers"
    return {
        "model": ", ".join([args.model, layers, str(model.dtype).removeprefix("torch."), *kernels]),
        "hardware": hardware(model.device),
        "versions": ", ".join(f"{name} {number}" for name, number in libraries.items()),
        "concepts": f"toward {args.concept}, away from {args.avoid}",
    }


def measure_space(model: Any, tokenizer: Any, name: str) -> tuple[Concept, dict[str, float]]:
    """Build the space and one concept twice: with an empty disk cache, then with the cache that this left."""
    concepts = []

    def build() -> None:
        concepts.append(ConceptSpace(model, tokenizer).concept(name))

    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, FRH_CACHE=cache):
        first, cached = measure(build, model.device), measure(build, model.device)
    figures = {"first_seconds": first.seconds, "extra_bytes": first.extra_bytes, "cached_seconds": cached.seconds}
    return concepts[0], figures


def chosen_groups(args: argparse.Namespace) -> list[dict[str, Case]]:
    """The cases asked for, grouped by shape. Each group starts with the baselines that it is compared with."""
    names = args.cases or DEFAULT
    groups: dict[Case, dict[str, Case]] = {}
    for name, case in all_cases(args.prompt_tokens, args.new_tokens).items():
        if name in names or "all" in names:
            case = replace(case, repeats=args.repeats or case.repeats)
            groups.setdefault(case.baselines()["plain"], case.baselines())[name] = case
    return list(groups.values())


def interleave(
    group: dict[str, Case], timers: dict[str, Any], failures: dict[str, str]
) -> dict[str, dict[str, list[Timing]]]:
    """A warm-up of each case, then the cases and versions in turn, so that a drift in the machine's speed hits all."""
    timings: dict[str, dict[str, list[Timing]]] = {version: {name: [] for name in group} for version in timers}
    for turn, (name, case), (version, timer) in product(
        range(1 + group["plain"].repeats), group.items(), timers.items()
    ):
        try:
            if name in timings[version]:
                timings[version][name].append(timer(case, turn))
        except Exception as error:  # running out of memory in one case shouldn't cost the others
            traceback.print_exc()
            failures[f"{name} {version}".strip()] = f"{type(error).__name__}: {error}"
            del timings[version][name]
    return timings


def summarise(case: Case, timings: list[Timing], loaded_bytes: int) -> Result:
    seconds = [timing.seconds for timing in timings[1:]]
    # A guided case's warm-up counts, since later calls may reuse the buffers that it left.
    working = max(timing.extra_bytes for timing in (timings[1:] if case.entry == "plain" else timings))
    speed = case.batch * case.new_tokens * len(seconds) / sum(seconds)
    return Result(speed, seconds, timings[0].seconds, working, loaded_bytes + working)


def rows(group: dict[str, Case], version: str, timings: dict[str, list[Timing]], loaded_bytes: int) -> Iterator[Row]:
    results = {name: summarise(group[name], own, loaded_bytes) for name, own in timings.items()}
    if not ((plain := results.pop("plain", None)) and (own := results.pop("own loop", None))):
        return
    for name, guided in results.items():
        case = group[name]
        shortest = next((results[other] for other in results if group[other] == replace(case, words=LISTS[0])), None)
        turns = zip(timings[name][1:], timings["plain"][1:], strict=True)
        same = [a == b for ours, theirs in turns for a, b in zip(ours.tokens, theirs.tokens, strict=True)]
        yield Row(
            name=f"{name} {version}".strip(),
            entry=case.entry if case.entry == "bad-words" else f"{case.entry}, {case.rule}, k={case.k}",
            shape=f"{case.batch} × ({case.prompt_tokens} + {case.new_tokens})",
            guided=guided,
            plain=plain,
            time_ratio=plain.tokens_per_second / guided.tokens_per_second,
            own_loop_ratio=own.tokens_per_second / guided.tokens_per_second,
            list_ratio=shortest.tokens_per_second / guided.tokens_per_second if shortest else None,
            unchanged=f"{sum(same)} of {len(same)}",
            memory_ratio=guided.peak_bytes / plain.peak_bytes if plain.peak_bytes else math.nan,
        )


def serve() -> None:
    args = parse_arguments()
    Timer(*load(args), args.concept, args.avoid).serve()


def main() -> None:
    args = parse_arguments()
    model, tokenizer = load(args)
    report = Report(describe(args, model), measure_space(model, tokenizer, args.concept)[1])
    print(report.preamble(), flush=True)
    report.write(args.out)

    with ExitStack() as stack:
        timers: dict[str, Any] = {"": Timer(model, tokenizer, args.concept, args.avoid)}
        timers |= {f"at {args.beside}": stack.enter_context(beside(args.beside))} if args.beside else {}
        groups = chosen_groups(args)
        for timer, away in product(timers.values(), (False, True)) if groups else ():
            timer(Case("strategy", 64, 2, away=away), 1)  # what is compiled once belongs to no one case
        loaded_bytes = reset_peak(model.device)
        for group in groups:
            for version, timings in interleave(group, timers, report.failures).items():
                for row in rows(group, version, timings, loaded_bytes):
                    report.rows.append(row)
                    print(row.markdown(), flush=True)
            report.write(args.out)
    if report.failures:
        sys.exit("\n".join(f"FAILED {name}: {error}" for name, error in report.failures.items()))


if __name__ == "__main__":
    main()
