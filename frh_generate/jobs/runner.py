"""`run`: every row of a data set, resumable, over any number of workers."""

import os
import time
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from transformers.utils.logging import tqdm

from ..backends.hf.model.changes import sampled_weights
from ..backends.hf.model.unwrapping import language_model
from ..backends.hf.tuning.capture import Capture
from ..concepts.concept import Concept
from ..concepts.hints import FRAME, PATTERNS, REQUIRED, SUBJECT, WORDS
from ..errors import ConceptError, check_chat, whole_number
from ..head.head import Identity
from ..io import storage
from ..io.writing import check_target
from ..lexicon.wordnet import is_synset
from ..space import open_model
from ..steering.guidance import Guidance, refuse_own_rule
from ..steering.options import DEFAULT_K, DEFAULT_RULE, MAX_BATCH_SIZE, MAX_NEW_TOKENS, RULE_REVISIONS, check_fallback
from ..steering.outcome import STATUSES
from .journal import Journal
from .lock import owning
from .options import check_output_name, check_rule_change
from .rows import RowWriter
from .sampling import Sampling
from .source import Source
from .workers import Team, launched_state

if TYPE_CHECKING:
    from pandas import DataFrame

_SORTED_BATCHES = 16  # batches' worth of rows that are held and grouped by length


@dataclass(frozen=True)
class RunSummary:
    rows: int
    errors: int  # rows that have a `generation_error`
    outcomes: dict[str, int] = field(hash=False)  # the rows with each `guidance_outcome`

    def to_pandas(self) -> "DataFrame":
        """One row. The texts are in the output file."""
        from pandas import DataFrame

        return DataFrame([{"rows": self.rows, "errors": self.errors, **self.outcomes}])


def run(
    model: Any,
    tokenizer: Any,
    prompts: Any,
    output: str | os.PathLike[str],
    concept: Concept | str | None = None,
    *,
    column: str = "prompt",
    concept_column: str | None = None,
    languages: tuple[str, ...] = ("eng",),
    chat: bool = False,
    k: int = DEFAULT_K,
    rule: str = DEFAULT_RULE,
    strength: float = 1.0,
    max_new_tokens: int = 64,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int = 0,
    batch_size: int = 16,
    system: str | None = None,
    thinking: bool = True,
    capture: bool = True,
    hint: bool | str = True,
    on_rule_change: str | None = None,
    fallback: str | None = None,
) -> RunSummary:
    """Guide each prompt of a file, a hub data set, or an iterable of prompts or rows, and write JSON Lines.

    A row's concept is in `concept_column` or, where that is blank or not given, `concept`. What `concept` avoids is
    avoided in every row. After an interruption, the same call resumes. If the release that began the run wrote other
    tokens, `on_rule_change` must say whether to "keep" its rows or "redo" them. Under `accelerate launch` or
    `torchrun`, call it in every process.
    """
    if concept is None and concept_column is None:
        raise ConceptError("Give a concept for all rows, or a concept_column.")
    refuse_own_rule(rule, "A run")
    check_rule_change(on_rule_change)
    check_target(output)
    check_output_name(output)
    sampling, guidance = Sampling(temperature, top_k, top_p, min_p), Guidance([None], k, rule, strength, hint, fallback)
    batch_size = whole_number("batch_size", batch_size, 1, MAX_BATCH_SIZE)
    max_new_tokens = whole_number("max_new_tokens", max_new_tokens, 1, MAX_NEW_TOKENS)
    source = prompts if isinstance(prompts, Source) else Source(prompts, column, concept_column)
    model = language_model(model)
    builder, reader = open_model(model, tokenizer, languages)
    concept = None if concept is None else builder.own(concept)
    # This refuses a bad hint, fallback or pattern before anything is written.
    Guidance(concept or builder.concept("music"), k, rule, strength, hint, fallback).warn_if_nothing_is_banned()
    settings = {
        **_identity(model, builder.head.identity, concept),
        **{"rows": source.count, "input_hash": source.digest, "column": column, "concept_column": concept_column},
        **{"languages": builder.origin.languages, "chat": bool(chat), "k": guidance.k, "rule": rule},
        **{"strength": guidance.strength, "max_new_tokens": max_new_tokens},
        **sampling.settings,
        **check_chat(chat, system, thinking),
        **({} if hint is True else {"hint": guidance.hint}),
        **({} if fallback is None else {"fallback": check_fallback(fallback, rule)}),
        "seed": whole_number("seed", seed, 0),
    }
    method = {"rule_revision": RULE_REVISIONS[rule], **({"continues_replies": True} if source.has_open_replies else {})}
    if source.has_trailing_spaces and not chat:
        method["trims_prompts"] = True
    if concept_column and concept and any(weight < 0 for weight, _ in concept.terms):
        method["rows_keep_bans"] = True
    writer = RowWriter(
        model, builder, reader, source, concept, sampling, settings, batch_size, Capture() if capture else None
    )
    writer.check_options()

    team = Team(launched_state(cpu=model.device.type == "cpu"))
    with owning(output, team):
        with team.together():
            journal = Journal(output)
            if team.rank == 0:
                journal.begin(settings, method, on_rule_change)
        with team.together():  # no row is written until every worker has agreed to the record
            journal.check(settings)
            was_merged = journal.is_merged
        if not was_merged:
            _finish(writer, source, journal, batch_size, team)
        errors, outcomes = journal.tally(source.count)
        summary = RunSummary(source.count, errors, {status: outcomes[status] for status in STATUSES})
        if team.rank == 0:
            journal.tidy()
    return summary


