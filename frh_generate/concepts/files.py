"""The concept file: each term's words, tokens and frame, and the signature of the model."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from ..checks.patterns import clean_patterns
from ..head.signature import Signature
from ..io import storage
from ..lexicon import wordnet
from ..lexicon.words import clean_words
from .handling import Handling
from .hints import WORDS, kind_of_synset, listed
from .term import Term

_VERSION = 4
_UNSTORED = ("frame", "hint_tokens")


class Stored(NamedTuple):
    terms: Sequence[tuple[float, Term]]
    allowed: Sequence[str]  # new in version 3
    only: Sequence[Term]  # new in version 4, as the fallback is
    fallback: str


def write_concept(path: Path, concept: Stored, signature: Signature) -> None:
    """The topics' frames follow the terms'."""
    every = [*(term for _, term in concept.terms), *concept.only]
    tensors = {f"frame.{index}": term.frame.clone() for index, term in enumerate(every)}
    tensors |= {"head.ids": signature.ids, "head.rows": signature.rows}
    record = concept._asdict() | {
        "terms": [{"weight": weight} | _entry(term) for weight, term in concept.terms],
        "only": list(map(_entry, concept.only)),
    }
    model = {"model": signature.model, "vocabulary": signature.vocabulary}
    storage.write(path, "concept", _VERSION, tensors, model | record)


def read_concept(path: Path, languages: tuple[str, ...] = ("eng",)) -> tuple[Stored, Signature]:
    tensors, record = storage.read(path, "concept", _VERSION)
    weights = [entry["weight"] for entry in record["terms"]]
    every = [
        _term(entry if "kind" in entry else _from_version_1(entry, languages), tensors[f"frame.{index}"])
        for index, entry in enumerate([*record["terms"], *record.get("only", ())])
    ]
    allowed = clean_words(record["allowed"]) if record.get("allowed") else []
    stored = Stored(list(zip(weights, every, strict=False)), allowed, every[len(weights) :], record.get("fallback", ""))
    return stored, Signature(record["model"], record["vocabulary"], tensors["head.ids"], tensors["head.rows"])


def _entry(term: Term) -> dict[str, Any]:
    entry = {field.name: getattr(term, field.name) for field in fields(Term) if field.name not in _UNSTORED}
    return entry | {"handling": term.handling._asdict()}


def _term(entry: dict[str, Any], frame: Tensor) -> Term:
    handling = entry.get("handling", {})  # new in version 4
    return Term(
        name=entry["name"],
        part_of_speech=entry["part_of_speech"],
        words=tuple(entry["words"]),
        left_out=tuple(entry["left_out"]),
        spellings=tuple(map(tuple, entry["spellings"])),
        frame=frame,
        kind=entry["kind"],
        label=entry["label"],
        family_languages=tuple(entry["family_languages"]),
        patterns=tuple(clean_patterns(entry["patterns"]) if entry.get("patterns") else ()),  # new in version 3
        handling=Handling._make(
            tuple(own) if isinstance(own := handling.get(key, usual), list) else own
            for key, usual in Handling._field_defaults.items()
        ),
    )


def _from_version_1(entry: dict[str, Any], languages: tuple[str, ...]) -> dict[str, Any]:
    """It had only synsets and lists of words. A synset gets what building it now would give."""
    name = entry["name"]
    if not wordnet.is_synset(name):
        return entry | {"kind": WORDS, "label": listed(entry["words"]), "family_languages": ()}
    kind, label = kind_of_synset(name, name)
    return entry | {"kind": kind, "label": label, "family_languages": languages}
