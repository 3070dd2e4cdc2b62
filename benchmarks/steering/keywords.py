"""IFEval's requests with words to include or exclude: guidance beside a prompt, sampling again and `bad_words_ids`.

python -m benchmarks.steering.keywords

A reply is judged by IFEval's own tests, which take no inflection. Suspects for a misspelling are listed to be read.
"""

import argparse
import re
from difflib import SequenceMatcher
from pathlib import Path

import torch
from transformers import NoBadWordsLogitsProcessor

from benchmarks import data
from benchmarks.steering.bad_words import each_row, spellings
from benchmarks.steering.blind import Record, as_lines
from benchmarks.steering.required.methods import Writer
from frh_generate.lexicon.descriptions import is_content_word
from frh_generate.lexicon.wordnet import is_english

METHODS = ("prompt", "best-of-4", "bad_words_ids", "guided")
_TOLD = {"include": "Use all of these words: {}.", "exclude": "Do not use these words: {}."}


def faults(reply: str, case: Record) -> list[str]:
    lacked = [word for word in case.get("include", ()) if not re.search(re.escape(word), reply, re.IGNORECASE)]
    return lacked + [w for w in case.get("exclude", ()) if re.search(rf"\b{re.escape(w)}\b", reply, re.IGNORECASE)]


def suspects(reply: str, words: list[str]) -> list[str]:
    """Words that no dictionary has, and that are like an excluded one or have it inside. The last may be cut off."""
    written = set(re.findall(r"[^\W\d_]+", reply.lower())[:-1]) - set(words)
    unknown = (own for own in written if is_content_word(own) and not is_english(own))
    return sorted(
        own
        for own in unknown
        if any((len(word) > 3 and word in own) or SequenceMatcher(None, own, word).ratio() >= 0.7 for word in words)
    )


def write(writer: Writer, method: str, cases: list[Record]) -> list[str]:
    """Only the prompted methods are told of the words. `bad_words_ids` can only exclude them."""
    space, prompts = writer.space, [case["prompt"] for case in cases]
    if method == "guided":
        concepts = [space.require(c["include"]) if "include" in c else -space.from_words(c["exclude"]) for c in cases]
        return writer.guided(prompts, concepts)
    if method == "bad_words_ids":
        bans = [NoBadWordsLogitsProcessor(spellings(writer.tokenizer, space.from_words(c["exclude"]))) for c in cases]
        return writer.replies(prompts, lambda batch: {"logits_processor": [each_row([bans[n] for n in batch])]})
    told = [f"{c['prompt']} {_TOLD[key].format(', '.join(c[key]))}" for c in cases for key in _TOLD if key in c]
    if method == "prompt":
        return writer.replies(told)
    return writer.best_of(told, lambda number, text: len(faults(text, cases[number])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--methods", nargs="+", choices=METHODS, default=METHODS)
    add("--new-tokens", type=int, default=96)
    add("--out", type=Path, default=Path("results"), help="the folder for keywords.jsonl, which has the replies")
    args = parser.parse_args()

    writer, records = Writer(args.model, args.device, args.new_tokens), []
    print("| Method | Included | Excluded | Suspects for a misspelling |\n|---|--:|--:|---|")
    for method in args.methods:
        cases = [case for case in data.rows("ifeval-keywords") if "exclude" in case or method != "bad_words_ids"]
        pairs = list(zip(write(writer, method, cases), cases, strict=True))
        passed = ([not faults(reply, case) for reply, case in pairs if key in case] for key in _TOLD)
        odd = [word for reply, case in pairs for word in suspects(reply, case.get("exclude", []))]
        print("|", method, *(f"| {sum(own)} of {len(own)}" for own in passed), "|", ", ".join(odd), "|", flush=True)
        records += [{"method": method, **case, "reply": reply} for reply, case in pairs]
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "keywords.jsonl").write_text(as_lines(records), encoding="utf-8")


if __name__ == "__main__":
    main()
