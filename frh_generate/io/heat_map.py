"""Texts as a heat map, with a selector for what is coloured and notes on each token."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

import regex

from ..errors import ConceptError
from .pages import Page, render
from .sortable import Table

MAX_TOKENS = 100_000


class HeatText(NamedTuple):
    """Each list has an item for each token."""

    pieces: list[str]
    values: list[list[float]]  # one for each series
    notes: Sequence[Sequence[tuple[str, ...]]]  # labels, each with its figures
    struck: Mapping[int, list[tuple[str, str]]] = {}  # texts that were removed before a token, each with the reason
    caption: Sequence[str] = ()  # lines above the whole text


class HeatMap(Page):
    _title = "Concept probe"
    _legend = "Each token is coloured by what the model expects after it. Point at one for its top concepts."
    _columns: tuple[str, ...] = ()  # the headers of a token's notes
    _faint = 0.0  # the colours' scale ends no lower, so that noise isn't painted as a finding
    _vivid = 1e9  # and no higher, so that one sure finding doesn't bleach the rest

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        """The names of the series, and the texts."""
        raise NotImplementedError

    def _table(self) -> Table | None:
        """What stands above the texts."""
        return None

    def to_html(self) -> str:
        table, (series, texts) = self._table(), self._heat()
        shown, tokens = [], 0
        for text in texts:
            if (tokens := tokens + len(text.pieces)) > MAX_TOKENS:
                raise ConceptError(f"A page shows at most {MAX_TOKENS:,} tokens.")
            shown.append({"caption": text.caption, "cells": _cells(text)})
        values = {"title": self._title, "legend": self._legend, "table": table and table.shown()}
        scale = self._faint, self._vivid
        return render(__package__, "heat_map", series=series, texts=shown, columns=self._columns, scale=scale, **values)


def _cells(text: HeatText) -> list[dict[str, Any]]:
    """Tokens that share a character on screen become one cell: a mark in another element loses its letter."""
    whole = "".join(text.pieces)
    boundaries = {match.end() for match in regex.finditer(r"\X", whole)}
    cells, start, first = [], 0, 0
    for last, end in enumerate(accumulate(map(len, text.pieces))):
        if end > start and end in boundaries:
            values = [round(fmean(series), 4) for series in zip(*text.values[first : last + 1], strict=True)]
            cells += _struck(text, range(first, last + 1))
            cells.append({"text": whole[start:end], "values": values, "notes": text.notes[last]})
            start, first = end, last + 1
    return cells


def _struck(text: HeatText, tokens: range) -> list[dict[str, Any]]:
    return [{"text": own, "values": [], "why": why} for token in tokens for own, why in text.struck.get(token, ())]
