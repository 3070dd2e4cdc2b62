"""`frh check`: what texts have of the avoided words and subjects, and lack of the required words."""

import json
from argparse import Namespace
from dataclasses import asdict

from ..errors import ConceptError
from .outputs import print_table
from .request import GuidanceArgs
from .terminal import note, show
from .texts import has_many, read_rows, source_of, whole

_SHOWN = 60  # characters of a finding


def run(args: Namespace) -> int:
    if not any((args.concept, args.avoid, args.avoid_words, args.avoid_pattern, args.avoid_description, args.require)):
        raise ConceptError(
            "Say what to look for with --avoid, --avoid-description, --avoid-words, --avoid-pattern or --require."
        )
    request, source = GuidanceArgs(args), source_of(args)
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
        lacks = ((place, word) for (place, _), check in zip(rows, checks, strict=True) for word in check.missing)
        table += [[place or "the text", "required", "missing", "", word] for place, word in lacks]
        print_table([["where", "term", "reason", "score", "found"], *table] if table else [])
        note(f"{clean} of {len(checks)} texts are clean." if many else f"The text is{'' if clean else ' not'} clean.")
    return int(clean < len(checks))


def _line_and_column(text: str, place: int) -> str:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    return f"line {line}, column {column}"


def _start(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
