"""Timing one case on one set of prompts, with this package or with another version of it."""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common.measure import measure
from benchmarks.speed.throughput_cases import Case, Generate, generator, nouns
from benchmarks.speed.throughput_prompts import prompts
from frh_generate import Concept, ConceptSpace

WARM_UP_TOKENS = 16
_ROOT = Path(__file__).parents[2]
_ANSWER = "timed: "  # libraries print to the same stream


class Timing(NamedTuple):
    seconds: float
    extra_bytes: int
    tokens: list[list[int]]


class Timer:
    """Turn 0 warms a case up. Each turn has other prompts, since the text decides how much work guidance has."""

    def __init__(self, model: Any, tokenizer: Any, toward: str, away: str) -> None:
        self._model, self._tokenizer, self._names = model, tokenizer, (toward, away)
        self._space, self._generator = ConceptSpace(model, tokenizer), cache(self._build)

    def __call__(self, case: Case, turn: int) -> Timing:
        ids = prompts(self._tokenizer, case.batch, case.prompt_tokens, first=5 * turn).to(self._model.device)
        is_short = turn == 0 and case.entry != "captured"  # a graph is captured for one length of cache
        count, written = WARM_UP_TOKENS if is_short else case.new_tokens, []
        sample = measure(lambda: written.append(self._generator(case)(ids, count)), self._model.device)
        if (produced := written[0].shape[1] - ids.shape[1]) != count:
            raise RuntimeError(f"asked for {count} tokens and got {produced}")
        return Timing(sample.seconds, sample.extra_bytes, written[0][:, -count:].tolist())

    def serve(self) -> None:
        """Time what another process asks for."""
        for line in sys.stdin:
            case, turn = json.loads(line)
            print(f"\n{_ANSWER}{json.dumps(self(Case(**case), turn))}", flush=True)

    def _build(self, case: Case) -> Generate:
        space = self._space
        concept: Concept = space.from_words(nouns(case.words)) if case.words else space.concept(self._names[case.away])
        return generator(case, self._model, self._tokenizer, -concept if case.away else concept)


@contextmanager
def beside(commit: str) -> Iterator[Any]:
    """A timer for the package as it was at a git commit. Its process waits while this one works."""
    archive = subprocess.run(["git", "archive", commit, "frh_generate"], cwd=_ROOT, check=True, stdout=subprocess.PIPE)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        code = (
            f"import sys; sys.path[:0] = {[folder, str(_ROOT)]}; from benchmarks.speed.throughput import serve; serve()"
        )
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", code, *sys.argv[1:]], **pipes) as worker:

            def timer(case: Case, turn: int) -> Timing:
                assert worker.stdin and worker.stdout
                print(json.dumps([asdict(case), turn]), file=worker.stdin, flush=True)
                answer = next(line for line in worker.stdout if line.startswith(_ANSWER))
                return Timing(*json.loads(answer.removeprefix(_ANSWER)))

            yield timer
