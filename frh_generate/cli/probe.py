"""`frh probe`: what texts are about, or how they score on chosen concepts."""

import json
import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ConceptError, check_texts
from ..io.heat_map import MAX_TOKENS
from ..io.sortable import check_cells
from ..io.spreadsheet import csv_text
from ..io.tables import is_table
from ..io.writing import write_text
from ..lexicon import wordnet
from ..probing.columns import RANKED, SCORED
from .outputs import check_output, check_sheet, print_table, shortened
from .request import GuidanceArgs, has_concept
from .terminal import note, show
from .texts import has_many, is_file, read_rows, source_of, whole

if TYPE_CHECKING:
    from ..probing.entries import Rankings
    from ..probing.probe import Probe


def run(args: Namespace) -> None:
    request = GuidanceArgs(args, required=False)
    if request.policy.only:
        raise ConceptError("A probe scores concepts, and `only` has none. To read requests for a topic, use frh check.")
    if args.rank_by and has_concept(args):
        raise ConceptError("--rank-by orders a search of all WordNet, so it can't go with chosen concepts.")
    source = source_of(args)
    has_rows = is_file(source) and is_table(source)
    many = has_many(args, source) or (has_rows and args.csv is not None)
    texts = _rows(source, args.column or "text") if many else check_texts("text", whole(source, "probe").strip())
    page, sheet = _outputs(args, source)
    if not many and (has_rows or (sheet and "\n" in texts[0])):
        flag = "--column NAME to score each row" if has_rows else "--lines to score each line"
        note(f"The input is read as one text. Add {flag}.")

    from ..space import ConceptSpace
    from .loading import load

    model, tokenizer = load(args)
    if page and len(texts) == 1 and len(tokenizer(texts[0], verbose=False).input_ids) > MAX_TOKENS:
        raise ConceptError(f"A page shows at most {MAX_TOKENS:,} tokens. Shorten the text, or drop --html.")
    space = ConceptSpace(model, tokenizer, languages=request.languages)
    chosen = request.parts(space)
    if page:
        check_cells(len(texts) * (len(chosen) + 3 if chosen else 6 * args.top))
    calibrate = not chosen if args.calibrate is None else args.calibrate
    result: Any
    if chosen:
        result = space.probe(texts, chosen, args.calibrate, args.layer)
        records, table = _scored(result, many)
    else:
        result = space.bank().top(texts, args.top, calibrate, args.layer, args.rank_by or "meaning")
        records, table = _ranked(result, many, request.languages)
    if sheet:  # before printing, which `frh ... | head` cuts short
        _write(sheet, csv_text([result.columns, *result.rows()]))
    if page:
        _write(page, (result if chosen or many else result[0]).to_html())
    if args.json:
        listed = [{"text": text} | record for text, record in zip(texts, records, strict=True)]
        settings = {"model": args.model, "calibrated": calibrate, "layer": args.layer}
        show(json.dumps(settings | ({"texts": listed} if many else records[0]), ensure_ascii=False))
    else:
        print_table(table)
        if chosen and not many:
            show(f"\nBest fit: {result.best[0]}" if result.best[0] else "\nNone of the concepts fits.")


def _scored(probe: "Probe", many: bool) -> tuple[list[dict[str, Any]], list[list[str]]]:
    """Each text's JSON, and the table to print."""
    records: list[dict[str, Any]] = []
    for row, (tokens, best) in enumerate(zip(probe.tokens, probe.best, strict=True)):
        figures = probe.topic_scores[row], probe.scores[row], probe.peaks[row], probe.token_scores[row].T
        concepts = [
            {"name": name, "topic_score": topic, "score": score, "peak": peak, "token_scores": along}
            for name, topic, score, peak, along in zip(probe.concepts, *(f.tolist() for f in figures), strict=True)
        ]
        records.append({"concepts": concepts, "best": best, "tokens": tokens})
    if many:
        lines = zip(probe.topic_scores.amax(1).tolist(), probe.best, probe.texts, strict=True)
        rows = ([f"{score:+.3f}", name or "(none fits)", shortened(text)] for score, name, text in lines)
        return records, [["topic", "best concept", "text"], *rows]
    rows = ([*(f"{c[key]:+.3f}" for key in ("score", "peak", "topic_score")), c["name"]] for c in concepts)
    return records, [["score", "peak", "topic", "concept"], *rows]


def _ranked(
    rankings: "Rankings", many: bool, languages: tuple[str, ...]
) -> tuple[list[dict[str, Any]], list[list[str]]]:
    records = [{"concepts": list(map(asdict, ranking))} for ranking in rankings]
    if many:
        rows = ([f"{ranking[0].score:+.3f}", ranking[0].name, shortened(ranking.text)] for ranking in rankings)
        return records, [["score", "best concept", "text"], *rows]
    rows = ([f"{entry.score:+.3f}", entry.name, _words(entry.name, languages)] for entry in rankings[0])
    return records, [["score", "concept", "words"], *rows]


def _rows(source: str, column: str) -> list[str]:
    found = read_rows(source, column)
    for place in (place for place, text in found if not text):
        raise ConceptError(f"{place} has an empty text.")
    return check_texts("text", [text for _, text in found])


def _outputs(args: Namespace, source: str) -> tuple[Path | None, Path | None]:
    paths = [os.path.realpath(path) for path in (args.html, args.csv) if path is not None]
    if len(set(paths)) < len(paths) or (is_file(source) and os.path.realpath(source) in paths):
        raise ConceptError("The input, --html and --csv must be different files.")
    page = None if args.html is None else check_output(args.html)
    return page, None if args.csv is None else check_sheet(args.csv, [SCORED, RANKED])


def _write(path: Path, text: str) -> None:
    write_text(path, text)
    note(f"Wrote {path}")


def _words(synset: str, languages: tuple[str, ...]) -> str:
    words = list(dict.fromkeys(word for code in languages for word in wordnet.lemmas(synset, code)))
    return ", ".join(words[:6]) + (", ..." if len(words) > 6 else "")
