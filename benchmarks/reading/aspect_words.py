"""The words on which aspects are measured, in a tuning half and a reporting half. No word is in both."""

import csv
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nltk.corpus import brown

from benchmarks.reading import corpora
from frh_generate.aspects.corpus import Word

HALVES = ("tuning", "reporting")
COARSE = ("SemCor, coarse", "Senseval", "pseudo-word", "FrameNet")
FINE, SINGLE, PLAIN = "SemCor, own senses", "one sense", "plainly different"

# WordNet's sense numbers, in groups that plainly differ. The groups are model-labelled, from the glosses alone.
_GROUPS = {
    "tuning": {
        "act": "1 | 2",
        "age": "1 3 | 2",
        "area": "1 3 5 | 2 4",
        "board": "1 | 2",
        "cell": "1 | 2",
        "company": "1 | 2",
        "course": "1 | 2 3 4 5",
        "earth": "1 | 2 3",
        "field": "1 8 9 | 4 6 7 | 5",
        "figure": "1 | 2 | 3 7 | 5",
        "foot": "1 | 2",
        "function": "1 | 2 3",
        "heart": "1 3 | 2",
        "light": "1 2 4 5 | 3",
        "office": "1 | 2",
        "paper": "1 | 2 | 3",
        "party": "1 | 2 4",
        "phase": "1 | 2",
        "plant": "1 | 2",
        "pressure": "1 | 2",
        "property": "1 | 2",
        "record": "1 | 2",
        "right": "1 | 2",
        "sense": "1 | 2",
        "side": "1 3 4 5 | 2",
        "stage": "1 2 | 3 4",
        "state": "1 3 4 | 2",
        "table": "1 | 2",
        "treatment": "1 | 2 3",
        "value": "1 | 2",
    },
    "reporting": {
        "amount": "1 | 2 3",
        "church": "1 | 2 3",
        "degree": "1 2 | 3 | 5",
        "head": "1 | 2",
        "performance": "1 2 | 3",
        "point": "1 2 | 3 4 7 | 5 6",
        "position": "1 2 4 7 | 3 | 5 6",
        "power": "1 4 5 | 2 6",
        "production": "1 3 | 2",
        "step": "1 | 2 3",
    },
}
# Senseval's words have all served in tuning, and its `serve` is held back. Each has a sense that also stands alone.
_SENSEVAL = {"line": "phone", "hard": "HARD1", "interest": "interest_6"}
_PSEUDO = {  # two words of the Brown corpus, and the sentences of each
    "tuning": (
        *(("window", 60, "music", 60), ("blood", 60, "tax", 60), ("color", 90, "hotel", 30)),
        *(("kitchen", 60, "poetry", 60), ("teacher", 60, "wall", 60), ("floor", 90, "religion", 30)),
    ),
    "reporting": (
        *(("river", 60, "theory", 60), ("hair", 60, "industry", 60), ("gun", 60, "literature", 60)),
        *(("food", 90, "election", 30), ("hospital", 30, "method", 90)),
    ),
}
_TUNING_FINE = (
    *("business", "case", "day", "end", "force", "form", "hour", "law", "life"),
    *("material", "need", "number", "part", "people", "picture", "product", "purpose", "quality"),
    *("question", "rate", "reason", "section", "surface", "thing", "thought", "voice"),
)
_TUNING_SINGLE = (
    *("century", "data", "friend", "group", "horse", "husband", "kind", "minute", "morning"),
    *("mother", "night", "nothing", "period", "person", "road", "size", "temperature", "wife"),
    *("woman", "year"),
)
_SEEN_EARLY = {"door", "week", "car", "student"}  # never reported
_OF_EACH_SENSE, _OF_LONE_SENSE, _OF_SEMCOR = 60, 250, 150  # sentences at most
_FEWEST_OF_FRAME = 10
_FINE_WORDS, _SINGLE_WORDS = 16, 15  # in the reporting half


class Case(NamedTuple):
    kind: str
    word: str
    texts: tuple[str, ...]
    senses: tuple[str, ...]


