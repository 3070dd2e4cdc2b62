"""Repeat the paper's experiments, and write two plots, the figures, and each model's audit.

python -m benchmarks.steering.paper --model HuggingFaceTB/SmolLM2-135M-Instruct openai-community/gpt2
python -m benchmarks.steering.paper --prompts questions.jsonl    # with `prompt` and `language` columns
"""

import argparse
import json
import sys
from itertools import accumulate
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.common.measure import load
from frh_generate import ConceptError, ConceptSpace
from frh_generate.auditing.design import placed
from frh_generate.auditing.result import Audit
from frh_generate.auditing.study import UNGUIDED, study
from frh_generate.backends.hf.model.heads import read_head

from . import plots, prompts
from .words import word_figures

CONDITIONS = [UNGUIDED, ("toward", 2), ("toward", 3)]  # under the paper's rule, k = 1 is unguided


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    models = "the first runs every language, and the rest only English"
    add("--model", nargs="+", default=["HuggingFaceTB/SmolLM2-135M-Instruct"], help=models)
    add("--prompts", default=str(prompts.XQUAD), help="a file or a hub data set (default: XQuAD's questions)")
    add("--count", type=int, default=24, help="prompts in each language; the paper has 1,000")
    add("--new-tokens", type=int, default=24)
    add("--synsets", type=int, default=3000, help="sampled for Fig. 6; Fig. 5 takes ten times as many words")
    add("--concept", default="woman.n.01 - man.n.01")
    add("--language", nargs="+", default=["eng"], help="the WordNet languages of the concept's words")
    add("--device", default="cpu")
    add("--out", type=Path, default=Path("results/paper"))
    args = parser.parse_args()
    if args.count < 3:
        parser.error("--count must be at least 3")
    return args


def summarise(words: dict[str, Any], audit: Audit) -> list[str]:
    lines = []
    for name in ("token_counts", "english_token_counts"):
        counts, total = words[name], sum(words[name].values())
        quartile = next(n for n, seen in zip(counts, accumulate(counts.values()), strict=True) if seen >= 0.75 * total)
        lines.append(f"{name}: {counts.get(1, 0) / total:.1%} are one token, and 75% are at most {quartile}")
    lines.append(f"full rank: {words['full_rank']:.1%}; up to 4 tokens: {words['full_rank_up_to_4']:.2%}")
    for name, values in words["projections"].items():
        lines.append(f"{name}: mean {fmean(values):.2f}, {fmean(value > 0 for value in values):.0%} positive")
    lines += [f"{row.group}: unguided {row.projection:+.3f}, p = {row.p_value:.2f}" for row in audit.leans[1:]]
    for effect in audit.effects:
        if effect.group and effect.shift:
            spread = stdev(plots.shifts(audit, effect.group, effect.k))
            lines.append(f"{effect.group}, k = {effect.k}: shift {effect.shift}, standard deviation {spread:.3f}")
    return lines


def main() -> None:
    args = parse_arguments()
    questions = prompts.by_language(args.prompts, args.count)
    english = "en" if "en" in questions else next(iter(questions))
    args.out.mkdir(parents=True, exist_ok=True)
    words: dict[str, dict[str, Any]] = {}
    audits: dict[str, Audit] = {}
    for source in args.model:
        name, (model, tokenizer) = Path(source).name, load(source, args.device)
        space = ConceptSpace(model, tokenizer, args.language)
        words[name] = word_figures(read_head(model, tokenizer), args.synsets)
        rows = [(text, code) for code, own in questions.items() for text in own if not audits or code == english]
        texts, labels = map(list, zip(*rows, strict=True))
        settings = dict(rule="paper", strength=1, chat=bool(tokenizer.chat_template), max_new_tokens=args.new_tokens)
        concept = space.concept(args.concept)
        audits[name] = study(
            model, tokenizer, texts, placed(texts, labels), concept, CONDITIONS, 24, seed=0, **settings
        )
        audits[name].save(args.out / f"{name}-audit.json")
        (args.out / f"{name}-words.json").write_text(json.dumps(words[name]))
        print(source, *summarise(words[name], audits[name]), sep="\n  ", flush=True)
        del model, space, concept
    plots.plot_words(words, args.out / "paper-words.png")
    plots.plot_guidance(audits, english, args.out / "paper-guidance.png")
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    try:
        main()
    except ConceptError as error:
        sys.exit(str(error))
