"""How much of the default rule stays in the captured step, on real replies. It counts, so it needs no GPU.

python -m benchmarks.captured_rule
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from frh_generate.backends.hf.entry.strategy import ConceptGuidedDecoding
from frh_generate.backends.hf.lookahead.passes import Passes
from frh_generate.backends.hf.tuning.capture import Capture
from frh_generate.steering.captured.engine import CapturedEngine
from frh_generate.steering.engine import Engine

from .chat.cases import AWAY, NAMED, TOWARD, cases
from .chat.methods import Writer


class Counting(Capture, TorchDispatchMode):
    """Takes every step and runs it as it is. It counts the rule's operations, other than views."""

    def __init__(self) -> None:
        Capture.__init__(self)
        TorchDispatchMode.__init__(self)
        self.counts: Counter[str] = Counter()

    def takes(self, device: torch.device, kind: str) -> bool:
        return True

    def run(self, step: Any, given: Any, reads: Any, layout: Any, kind: str = "pass") -> Any:
        if kind == "pass":
            return step(given)
        with self:
            return step(given)

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self.counts["operations"] += not function.is_view
        return function(*arguments, **(options or {}))

    @contextmanager
    def watching(self) -> Iterator[None]:
        def counted(owner: type, method: str, name: str) -> Any:
            whole = getattr(owner, method)

            def call(*arguments: Any, **options: Any) -> Any:
                self.counts[name] += 1
                with _disable_current_modes():
                    return whole(*arguments, **options)

            return patch.object(owner, method, call)

        self.counts.clear()
        with (
            counted(CapturedEngine, "step", "steps"),
            counted(Engine, "step", "host"),
            counted(Passes, "_pass", "passes"),
            counted(Passes, "logits", "heads"),
            patch.object(ConceptGuidedDecoding, "_capture", lambda *_: self),
        ):
            yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--cases", type=int, default=12, help="of each kind (default: %(default)s)")
    args = parser.parse_args()

    writer, capture, known = Writer(args.model, "float32", "cpu", 48), Counting(), cases("reporting")
    toward, away, named = ([case for case in known if case.kind in kinds] for kinds in (TOWARD, [AWAY], [NAMED]))
    unrelated = [case._replace(question=other.question) for case, other in zip(away, toward, strict=False)]
    groups = {"Toward": toward, "Away, unrelated": unrelated, "Away, invited": away, "Away, asked for": named}
    print("| Case | Steps on the host | Passes a step | The rule's operations a step | Same reply |")
    print("|---|--:|--:|--:|--:|")
    for name, group in groups.items():
        chosen = group[:: max(len(group) // args.cases, 1)][: args.cases]
        expected = [writer.guided([case]) for case in chosen]
        with capture.watching():
            same = sum(writer.guided([case]) == reply for case, reply in zip(chosen, expected, strict=True))
        host, passes, operations = (
            capture.counts[n] / capture.counts["steps"] for n in ("host", "passes", "operations")
        )
        print(f"| {name} | {host:.1%} | {passes:.2f} | {operations:.0f} | {same} of {len(chosen)} |", flush=True)


if __name__ == "__main__":
    main()