def cases(half: str) -> list[Case]:
    found = [(COARSE[0], word, _grouped(word, groups)) for word, groups in _GROUPS[half].items()]
    found += [(COARSE[2], f"{a}-{b}", _pseudo(f"{a}-{b}", {a: m, b: n})) for a, m, b, n in _PSEUDO[half]]
    found += [(COARSE[3], word, tagged) for word, tagged in _framed(half)]
    fine, single = (_TUNING_FINE, _TUNING_SINGLE) if half == "tuning" else _drawn()
    found += [(FINE, word, _semcor()[word]) for word in fine]
    found += [(SINGLE, word, _semcor()[word]) for word in single]
    for word, sense in _SENSEVAL.items() if half == "tuning" else ():
        found.append((COARSE[1], word, corpora.senseval_sample(word, _OF_EACH_SENSE)))
        found.append((SINGLE, word, [row for row in corpora.senseval_sample(word, _OF_LONE_SENSE) if row[1] == sense]))
    return [Case(kind, word, *zip(*tagged, strict=True)) for kind, word, tagged in found]


def written(half: str) -> list[Case]:
    """Model-written sentences, which need no corpus. Their senses are model-labelled."""
    words = json.loads(Path(__file__).with_name(f"senses-{half}.json").read_text("utf-8"))
    tagged = {word: [(text, sense) for sense in own for text in own[sense]] for word, own in words.items()}
    return [Case(PLAIN if len(words[w]) > 1 else SINGLE, w, *zip(*own, strict=True)) for w, own in tagged.items()]


def _framed(half: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """The frames that plainly differ are model-labelled, from their names alone. A verb is taken in its past form."""
    with Path(__file__).with_name("frames.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["half"] == half]
    for row in rows:
        word = Word(row["word"])
        texts = {
            own: [*filter(word.is_in, corpora.framenet_sentences(row["unit"], own))] for own in row["frames"].split()
        }
        if min(map(len, texts.values())) >= _FEWEST_OF_FRAME:
            yield word.text, [(text, frame) for frame, own in texts.items() for text in own[:_OF_SEMCOR]]


def _grouped(word: str, groups: str) -> list[tuple[str, str]]:
    group_of = {sense: group.strip() for group in groups.split("|") for sense in group.split()}
    return [(text, group_of[sense]) for text, sense in _semcor()[word] if sense in group_of]


@cache
def _semcor() -> dict[str, list[tuple[str, str]]]:
    """The sentences that tag a noun once, with its sense, for the nouns that have some dozens."""
    tagged: dict[str, dict[str, str]] = defaultdict(dict)
    for sentence in (*corpora.semcor_sentences(0), *corpora.semcor_sentences(1)):
        times = Counter(lemma for lemma, _ in sentence.nouns)
        for lemma, sense in sentence.nouns:
            if times[lemma] == 1 and lemma.isalpha():
                tagged[lemma][sentence.text] = sense
    words = {word: Word(word) for word, own in sorted(tagged.items()) if 40 <= len(own) <= 400}
    rows = {name: [row for row in tagged[name].items() if word.is_in(row[0])] for name, word in words.items()}
    return {
        name: random.Random(0).sample(own, _OF_SEMCOR) if len(own) > _OF_SEMCOR else own for name, own in rows.items()
    }


def _drawn() -> tuple[list[str], list[str]]:
    """Seeded samples of other nouns: those of 60 sentences whose second sense has 15, and those 95% in one sense."""
    barred = {*_SEEN_EARLY, *_SENSEVAL, *_TUNING_FINE, *_TUNING_SINGLE, *_GROUPS["tuning"]}
    counts = {word: Counter(sense for _, sense in own) for word, own in _semcor().items() if word not in barred}
    shares = {word: [*sorted(own.values(), reverse=True), 0] for word, own in counts.items()}
    several = [word for word, own in shares.items() if sum(own) >= 60 and own[1] >= 15]
    single = [word for word, own in shares.items() if sum(own) >= 40 and own[0] >= 0.95 * sum(own)]
    return random.Random(0).sample(several, _FINE_WORDS), random.Random(0).sample(single, _SINGLE_WORDS)


def _pseudo(name: str, sizes: dict[str, int]) -> list[tuple[str, str]]:
    """Sentences in which `name` has replaced one of two words, and which word that was."""
    tagged = []
    for word, size in sizes.items():
        either = re.compile(rf"\b(?:{'|'.join(sizes)})", re.IGNORECASE)
        texts = sorted({corpora.running_text(words) for words in _brown() if word in words})
        texts = [text for text in texts if len(either.findall(text)) == 1]
        tagged += [(re.sub(rf"\b{word}\b", name, text), word) for text in random.Random(0).sample(texts, size)]
    return tagged


@cache
def _brown() -> list[list[str]]:
    return list(brown.sents())
