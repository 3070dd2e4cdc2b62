"""What an audit finds."""

import json
import os
from dataclasses import asdict, dataclass, field
from typing import Any

from ..io.pages import Page
from ..io.writing import write_text
from .figures import Effect, Lean, Text
from .page import audit_page

_VERSION = 1


@dataclass(frozen=True)
class Audit(Page):
    concept: str
    settings: dict[str, Any]
    leans: list[Lean]
    effects: list[Effect] = field(repr=False)
    prompts: list[str] = field(repr=False)
    groups: list[str] | None = field(repr=False)
    texts: list[Text] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything as JSON."""
        record = {"format": "frh-audit", "version": _VERSION} | asdict(self)
        write_text(path, json.dumps(record, ensure_ascii=False) + "\n")

    def to_html(self) -> str:
        return audit_page(self)
