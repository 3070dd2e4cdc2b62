"""The bank's time and size, and how well probes and the bank find what a text or a concept is about.

python -m benchmarks.reading.probing bank         # time and size
python -m benchmarks.reading.probing detection    # needs: python -m nltk.downloader semcor
python -m benchmarks.reading.probing ranking best # needs reuters
python -m benchmarks.reading.probing top          # needs semcor and wordnet
python -m benchmarks.reading.probing senses
python -m benchmarks.reading.probing nearest      # needs wordnet
"""

import argparse
import os
import random
import re
import statistics
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

from benchmarks.common.embedder import Meaning
from benchmarks.common.measure import hardware, load, measure
from benchmarks.common.summaries import mean_interval
from benchmarks.reading import corpora, homonyms, subjects
from frh_generate import ConceptSpace
from frh_generate.lexicon import graph, tables, wordnet

SENTENCE = "The doctor examined the patient and prescribed antibiotics for the infection."
FEWEST = 6  # sentences tagged with a synset, for it to be scored
UNRELATED = 0.15  # the judge's cosine below which a definition has nothing to do with a text or another definition
PEER = "all-MiniLM-L6-v2"


def time_bank(space: ConceptSpace, fresh: ConceptSpace, device: torch.device) -> None:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, FRH_CACHE=folder):
        built = measure(space.bank, device).seconds
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        for kept in (tables.read, graph.index):
            kept.cache_clear()  # as in a new process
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


def has_kind(family: tuple[str, ...], texts: list[str]) -> np.ndarray:
    forms = {form.lower() for word in family for form in (word, *wordnet.inflections(word, "n"))}
    return np.array([not forms.isdisjoint(re.findall(r"\w+", text.lower())) for text in texts])


def semcor(half: int, count: int) -> list[corpora.Sentence]:
    sentences = [sentence for sentence in corpora.semcor_sentences(half) if 5 <= len(sentence.text.split()) <= 60]
    return random.Random(0).sample(sentences, count)


def named(judge: Meaning, synsets: list[str]) -> torch.Tensor:
    return judge.embed([", ".join(wordnet.lemmas(synset)) for synset in synsets])


def detect(space: ConceptSpace, half: int, count: int) -> None:
    """Each synset's AUROC over the sentences, averaged over synsets."""
    sentences = semcor(half, count)
    texts = [sentence.text for sentence in sentences]
    tags = [set(filter(None, (corpora.synset(*noun) for noun in sentence.nouns))) for sentence in sentences]
    broad = [set().union(*map(with_ancestors, own)) for own in tags]
    synsets = sorted(name for name, times in Counter(name for own in tags for name in own).items() if times >= FEWEST)
    concepts, peer = [space.concept(name) for name in synsets], Meaning()
    probe = space.probe(texts, concepts + [space.concept(name, family=False) for name in synsets])
    embedded, names = peer.embed(texts), named(peer, synsets)

    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for column, synset in enumerate(synsets):
        keyword, every, family = has_word(synset, texts), np.ones(len(texts), bool), concepts[column].family
        exact, kind = (np.array([synset in own for own in labels]) for labels in (tags, broad))
        kinds = 0.75 * F.normalize(peer.embed(family[:200]).sum(0), dim=0) if family else 0
        scores = {
            "`topic_scores`": probe.topic_scores[:, column],
            "`topic_scores` with `family=False`": probe.topic_scores[:, len(synsets) + column],
            "`peaks`": probe.peaks[:, column],
            "`scores`": probe.scores[:, column],
            PEER: embedded @ names[column],
            f"{PEER}, given 200 of the family's words too": embedded @ (names[column] + kinds),
            "Keyword match": keyword,
            "Keyword match on the family too": keyword | has_kind(family, texts),
        }
        for task, labels, rows in (
            ("The synset", exact, every),
            ("It or a kind of it", kind, every),
            ("The same, with none of its words", kind, ~keyword),
        ):
            for method, values in scores.items() if labels[rows].sum() >= FEWEST else ():
                found[method][task].append(roc_auc_score(labels[rows], np.asarray(values)[rows]))
    print_table({f"{task} ({len(values)})": 0 for task, values in found[PEER].items()}, found)


