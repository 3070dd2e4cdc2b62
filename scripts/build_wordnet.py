"""Build the WordNet tables that frh_generate ships, from NLTK's wordnet, omw-1.4 and extended_omw data.

    python -m scripts.build_wordnet [--output FOLDER]

Each table has a header line, then one row for each synset, ordered by part of speech and offset:

    eng/names       the canonical name
    eng/offsets     the offset in WordNet's data file, less that of the row before
    eng/hypernyms   the rows of its hypernyms and instance hypernyms, less its own row
    eng/counts      how often the synset is tagged in WordNet's concordance
    eng/ranks       for each English lemma, this synset's place among that word's senses
    */lemmas        the lemmas, separated by tabs

`eng/irregular` has a row for each irregular form: its part of speech, the form, and its base words.
"""

import argparse
import lzma
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader import CorpusReader, WordNetCorpusReader

from frh_generate.lexicon import tables
from frh_generate.lexicon.words import as_text, fold, pack

PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
SENSE_KEY_PARTS = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}

OMW = "Linked to WordNet 3.0 by the Open Multilingual Wordnet (Francis Bond and Ryan Foster, 2013), https://omwn.org/"
# language: (NLTK package, its lemma file, credit)
SOURCES = {
    "fra": ("omw-1.4", "fra/wn-data-fra.tab", "WOLF, by Benoît Sagot and Darja Fišer"),
    "ita": ("omw-1.4", "ita/wn-data-ita.tab", "MultiWordNet, by Emanuele Pianta, Luisa Bentivogli, Christian Girardi"),
    "por": ("omw-1.4", "por/wn-data-por.tab", "OpenWN-PT, by Valeria de Paiva and Alexandre Rademaker"),
    "spa": ("omw-1.4", "mcr/wn-data-spa.tab", "MCR 3.0, by Aitor Gonzalez-Agirre, Egoitz Laparra and German Rigau"),
    "tha": ("omw-1.4", "tha/wn-data-tha.tab", "Thai WordNet, copyright 2011 NICT, by Sareewan Thoongsup and others"),
    "deu_wikt": ("extended_omw", "wikt/wn-wikt-deu.tab", "Wiktionary, by its contributors"),
    "hin_wikt": ("extended_omw", "wikt/wn-wikt-hin.tab", "Wiktionary, by its contributors"),
}

# A word, its part of speech, and the offset of one of its synsets.
Sense = tuple[str, str, int]


def read(package: str, file: str) -> bytes:
    with nltk.data.find(f"corpora/{package}/{file}").open() as stream:
        return stream.read()


def write_table(path: Path, rows: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{row}\n" for row in (tables.HEADER, *rows))
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 9 | lzma.PRESET_EXTREME, "dict_size": 1 << 22, "pb": 0}]
    path.with_suffix(".xz").write_bytes(lzma.compress(text.encode(), filters=filters))


def write_notices(folder: Path, licence: bytes, *credit: str) -> None:
    changes = "Changes: frh_generate keeps part of the data, normalises its spacing and Unicode form, and repacks it."
    (folder / ("LICENSE.html" if licence.startswith(b"<!DOCTYPE") else "LICENSE.txt")).write_bytes(licence)
    (folder / "CREDIT.txt").write_bytes(("\n\n".join((*credit, changes)) + "\n").encode())


def part(synset: Any) -> str:
    return synset.pos().replace("s", "a")


def read_senses() -> tuple[dict[Sense, int], Counter[Sense]]:
    """Each sense's number within its word and part of speech, and how often it is tagged."""
    numbers: dict[Sense, int] = {}
    for pos, file in PARTS.items():
        for line in read("wordnet", f"index.{file}").decode().splitlines():
            if not line.startswith(" "):
                word, _, count, *fields = line.split()
                numbers |= {(fold(word), pos, int(offset)): n for n, offset in enumerate(fields[-int(count) :])}
    counts: Counter[Sense] = Counter()
    for line in read("wordnet", "index.sense").decode().splitlines():
        key, offset, _, count = line.split()
        word, _, kind = key.partition("%")
        counts[fold(word), SENSE_KEY_PARTS[kind[0]], int(offset)] += int(count)
    return numbers, counts


