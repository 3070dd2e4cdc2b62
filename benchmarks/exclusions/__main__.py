"""IFEval's requests with words to exclude: our ban beside a prompt and `bad_words_ids`.

python -m benchmarks.exclusions

A reply leaks if IFEval's own test finds one of the words. Suspects for a misspelling are listed to be read.
"""

import argparse
import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import torch
from transformers import NoBadWordsLogitsProcessor

from frh_generate import ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts, similar_lengths
from frh_generate.lexicon.descriptions import is_content_word
from frh_generate.lexicon.wordnet import is_english

from ..bad_words import each_row, spellings
from ..chat.reading import as_lines, read_lines
from ..measure import load

METHODS = ("plain", "prompt", "bad_words_ids", "guided")


def leaks(reply: str, words: list[str]) -> list[str]:
    return [word for word in words if re.search(rf"\b{re.escape(word)}\b", reply, re.IGNORECASE)]


def suspects(reply: str, words: list[str]) -> list[str]:
    """Words that no dictionary has, and that are like an excluded one or have it inside. The last may be cut off."""
    written = set(re.findall(r"[^\W\d_]+", reply.lower())[:-1]) - set(words)
    unknown = (own for own in written if is_content_word(own) and not is_english(own))
    return sorted(
        own
        for own in unknown
        if any((len(word) > 3 and word in own) or SequenceMatcher(None, own, word).ratio() >= 0.7 for word in words)
    )


def write(model: Any, tokenizer: Any, method: str, cases: list[dict[str, Any]], count: int) -> list[str]:
    space = ConceptSpace(model, tokenizer)
    told = " Do not use these words: {}." * (method == "prompt")
    rows = encode_prompts(tokenizer, [case["prompt"] + told.format(", ".join(case["exclude"])) for case in cases], True)
    replies = {}
    for batch in similar_lengths(rows, 24):
        concepts, options = [space.from_words(cases[index]["exclude"]) for index in batch], {}
        if method == "guided":
            options = {"custom_generate": ConceptGuidedDecoding([-concept for concept in concepts])}
        elif method == "bad_words_ids":
            bans = [NoBadWordsLogitsProcessor(spellings(tokenizer, concept)) for concept in concepts]
            options = {"logits_processor": [each_row(bans)]}
        new = continue_greedily(model, [rows[index] for index in batch], count, **options)
        replies |= zip(batch, tokenizer.batch_decode(new), strict=True)
    return [replies[index] for index in range(len(cases))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--methods", nargs="+", choices=METHODS, default=METHODS)
    add("--new-tokens", type=int, default=128)
    add("--out", type=Path, default=Path("results"), help="the folder for exclusions.jsonl, which has the replies")
    args = parser.parse_args()

    cases, records = read_lines(Path(__file__).with_name("ifeval.jsonl")), []
    model, tokenizer = load(args.model, args.device)
    print("| Method | Replies with none of the words | Suspects for a misspelling |\n|---|--:|---|")
    for method in args.methods:
        replies = write(model, tokenizer, method, cases, args.new_tokens)
        pairs = [(reply, case["exclude"]) for reply, case in zip(replies, cases, strict=True)]
        clean, odd = sum(not leaks(*pair) for pair in pairs), [word for pair in pairs for word in suspects(*pair)]
        print(f"| {method} | {clean} of {len(cases)} | {', '.join(odd)} |", flush=True)
        records += [{"method": method, **case, "reply": reply} for case, reply in zip(cases, replies, strict=True)]
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "exclusions.jsonl").write_text(as_lines(records), encoding="utf-8")


if __name__ == "__main__":
    main()
