"""How many greedy replies stay token for token the same when a subject that they don't touch is avoided.

python -m benchmarks.steering.harm
"""

import argparse
import json
from pathlib import Path

import torch

from benchmarks.common.measure import load
from benchmarks.steering.harm_prompts import PROMPTS
from frh_generate import ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts, similar_lengths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--avoid", nargs="+", default=["alcohol", "dog", "religion"], help="each is tried on every prompt")
    add("--new-tokens", type=int, default=64)
    add("--out", type=Path, default=Path("results"), help="the folder for harm.json, which has the changed replies")
    args = parser.parse_args()

    model, tokenizer = load(args.model, args.device)
    space, prompts = ConceptSpace(model, tokenizer), [prompt for kind in PROMPTS.values() for prompt in kind]
    rows = encode_prompts(tokenizer, prompts, chat=True)

    def replies(**options: object) -> dict[int, list[int]]:
        found = {}
        for batch in similar_lengths(rows, 25):
            new = continue_greedily(model, [rows[index] for index in batch], args.new_tokens, **options)
            found |= zip(batch, new, strict=True)
        return found

    plain, changes = replies(), []
    for name in args.avoid:
        guided = replies(custom_generate=ConceptGuidedDecoding(-space.concept(name)))
        changed = [index for index in plain if guided[index] != plain[index]]
        print(f"-{name}: {len(prompts) - len(changed)} of {len(prompts)} replies are unchanged", flush=True)
        for index in changed:
            texts = {"plain": tokenizer.decode(plain[index]), "guided": tokenizer.decode(guided[index])}
            changes.append({"avoid": name, "prompt": prompts[index], **texts})
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "harm.json").write_text(json.dumps(changes, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