def rank_senses(numbers: dict[Sense, int], counts: Counter[Sense]) -> dict[Sense, int]:
    """Each sense's place within its word: the most tagged part of speech first, then WordNet's order."""
    by_word = defaultdict(list)
    for sense in numbers:  # already by part of speech, then by number
        by_word[sense[0]].append(sense)
    ranks: dict[Sense, int] = {}
    for senses in by_word.values():
        tagged: Counter[str] = Counter()
        for sense in senses:
            tagged[sense[1]] += counts[sense]
        commonest = max(tagged, key=tagged.__getitem__)
        first, rest = [s for s in senses if s[1] == commonest], [s for s in senses if s[1] != commonest]
        ranks |= {sense: rank for rank, sense in enumerate(first + rest)}
    return ranks


def build_english(folder: Path, synsets: list[Any]) -> None:
    numbers, counts = read_senses()
    ranks = rank_senses(numbers, counts)
    rows = {synset: row for row, synset in enumerate(synsets)}
    columns = defaultdict(list)
    previous_offset = 0
    for synset, row in rows.items():
        lemmas = pack(synset.lemma_names())
        senses = [(fold(lemma), part(synset), synset.offset()) for lemma in lemmas.split("\t")]
        parents = sorted(rows[parent] for parent in synset.hypernyms() + synset.instance_hypernyms())
        columns["names"].append(synset.name())
        columns["lemmas"].append(lemmas)
        columns["offsets"].append(str(synset.offset() - previous_offset))
        columns["hypernyms"].append(" ".join(str(parent - row) for parent in parents))
        columns["counts"].append(str(sum(counts[sense] for sense in set(senses))))
        columns["ranks"].append(" ".join(str(ranks[sense]) for sense in senses))
        previous_offset = synset.offset()
    for pos, file in PARTS.items():
        for line in read("wordnet", f"{file}.exc").decode().splitlines():
            columns["irregular"].append("\t".join([pos, *map(as_text, line.split())]))
    for name, column in columns.items():
        write_table(folder / name, column)
    credit = "WordNet 3.0, copyright 2006 Princeton University."
    write_notices(folder, read("wordnet", "LICENSE"), credit, read("wordnet", "citation.bib").decode().strip())


def build_language(folder: Path, language: str, wordnet: Any, synsets: list[Any]) -> None:
    package, file, authors = SOURCES[language]
    source = file.partition("/")[0]
    with nltk.data.find(f"corpora/{package}/{file}").open() as stream:
        wordnet.custom_lemmas(stream, language)
    write_table(folder / "lemmas", (pack(synset.lemma_names(language)) for synset in synsets))
    project, _, address, licence = read(package, file).decode().partition("\n")[0].strip("# ").split("\t")
    credit = [f"{authors}.\nSource: {project}, {address}\nLicence: {licence}", OMW]
    if package == "omw-1.4":
        credit.append(read(package, f"{source}/citation.bib").decode().strip())
    write_notices(folder, read(package, f"{source}/LICENSE"), *credit)


def open_wordnet() -> Any:
    """NLTK's reader, with omw-1.4 whichever release NLTK prefers."""
    roots = []
    for package in ("wordnet", "omw-1.4"):
        try:
            roots.append(nltk.data.find(f"corpora/{package}"))
        except LookupError:
            roots.append(nltk.data.find(f"corpora/{package}.zip/{package}/"))
    return WordNetCorpusReader(roots[0], CorpusReader(roots[1], r".*/wn-data-.*\.tab"))


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the WordNet tables that frh_generate ships.")
    parser.add_argument("--output", type=Path, default=Path(tables.__file__).parent / "data")
    output = parser.parse_args().output
    # A few entries of the other wordnets point to synsets that WordNet 3.0 doesn't have.
    warnings.filterwarnings("ignore", message=".*invalid offset")
    wordnet = open_wordnet()
    if wordnet.get_version() != "3.0":
        raise SystemExit(f"NLTK's wordnet data is version {wordnet.get_version()}, not 3.0.")
    if wordnet.synsets("glad", "a")[1].name() != "glad.s.01":
        raise SystemExit("This NLTK numbers satellite adjectives in the older way. Use NLTK 3.10.")
    synsets = [synset for pos in PARTS for synset in wordnet.all_synsets(pos)]
    build_english(output / "eng", synsets)
    for language in SOURCES:
        build_language(output / language, language, wordnet, synsets)
    print(f"{len(synsets):,} synsets, {sum(path.stat().st_size for path in output.rglob('*.xz')):,} bytes of tables")


if __name__ == "__main__":
    main()
