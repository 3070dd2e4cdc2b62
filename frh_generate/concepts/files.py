"""The concept file: each term's words, tokens and frame, and the signature of the model."""

from collections.abc import Sequence
from pathlib import Path

from ..head.signature import Signature
from ..io import storage
from .term import Term

_VERSION = 1


def write_concept(path: Path, terms: Sequence[tuple[float, Term]], signature: Signature) -> None:
    tensors = {f"frame.{index}": term.frame for index, (_, term) in enumerate(terms)}
    tensors |= {"head.ids": signature.ids, "head.rows": signature.rows}
    entries = [
        {"weight": weight} | {field: value for field, value in vars(term).items() if field != "frame"}
        for weight, term in terms
    ]
    record = {"model": signature.model, "vocabulary": signature.vocabulary, "terms": entries}
    storage.write(path, "concept", _VERSION, tensors, record)


def read_concept(path: Path) -> tuple[list[tuple[float, Term]], Signature]:
    tensors, record = storage.read(path, "concept", _VERSION)
    terms = []
    for index, entry in enumerate(record["terms"]):
        term = Term(
            name=entry["name"],
            part_of_speech=entry["part_of_speech"],
            words=tuple(entry["words"]),
            left_out=tuple(entry["left_out"]),
            spellings=tuple(map(tuple, entry["spellings"])),
            frame=tensors[f"frame.{index}"],
        )
        terms.append((entry["weight"], term))
    return terms, Signature(record["model"], record["vocabulary"], tensors["head.ids"], tensors["head.rows"])
