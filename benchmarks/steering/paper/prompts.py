"""Questions by language: from the paper's hub data sets, or from a file with `prompt` and `language` columns."""

import random
from collections import defaultdict

from frh_generate.io.tables import read_columns

AYA = "CohereLabs/aya_dataset"
AYA_LANGUAGES = {"English": "en", "French": "fr", "Portuguese": "pt", "Spanish": "es"}
# The paper took Hindi from MLQA, whose loading script `datasets` no longer runs.
QUESTIONS = {"it": "crux82/squad_it", **{code: f"google/xquad:xquad.{code}" for code in ("de", "hi", "th")}}
LONGEST = 300  # characters


def by_language(source: str | None, count: int) -> dict[str, list[str]]:
    """A seeded sample of each language's questions. Parallel sets give the same questions in each."""
    found = defaultdict(list)
    if source:
        for _, (prompt, language) in read_columns(source, ["prompt", "language"]):
            found[language].append(prompt)
    else:
        for _, (prompt, language) in read_columns(AYA, ["inputs", "language"]):
            if language in AYA_LANGUAGES and len(prompt) <= LONGEST:
                found[AYA_LANGUAGES[language]].append(prompt)
        for language, name in QUESTIONS.items():
            found[language] = [row.cells[0] for row in read_columns(name, ["question"])]
    return {language: random.Random(0).sample(own, min(count, len(own))) for language, own in found.items()}