def _finish(writer: RowWriter, source: Source, journal: Journal, batch_size: int, team: Team) -> None:
    try:
        with team.together():
            _work(writer, source, journal, batch_size, team)
    except ConceptError:
        if team.rank == 0:
            journal.forget_if_empty()
        raise
    with team.together():
        if team.rank == 0:
            source.check_unchanged()
            journal.merge(source.count)


def _work(writer: RowWriter, source: Source, journal: Journal, batch_size: int, team: Team) -> None:
    """Each worker takes every `workers`-th row, unless an earlier attempt finished it."""
    rank, workers, done = team.rank, team.size, journal.places(source.count)[1][:, 0] >= 0
    left = ((index, row) for index, row in islice(enumerate(source), rank, None, workers) if not done[index])
    share, title = done[rank::workers], "Generating" if workers == 1 else f"Generating (worker 1 of {workers})"
    tokens, start = 0, time.perf_counter()
    hidden = {"disable": True} if rank else {}
    with tqdm(desc=title, total=len(share), initial=int(share.sum()), unit="row", smoothing=0, **hidden) as progress:
        while rows := list(islice(left, _SORTED_BATCHES * batch_size)):
            for lines, count in writer.write(rows):
                journal.append(lines)
                tokens += count
                progress.set_postfix_str(f"{tokens / (time.perf_counter() - start):.0f} tokens/s", refresh=False)
                progress.update(len(lines))


def _identity(model: Any, head: Identity, concept: Concept | None) -> dict[str, Any]:
    """The model and the concept by name, and by hashes that notice other weights or words under the same name."""
    terms = concept and [
        (weight, t.key if t.kind in (FRAME, PATTERNS, REQUIRED) else sorted(t.spellings)) for weight, t in concept.terms
    ]
    lacks_family = concept and any(term.kind == SUBJECT and not term.family_languages for _, term in concept.terms)
    described = concept and [
        term.label for _, term in concept.terms if term.kind not in (WORDS, PATTERNS) and not is_synset(term.name)
    ]
    policy = concept and concept.has_handling and (concept.fallback, [(t.label, t.handling) for t in concept.rules])
    return {
        **({"policy_hash": storage.digest({}, str(policy))} if policy else {}),
        **({"described": described} if described else {}),
        **({"allowed": sorted(concept.allowed)} if concept and concept.allowed else {}),
        **({"family": False} if lacks_family else {}),
        "model": model.name_or_path,
        "dtype": str(model.dtype).removeprefix("torch."),
        "weights_hash": storage.digest(sampled_weights(model), head.key + head.signature.vocabulary),
        "concept": concept and concept.name,
        "concept_hash": concept and storage.digest({}, str(terms)),
    }
