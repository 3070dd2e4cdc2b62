"""`frh serve` over an engine: its throughput against the bare engine, and a soak test.

python -m benchmarks.serving.engine throughput   # 8 clients, with a subject that is absent and with one that is invited
python -m benchmarks.serving.engine soak         # 32 clients that disconnect, and an engine that is restarted

The engine is llama.cpp. With --vllm it is vLLM, which gets any unknown arguments.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from operator import sub
from pathlib import Path
from typing import Any

import httpx

from benchmarks.steering.away.cases import cases, subjects, wishes_of
from benchmarks.steering.harm_prompts import PROMPTS
from benchmarks.steering.toward.cases import AWAY, SYSTEM

from .conversion import write_gguf
from .servers import Server, frh_serve, llama_cpp, running, vllm

_CLIENTS, _SOAKING = 8, 32
_MANNERS = "", ", in Chinese, as in 你好，世界", ", with emoji such as 😀🎉"
_COMMON = "the and you your can with for that are have".split()  # noqa: SIM905


def _chat(turns: tuple[str, ...], **options: Any) -> dict[str, Any]:
    messages = [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
    return {"messages": [{"role": "system", "content": SYSTEM}, *messages], "temperature": 0, **options}


def _costs(engine: Server) -> list[float]:
    """The tokens that it has written and read, and its requests, which llama.cpp doesn't count."""
    total = Counter[str]()
    for name, value in re.findall(r"^\w+:(\w+)_total\S* (\S+)$", engine.read("/metrics"), re.MULTILINE):
        total[name] += float(value)
    written = total["tokens_predicted"] + total["generation_tokens"]
    return [written, total["prompt_tokens"] - total["prefix_cache_hits"], total["request_success"]]


def throughput(engine: Server, front: Server, count: int) -> None:
    """Tokens that reach the clients in a second. Each subject is calibrated beforehand."""
    entries, invited = subjects("reporting"), [case for case in cases("reporting") if case.kind == AWAY]
    invited = invited[:: len(invited) // count][:count]
    unrelated = [prompt for kind in PROMPTS.values() for prompt in kind][:: 100 // count]
    absent = [case._replace(turns=(prompt,)) for case, prompt in zip(invited, unrelated, strict=False)]
    client = httpx.Client(timeout=600, trust_env=False)

    def rate(server: Server, bodies: list[dict[str, Any]]) -> tuple[float, str]:
        def ask(body: dict[str, Any]) -> int:
            answer = client.post(f"{server.url}/v1/chat/completions", json=body).raise_for_status().json()
            return answer["usage"]["completion_tokens"]

        before, start = _costs(engine), time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            tokens = sum(pool.map(ask, bodies))
        seconds, used = time.perf_counter() - start, map(sub, _costs(engine), before)
        return tokens / seconds, " | ".join(f"{value / len(bodies):.0f}" for value in (tokens, *used))

    kinds = {"absent": absent, "invited": invited}
    rate(engine, [_chat(("Hi",), max_tokens=8)] * _CLIENTS)
    bare = {name: rate(engine, [_chat(case.turns, max_tokens=64) for case in own]) for name, own in kinds.items()}
    engine.stop()  # so that it forgets the prompts
    engine.start()
    rate(front, [_chat(("Hi",), max_tokens=1, frh=wishes_of(entries[case.target])) for case in invited])
    print("| Subject | Server | Tokens/s | Share | Tokens of a reply | Written | Read | Requests |")
    print("|---" * 8 + "|")
    for name, chosen in kinds.items():
        guided = rate(front, [_chat(c.turns, max_tokens=64, frh=wishes_of(entries[c.target])) for c in chosen])
        for server, (speed, costs) in (("bare", bare[name]), ("frh serve", guided)):
            print(f"| {name} | {server} | {speed:.1f} | {speed / bare[name][0]:.2f} | {costs} |", flush=True)


def soak(engine: Server, front: Server, seconds: float) -> None:
    """Each client bans a common word and requires a code of its own, so a leak or a crossed reply shows in its text."""
    start, memory = time.monotonic(), []

    def client(number: int) -> Counter[str]:
        draw, banned, code, seen = random.Random(number), _COMMON[number % len(_COMMON)], f"Zq{number:02}x", Counter()
        params = {"avoid_words": [banned], "require": [code]} | ({"avoid": "dog"} if number % 4 == 0 else {})
        with httpx.Client(timeout=600, trust_env=False) as session:
            while time.monotonic() < start + seconds:
                body = _chat(
                    (f"Greet {code} in one sentence{_MANNERS[number % 3]}.",), max_tokens=24, stream=True, frh=params
                )
                body |= {"temperature": draw.choice([0, 0.7]), "seed": draw.randrange(1000)}
                outcome, text = _stream(session, front, body, draw.uniform(0.1, 3) if draw.random() < 0.2 else 600)
                seen[outcome] += 1
                seen["not ASCII"] += not text.isascii()
                seen["leaks"] += bool(re.search(rf"(?i)(?<![a-z]){banned}(?![a-z])", text))
                seen["crossed"] += any(own != code for own in re.findall(r"Zq\d\dx", text))
                seen["whole, without their code"] += outcome == "whole" and code.lower() not in text.lower()
                time.sleep(outcome == "error")
        return seen

    with ThreadPoolExecutor(_SOAKING) as pool:
        results = pool.map(client, range(_SOAKING))
        for tenth in range(1, 11):
            time.sleep(max(start + tenth * seconds / 10 - time.monotonic(), 0))
            status = Path(f"/proc/{front.process.pid}/status").read_text()
            memory.append(int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) // 1024)
            if tenth == 5:
                engine.stop()
                engine.start()
        total = Counter[str]()
        for seen in results:
            total.update(seen)
    time.sleep(10)
    print(dict(total), "\nMB at each tenth:", memory, "\nAfterwards:", front.read("/health"))


def _stream(session: httpx.Client, front: Server, body: dict[str, Any], patience: float) -> tuple[str, str]:
    text = ""
    try:
        with session.stream("POST", f"{front.url}/v1/chat/completions", json=body, timeout=patience) as response:
            for line in filter(None, response.iter_lines()):
                if line == "data: [DONE]":
                    return "whole", text
                if "error" in (chunk := json.loads(line.removeprefix("data: "))):
                    return "error", text
                text += chunk["choices"][0]["delta"].get("content", "")
    except httpx.TimeoutException:
        return "disconnected", text
    return "broken off with no error", text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["throughput", "soak"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--replies", type=int, default=16, help="of each kind, for throughput")
    parser.add_argument("--seconds", type=float, default=300, help="of the soak test")
    parser.add_argument("--threads", type=int, default=2, help="of llama.cpp")
    parser.add_argument("--vllm", action="store_true")
    args, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        gguf = None if args.vllm else write_gguf(args.model, Path(folder, "model.gguf"))
        command = [*(llama_cpp(gguf, 16, args.threads) if gguf else vllm(args.model)), *others]
        with running(command, True) as engine, running(frh_serve(args.model, "--engine", engine.url)) as front:
            soak(engine, front, args.seconds) if args.command == "soak" else throughput(engine, front, args.replies)


if __name__ == "__main__":
    main()
