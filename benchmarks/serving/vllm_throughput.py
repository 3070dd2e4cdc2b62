"""The throughput of a real `vllm serve` with and without guidance. Unknown arguments go to the server.

python -m benchmarks.serving.vllm_throughput --dtype float32 --enforce-eager --max-model-len 256
"""

import argparse
import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions, version

from openai import OpenAI

from benchmarks.serving.servers import PROCESSOR, running, vllm
from benchmarks.serving.vllm_step import LOADS
from frh_generate.lexicon import wordnet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--requests", type=int, default=8, help="sent at once")
    parser.add_argument("--tokens", type=int, default=16, help="generated for each")
    parser.add_argument("--repeats", type=int, default=3)
    args, others = parser.parse_known_args()
    nouns = sorted({word for name in wordnet.all_synsets() if ".n." in name for word in wordnet.lemmas(name)})
    new = {
        "`tea`": {"frh_concept": "tea"},
        "1,000 avoided words": {"frh_avoid_words": random.Random(0).sample([n for n in nouns if len(n) <= 10], 1000)},
        "`-animal`, a family of the largest size": {"frh_concept": "-animal"},
    }

    command = vllm(args.model, "--logits-processors", PROCESSOR, *others)
    with running(command) as server, ThreadPoolExecutor(args.requests) as pool:
        client = OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)

        def ask(number: int, options: dict, tokens: int) -> int:
            body = {"ignore_eos": True, "vllm_xargs": options}
            prompt = f"Day {number}. Last summer we"
            reply = client.completions.create(
                model=args.model, prompt=prompt, max_tokens=tokens, temperature=0, extra_body=body
            )
            return reply.usage.completion_tokens

        def timed(load: list[dict], requests: int, tokens: int) -> tuple[int, float]:
            start = time.perf_counter()
            count = sum(pool.map(lambda n: ask(n, load[n % len(load)], tokens), range(requests)))
            return count, time.perf_counter() - start

        for load in LOADS.values():
            timed(load, args.requests, 2)
        rates = defaultdict(list)
        for name in [*LOADS] * args.repeats:
            count, seconds = timed(LOADS[name], args.requests, args.tokens)
            rates[name].append(count / seconds)
        waits = {name: timed([options], 1, 1)[1] - timed([options], 1, 1)[1] for name, options in new.items()}

    build, plain = packages_distributions()["vllm"][0], statistics.median(rates["No guidance"])
    print(f"{args.model}, {build} {version(build)}, {args.requests} requests of {args.tokens} tokens\n")
    print("| Requests | Tokens/s | Slowest and fastest run | Throughput ÷ no guidance |\n|---|--:|--:|--:|")
    for name, runs in rates.items():
        rate = statistics.median(runs)
        print(f"| {name} | {rate:.1f} | {min(runs):.1f} to {max(runs):.1f} | {rate / plain:.2f} |")
    print("\n| A new concept | Its first request takes longer by |\n|---|--:|")
    for name, seconds in waits.items():
        print(f"| {name} | {seconds:.1f} s |")


if __name__ == "__main__":
    main()