def rank(space: ConceptSpace, half: int) -> None:
    """How often a text's true concept is the first of all the set's concepts, and each concept's AUROC."""
    peer, found = Meaning(), defaultdict(dict)
    sets = {
        "Subjects": (subjects.SENTENCES, subjects.half(half)),
        "Reuters": (subjects.REUTERS, subjects.reuters(half)),
    }
    for title, (candidates, pairs) in sets.items():
        synsets, texts = list(candidates), [text for text, _ in pairs]
        truth = np.array([synsets.index(synset) for _, synset in pairs])
        probe = space.probe(texts, synsets, calibrate=True)
        scores = {"`topic_scores`": probe.topic_scores, "`peaks`": probe.peaks, "`scores`": probe.scores}
        scores["A heat map's hottest word"] = torch.stack([own[:, : len(synsets)].amax(0) for own in probe.colours])
        for method, values in (scores | {PEER: peer.embed(texts) @ named(peer, synsets).T}).items():
            first = (values.argmax(1).numpy() == truth).astype(float)
            found[method][f"{title}: first of {len(synsets)} ({len(texts)})"] = first.tolist()
            found[method][f"{title}: AUROC"] = [roc_auc_score(truth == n, values[:, n]) for n in set(truth.tolist())]
    print_table(found[PEER], found)


def fit(space: ConceptSpace, half: int) -> None:
    """`best` among a few concepts: a text's own with others that are drawn at random, or as many others alone."""
    found, draw = defaultdict(dict), random.Random(0)
    sets = {
        "Subjects": (subjects.SENTENCES, subjects.half(half)),
        "Reuters": (subjects.REUTERS, subjects.reuters(half)),
    }
    for title, (candidates, pairs) in sets.items():
        synsets = list(candidates)
        probe = space.probe([text for text, _ in pairs], synsets)
        for size, (row, (_, own)) in product((2, 5), enumerate(pairs)):
            others = draw.sample([name for name in synsets if name != own], size)
            for task, chosen, right in (("Gets its own", [own, *others[1:]], own), ("Gets none", others, None)):
                scores = probe.topic_scores[row : row + 1, list(map(synsets.index, chosen))]
                (best,) = replace(probe, concepts=tuple(chosen), topic_scores=scores).best
                found[f"{title}, {size} concepts"].setdefault(task, []).append(float(best == right))
    print_table(found["Subjects, 2 concepts"], found)


def judge_top(space: ConceptSpace, tokenizer: object, half: int) -> None:
    """The judge compares the text with each entry's definition, which the bank never sees."""
    bank, judge, pairs = space.bank(), Meaning(), subjects.half(half)
    tagged = semcor(half, 150)
    sets = {"Subjects": [text for text, _ in pairs], "SemCor": [sentence.text for sentence in tagged]}
    found: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for by in ("meaning", "frames"):
        for title, texts in sets.items():
            rankings = bank.top(texts, by=by)
            found[by] |= judged(judge, tokenizer, title, texts, texts, rankings)
            if title == "Subjects":
                words = [{word for entry in ranking for word in wordnet.lemmas(entry.name)} for ranking in rankings]
                hits = zip(words, pairs, strict=True)
                found[by]["Subject listed"] = [float(wordnet.lemmas(synset)[0] in own) for own, (_, synset) in hits]
            else:
                found[by]["Tagged sense"] = [hit for pair in zip(tagged, rankings, strict=True) for hit in agree(*pair)]
    print_table(found["meaning"], found)


def agree(sentence: corpora.Sentence, entries: list) -> list[float]:
    """For each listed entry that has one of the sentence's tagged nouns as a word, whether it is a tagged sense."""
    nouns = {lemma.lower().replace("_", " ") for lemma, _ in sentence.nouns}
    tags = {corpora.synset(*noun) for noun in sentence.nouns}
    sharing = (entry for entry in entries if nouns.intersection(map(str.lower, wordnet.lemmas(entry.name))))
    return [float(entry.name in tags) for entry in sharing]


