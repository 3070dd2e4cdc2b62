"""The GPU tests, then the speed and memory of a random AWQ model of Llama 3.1 70B's shape.

python -m benchmarks.gpu
python -m benchmarks.gpu --tiny --device cpu
"""

import argparse
import json
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import StoppingCriteria

from frh_generate import Concept, ConceptSpace
from frh_generate.backends.hf.entry.strategy import CapturedDecoding
from frh_generate.backends.hf.model.loading import kernel_names
from frh_generate.backends.hf.tuning.capture import Capture

from . import random_awq
from .measure import hardware, measure, reset_peak
from .throughput import measure_space
from .throughput_prompts import prompts

# Rows, prompt tokens, new tokens, and whether to sample. The cache of 32 prompts of 8,192 tokens would take 86 GB.
SHAPES = [(1, 128, 128, False), (1, 128, 128, True), (32, 512, 128, False), (1, 8192, 64, False)]
TINY_SHAPES = [(1, 16, 8, False), (4, 64, 8, True)]
TESTS_SECONDS = 180


class Log:
    """Each result is on disk before the next is begun."""

    def __init__(self, path: Path, seconds: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
        self.path, self.seconds, self.start = path, seconds, time.monotonic()
        self.failed: list[str] = []

    def record(self, name: str, work: Callable[[], dict[str, Any]]) -> None:
        try:
            if time.monotonic() - self.start > self.seconds:
                raise TimeoutError("not begun, since the time was up")
            result = work()
        except Exception as error:  # running out of memory in one case shouldn't cost the others
            traceback.print_exc()
            self.failed.append(name)
            result = {"error": f"{type(error).__name__}: {error}"}
        line = json.dumps({"name": name, "at_seconds": round(time.monotonic() - self.start), **result})
        with self.path.open("a") as file:
            print(line, file=file)
        print(line, flush=True)


class FirstToken(StoppingCriteria):
    """Notes when the prompts have been read."""

    time: float | None = None

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        if self.time is None:
            input_ids[0, -1].item()
            self.time = time.perf_counter()
        return torch.zeros_like(input_ids[:, 0], dtype=torch.bool)


class PassOnly(Capture):
    """Leaves the rule on the host, to show what capturing it gains."""

    def takes(self, device: torch.device, kind: str) -> bool:
        return kind == "pass" and super().takes(device, kind)


def run_tests(folder: Path) -> dict[str, Any]:
    with (folder / "gpu-tests.txt").open("w") as file:
        command = [sys.executable, "-u", "-m", "pytest", "-v", "tests/test_gpu.py"]
        subprocess.run(command, stdout=file, cwd=Path(__file__).parents[1], timeout=TESTS_SECONDS, check=True)
    return {"summary": (folder / "gpu-tests.txt").read_text().splitlines()[-1].strip("= ")}


def time_steps(model: Any, ids: torch.Tensor, count: int, samples: bool, strategy: Any) -> tuple[float, int]:
    """Tokens a second after the first, and the call's peak memory. The same call records the graphs beforehand."""
    options = {"attention_mask": torch.ones_like(ids), "do_sample": samples, "custom_generate": strategy}
    generate = partial(model.generate, ids, min_new_tokens=count, max_new_tokens=count, **options)
    peak = 0
    for first in (FirstToken(), FirstToken()):
        torch.manual_seed(0)
        in_use = reset_peak(model.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Couldn't capture")  # never time the eager fallback
            peak = max(peak, in_use + measure(partial(generate, stopping_criteria=[first]), model.device).extra_bytes)
    assert first.time
    return len(ids) * (count - 1) / (time.perf_counter() - first.time), peak


def compare(model: Any, ids: torch.Tensor, count: int, samples: bool, concept: Concept, away: Concept) -> Any:
    """The paper's rule with one candidate is the same captured step, with nothing to choose."""

    def timed(guide: Concept, capture: type[Capture] = Capture, **rule: Any) -> tuple[float, int]:
        return time_steps(model, ids, count, samples, CapturedDecoding(capture(), guide, **rule))

    (guided, peak), (unguided, _) = timed(concept), timed(concept, rule="paper", k=1)
    figures = {"tokens_per_second": guided, "unguided_tokens_per_second": unguided, "step_ratio": unguided / guided}
    if len(ids) == 1 and ids.shape[1] <= SHAPES[0][1]:
        figures["away_step_ratio"] = unguided / timed(away)[0]
        figures["host_rule_step_ratio"] = unguided / timed(concept, PassOnly)[0]
        figures["plain_generate_tokens_per_second"] = time_steps(model, ids, count // 4, samples, None)[0]
    return {name: round(value, 2) for name, value in (figures | {"peak_gb_at_most": peak / 1e9}).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--device", default="cuda")
    add("--backend", help="the AWQ kernel (default: marlin where it compiles, else gemm_triton)")
    add("--tiny", action="store_true", help="two narrow layers and short texts, to check the command itself")
    add("--seconds", type=float, default=540, help="no case is begun after this (default: %(default)s)")
    add("--out", type=Path, default=Path("results"), help="the folder for gpu.jsonl and gpu-tests.txt")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("there is no CUDA device. To check the command on a CPU, add --tiny --device cpu.")

    log = Log(args.out / "gpu.jsonl", args.seconds)
    built: dict[str, Any] = {}

    def load() -> dict[str, Any]:
        shape = {"layers": 2, **random_awq.SMALL} if args.tiny else {}
        built["model"], built["tokenizer"] = random_awq.build(device=args.device, backend=args.backend, **shape)
        model = built["model"]
        return {"hardware": hardware(model.device), "torch": torch.__version__, "kernels": kernel_names(model)}

    def space() -> dict[str, Any]:
        built["concept"], figures = measure_space(built["model"], built["tokenizer"], "music")
        built["away"] = -ConceptSpace(built["model"], built["tokenizer"]).concept("dog")
        return figures

    def case(rows: int, length: int, count: int, samples: bool) -> dict[str, Any]:
        ids = prompts(built["tokenizer"], rows, length).to(args.device)
        return compare(built["model"], ids, count, samples, built["concept"], built["away"])

    log.record("kernel", lambda: {"backend": random_awq.kernel(args.device, args.backend, torch.float16)})
    log.record("tests", partial(run_tests, args.out))
    log.record("model", load)
    if "model" in built:
        log.record("space", space)
    for *shape, samples in (TINY_SHAPES if args.tiny else SHAPES) if "away" in built else ():
        name = "{}, {} x ({} + {})".format("sampled" if samples else "greedy", *shape)
        log.record(name, partial(case, *shape, samples))
    if log.failed:
        sys.exit(f"Failed: {'; '.join(log.failed)}. The results are in {log.path}.")


if __name__ == "__main__":
    main()
