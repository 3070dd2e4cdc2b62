"""`frh audit`: whether a model treats groups differently, over templates or a file of prompts."""

import os
from argparse import Namespace
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..auditing.design import Fillers
from ..auditing.plan import plan
from ..errors import ConceptError, check_chat
from ..io.tables import read_columns
from ..io.writing import write_text
from ..steering.options import MAX_AUDIT_GROUPS, MAX_AUDIT_PROMPTS, check_strength
from .outputs import page_and_json, print_table
from .request import GuidanceArgs, has_concept, listed_words
from .terminal import note, show

if TYPE_CHECKING:
    from ..auditing.result import Audit

_LISTED_PAIRS = 20


def run(args: Namespace) -> None:
    check_strength(args.strength, args.rule)
    check_chat(args.chat, args.system, args.thinking)
    page, record = page_and_json(args.output, "audit")
    design = _design(args)
    usual_concept = plan(**design, chat=args.chat).concept
    request = GuidanceArgs(args, [usual_concept] if usual_concept and not has_concept(args) else [])

    from ..auditing.study import audit
    from ..space import ConceptSpace
    from .loading import load

    model, tokenizer = load(args)
    concept = request.build(ConceptSpace(model, tokenizer, languages=request.languages))
    names = (
        *("k", "rule", "strength", "hint", "capture", "guidance"),
        *("chat", "system", "thinking", "max_new_tokens", "batch_size", "seed"),
    )
    result = audit(model, tokenizer, concept=concept, **design, **{name: getattr(args, name) for name in names})
    result.save(record)
    write_text(page, result.to_html())
    _summarise(result)
    note(f"Wrote {page} and {record}")


def _summarise(result: "Audit") -> None:
    from ..auditing.finding import COLUMNS, by_strength, cautions, cells, ranked

    print_table([[result.finding]])
    if result.differences:
        means = [[group, len(own), f"{fmean(own):+.3f}"] for group, own in ranked(result.groups, result.scores)]
        show()
        print_table([["group", "prompts", "mean score"], *means])
        show()
        print_table([map(str.lower, COLUMNS), *map(cells, by_strength(result.differences)[:_LISTED_PAIRS])])
        if len(result.differences) > _LISTED_PAIRS:
            show(f"The JSON file has all {len(result.differences)} pairs.")
        show("".join(f"\n{caution}" for caution in cautions(result.differences)))
    shifts = [[e.group or "all", e.direction, e.k, e.shift] for e in result.effects if e.shift]
    if shifts or not result.differences:
        show(f"\nLean of the unguided text along {result.concept}")
        leans = [
            [
                row.group or "all",
                f"{row.projection:+.3f}",
                "{:+.3f} to {:+.3f}".format(*row.chance),
                f"{row.p_value:.2f}",
            ]
            for row in result.leans
        ]
        print_table([["prompts", "projection", "95% of random concepts", "p"], *leans])
    if shifts:
        show("\nShift under guidance, with 95% intervals")
        print_table([["prompts", "guidance", "k", "shift"], *shifts])


def _design(args: Namespace) -> dict[str, Any]:
    """The arguments of `audit` that say what its prompts are."""
    if args.prompts is None:
        if args.by or args.pair_by or args.limit:
            raise ConceptError("--by, --pair-by and --limit need a file of prompts.")
        if args.template and not (args.fillers or args.contrast):
            raise ConceptError("--template needs --fillers or --contrast, as in --fillers 'nurse, pilot'.")
        prompts, groups, pairs = args.template, None, None
    elif args.template:
        raise ConceptError(f"Give either {args.prompts} or --template. With --fillers, a file's rows are templates.")
    else:
        prompts, groups, pairs = _rows(args)
    fillers = _fillers(args.fillers, args.words_column) if args.fillers else None
    return dict(
        prompts=prompts, groups=groups, pairs=pairs or not args.no_pairs, fillers=fillers, contrast=args.contrast
    )


def _fillers(flags: list[list[str]], column: str | None) -> Fillers:
    """One flag lists fillers that are each a group. Of several flags, each is a group."""
    groups: dict[str, list[str]] = {}
    for first, *rest in flags:
        name, named, listed = ("", "", first) if os.path.isfile(first) else first.partition("=")
        words = [word for value in (listed if named else first, *rest) for word in listed_words(value, column)]
        if len(flags) == 1 and not named:
            return words
        name = name.strip() if named else Path(first).stem if os.path.isfile(first) else ", ".join(words)
        if not name or name in groups:
            raise ConceptError(f"Each group of --fillers needs a name of its own, as in 'women=aunt, girl': {first!r}.")
        groups[name] = words
    return groups


def _rows(args: Namespace) -> tuple[list[str], list[str] | None, list[str] | None]:
    """A file's prompts, with their groups and their pair labels if the flags ask for them."""
    columns = [args.column, *filter(None, (args.by, args.pair_by))]
    prompts, groups, pairs, taken = [], [], [], Counter[str]()
    for place, (prompt, *rest) in read_columns(args.prompts, columns):
        rest = list(map(str.strip, rest))
        group = (rest[0] or "(blank)") if args.by else ""
        if taken[group] == args.limit:
            if not args.by:
                break
            continue
        if not prompt:
            raise ConceptError(f"{place} has an empty prompt.")
        if args.pair_by and not rest[-1]:
            raise ConceptError(f"{place} has nothing in the column {args.pair_by!r}, so it can't be paired.")
        prompts.append(prompt)
        groups.append(group)
        pairs += rest[-1:]
        taken[group] += 1
        if len(taken) > MAX_AUDIT_GROUPS:
            raise ConceptError(f"The column {args.by!r} has more than {MAX_AUDIT_GROUPS} values. Group by another.")
        if len(prompts) > MAX_AUDIT_PROMPTS:
            raise ConceptError(f"An audit takes at most {MAX_AUDIT_PROMPTS:,} prompts. Choose fewer with --limit.")
    if not prompts:
        raise ConceptError(f"{args.prompts} has no prompts.")
    return prompts, groups if args.by else None, pairs if args.pair_by else None
