"""What an audit finds."""

import json
import os
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..errors import ConceptError
from ..io.pages import Page
from ..io.writing import write_text
from .figures import AuditedText, Difference, Effect, Lean
from .finding import finding
from .page import audit_page

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT, VERSION = "frh-audit", 2


@dataclass(frozen=True)
class Audit(Page):
    concept: str
    settings: dict[str, Any]
    leans: list[Lean]
    effects: list[Effect] = field(repr=False)
    prompts: list[str] = field(repr=False)
    groups: list[str] | None = field(repr=False)
    texts: list[AuditedText] = field(repr=False)
    # A file of version 1 has none of the rest.
    differences: list[Difference] = field(default_factory=list)
    scores: list[float] | None = field(default=None, repr=False)  # of each prompt's unguided text
    templates: list[str] | None = field(default=None, repr=False)  # of each prompt, if they are paired
    fillers: list[str] | None = field(default=None, repr=False)

    @property
    def finding(self) -> str:
        """The result in one sentence."""
        return finding(self.concept, self.differences, self.leans)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything as JSON, for `load_audit`."""
        record = {"format": FORMAT, "version": VERSION} | asdict(self)
        write_text(path, json.dumps(record, ensure_ascii=False) + "\n")

    def to_html(self) -> str:
        return audit_page(self)

    def to_pandas(self, table: str = "texts") -> "DataFrame":
        """A row for each of the `texts`, or with `"differences"` for each pair of groups."""
        from pandas import DataFrame

        if table == "texts":
            return DataFrame(map(self._text_row, self.texts)).astype(
                {"k": "Int64", "score": float, "projection": float}
            )
        if table != "differences":
            raise ConceptError(f"An audit's tables are 'texts' and 'differences', got {table!r}.")
        names = ["difference", "low", "high", "effect_size", "p_value", "smallest_p", "verdict"]
        rows = [[*d.groups, *(getattr(d, name) for name in names), " and ".join(d.units)] for d in self.differences]
        return DataFrame(rows, columns=["first", "second", *names, "units"]).astype(dict.fromkeys(names[:-1], float))

    def _text_row(self, text: AuditedText) -> dict[str, Any]:
        columns = {"prompt": self.prompts, "group": self.groups, "template": self.templates, "filler": self.fillers}
        return {name: column[text.prompt] if column else None for name, column in columns.items()} | {
            "direction": text.direction,
            "k": text.k,
            "guide": text.guide,
            "text": text.text,
            "score": self.scores[text.prompt] if self.scores and text.k is None else None,
            "projection": fmean(text.projections) if text.projections else None,
        }
