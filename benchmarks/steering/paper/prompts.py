"""Questions by language, from a file with `prompt` and `language` columns."""

import random
from collections import defaultdict
from pathlib import Path

from frh_generate.io.tables import read_columns

XQUAD = Path(__file__).parents[2] / "data" / "xquad-questions.jsonl"


def by_language(source: str, count: int) -> dict[str, list[str]]:
    """A seeded sample of each language's questions. Parallel sets give the same questions in each."""
    found = defaultdict(list)
    for _, (prompt, language) in read_columns(source, ["prompt", "language"]):
        found[language].append(prompt)
    return {language: random.Random(0).sample(own, min(count, len(own))) for language, own in found.items()}
