"""Public data sets. CREDIT.md names their makers and their licence."""

import json
from pathlib import Path
from typing import Any


def rows(name: str) -> list[dict[str, Any]]:
    return list(map(json.loads, Path(__file__).with_name(f"{name}.jsonl").read_text("utf-8").splitlines()))
