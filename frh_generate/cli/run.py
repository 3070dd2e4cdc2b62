"""`frh run`: guide every prompt of a data set."""

from argparse import Namespace

from ..errors import ConceptError, check_chat
from ..jobs.journal import Journal
from ..jobs.lock import owning
from ..jobs.options import check_output_name
from ..jobs.source import Source
from ..jobs.workers import Team, is_launched, launched_state
from .request import FLAGS, GuidanceArgs, check_decoding, has_concept
from .terminal import note


def run(args: Namespace) -> int:
    request = GuidanceArgs(args, required=False)
    if not (has_concept(args) or args.concept_column):
        raise ConceptError(f"Name a concept with {FLAGS}, or a column with --concept-column.")
    if args.concept_column and not args.family:
        raise ConceptError("--no-family doesn't apply to the concepts of --concept-column.")
    check_decoding(args)
    check_chat(args.chat, args.system, args.thinking)
    check_output_name(args.output)
    if not is_launched():  # so as not to load a model for nothing; the workers of a launch check together, later
        with owning(args.output, Team()):
            Journal(args.output)
    source = Source(args.prompts, args.column, args.concept_column)

    import torch

    from ..jobs import runner
    from ..space import ConceptSpace
    from .loading import load

    state = launched_state(cpu=args.device == "cpu" or not torch.cuda.is_available())
    if state and args.device in (None, "cuda"):
        args.device = str(state.device)
    model, tokenizer = load(args)
    concept = request.build(ConceptSpace(model, tokenizer, languages=request.languages)) if has_concept(args) else None
    names = (
        *("column", "concept_column", "chat", "system", "thinking", "k", "rule", "strength", "hint", "capture"),
        *("max_new_tokens", "temperature", "top_k", "top_p", "min_p", "seed", "batch_size", "on_rule_change"),
        "fallback",
    )
    options = {name: getattr(args, name) for name in names}
    summary = runner.run(model, tokenizer, source, args.output, concept, languages=request.languages, **options)
    if state:
        state.destroy_process_group()
    if state and not state.is_main_process:
        return 0
    bad = f"; {summary.errors:,} of them failed, and say why under generation_error" if summary.errors else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in summary.outcomes.items() if count)
    note(f"{args.output} has {summary.rows:,} rows{f' ({counts})' if counts else ''}{bad}")
    return 1 if summary.errors else 0
