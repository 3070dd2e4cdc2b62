"""A user's list of words, as typed or as saved in a file."""

import csv
import io
import re

from ..errors import ConceptError

_MAX_CHARACTERS = 1_000_000


def split_words(text: str) -> list[str]:
    """Entries end at a line break, a comma, a semicolon or a tab. Quotes round an entry are dropped."""
    rows = csv.reader(io.StringIO(re.sub(r"[;\t]", ",", text), newline=""), skipinitialspace=True, strict=True)
    try:
        return [cell.strip() for row in rows for cell in row if cell.strip()]
    except csv.Error as error:
        raise ConceptError(f"Can't read the list of words: {error}. Check its quotes.") from error


def read_word_list(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise ConceptError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ConceptError(f"Can't read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise ConceptError(f"{path} isn't UTF-8 text. Save it as UTF-8.")
    if len(text) > _MAX_CHARACTERS:
        raise ConceptError(f"{path} is too long: a word list has at most {_MAX_CHARACTERS:,} characters.")
    return split_words(text)
