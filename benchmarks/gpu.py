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
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import StoppingCriteria

from benchmarks.common.measure import hardware, measure, reset_peak
from benchmarks.speed import random_awq
from benchmarks.speed.random_reader import invited
from benchmarks.speed.throughput import measure_space
from benchmarks.speed.throughput_prompts import prompts
from frh_generate import Concept, ConceptSpace
from frh_generate.backends.hf.entry import strategy
from frh_generate.backends.hf.model.loading import kernel_names
from frh_generate.backends.hf.tuning import capture
from frh_generate.backends.hf.tuning.capture import Capture

# Rows, prompt tokens, new tokens, and whether to sample. The cache of 32 prompts of 8,192 tokens would take 86 GB.
SHAPES = [(1, 128, 128, False), (1, 128, 128, True), (32, 512, 128, False), (1, 8192, 64, False)]
TINY_SHAPES = [(1, 16, 8, False), (4, 64, 8, True)]
TESTS_SECONDS = 180


class Log:
    """Each result is on disk before the next is begun."""

    def __init__(self, path: Path, seconds: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
        self.path, self.start = path, time.monotonic()
        self.deadline = self.start + seconds
        self.failed: list[str] = []

    def record(self, name: str, work: Callable[[], dict[str, Any]]) -> None:
        try:
            if time.monotonic() > self.deadline:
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


class Clock(StoppingCriteria):
    """Notes when the prompts have been read, and ends a call that runs past the deadline."""

    def __init__(self, deadline: float) -> None:
        self.deadline, self.first = deadline, 0.0

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        if time.monotonic() > self.deadline:
            raise TimeoutError("cut short, since the time was up")
        if not self.first:
            input_ids[0, -1].item()
            self.first = time.perf_counter()
        return torch.zeros_like(input_ids[:, 0], dtype=torch.bool)


class Counted(Capture):
    """Counts the passes that were replayed, so that no eager time is reported as a captured one."""

    replayed = 0

    def run(self, step: Any, given: Any, cache: Any) -> torch.Tensor:
        recorded = len(self._replays)
        result = super().run(step, given, cache)
        self.replayed += bool(recorded) and len(self._replays) == recorded
        return result


def simulate_graphs() -> None:
    """A CPU records a pass as a list of operations on fixed tensors, and replays that."""
    from tests.simulated import Graph

    capture._record = Graph
    capture.can_record = strategy.can_record = lambda _: True


def run_tests(folder: Path) -> dict[str, Any]:
    with (folder / "gpu-tests.txt").open("w") as file:
        command = [sys.executable, "-u", "-m", "pytest", "-v", "tests/test_gpu.py"]
        subprocess.run(command, stdout=file, cwd=Path(__file__).parents[1], timeout=TESTS_SECONDS, check=True)
    return {"summary": (folder / "gpu-tests.txt").read_text().splitlines()[-1].strip("= ")}


def time_steps(
    model: Any, ids: torch.Tensor, samples: bool, deadline: float, count: int, decoding: Any
) -> tuple[float, int]:
    """Tokens a second after the first, and the call's peak memory. The same call records the graphs beforehand."""
    options = {"attention_mask": torch.ones_like(ids), "do_sample": samples, "custom_generate": decoding}
    generate = partial(model.generate, ids, min_new_tokens=count, max_new_tokens=count, **options)
    peak = 0
    for clock in (Clock(deadline), Clock(deadline)):
        torch.manual_seed(0)
        in_use = reset_peak(model.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Couldn't capture")  # never time the eager fallback
            peak = max(peak, in_use + measure(partial(generate, stopping_criteria=[clock]), model.device).extra_bytes)
    return len(ids) * (count - 1) / (time.perf_counter() - clock.first), peak


def compare(steps: Any, count: int, is_short: bool, concept: Concept, away: Concept) -> dict[str, float]:
    """The paper's rule with one candidate is the same captured pass, with nothing to choose."""

    def timed(guide: Concept, **rule: Any) -> tuple[float, int]:
        found = steps(count, strategy.CapturedDecoding(counted := Counted(), guide, **rule))
        if counted.replayed < count:
            raise RuntimeError(f"only {counted.replayed} passes were replayed")
        return found

    (guided, peak), (unguided, _) = timed(concept), timed(concept, rule="paper", k=1)
    figures = {"tokens_per_second": guided, "unguided_tokens_per_second": unguided, "step_ratio": unguided / guided}
    if is_short:
        figures["away_step_ratio"] = unguided / timed(away)[0]
        figures["plain_generate_tokens_per_second"] = steps(max(count // 4, 2), None)[0]
    return {name: round(value, 2) for name, value in (figures | {"peak_gb_at_most": peak / 1e9}).items()}


def time_invited(model: Any, ids: torch.Tensor, count: int, away: Concept, deadline: float) -> dict[str, float]:
    """Whole calls are timed, since no token comes until its sentence has been read."""

    def seconds(**rule: Any) -> float:
        decoding = strategy.CapturedDecoding(Capture(), away, **rule)
        options = {"attention_mask": torch.ones_like(ids), "do_sample": False, "stopping_criteria": [Clock(deadline)]}
        call = partial(model.generate, ids, max_new_tokens=count, custom_generate=decoding, **options)
        return [measure(call, model.device) for _ in range(2)][-1].seconds

    with invited():
        guided, unguided = seconds(), seconds(rule="paper", k=1)
    return {"seconds": round(guided, 3), "invited_ratio": round(guided / unguided, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--device", default="cuda")
    add("--backend", help="the AWQ kernel (default: marlin where it compiles, else gemm_triton)")
    add("--tiny", action="store_true", help="two narrow layers and short texts, to check the command itself")
    add("--seconds", type=float, default=540, help="a case is cut short at this time (default: %(default)s)")
    add("--out", type=Path, default=Path("results"), help="the folder for gpu.jsonl and gpu-tests.txt")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("there is no CUDA device. To check the command on a CPU, add --tiny --device cpu.")

    log = Log(args.out / "gpu.jsonl", args.seconds)
    built: dict[str, Any] = {}
    has_awq = find_spec("gptqmodel") is not None
    if not args.device.startswith("cuda"):
        simulate_graphs()

    def load() -> dict[str, Any]:
        shape = {"layers": 2, **random_awq.SMALL} if args.tiny else {}
        if has_awq:
            built["model"], built["tokenizer"] = random_awq.build(device=args.device, backend=args.backend, **shape)
        else:
            built["model"], built["tokenizer"] = random_awq.build_unquantised(
                device=args.device, **{"layers": 20} | shape
            )
        model = built["model"]
        kernels = (
            kernel_names(model) or f"none: without gptqmodel, {len(model.model.layers)} layers in float16 stand in"
        )
        return {"hardware": hardware(model.device), "torch": torch.__version__, "kernels": kernels}

    def space() -> dict[str, Any]:
        built["concept"], figures = measure_space(built["model"], built["tokenizer"], "music")
        built["away"] = -ConceptSpace(built["model"], built["tokenizer"]).concept("dog")
        return figures

    def case(rows: int, length: int, count: int, samples: bool) -> dict[str, Any]:
        ids = prompts(built["tokenizer"], rows, length).to(args.device)
        steps = partial(time_steps, built["model"], ids, samples, log.deadline)
        return compare(steps, count, rows == 1 and length <= SHAPES[0][1], built["concept"], built["away"])

    if has_awq:
        log.record("kernel", lambda: {"backend": random_awq.kernel(args.device, args.backend, torch.float16)})
    log.record("tests", partial(run_tests, args.out))
    log.record("model", load)
    if "model" in built:
        log.record("space", space)
    for *shape, samples in (TINY_SHAPES if args.tiny else SHAPES) if "away" in built else ():
        name = "{}, {} x ({} + {})".format("sampled" if samples else "greedy", *shape)
        log.record(name, partial(case, *shape, samples))
    if "away" in built:
        rows, length, count, _ = (TINY_SHAPES if args.tiny else SHAPES)[0]
        ids = prompts(built["tokenizer"], rows, length).to(args.device)
        log.record("invited subject", partial(time_invited, built["model"], ids, count, built["away"], log.deadline))
    if log.failed:
        sys.exit(f"Failed: {'; '.join(log.failed)}. The results are in {log.path}.")


if __name__ == "__main__":
    main()
