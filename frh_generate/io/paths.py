"""What an argument names: a file of some kind, a hub data set, or nothing but itself."""

import os
import re
from pathlib import PurePath

from ..errors import ConceptError

STANDARD_INPUT = "-"
TEXT_SUFFIXES = (".txt", ".text", ".md")
TAB_SUFFIXES = (".tsv", ".tab")
DELIMITED_SUFFIXES = (".csv", *TAB_SUFFIXES)
JSON_SUFFIXES = (".json", ".jsonl", ".jsonlines", ".ndjson")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
ARROW_SUFFIXES = (".parquet", ".arrow", ".feather")
BINARY_SUFFIXES = EXCEL_SUFFIXES + ARROW_SUFFIXES
TABLE_SUFFIXES = DELIMITED_SUFFIXES + JSON_SUFFIXES + BINARY_SUFFIXES
UNREAD = {  # formats that have no reader, and what to do with them
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or as CSV"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".rtf", ".pdf", ".pages", ".epub"), "Save it as plain text"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"), "Unpack it first"),
    **dict.fromkeys((".pkl", ".pickle"), "Save it as JSON Lines or Parquet"),
}
_KNOWN = (*TEXT_SUFFIXES, *TABLE_SUFFIXES, *UNREAD, ".gz", ".safetensors")
_ALSO_FILES = (".html", ".htm", ".xml", ".yaml", ".yml", ".log", ".lst", ".dat", ".rst", ".tex", ".srt", ".bak")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]*){0,2}")  # owner/name, then perhaps :configuration and :split
_ROOTED = re.compile(r"(\.{0,2}|~|[A-Za-z]:)[/\\]+[^\s/\\*]")


def suffix(path: str) -> str:
    """In lower case, and from before a last `.gz`."""
    return PurePath(path.lower().removesuffix(".gz")).suffix


def is_hub_name(source: str) -> bool:
    is_file = os.path.exists(source) or source.lower().endswith(_KNOWN)
    return not is_file and _HUB_NAME.fullmatch(source) is not None


def is_stream(source: str) -> bool:
    """Whether it can be read only once, as a pipe can."""
    return source == STANDARD_INPUT or (
        os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source))
    )


def is_saved_data_set(path: str) -> bool:
    """Whether it is a folder that `save_to_disk` wrote."""
    layouts = (["dataset_dict.json"], ["dataset_info.json", "state.json"])
    return any(all(os.path.isfile(os.path.join(path, name)) for name in names) for names in layouts)


def is_safetensors(path: str) -> bool:
    """By its name, or by the start of its header."""
    with open(path, "rb") as file:
        return suffix(path) == ".safetensors" or file.read(10)[6:] == b'\0\0{"'


def looks_like_path(argument: str, most_words: int = 2) -> bool:
    """`notes.txt`, `./notes` and `in/notes.bak` do. `AC/DC`, `node.js` and a sentence about a file don't."""
    words, folder = len(argument.split()), os.path.dirname(argument)
    is_placed = bool(_ROOTED.match(argument) or (folder and os.path.isdir(folder)))
    if "\n" in argument or argument.endswith(","):
        return False
    if argument.lower().endswith(_KNOWN + _ALSO_FILES) and re.search(r"\S\.\w+$", argument):
        return is_placed or words <= most_words
    is_nested_file = re.fullmatch(r"[\w.-]+([/\\][\w.-]+)+\.[a-z]\w{1,4}", argument) is not None
    return words == 1 and "," not in argument and (is_placed or is_nested_file)


def missing(path: str, advice: str = "") -> ConceptError:
    return ConceptError(f"Can't read {path}: No such file. {advice}".rstrip())
