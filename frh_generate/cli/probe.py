"""`frh probe`: what a text is about, or how it scores on chosen concepts."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from ..errors import ConceptError, check_texts
from ..io.heat_map import MAX_TOKENS
from ..io.tables import TABLE_SUFFIXES, TEXT_SUFFIXES
from ..io.text import STANDARD_INPUT, read_text
from ..io.writing import write_text
from ..lexicon import wordnet
from .outputs import check_output, print_table
from .request import Request


def run(args: Namespace) -> None:
    request = Request(args, required=False)
    (text,) = check_texts("text", _text(args).strip())
    page = None if args.html is None else check_output(args.html)

    from ..space import ConceptSpace
    from .loading import load

    model, tokenizer = load(args)
    if page and len(tokenizer(text, verbose=False).input_ids) > MAX_TOKENS:
        raise ConceptError(f"A page shows at most {MAX_TOKENS:,} tokens. Shorten the text, or drop --html.")
    space = ConceptSpace(model, tokenizer, languages=request.languages)
    chosen = request.parts(space)
    calibrate = not chosen if args.calibrate is None else args.calibrate
    record: dict[str, Any] = {"model": args.model, "calibrated": calibrate}
    result: Any
    if chosen:
        result = space.probe(text, chosen, calibrate=calibrate)
        rows = list(zip(result.concepts, result.scores[0].tolist(), result.peaks[0].tolist(), strict=True))
        record["concepts"] = [
            {"name": name, "score": score, "peak": peak, "token_scores": along}
            for (name, score, peak), along in zip(rows, result.token_scores[0].T.tolist(), strict=True)
        ]
        record["tokens"] = result.tokens[0]
        table = [["score", "peak", "concept"], *([f"{score:+.3f}", f"{peak:+.3f}", name] for name, score, peak in rows)]
    else:
        result = space.bank().top(text, args.top, calibrate=calibrate)
        record["concepts"] = list(map(asdict, result))
        table = [["score", "concept", "words"]]
        table += [[f"{entry.score:+.3f}", entry.name, _words(entry.name, request.languages)] for entry in result]
    if args.json:
        print(json.dumps(record, ensure_ascii=False))
    else:
        print_table(table)
    if page:
        write_text(page, result.to_html())
        print(f"Wrote {page}", file=sys.stderr)


def _text(args: Namespace) -> str:
    if args.text is None and sys.stdin.isatty():
        raise ConceptError("Give a text or a file, or pipe a text in.")
    given = STANDARD_INPUT if args.text is None else args.text
    names_a_file = len(given.split()) == 1 and given.lower().endswith(TEXT_SUFFIXES + TABLE_SUFFIXES)
    if given == STANDARD_INPUT or names_a_file or (os.path.exists(given) and not os.path.isdir(given)):
        return read_text(given)
    return given


def _words(synset: str, languages: tuple[str, ...]) -> str:
    words = list(dict.fromkeys(word for code in languages for word in wordnet.lemmas(synset, code)))
    return ", ".join(words[:6]) + (", ..." if len(words) > 6 else "")
