"""How well aspects match tagged senses, and whether guiding by one gives text on it.

python -m nltk.downloader senseval semcor
python -m benchmarks.aspects senseval semcor time
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from scipy.stats import pearsonr
from sklearn.metrics import adjusted_mutual_info_score

from frh_generate import ConceptGuidedDecoding, find_aspects
from frh_generate.aspects.corpus import Word
from frh_generate.aspects.result import Aspects
from frh_generate.backends.hf.generation.prompting import continue_greedily
from frh_generate.lexicon import wordnet

from . import corpora
from .embedder import Meaning
from .measure import hardware, load

TUNED_ON = {"line", "interest", "serve", "hard", "door", "week", "mother", "car", "student"}
GUIDED_SENSES = ("phone", "formation", "product")  # `formation` is a queue
OPENINGS = (
    "Yesterday afternoon I",
    "The most important thing to know is",
    "She opened the door and",
    "In recent years, many people have",
    "My neighbour once told me that",
    "This short article explains",
)
HEADER = "| Word | Sentences | Senses | Preset | Aspects | AMI | Purity | Noise |\n|---|--:|--:|---|--:|--:|--:|--:|"


def cluster(
    subject: tuple[Any, Any], word: str, tagged: Sequence[tuple[str, str]], preset: str
) -> tuple[Aspects, float]:
    """Print a row. In AMI and purity, the noise counts as one more cluster."""
    texts, senses = zip(*tagged, strict=True)
    aspects = find_aspects(*subject, word, texts, describe=False, preset=preset)
    labels = aspects.labels
    purity = sum(max(Counter(np.array(senses)[labels == label]).values()) for label in set(labels)) / len(labels)
    ami = adjusted_mutual_info_score(senses, labels)
    figures = f"{len(aspects)} | {ami:.2f} | {purity:.2f} | {(labels < 0).mean():.0%}"
    print(f"| {word} | {len(texts)} | {len(set(senses))} | {preset} | {figures} |", flush=True)
    return aspects, ami


def senseval(subject: tuple[Any, Any], presets: list[str]) -> None:
    """The first 150 sentences of each sense. The method was tuned on later ones."""
    print(HEADER)
    tagged = {word: corpora.senseval_sample(word, 150) for word in ("line", "interest")}
    found = {(word, p): cluster(subject, word, own, p)[0] for word, own in tagged.items() for p in presets}
    if aspects := found.get(("line", "default")):
        guide(*subject, aspects, tagged["line"])


def guide(model: Any, tokenizer: Any, aspects: Aspects, tagged: Sequence[tuple[str, str]]) -> None:
    """A text is on a sense if its embedding is nearest to the mean of that sense's sentences, of the six."""
    meaning, senses = Meaning(), np.array([sense for _, sense in tagged])
    embedded, names = meaning.embed([text for text, _ in tagged]), sorted(set(senses))
    centres = torch.stack([embedded[senses == name].mean(0) for name in names]) - embedded.mean(0)

    def judged(**options: Any) -> list[str]:
        texts = tokenizer.batch_decode(continue_greedily(model, tokenizer(list(OPENINGS)).input_ids, 40, **options))
        return [names[i] for i in (meaning.embed(texts) @ torch.nn.functional.normalize(centres).T).argmax(1)]

    plain = judged()
    print("\n| Sense | Its aspect's concept | On it, guided | Unguided |\n|---|---|--:|--:|")
    for sense in GUIDED_SENSES:
        concept = aspects[int(np.bincount(aspects.labels[senses == sense]).argmax())].concept
        hits = judged(custom_generate=ConceptGuidedDecoding(concept)).count(sense)
        print(f"| {sense} | {', '.join(concept.words)} | {hits} of {len(plain)} | {plain.count(sense)} |", flush=True)


def semcor(subject: tuple[Any, Any], presets: list[str], count: int) -> None:
    """Seeded samples of the nouns with 60 to 400 sentences: some with two senses of 15 sentences, some with one use."""
    tagged: dict[str, dict[str, str]] = defaultdict(dict)
    for sentence in (*corpora.semcor_sentences(0), *corpora.semcor_sentences(1)):
        times = Counter(lemma for lemma, _ in sentence.nouns)
        for lemma, sense in sentence.nouns:
            if times[lemma] == 1 and lemma.isalpha() and lemma not in TUNED_ON:
                tagged[lemma][sentence.text] = sense
    usable = {w: list(own.items()) for w, own in sorted(tagged.items()) if 60 <= len(own) <= 400}
    usable = {w: kept for w, own in usable.items() if len(kept := [r for r in own if Word(w).is_in(r[0])]) >= 60}
    shares = {w: sorted(Counter(sense for _, sense in own).values(), reverse=True) for w, own in usable.items()}
    several = random.Random(0).sample([w for w, s in shares.items() if len(s) > 1 and s[1] >= 15], count)
    single = random.Random(0).sample([w for w, s in shares.items() if s[0] >= 0.97 * sum(s)], count // 2)

    print(HEADER)
    for preset in presets:
        found, amis = zip(*(cluster(subject, word, usable[word], preset) for word in several), strict=True)
        sizes = list(map(len, found))
        print(f"\n{preset}: mean AMI {fmean(amis):.2f}")
        for name, values in (
            ("frequency", [len(usable[word]) for word in several]),
            ("WordNet's noun senses", [sum(".n." in name for name in wordnet.senses(word)) for word in several]),
        ):
            result = pearsonr(sizes, values)
            print(f"  aspects against {name}: r = {result.statistic:.2f}, p = {result.pvalue:.3f}")
    found = [len(find_aspects(*subject, word, [text for text, _ in usable[word]], describe=False)) for word in single]
    print("Aspects of words with one use:", dict(zip(single, found, strict=True)))


def timing(subject: tuple[Any, Any]) -> None:
    texts = random.Random(0).sample([text for text, _ in corpora.senseval_sample("line", 200)], 1000)
    start = time.perf_counter()
    aspects = find_aspects(*subject, "line", texts)
    found = time.perf_counter()
    aspects.to_html()
    print(f"1,000 sentences: {found - start:.0f} s with names, and {time.perf_counter() - found:.0f} s for the page")
    for aspect in aspects:
        print(f"  {aspect.name} ({aspect.size}, {aspect.cohesion}): {', '.join(aspect.keywords)}; {aspect.synsets}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["senseval", "semcor", "time"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--presets", nargs="+", choices=["default", "paper"], default=["default", "paper"])
    parser.add_argument("--words", type=int, default=16, help="of SemCor's polysemous nouns")
    args = parser.parse_args()
    subject = load(args.model, args.device)
    print(f"{args.model} on {hardware(subject[0].device)}")
    if "time" in args.parts:
        timing(subject)
    if "senseval" in args.parts:
        senseval(subject, args.presets)
    if "semcor" in args.parts:
        semcor(subject, args.presets, args.words)


if __name__ == "__main__":
    main()
