"""What a long word list costs: the time to its first token, and a batch's time against a list of three words.

`bad_words_ids` on the same lists is the peer for avoiding. It is timed once.

python -m benchmarks.long_lists
"""

import argparse
import random
import statistics
from collections import defaultdict
from functools import partial
from typing import Any

import torch

from frh_generate import Concept, ConceptGuidedDecoding, ConceptSpace
from frh_generate.lexicon import wordnet

from .bad_words import spellings
from .measure import hardware, load, measure
from .throughput_prompts import prompts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--sizes", type=int, nargs="+", default=[3, 2000, 20_000], help="the others are compared with the first")
    add("--repeats", type=int, default=3)
    args = parser.parse_args()

    model, tokenizer = load(args.model, args.device)
    space, ids = ConceptSpace(model, tokenizer), prompts(tokenizer, 16, 32).to(model.device)
    nouns = sorted({word for name in wordnet.all_synsets() if ".n." in name for word in wordnet.lemmas(name)})

    def generate(concept: Concept, rows: torch.Tensor, count: int, banned: Any = None) -> torch.Tensor:
        lengths = {"min_new_tokens": count, "max_new_tokens": count, "attention_mask": torch.ones_like(rows)}
        way = {"bad_words_ids": banned} if banned else {"custom_generate": ConceptGuidedDecoding(concept)}
        return model.generate(rows, **lengths, do_sample=False, **way)

    def start(key: tuple[int, int], words: list[str]) -> None:
        concepts[key] = key[0] * space.from_words(words)
        generate(concepts[key], ids[:1, :4], 1)

    generate(space.concept("music - dog"), ids, 12)  # the vocabulary's index is built once, whatever the list
    concepts: dict[tuple[int, int], Concept] = {}
    keys, firsts, times = [(sign, size) for sign in (1, -1) for size in args.sizes], {}, defaultdict(list)
    for seed, key in enumerate(keys):
        firsts[key] = measure(partial(start, key, random.Random(seed).sample(nouns, key[1])), model.device).seconds
    for key in keys * args.repeats:
        times[key].append(measure(partial(generate, concepts[key], ids, 48), model.device).seconds)

    print(f"{args.model}, {hardware(model.device)}\n")
    print("| List | Words | From the words to a first token | 16 × (32 + 48) tokens | Ratio |\n|---|--:|--:|--:|--:|")
    for sign, size in keys:
        own, base = (statistics.median(times[sign, n]) for n in (size, args.sizes[0]))
        kind = "Wanted" if sign > 0 else "Avoided"
        print(f"| {kind} | {size:,} | {firsts[sign, size]:.2f} s | {own:.1f} s | {own / base:.2f} |")

    print("\n| Avoided words | Replies unlike the first list's | With `bad_words_ids` |\n|--:|--:|--:|")
    first = generate(concepts[-1, args.sizes[0]], ids, 48)
    for size in args.sizes:
        concept = concepts[-1, size]
        changed = int((generate(concept, ids, 48) != first).any(1).sum())
        peer = measure(partial(generate, concept, ids, 48, spellings(tokenizer, concept)), model.device).seconds
        print(f"| {size:,} | {changed} of {len(ids)} | {peer:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
