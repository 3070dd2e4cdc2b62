"""A user's list of words, as typed or as saved in a file."""

import csv
import io
import re

from ..errors import ConceptError
from .text import read_text


def split_words(text: str) -> list[str]:
    """Entries end at a line break, a comma, a semicolon or a tab. Quotes round an entry are dropped."""
    rows = csv.reader(io.StringIO(re.sub(r"[;\t]", ",", text), newline=""), skipinitialspace=True, strict=True)
    try:
        return [cell.strip() for row in rows for cell in row if cell.strip()]
    except csv.Error as error:
        raise ConceptError(f"Can't read the list of words: {error}. Check its quotes.") from error


def read_word_list(path: str) -> list[str]:
    return split_words(read_text(path))
