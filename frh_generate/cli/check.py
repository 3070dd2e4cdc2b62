"""`frh check`: what texts have of the avoided words and subjects."""

import json
from argparse import Namespace
from dataclasses import asdict

from ..errors import ConceptError
from .outputs import print_table
from .request import Request
from .terminal import note, show
from .texts import has_many, read_rows, source_of, whole

_SHOWN = 60  # characters of a finding


def run(args: Namespace) -> int:
    if not (args.concept or args.avoid or args.avoid_words or args.avoid_pattern or args.avoid_description):
        raise ConceptError("Say what to look for with --avoid, --avoid-description, --avoid-words or --avoid-pattern.")
    request, source = Request(args), source_of(args)
    many = has_many(args, source)
    rows = read_rows(source, args.column or "text") if many else [("", whole(source, "check"))]

    from ..space import ConceptSpace
    from .loading import load

    space = ConceptSpace(*load(args), languages=request.languages)
    checks = space.check([text for _, text in rows], request.build(space))
    clean = sum(check.ok for check in checks)
    if args.json:
        records = [
            {"text": text, "ok": check.ok} | asdict(check) for (_, text), check in zip(rows, checks, strict=True)
        ]
        result = {"ok": clean == len(checks), "texts": records} if many else records[0]
        show(json.dumps({"model": args.model} | result, ensure_ascii=False))
    else:
        table = [
            [place or _line_and_column(text, own.start), own.term, own.reason, f"{own.score:.2f}", _start(own.text)]
            for (place, text), check in zip(rows, checks, strict=True)
            for own in check.found
        ]
        print_table([["where", "term", "reason", "score", "found"], *table] if table else [])
        note(f"{clean} of {len(checks)} texts are clean." if many else f"The text is{'' if clean else ' not'} clean.")
    return int(clean < len(checks))


def _line_and_column(text: str, place: int) -> str:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    return f"line {line}, column {column}"


def _start(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