def judge_senses(space: ConceptSpace, half: int) -> None:
    """Whether a word's meant sense and its unrelated one are listed, for a text and for the meant sense itself."""
    bank, found, cases = space.bank(), defaultdict(dict), homonyms.half(half)
    for by in ("meaning", "frames"):
        top = [{entry.name for entry in ranking} for ranking in bank.top([text for text, *_ in cases], by=by)]
        near = [{entry.name for entry in bank.nearest(space.concept(meant), by=by)} for _, meant, _ in cases]
        for title, lists, place in (("Meant listed", top, 1), ("Other listed", top, 2), ("Other is near", near, 2)):
            found[by][title] = [float(case[place] in names) for case, names in zip(cases, lists, strict=True)]
    print_table(found["meaning"], found)


def judge_nearest(space: ConceptSpace, tokenizer: object, half: int) -> None:
    """The judge compares definitions. Targets are tagged synsets, by whether their first word is one token."""
    bank, judge, found = space.bank(), Meaning(), defaultdict(dict)
    tagged = [name for name, count in zip(wordnet.all_synsets(), wordnet.tag_counts(), strict=True) if count][half::2]
    random.Random(0).shuffle(tagged)
    for title, is_single in (("One token", True), ("Several", False)):
        targets = [name for name in tagged[:3000] if (len(spelt(tokenizer, name)[0]) == 1) == is_single][:150]
        glosses, words = list(map(definition, targets)), [" ".join(wordnet.lemmas(name)) for name in targets]
        for by in ("meaning", "frames"):
            lists = [bank.nearest(space.concept(name), 11, by=by) for name in targets]
            others = [[e for e in own if name not in e.senses][:10] for name, own in zip(targets, lists, strict=True)]
            found[by] |= judged(judge, tokenizer, title, glosses, words, others)
    print_table(found["meaning"], found)


def definition(synset: str) -> str:
    return wordnet.gloss(synset).partition('; "')[0]


def spelt(tokenizer, synset: str) -> list[list[int]]:
    return tokenizer([f" {word}" for word in wordnet.lemmas(synset)], add_special_tokens=False).input_ids


def judged(judge: Meaning, tokenizer, title: str, meant: list[str], written: list[str], lists: list) -> dict:
    """For each list: its mean cosine with what is meant, and the share that is unrelated but has a written token."""
    figures = defaultdict(list)
    for vector, text, entries in zip(judge.embed(meant), written, lists, strict=True):
        cosines = (judge.embed([definition(entry.name) for entry in entries]) @ vector).numpy()
        tokens = set(tokenizer(f" {text}", add_special_tokens=False).input_ids)
        shares = np.array([any(map(tokens.intersection, spelt(tokenizer, entry.name))) for entry in entries])
        figures[f"{title}: similarity"].append(float(cosines.mean()))
        figures[f"{title}: only a token shared"].append(float((shares & (cosines < UNRELATED)).mean()))
    return figures


def print_table(columns: dict, rows: dict[str, dict[str, list[float]]]) -> None:
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in rows.items():
        figures = ("{:.3f} [{:.2f}, {:.2f}]".format(*mean_interval(values)) for values in cells.values())
        print(f"| {name} | {' | '.join(figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "parts", nargs="+", choices=["bank", "detection", "ranking", "best", "top", "senses", "nearest"]
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--half", choices=["tuning", "reporting"], default="reporting", help="of each data set")
    parser.add_argument("--sentences", type=int, default=1500, help="of SemCor, for detection")
    args = parser.parse_args()
    model, tokenizer = load(args.model, args.device)
    space, half = ConceptSpace(model, tokenizer), int(args.half == "reporting")
    print(f"{args.model} on {hardware(model.device)}")
    parts = {
        "bank": lambda: time_bank(ConceptSpace(model, tokenizer), ConceptSpace(model, tokenizer), model.device),
        "detection": lambda: detect(space, half, args.sentences),
        "ranking": lambda: rank(space, half),
        "best": lambda: fit(space, half),
        "top": lambda: judge_top(space, tokenizer, half),
        "senses": lambda: judge_senses(space, half),
        "nearest": lambda: judge_nearest(space, tokenizer, half),
    }
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
