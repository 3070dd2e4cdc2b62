"""The bank's time and size, and how well probing detects SemCor's sense tags.

python -m benchmarks.probing bank
python -m benchmarks.probing detection    # needs: python -m nltk.downloader semcor
"""

import argparse
import os
import random
import re
import statistics
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from frh_generate import ConceptSpace
from frh_generate.lexicon import tables, wordnet

from . import corpora
from .measure import hardware, load, measure
from .summaries import mean_interval

SENTENCE = "The doctor examined the patient and prescribed antibiotics for the infection."
FEWEST = 6  # sentences tagged with a synset, for it to be scored


def time_bank(space: ConceptSpace, fresh: ConceptSpace, device: torch.device) -> None:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, FRH_CACHE=folder):
        built = measure(space.bank, device).seconds
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        tables.read.cache_clear()  # as in a new process
        banks = []
        reloaded = measure(lambda: banks.append(fresh.bank()), device).seconds
    searches = [measure(lambda: banks[0].top(SENTENCE), device).seconds for _ in range(7)]
    print(f"{len(banks[0]):,} synsets: built in {built:.1f} s, {size / 1e6:.1f} MB, reloaded in {reloaded:.2f} s")
    print(f"One sentence: {searches[0]:.2f} s the first time, then a median of {statistics.median(searches):.2f} s")


@cache
def with_ancestors(synset: str) -> frozenset[str]:
    return frozenset({synset}.union(*map(with_ancestors, wordnet.hypernyms(synset))))


def has_word(synset: str, texts: list[str]) -> np.ndarray:
    forms = [form for word in wordnet.lemmas(synset) for form in (word, *wordnet.inflections(word, "n"))]
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, forms))})\b", re.IGNORECASE)
    return np.array([bool(pattern.search(text)) for text in texts])


def detect(space: ConceptSpace, half: int, count: int) -> None:
    """Each synset's AUROC over the sentences, averaged over synsets."""
    sentences = [sentence for sentence in corpora.semcor_sentences(half) if 5 <= len(sentence.text.split()) <= 60]
    sentences = random.Random(0).sample(sentences, count)
    texts = [sentence.text for sentence in sentences]
    tags = [set(filter(None, (corpora.synset(*noun) for noun in sentence.nouns))) for sentence in sentences]
    broad = [set().union(*map(with_ancestors, own)) for own in tags]
    synsets = sorted(name for name, times in Counter(name for own in tags for name in own).items() if times >= FEWEST)
    probe = space.probe(texts, synsets)

    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for column, synset in enumerate(synsets):
        keyword, every = has_word(synset, texts), np.ones(len(texts), bool)
        exact, kind = (np.array([synset in own for own in labels]) for labels in (tags, broad))
        scores = {"`scores`": probe.scores[:, column], "`peaks`": probe.peaks[:, column], "Keyword match": keyword}
        for task, labels, rows in (
            ("The synset", exact, every),
            ("It or a hyponym", kind, every),
            ("The same, in sentences with none of its words", kind, ~keyword),
        ):
            for method, values in scores.items() if labels[rows].sum() >= FEWEST else ():
                found[task][method].append(roc_auc_score(labels[rows], np.asarray(values)[rows]))
    print(f"| Sentence is tagged with | Synsets | {' | '.join(scores)} |\n|---|--:|--:|--:|--:|")
    for task, methods in found.items():
        figures = ("{:.3f} [{:.2f}, {:.2f}]".format(*mean_interval(values)) for values in methods.values())
        print(f"| {task} | {len(methods['Keyword match'])} | {' | '.join(figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["bank", "detection"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--half", choices=["tuning", "reporting"], default="reporting", help="of SemCor's documents")
    parser.add_argument("--sentences", type=int, default=1500)
    args = parser.parse_args()
    model, tokenizer = load(args.model, args.device)
    print(f"{args.model} on {hardware(model.device)}")
    if args.part == "bank":
        time_bank(ConceptSpace(model, tokenizer), ConceptSpace(model, tokenizer), model.device)
    else:
        detect(ConceptSpace(model, tokenizer), int(args.half == "reporting"), args.sentences)


if __name__ == "__main__":
    main()
