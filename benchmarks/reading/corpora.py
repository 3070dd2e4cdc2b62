"""Sense-tagged text from the user's NLTK data: `python -m nltk.downloader brown framenet_v17 semcor senseval`.

SemCor was tagged at Princeton University. Senseval's `line` was tagged by Leacock, Towell and Voorhees, and `interest`
by Bruce and Wiebe. FrameNet (CC BY 3.0) was tagged at the International Computer Science Institute, in Berkeley. Not
all of this text is openly licensed, so no report quotes it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from nltk.corpus import framenet, semcor, senseval

from frh_generate import ConceptError
from frh_generate.lexicon import wordnet


class Sentence(NamedTuple):
    text: str
    nouns: tuple[tuple[str, str], ...]  # each tagged noun's lemma, and its sense number


def semcor_sentences(half: int) -> list[Sentence]:
    """Every other document (`half` is 0 or 1) of those whose nouns are tagged."""
    files = [file for file in sorted(semcor.fileids()) if not file.startswith("brownv")]
    return [
        Sentence(
            running_text(token.text for token in sentence),
            tuple(
                (token.get("lemma"), token.get("wnsn"))
                for token in sentence
                if token.get("lexsn", "").startswith("1:") and token.get("wnsn", "").isdigit() and not token.get("pn")
            ),
        )
        for file in files[half::2]
        for sentence in semcor.xml(file).iter("s")
    ]


@cache
def synset(lemma: str, sense: str) -> str | None:
    try:
        return wordnet.resolve(f"{lemma}.n.{sense}")
    except ConceptError:  # a sense that WordNet 3.0 dropped
        return None


def senseval_sentences(word: str) -> list[tuple[str, str]]:
    """Each instance's sentence and sense. Of its surrounding sentences, none is kept."""
    result = []
    for instance in senseval.instances(f"{word}.pos"):
        tokens = [token[0] if isinstance(token, tuple) else "" for token in instance.context]
        ends = [index + 1 for index, token in enumerate(tokens) if token in (".", "?", "!")]
        start = max((end for end in ends if end <= instance.position), default=0)
        stop = min((end for end in ends if end > instance.position), default=len(tokens))
        result.append((running_text(tokens[start:stop]), instance.senses[0]))
    return result


def framenet_sentences(unit: str, frame: str) -> list[str]:
    """Those in which a lexical unit, such as `strike.n`, evokes a frame."""
    tagged = framenet.lu(framenet.frame(frame).lexUnit[unit].ID).exemplars
    return sorted({running_text(sentence.text.split()) for sentence in tagged})


def running_text(tokens: Iterable[str]) -> str:
    text = " ".join(filter(None, tokens)).replace("_", " ").replace("`` ", '"').replace(" ''", '"')
    return re.sub(r" (?=[.,;:?!%)]|n't\b|'(?:s|t|re|ve|ll|d|m)\b)|(?<=[($]) ", "", text)


def senseval_sample(word: str, size: int, skip: int = 0) -> list[tuple[str, str]]:
    """`size` sentences of each sense that has 150, after `skip` of a fixed shuffle. Each uses the word just once."""
    by_sense = defaultdict(list)
    for text, sense in dict(senseval_sentences(word)).items():
        if len(re.findall(rf"\b{word}s?\b", text, re.IGNORECASE)) == 1:
            by_sense[sense].append(text)
    for texts in by_sense.values():
        random.Random(0).shuffle(texts)
    return [(text, sense) for sense, own in by_sense.items() if len(own) >= 150 for text in own[skip : skip + size]]
