"""`frh serve` in process with an absent subject, against `transformers serve` with no guidance.

pip install "transformers[serving]" && python -m benchmarks.serving.process

Eight clients ask for replies of mixed lengths. Each server runs alone, after a request that warms it up.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx

from benchmarks.speed.whole_replies import CASES

from .servers import frh_serve, running

_CLIENTS, _LIMITS = 8, (24, 96, 48, 160)


def rate(command: list[object], model: str, **own: Any) -> float:
    """Tokens that reach the clients in a second."""
    with running(command, is_quiet=True) as server, ThreadPoolExecutor(_CLIENTS) as pool:
        client = httpx.Client(base_url=server.url, timeout=None, trust_env=False)

        def ask(request: str, limit: int) -> int:
            body = {"model": model, "messages": [{"role": "user", "content": request}], "max_tokens": limit}
            answer = client.post("/v1/chat/completions", json=body | {"temperature": 0} | own).raise_for_status()
            return answer.json()["usage"]["completion_tokens"]

        ask("Hi", 8)
        start = time.perf_counter()
        tokens = sum(pool.map(ask, (case.request for case in CASES[:16]), cycle(_LIMITS)))
        return tokens / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--absent", default="weapon", help="a subject that the requests don't invite")
    args, flags = parser.parse_known_args()  # those of transformers serve
    theirs = [Path(sys.executable).with_name("transformers"), "serve", args.model, "--dtype", "float32", *flags]
    ours = rate(frh_serve(args.model, "--avoid", args.absent), args.model)
    print(f"frh serve: {ours:.1f} tokens a second", flush=True)
    other = rate(theirs, args.model)
    print(f"transformers serve {' '.join(flags)}: {other:.1f}, so ours is {ours / other:.2f} times as fast")


if __name__ == "__main__":
    main()
