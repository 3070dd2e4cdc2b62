"""What isn't shipped and comes from the user's NLTK data: glosses and further languages.

NLTK finds and opens the files. Its WordNet reader isn't used: that takes seconds to start, is shared by the whole
process, and accepts only one release of the Open Multilingual WordNet.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from ..errors import ConceptError
from . import tables
from .words import pack

_OMW_RELEASES = ("omw-2.0", "omw-1.4")
_DATA_FILES = {"n": "data.noun", "v": "data.verb", "a": "data.adj", "r": "data.adv"}


def gloss(row: int) -> str:
    """A synset's definition, without its example sentences."""
    offset, pos = tables.synset_ids()[row].split("-")
    line = _data_lines(pos).get(offset)
    if line is None:
        raise ConceptError(f"NLTK's wordnet data lacks {tables.names()[row]}, so it isn't 3.0. {_download('wordnet')}")
    return re.sub(r'".*?"', "", line.partition("|")[2]).strip().strip("; ")


def lemma_rows(language: str) -> list[str]:
    """A language's lemmas, in the layout of a shipped table."""
    corpus, file = _locate(language)
    labels = ("lemma", f"{language[:3]}:lemma")
    lemmas = defaultdict(list)
    for line in _lines(corpus, file):
        fields = line.strip().split("\t")
        if len(fields) >= 3 and fields[1] in labels:
            lemmas[fields[0].replace("-s", "-a")].append(fields[-1])
    return [pack(lemmas.get(synset_id, ())) for synset_id in tables.synset_ids()]


@cache
def _data_lines(pos: str) -> dict[str, str]:
    corpus = _corpus("wordnet")
    if corpus is None or _DATA_FILES[pos] not in corpus.fileids():
        raise ConceptError(f"Glosses need NLTK's wordnet data. {_download('wordnet')}")
    return {line[:8]: line for line in _lines(corpus, _DATA_FILES[pos])}


def _locate(language: str) -> tuple[Any, str]:
    """The corpus and the file that hold a language."""
    extended = language.endswith(("_wikt", "_cldr"))
    packages = ("extended_omw",) if extended else _OMW_RELEASES
    corpora = [corpus for corpus in map(_corpus, packages) if corpus is not None]
    if not corpora:
        raise ConceptError(
            f"The language {language!r} isn't shipped, and the NLTK data that may have it isn't installed. "
            + _download(packages[-1])
        )
    known: set[str] = set()
    for corpus in corpora:
        files = _language_files(corpus)
        if language in files:
            return corpus, files[language]
        known.update(files)
    if extended:
        raise ConceptError(f"Unknown language {language!r}: NLTK's extended_omw data has no such code.")
    raise ConceptError(
        f"Unknown language {language!r}. Your Open Multilingual WordNet has {', '.join(sorted(known))}. "
        f"Wiktionary's languages have codes such as 'rus_wikt'. {_download('extended_omw', 'Get those')}"
    )


def _language_files(corpus: Any) -> dict[str, str]:
    """A corpus's files by NLTK's language codes, in which a second source for a language is a suffix: `ita_iwn`."""
    files: dict[str, str] = {}
    for file in corpus.fileids():
        if match := re.fullmatch(r"([^/]+)/wn-(data|wikt|cldr)-(\w+)\.tab", file):
            source, kind, code = match.groups()
            files[code if kind == "data" and code not in files else f"{code}_{source}"] = file
    return files


def _corpus(package: str) -> Any:
    """A private reader of an NLTK data package, unpacked or zipped. None if the package isn't installed."""
    import nltk

    for resource in (f"corpora/{package}", f"corpora/{package}.zip/{package}/"):
        try:
            return nltk.corpus.reader.CorpusReader(nltk.data.find(resource), r".*")
        except LookupError:
            continue
    return None


def _lines(corpus: Any, file: str) -> list[str]:
    try:
        with corpus.abspath(file).open() as stream:
            return stream.read().decode().split("\n")
    except (OSError, ValueError) as error:
        raise ConceptError(f"Can't read {file} in the NLTK data at {corpus.root}: {error}") from error


def _download(package: str, lead: str = "Get it") -> str:
    return f"{lead} with: python -m nltk.downloader {package}"
