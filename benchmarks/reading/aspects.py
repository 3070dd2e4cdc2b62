"""How well aspects match tagged senses, how long they take, and whether guiding by one gives text on it.

python -m benchmarks.reading.aspects written
python -m nltk.downloader brown framenet_v17 semcor senseval
python -m benchmarks.reading.aspects senses guide time
"""

import argparse
import random
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.common.embedder import Meaning
from benchmarks.common.measure import hardware, load
from benchmarks.reading import corpora
from benchmarks.reading.aspect_words import COARSE, FINE, HALVES, PLAIN, SINGLE, Case, cases, written
from frh_generate import ConceptGuidedDecoding, find_aspects
from frh_generate.aspects.options import FEWEST
from frh_generate.backends.hf.generation.prompting import continue_greedily

METHODS = ("default", "true-count", "paper", "embedder")
_USUAL = 400  # sentences
GUIDED_SENSES = ("phone", "formation", "product")  # `formation` is a queue
OPENINGS = (
    "Yesterday afternoon I",
    "The most important thing to know is",
    "She opened the door and",
    "In recent years, many people have",
    "My neighbour once told me that",
    "This short article explains",
)


def ours(subject: tuple[Any, Any], case: Case, preset: str = "default", is_told: bool = False) -> np.ndarray:
    """A word with too few sentences for the preset gets no cluster."""
    if len(case.texts) < FEWEST[preset]:
        return np.full(len(case.texts), -1)
    count = len(set(case.senses)) if is_told else None
    return find_aspects(*subject, case.word, case.texts, describe=False, preset=preset, n_aspects=count).labels


def peer(meaning: Meaning, case: Case) -> np.ndarray:
    return KMeans(len(set(case.senses)), n_init=20, random_state=0).fit_predict(meaning.embed(case.texts).numpy())


def senses(subject: tuple[Any, Any], words: list[Case], names: list[str]) -> None:
    """Each word's AMI and number of aspects, and then the means. Noise counts as one more cluster."""
    methods: dict[str, Callable[[Case], np.ndarray]] = {
        "default": partial(ours, subject),
        "true-count": partial(ours, subject, is_told=True),
        "paper": partial(ours, subject, preset="paper"),
        "embedder": partial(peer, Meaning()),
    }
    for name in names:
        print(f"\n{name}\n| Kind | Word | Sentences | Senses | Aspects | AMI |\n|---|---|--:|--:|--:|--:|")
        scores: dict[str, list[float]] = {kind: [] for kind in (PLAIN, *COARSE, FINE, SINGLE)}
        for case in words:
            if case.kind == SINGLE and name in ("true-count", "embedder"):
                continue  # they would be told the answer
            labels = methods[name](case)
            ami, found = adjusted_mutual_info_score(case.senses, labels), labels.max() + 1
            scores[case.kind].append(found <= 1 if case.kind == SINGLE else ami)
            sizes = f"{len(labels)} | {len(set(case.senses))} | {found}"
            print(f"| {case.kind} | {case.word} | {sizes} | {ami:.2f} |", flush=True)
        scores["all coarse"] = [score for kind in COARSE for score in scores[kind]]
        if whole := scores.pop(SINGLE):
            print(f"{name}: {sum(whole)} of {len(whole)} words with one sense stay whole")
        for kind, own in ((kind, own) for kind, own in scores.items() if own):
            print(f"{name}: mean AMI {fmean(own):.3f} on {len(own)} words: {kind}", flush=True)


def guide(model: Any, tokenizer: Any) -> None:
    """A text is on a sense of `line` if its embedding is nearest to the mean of that sense's sentences, of the six."""
    texts, tags = zip(*corpora.senseval_sample("line", 150), strict=True)
    aspects, meaning, tagged = find_aspects(model, tokenizer, "line", texts, describe=False), Meaning(), np.array(tags)
    embedded, names = meaning.embed(texts), sorted(set(tags))
    centres = torch.stack([embedded[tagged == name].mean(0) for name in names]) - embedded.mean(0)

    def judged(**options: Any) -> list[str]:
        texts = tokenizer.batch_decode(continue_greedily(model, tokenizer(list(OPENINGS)).input_ids, 40, **options))
        return [names[i] for i in (meaning.embed(texts) @ torch.nn.functional.normalize(centres).T).argmax(1)]

    plain = judged()
    print("\n| Sense | Its aspect's concept | On it, guided | Unguided |\n|---|---|--:|--:|")
    for sense in GUIDED_SENSES:
        concept = aspects[int(np.bincount(aspects.labels[tagged == sense]).argmax())].concept
        hits = judged(custom_generate=ConceptGuidedDecoding(concept)).count(sense)
        print(f"| {sense} | {', '.join(concept.words)} | {hits} of {len(plain)} | {plain.count(sense)} |", flush=True)


def timing(subject: tuple[Any, Any]) -> None:
    """A usual corpus, and one of ten times its size, from which the default number of sentences is drawn."""
    tagged = corpora.senseval_sentences("line")
    for size in (_USUAL, 10 * _USUAL):
        texts, tags = zip(*random.Random(0).sample(tagged, size), strict=True)
        start = time.perf_counter()
        aspects = find_aspects(*subject, "line", texts)
        seconds, is_drawn = time.perf_counter() - start, aspects.labels >= 0
        ami = adjusted_mutual_info_score(np.array(tags)[is_drawn], aspects.labels[is_drawn])
        print(f"{size:,} sentences, {is_drawn.sum():,} clustered: {seconds:.0f} s with names, AMI {ami:.2f}")
        print(aspects.to_pandas("aspects").to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["written", "senses", "guide", "time"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--half", choices=HALVES, default="reporting", help="tune on the tuning half only")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--fine", action="store_true", help="also take SemCor's own fine senses")
    parser.add_argument("--every", type=int, default=1, help="take only every n-th tagged word")
    args = parser.parse_args()
    subject = load(args.model, args.device)
    print(f"{args.model} on {hardware(subject[0].device)}")
    if "time" in args.parts:
        timing(subject)
    if "senses" in args.parts:
        senses(
            subject, [case for case in cases(args.half) if args.fine or case.kind != FINE][:: args.every], args.methods
        )
    if "written" in args.parts:
        senses(subject, written(args.half), args.methods)
    if "guide" in args.parts:
        guide(*subject)


if __name__ == "__main__":
    main()
