"""The concept file: each term's words, tokens and frame, and the signature of the model."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..checks.patterns import clean_patterns
from ..head.signature import Signature
from ..io import storage
from ..lexicon import wordnet
from ..lexicon.words import clean_words
from .hints import WORDS, kind_of_synset, listed
from .term import Term

_VERSION = 3
_UNSTORED = ("frame", "hint_tokens")


def write_concept(
    path: Path, terms: Sequence[tuple[float, Term]], allowed: Sequence[str], signature: Signature
) -> None:
    tensors = {f"frame.{index}": term.frame for index, (_, term) in enumerate(terms)}
    tensors |= {"head.ids": signature.ids, "head.rows": signature.rows}
    stored = [field.name for field in fields(Term) if field.name not in _UNSTORED]
    entries = [{"weight": weight} | {name: getattr(term, name) for name in stored} for weight, term in terms]
    record = {"model": signature.model, "vocabulary": signature.vocabulary, "terms": entries, "allowed": allowed}
    storage.write(path, "concept", _VERSION, tensors, record)


def read_concept(
    path: Path, languages: tuple[str, ...] = ("eng",)
) -> tuple[list[tuple[float, Term]], list[str], Signature]:
    """Its terms, the words that it allows, and its model."""
    tensors, record = storage.read(path, "concept", _VERSION)
    terms = []
    for index, entry in enumerate(record["terms"]):
        entry = entry if "kind" in entry else _from_version_1(entry, languages)
        term = Term(
            name=entry["name"],
            part_of_speech=entry["part_of_speech"],
            words=tuple(entry["words"]),
            left_out=tuple(entry["left_out"]),
            spellings=tuple(map(tuple, entry["spellings"])),
            frame=tensors[f"frame.{index}"],
            kind=entry["kind"],
            label=entry["label"],
            family_languages=tuple(entry["family_languages"]),
            patterns=tuple(clean_patterns(entry["patterns"]) if entry.get("patterns") else ()),  # new in version 3
        )
        terms.append((entry["weight"], term))
    allowed = clean_words(record["allowed"]) if record.get("allowed") else []  # new in version 3
    return terms, allowed, Signature(record["model"], record["vocabulary"], tensors["head.ids"], tensors["head.rows"])


def _from_version_1(entry: dict[str, Any], languages: tuple[str, ...]) -> dict[str, Any]:
    """It had only synsets and lists of words. A synset gets what building it now would give."""
    name = entry["name"]
    if not wordnet.is_synset(name):
        return entry | {"kind": WORDS, "label": listed(entry["words"]), "family_languages": ()}
    kind, label = kind_of_synset(name, name)
    return entry | {"kind": kind, "label": label, "family_languages": languages}
