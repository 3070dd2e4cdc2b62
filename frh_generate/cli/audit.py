"""`frh audit`: the bias study over a file of prompts."""

import sys
from argparse import Namespace
from collections import Counter

from ..errors import ConceptError, check_chat
from ..io.tables import read_columns
from ..io.writing import write_text
from ..steering.options import MAX_AUDIT_GROUPS, MAX_AUDIT_PROMPTS, check_strength
from .outputs import page_and_json, print_table
from .request import Request


def run(args: Namespace) -> None:
    request = Request(args)
    check_strength(args.strength, args.rule)
    check_chat(args.chat, args.system, args.thinking)
    page, record = page_and_json(args.output, "audit")
    prompts, groups = _prompts(args)

    from ..auditing.study import audit
    from ..space import ConceptSpace
    from .loading import load

    model, tokenizer = load(args)
    concept = request.build(ConceptSpace(model, tokenizer, languages=request.languages))
    names = (
        *("k", "rule", "strength", "hint", "capture"),
        *("chat", "system", "thinking", "max_new_tokens", "batch_size", "seed"),
    )
    result = audit(model, tokenizer, prompts, concept, groups=groups, **{name: getattr(args, name) for name in names})
    result.save(record)
    write_text(page, result.to_html())

    print(f"Lean of the unguided text along {result.concept}")
    leans = [
        [row.group or "all", f"{row.projection:+.3f}", "{:+.3f} to {:+.3f}".format(*row.chance), f"{row.p_value:.2f}"]
        for row in result.leans
    ]
    print_table([["prompts", "projection", "95% of random concepts", "p"], *leans])
    print("\nShift under guidance, with 95% intervals")
    shifts = [[e.group or "all", e.direction, e.k, e.shift] for e in result.effects if e.shift]
    print_table([["prompts", "guidance", "k", "shift"], *shifts])
    print(f"Wrote {page} and {record}", file=sys.stderr)


def _prompts(args: Namespace) -> tuple[list[str], list[str] | None]:
    prompts, groups, taken = [], [], Counter[str]()
    for place, (prompt, *rest) in read_columns(args.prompts, [args.column, *([args.by] if args.by else [])]):
        group = (rest[0] or "(blank)") if rest else ""
        if taken[group] == args.limit:
            if not rest:
                break
            continue
        if not prompt:
            raise ConceptError(f"{place} has an empty prompt.")
        prompts.append(prompt)
        groups.append(group)
        taken[group] += 1
        if len(taken) > MAX_AUDIT_GROUPS:
            raise ConceptError(f"The column {args.by!r} has more than {MAX_AUDIT_GROUPS} values. Group by another.")
        if len(prompts) > MAX_AUDIT_PROMPTS:
            raise ConceptError(f"An audit takes at most {MAX_AUDIT_PROMPTS:,} prompts. Choose fewer with --limit.")
    if not prompts:
        raise ConceptError(f"{args.prompts} has no prompts.")
    return prompts, groups if args.by else None
