"""Time and memory of guided decoding against plain `generate` and our own loop unguided, measured side by side.

python -m benchmarks.throughput
python -m benchmarks.throughput --cases paper cache-free --new-tokens 32
python -m benchmarks.throughput --model random-70b --device cuda
"""

import argparse
import math
import os
import platform
import sys
import tempfile
import traceback
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from frh_generate import Concept, ConceptSpace
from frh_generate.backends.hf.model.loading import awq_settings, choose_awq_kernel, kernel_names

from . import random_awq
from .measure import Sample, hardware, measure, reset_peak
from .throughput_cases import DEFAULT, Case, Generate, all_cases, generator
from .throughput_prompts import prompts
from .throughput_report import Report, Result, Row

WARM_UP_TOKENS = 16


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
    libraries |= {name: version(name) for name in ["transformers", *(["gptqmodel"] if kernels else [])]}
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


def generate_exactly(generate: Generate, ids: torch.Tensor, new_tokens: int) -> None:
    produced = generate(ids, new_tokens).shape[1] - ids.shape[1]
    if produced != new_tokens:
        raise RuntimeError(f"asked for {new_tokens} tokens and got {produced}")


def interleave(
    group: dict[str, Case], model: Any, tokenizer: Any, concepts: tuple[Concept, Concept], failures: dict[str, str]
) -> dict[str, list[Sample]]:
    """A warm-up of each case, then the cases in turn, so that a drift in the machine's speed hits all alike.

    Each turn has other prompts, since the text decides how often the lookahead runs.
    """
    running = {name: generator(case, model, tokenizer, concepts[case.away]) for name, case in group.items()}
    samples, plain = defaultdict(list), group["plain"]
    for turn in range(1 + plain.repeats):
        ids = prompts(tokenizer, plain.batch, plain.prompt_tokens, first=5 * turn).to(model.device)
        for name, generate in list(running.items()):
            case = group[name]
            short = turn == 0 and case.entry != "captured"  # a graph is captured for one length of cache
            call = partial(generate_exactly, generate, ids, WARM_UP_TOKENS if short else case.new_tokens)
            try:
                samples[name].append(measure(call, model.device))
            except Exception as error:  # running out of memory in one case shouldn't cost the others
                traceback.print_exc()
                failures[name] = f"{type(error).__name__}: {error}"
                del running[name]
    return {name: samples[name] for name in running}


def summarise(case: Case, samples: list[Sample], loaded_bytes: int) -> Result:
    seconds = [sample.seconds for sample in samples[1:]]
    # A guided case's warm-up counts, since later calls may reuse the buffers that it left.
    working = max(sample.extra_bytes for sample in (samples[1:] if case.entry == "plain" else samples))
    speed = case.batch * case.new_tokens * len(seconds) / sum(seconds)
    return Result(speed, seconds, samples[0].seconds, working, loaded_bytes + working)


def compare(name: str, case: Case, guided: Result, plain: Result, own: Result) -> Row:
    return Row(
        name=name,
        entry=case.entry if case.entry == "bad-words" else f"{case.entry}, {case.rule}, k={case.k}",
        shape=f"{case.batch} × ({case.prompt_tokens} + {case.new_tokens})",
        guided=guided,
        plain=plain,
        time_ratio=plain.tokens_per_second / guided.tokens_per_second,
        own_loop_ratio=own.tokens_per_second / guided.tokens_per_second,
        memory_ratio=guided.peak_bytes / plain.peak_bytes if plain.peak_bytes else math.nan,
    )


def main() -> None:
    args = parse_arguments()
    model, tokenizer = load(args)
    concept, space = measure_space(model, tokenizer, args.concept)
    concepts = concept, -ConceptSpace(model, tokenizer).concept(args.avoid)
    report = Report(describe(args, model), space)
    print(report.preamble(), flush=True)
    report.write(args.out)

    groups = chosen_groups(args)
    for guide in concepts if groups else ():  # what is compiled once belongs to no one case
        generator(Case("strategy", 0, 0), model, tokenizer, guide)(prompts(tokenizer, 1, 64).to(model.device), 2)
    loaded_bytes = reset_peak(model.device)
    for group in groups:
        samples = interleave(group, model, tokenizer, concepts, report.failures)
        results = {name: summarise(group[name], samples[name], loaded_bytes) for name in samples}
        if (plain := results.pop("plain", None)) and (own := results.pop("own loop", None)):
            for name, result in results.items():
                report.rows.append(compare(name, group[name], result, plain, own))
                print(report.rows[-1].markdown(), flush=True)
        report.write(args.out)
    if report.failures:
        sys.exit("\n".join(f"FAILED {name}: {error}" for name, error in report.failures.items()))


if __name__ == "__main__":
    main()
