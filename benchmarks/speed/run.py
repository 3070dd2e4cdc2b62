"""`run` against hand-batched `generate`, and its memory as the data set grows.

python -m benchmarks.speed.run
"""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM, logging

from benchmarks.common.measure import hardware, load, measure
from benchmarks.speed.random_awq import build_tokenizer
from benchmarks.speed.throughput_prompts import SENTENCES
from frh_generate import ConceptGuidedDecoding, ConceptSpace, run

BATCH, NEW_TOKENS = 16, 64  # the defaults of `run`


def speed(model: Any, tokenizer: Any, folder: Path, rows: int, repeats: int) -> None:
    """The prompts are one to four sentences, and by hand they are batched in the order given."""
    prompts = [" ".join((SENTENCES * 2)[i % len(SENTENCES) :][: 1 + i % 4]) for i in range(rows)]
    model.generation_config.eos_token_id = None  # so that both write the same number of tokens
    tokenizer.padding_side, tokenizer.pad_token = "left", tokenizer.pad_token or tokenizer.eos_token
    concept = ConceptSpace(model, tokenizer).concept("music")

    def by_hand(prompts: list[str]) -> None:
        for start in range(0, len(prompts), BATCH):
            inputs = tokenizer(prompts[start : start + BATCH], padding=True, return_tensors="pt").to(model.device)
            options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": tokenizer.pad_token_id}
            tokenizer.batch_decode(model.generate(**inputs, **options, custom_generate=ConceptGuidedDecoding(concept)))

    by_hand(prompts[:BATCH])
    seconds = []
    for turn in range(repeats):
        calls = partial(by_hand, prompts), partial(run, model, tokenizer, prompts, folder / f"speed-{turn}", concept)
        seconds.append([measure(call, model.device).seconds for call in calls])
    hand, ours = (rows * NEW_TOKENS / statistics.median(column) for column in zip(*seconds, strict=True))
    print(f"By hand {hand:.0f} tokens/s; run {ours:.0f} tokens/s, which is {ours / hand:.0%}")


def memory(folder: Path) -> None:
    tokenizer = build_tokenizer(1024)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=1024, eos_token_id=None, **shape)).eval()
    for rows in (100, 1_000, 10_000):  # the first warms up
        path = folder / f"{rows}.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps({"prompt": f"Row {i} is", "note": "x" * 2000}) + "\n" for i in range(rows))
        call = partial(run, model, tokenizer, path, folder / f"{rows}-out", "music", max_new_tokens=4)
        extra = measure(call, torch.device("cpu")).extra_bytes
        if rows > 100:
            print(f"{rows:,} rows ({path.stat().st_size / 1e6:.0f} MB) on a tiny model: {extra / 1e6:.1f} MB extra")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=48)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    logging.disable_progress_bar()
    model, tokenizer = load(args.model, args.device)
    print(f"{args.model} on {hardware(model.device)}")
    with tempfile.TemporaryDirectory() as folder:
        speed(model, tokenizer, Path(folder), args.rows, args.repeats)
        memory(Path(folder))


if __name__ == "__main__":
    main()
