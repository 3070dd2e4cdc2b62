"""The words on which aspects are measured, in a tuning half and a reporting half. No word is in both."""

import random
import re
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

from nltk.corpus import brown

from frh_generate.aspects.corpus import Word

from . import corpora

HALVES = ("tuning", "reporting")
COARSE = ("SemCor, coarse", "Senseval", "pseudo-word")
FINE, SINGLE, UNSEEN = "SemCor, own senses", "one sense", "SemCor, coarse, unseen"

# WordNet's sense numbers, in groups that plainly differ. The groups are model-labelled, from the glosses alone.
_GROUPS = {
    "tuning": {
        "act": "1 | 2",
        "area": "1 3 5 | 2 4",
        "company": "1 | 2",
        "earth": "1 | 2 3",
        "figure": "1 | 2 | 3 7 | 5",
        "function": "1 | 2 3",
        "paper": "1 | 2 | 3",
        "plant": "1 | 2",
        "right": "1 | 2",
        "stage": "1 2 | 3 4",
    },
    "reporting": {
        "age": "1 3 | 2",
        "cell": "1 | 2",
        "course": "1 | 2 3 4 5",
        "field": "1 8 9 | 4 6 7 | 5",
        "foot": "1 | 2",
        "phase": "1 | 2",
        "pressure": "1 | 2",
        "property": "1 | 2",
        "state": "1 3 4 | 2",
        "table": "1 | 2",
    },
}
# The reporting half's coarse scores were seen once before the method was final. These words' scores were not.
_UNSEEN_GROUPS = {
    "board": "1 | 2",
    "heart": "1 3 | 2",
    "light": "1 2 4 5 | 3",
    "office": "1 | 2",
    "party": "1 | 2 4",
    "record": "1 | 2",
    "sense": "1 | 2",
    "side": "1 3 4 5 | 2",
    "treatment": "1 | 2 3",
    "value": "1 | 2",
}
_SENSEVAL = {"tuning": ("line", "hard"), "reporting": ("interest", "serve")}
_LONE_SENSES = {
    "tuning": (("line", "phone"), ("hard", "HARD1")),
    "reporting": (("interest", "interest_6"), ("serve", "SERVE10")),
}
_PSEUDO = {  # two words of the Brown corpus, and the sentences of each
    "tuning": (("window", 60, "music", 60), ("blood", 60, "tax", 60), ("color", 90, "hotel", 30)),
    "reporting": (("kitchen", 60, "poetry", 60), ("teacher", 60, "wall", 60), ("floor", 90, "religion", 30)),
}
_OF_EACH_SENSE, _OF_LONE_SENSE, _OF_SEMCOR = 60, 250, 150  # sentences at most
_FINE_WORDS, _SINGLE_WORDS = {"tuning": 10, "reporting": 16}, 10
_SEEN_EARLY = {"line", "interest", "serve", "hard", "door", "week", "mother", "car", "student"}  # never reported


class Case(NamedTuple):
    kind: str
    word: str
    texts: tuple[str, ...]
    senses: tuple[str, ...]


def cases(half: str) -> list[Case]:
    found = [(COARSE[0], word, _grouped(word, groups)) for word, groups in _GROUPS[half].items()]
    found += [(UNSEEN, word, _grouped(word, groups)) for word, groups in _UNSEEN_GROUPS.items() if half == "reporting"]
    found += [(COARSE[1], word, corpora.senseval_sample(word, _OF_EACH_SENSE)) for word in _SENSEVAL[half]]
    found += [(COARSE[2], f"{a}-{b}", _pseudo(f"{a}-{b}", {a: m, b: n})) for a, m, b, n in _PSEUDO[half]]
    fine, single = _drawn()[half]
    found += [(FINE, word, _semcor()[word]) for word in fine]
    found += [(SINGLE, word, _semcor()[word]) for word in single]
    for word, sense in _LONE_SENSES[half]:
        found.append((SINGLE, word, [row for row in corpora.senseval_sample(word, _OF_LONE_SENSE) if row[1] == sense]))
    return [Case(kind, word, *zip(*tagged, strict=True)) for kind, word, tagged in found]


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


@cache
def _drawn() -> dict[str, tuple[list[str], list[str]]]:
    """Seeded samples of the nouns with 60 sentences: some whose second sense has 15, and some with 97% in one sense."""
    counts = {w: Counter(s for _, s in own) for w, own in _semcor().items() if len(own) >= 60}
    shares = {word: sorted(own.values(), reverse=True) for word, own in counts.items()}
    several = [word for word, own in shares.items() if len(own) > 1 and own[1] >= 15]
    single = [word for word, own in shares.items() if own[0] >= 0.97 * sum(own)]

    def draw(words: list[str], count: int, barred: set[str]) -> list[str]:
        return random.Random(0).sample([word for word in words if word not in barred], count)

    barred = _SEEN_EARLY | set(_GROUPS["tuning"])
    reporting = draw(several, _FINE_WORDS["reporting"], barred), draw(single, _SINGLE_WORDS, barred)
    barred = {*reporting[0], *reporting[1], *_GROUPS["reporting"], *_SENSEVAL["reporting"]}
    tuning = draw(several, _FINE_WORDS["tuning"], barred), draw(single, _SINGLE_WORDS, barred)
    return {"tuning": tuning, "reporting": reporting}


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
