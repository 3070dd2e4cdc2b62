"""A table that the reader of a page can sort."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ConceptError
from .pages import render

MAX_CELLS = 1_000_000
_LONGEST = 300  # characters of a cell


class Table(NamedTuple):
    legend: str
    header: Sequence[str]
    views: Mapping[str, Sequence[Sequence[str | float]]]  # the rows under each measure that the reader can choose

    def shown(self) -> dict[str, Any]:
        """What table.html takes."""
        check_cells(len(self.header) * max(map(len, self.views.values())))
        views = [[name, [list(map(_shown, row)) for row in rows]] for name, rows in self.views.items()]
        return {"legend": self.legend, "header": list(self.header), "views": views}

    def page(self, title: str) -> str:
        """A page with nothing else on it."""
        return render(__package__, "table", title=title, table=self.shown())


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ConceptError(f"A page's table has at most {MAX_CELLS:,} cells. Use to_pandas() or --csv.")


def _shown(cell: str | float) -> str | float:
    if isinstance(cell, str):
        return cell if len(cell) <= _LONGEST else cell[:_LONGEST] + "…"
    return round(cell, 4)
