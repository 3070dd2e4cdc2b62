"""The speed and memory of a random AWQ model of Llama 3.1 70B's shape, and then the GPU tests.

python -m benchmarks.gpu
python -m benchmarks.gpu --only tests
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
from typing import Any, NamedTuple

import torch
from transformers import StoppingCriteria

from benchmarks.common.measure import hardware, measure, reset_peak
from benchmarks.speed import random_awq
from benchmarks.speed.random_reader import made_up_verdicts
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

    def run(self, step: Any, given: Any, cache: Any, is_usual: bool) -> torch.Tensor:
        recorded, seen = len(self._replays), len(self._seen)
        result = super().run(step, given, cache, is_usual)
        self.replayed += bool(recorded) and (len(self._replays), len(self._seen)) == (recorded, seen)
        return result


def simulate_graphs() -> None:
    """A CPU records a pass as a list of operations on fixed tensors, and replays that."""
    from tests.simulated import Graph

    capture._record = Graph
    capture.can_record = strategy.can_record = lambda _: True


def run_tests(folder: Path, seconds: float) -> dict[str, Any]:
    with (folder / "gpu-tests.txt").open("w") as file:
        command = [sys.executable, "-u", "-m", "pytest", "-v", "tests/test_gpu.py"]
        subprocess.run(command, stdout=file, cwd=Path(__file__).parents[1], timeout=seconds, check=True)
    return {"summary": (folder / "gpu-tests.txt").read_text().splitlines()[-1].strip("= ")}


class Timed(NamedTuple):
    first: float  # tokens a second after the first token, in a call that records its graphs and plans its kernels
    later: float  # the same in the next call
    peak: int  # bytes


def time_steps(model: Any, ids: torch.Tensor, samples: bool, deadline: float, count: int, decoding: Any) -> Timed:
    options = {"attention_mask": torch.ones_like(ids), "do_sample": samples, "custom_generate": decoding}
    generate = partial(model.generate, ids, min_new_tokens=count, max_new_tokens=count, **options)
    peak, speeds = 0, []
    for seed, clock in enumerate((Clock(deadline), Clock(deadline))):
        torch.manual_seed(seed)
        in_use = reset_peak(model.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Couldn't capture")  # never time the eager fallback
            peak = max(peak, in_use + measure(partial(generate, stopping_criteria=[clock]), model.device).extra_bytes)
        speeds.append(len(ids) * (count - 1) / (time.perf_counter() - clock.first))
    return Timed(*speeds, peak)


def compare(steps: Any, count: int, is_short: bool, concept: Concept) -> dict[str, float]:
    """The paper's rule reads k candidates at each token. With one, it is the same captured pass, unguided."""

    def timed(**rule: Any) -> Timed:
        found = steps(count, strategy.CapturedDecoding(counted := Counted(), concept, **rule))
        if counted.replayed < count:
            raise RuntimeError(f"only {counted.replayed} passes were replayed")
        return found

    default, paper, unguided = timed(), timed(rule="paper", k=4), timed(rule="paper", k=1)
    figures = {
        "tokens_per_second": default.later,
        "first_call_tokens_per_second": default.first,
        "paper_tokens_per_second": paper.later,
        "unguided_tokens_per_second": unguided.later,
        "step_ratio": unguided.later / default.later,
        "paper_step_ratio": unguided.later / paper.later,
        "peak_gb_at_most": max(default.peak, paper.peak) / 1e9,
    }
    if is_short:
        figures["plain_generate_tokens_per_second"] = steps(max(count // 4, 2), None).later
    return {name: round(value, 2) for name, value in figures.items()}


def time_subject(model: Any, ids: torch.Tensor, count: int, away: Concept, deadline: float, is_invited: bool) -> Any:
    """Whole calls are timed, since no token comes until its sentence has been read.

    Each has another prompt, and so passes of other shapes, as a user's next reply would.
    """

    def seconds(**rule: Any) -> list[float]:
        decoding = strategy.CapturedDecoding(Capture(), away, **rule)
        options = {"max_new_tokens": count, "do_sample": False, "stopping_criteria": [Clock(deadline)]}
        call = partial(model.generate, custom_generate=decoding, **options)
        timed = (partial(call, row, attention_mask=torch.ones_like(row)) for row in ids.split(1))
        return [measure(own, model.device).seconds for own in timed]

    with made_up_verdicts(is_invited):
        guided, unguided = seconds(), seconds(rule="paper", k=1)
    figures = {"first_call_seconds": guided[0], "seconds": guided[-1], "ratio": guided[-1] / unguided[-1]}
    return {name: round(value, 2) for name, value in figures.items()}


def time_model(args: argparse.Namespace, log: Log) -> None:
    built: dict[str, Any] = {}
    has_awq, shapes = find_spec("gptqmodel") is not None, TINY_SHAPES if args.tiny else SHAPES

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
        return compare(steps, count, rows == 1 and length <= SHAPES[0][1], built["concept"])

    def subject(is_invited: bool) -> dict[str, Any]:
        _, length, count, _ = shapes[0]
        ids = prompts(built["tokenizer"], 2, length).to(args.device)
        return time_subject(built["model"], ids, count, built["away"], log.deadline, is_invited)

    if has_awq:
        log.record("kernel", lambda: {"backend": random_awq.kernel(args.device, args.backend, torch.float16)})
    log.record("model", load)
    if "model" in built:
        log.record("space", space)
    if "away" not in built:
        return
    cases = {
        "{}, {} x ({} + {})".format("sampled" if samples else "greedy", *shape): partial(case, *shape, samples)
        for *shape, samples in shapes
    }
    first, *others = cases.items()
    subjects = {"absent subject": partial(subject, False), "invited subject": partial(subject, True)}
    for name, work in (first, *subjects.items(), *others):
        log.record(name, work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--device", default="cuda")
    add("--backend", help="the AWQ kernel (default: marlin where it compiles, else gemm_triton)")
    add("--tiny", action="store_true", help="two narrow layers and short texts, to check the command itself")
    add("--only", choices=["speed", "tests"], help="one of the two parts")
    add("--seconds", type=float, default=540, help="each part is cut short at this time (default: %(default)s)")
    add("--out", type=Path, default=Path("results"), help="the folder for gpu.jsonl and gpu-tests.txt")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("there is no CUDA device. To check the command on a CPU, add --tiny --device cpu.")

    log = Log(args.out / "gpu.jsonl", args.seconds)
    if not args.device.startswith("cuda"):
        simulate_graphs()
    if args.only != "tests":
        time_model(args, log)
    if args.only != "speed":
        log.deadline = time.monotonic() + args.seconds
        log.record("tests", partial(run_tests, args.out, args.seconds))
    if log.failed:
        sys.exit(f"Failed: {'; '.join(log.failed)}. The results are in {log.path}.")


if __name__ == "__main__":
    main()
