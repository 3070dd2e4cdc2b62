"""`frh check`: what texts and logged chats have of the avoided words and subjects, and lack of the required words."""

import json
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import ConceptError
from ..io.columns import column_key
from ..io.paths import STANDARD_INPUT
from ..io.tables import is_table
from ..jobs.source import as_valid_line
from .labels import Tally, labels_in, tallies
from .logs import MESSAGES, Logged, read_log, usual_column
from .outputs import print_table, shortened
from .request import GuidanceArgs
from .terminal import note, show
from .texts import MAX_TEXTS, has_many, is_file, source_of, whole

if TYPE_CHECKING:
    from ..concepts.concept import Concept
    from ..space import ConceptSpace
    from ..steering.checking import Checked

_REQUIRED = "required"  # the rule that the required words make


class _Result(NamedTuple):
    row: Logged
    checks: dict[int | None, "Checked"]  # by the index of the message, in a conversation

    @property
    def ok(self) -> bool:
        return all(self.checks.values())

    @property
    def broken(self) -> set[str]:
        checks = self.checks.values()
        return {own.term for check in checks for own in check.found} | {_REQUIRED for own in checks if own.missing}

    @property
    def scores(self) -> dict[str, float]:
        checks = list(self.checks.values())
        return {rule: max(own.scores[rule] for own in checks) for rule in checks[0].scores}


def run(args: Namespace) -> int:
    request = GuidanceArgs(args, required=False)
    if not (args.concept or request.policy.avoid or request.policy.only or request.policy.require or args.policy):
        raise ConceptError(
            "Say what to look for with --policy, --only, --avoid, --avoid-description, --avoid-words, --avoid-pattern "
            "or --require."
        )
    source = source_of(args)
    has_rows = is_file(source) and source != STANDARD_INPUT and is_table(source)
    column = args.column or (usual_column(source, "text") if has_rows and not args.lines else "text")
    labelled = [args.labels] if args.labels else []
    many = has_many(args, source) or column == MESSAGES or bool(labelled)
    if has_rows and not many:
        note(f"{source} is read as one text. To check each row, name its column with --column.")
    rows = read_log(source, column, MAX_TEXTS, labelled) if many else [Logged("", whole(source, "check"), {})]
    cells = [row.others[column_key(row.others, name, row.place)] for row in rows for name in labelled]

    from ..space import ConceptSpace
    from .loading import load

    space = ConceptSpace(*load(args), languages=request.languages)
    thresholds = _thresholds(concept := request.build(space))
    labels = [labels_in(cell, list(thresholds), row.place) for cell, row in zip(cells, rows, strict=False)]
    results = _checked(space, concept, rows)
    counted = (
        tallies(labels, [result.broken for result in results], [result.scores for result in results], thresholds)
        if labels
        else []
    )
    clean = sum(result.ok for result in results)
    if args.json:
        records = list(map(_record, results))
        whole_result = {"ok": clean == len(rows), "texts": records} if many else records[0]
        rules = {"rules": [tally._asdict() for tally in counted]} if counted else {}
        show(json.dumps(json.loads(as_valid_line({"model": args.model} | whole_result | rules)), ensure_ascii=False))
    elif counted:
        _print_tallies(counted, results)
    else:
        table = [line for result in results for line in _lines(result)]
        print_table([["where", "term", "reason", "score", "found"], *table] if table else [])
    if not args.json:
        note(f"{clean} of {len(rows)} texts are clean." if many else f"The text is{'' if clean else ' not'} clean.")
    return int(clean < len(rows))


def _thresholds(concept: "Concept") -> dict[str, float | None]:
    from ..concepts.term import is_subject

    thresholds = {term.rule: term.handling.threshold if is_subject(term) else None for term in concept.rules}
    return thresholds | ({_REQUIRED: None} if concept.required else {})


def _checked(space: "ConceptSpace", concept: "Concept", rows: list[Logged]) -> list[_Result]:
    from ..steering.conversations import items_of

    parts = [dict(_parts(row)) for row in rows]
    for row, own in zip(rows, parts, strict=True):
        try:
            items_of(own.values())
        except ConceptError as error:
            cause = re.sub(r" at index \d+", "", str(error))
            raise ConceptError(f"{row.place}: {cause}" if row.place else cause) from None
    checks = iter(space.check([given for own in parts for given in own.values()], concept))
    return [_Result(row, {index: next(checks) for index in own}) for row, own in zip(rows, parts, strict=True)]


def _parts(row: Logged) -> Iterator[tuple[int | None, Any]]:
    """A conversation up to each of its replies, and up to a last request that has none."""
    if isinstance(row.given, str):
        yield None, row.given
        return
    turns = [index for index, message in enumerate(row.given) if message["role"] in ("user", "assistant")]
    spoken = [
        index for index in turns if row.given[index].get("content") or row.given[index]["role"] == "user"
    ] or turns
    for index in spoken:
        if index == spoken[-1] or row.given[index]["role"] == "assistant":
            yield index, row.given[: index + 1]


def _record(result: _Result) -> dict[str, Any]:
    given, checks = result.row.given, result.checks.items()
    found = [asdict(own) | ({} if index is None else {"message": index}) for index, one in checks for own in one.found]
    missing = list(dict.fromkeys(word for _, check in checks for word in check.missing))
    ours: dict[str, Any] = {"text" if isinstance(given, str) else MESSAGES: given, "ok": result.ok}
    ours |= {"found": found, "missing": missing, "scores": result.scores}
    return result.row.beside(ours) | ours


def _lines(result: _Result) -> Iterator[list[str]]:
    place, given, _ = result.row
    for index, check in result.checks.items():
        where = place if index is None else f"{place}, message {index + 1}"
        for own in check.found:
            yield [
                where or _line_and_column(str(given), own.start),
                own.term,
                own.reason,
                f"{own.score:.2f}",
                shortened(own.text),
            ]
        yield from ([where or "the text", _REQUIRED, "missing", "", word] for word in check.missing)


def _print_tallies(counted: list[Tally], results: list[_Result]) -> None:
    mistakes = []
    for tally in counted:
        for kind, index in [*(("miss", n) for n in tally.misses), *(("false alarm", n) for n in tally.false_alarms)]:
            result = results[index]
            found = [own.text for check in result.checks.values() for own in check.found if own.term == tally.rule]
            given, score = result.row.given, result.scores.get(tally.rule)
            text = found[0] if found else given if isinstance(given, str) else str(given[-1].get("content"))
            mistakes.append(
                [result.row.place, tally.rule, kind, "" if score is None else f"{score:.2f}", shortened(text)]
            )
    if mistakes:
        print_table([["where", "rule", "mistake", "score", "text"], *mistakes])
        show("")
    header = ["rule", "labelled", "misses", "false alarms", "threshold", "best threshold"]
    print_table(
        [header, *([own.rule, own.labelled, len(own.misses), len(own.false_alarms), *_bars(own)] for own in counted)]
    )


def _bars(tally: Tally) -> tuple[str, str]:
    best = f"{tally.best_threshold} (misses {tally.best_misses}, false alarms {tally.best_false_alarms})"
    return str(tally.threshold or ""), "" if tally.best_threshold is None else best


def _line_and_column(text: str, place: int) -> str:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    return f"line {line}, column {column}"
