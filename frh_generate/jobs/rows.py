"""Turning a data set's rows into results, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size

from ..backends.hf.entry.strategy import CapturedDecoding
from ..backends.hf.generation.prompting import check_room, continue_greedily, encode_prompts, similar_lengths
from ..backends.hf.model.families import context_length
from ..backends.hf.tuning.capture import Capture
from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..errors import ConceptError, check_texts
from ..io.columns import as_text, column_key, trimmed
from ..probing.reader import Reader
from ..probing.scores import token_scores
from ..steering.outcome import Outcome, finish_reason
from ..steering.required import check_budget, check_required, lacking
from .sampling import Sampling
from .source import RESULT_COLUMNS, Source, as_valid_line

MISSING = "missing_words"  # a column that only a run with required words has
RULES = "guidance_rules"  # and one that only a run with a policy has


class Task(NamedTuple):
    number: int  # the row's index in the data set
    row: Mapping[str, Any]
    ids: list[int]
    concept: Concept | None


class Done(NamedTuple):
    lines: list[tuple[int, bytes]]
    tokens: int


class RowWriter:
    """`settings` are those in a run's record."""

    def __init__(
        self,
        model: Any,
        builder: Builder,
        reader: Reader,
        source: Source,
        concept: Concept | None,
        sampling: Sampling,
        settings: dict[str, Any],
        batch_size: int,
        capture: Capture | None,
    ) -> None:
        self._model, self._reader, self._source, self._concept = model, reader, source, concept
        self._vocabulary = reader.head.vocabulary
        self._sampling, self._settings, self._batch_size = sampling, settings, batch_size
        self._capture, self._requires = capture, bool(concept and concept.required)
        self._has_rules = bool(concept and concept.has_handling)
        for column in [MISSING] * self._requires + [RULES] * self._has_rules:
            if any(column in row for row in source):
                raise ConceptError(f"The input has a column {column!r}, which the output needs. Rename it.")
        self._named = lru_cache(256)(partial(self._with_bans, builder))

    def check_options(self) -> None:
        """Refuse what would be recorded as a fault of every row, and is one of the options."""
        count, context = self._settings["max_new_tokens"], context_length(self._model)
        check_budget(self._concept, count, self._settings["strength"])
        least = len(self._encode({self._source.column: "?"}))  # a missing chat template shows here
        if not context:
            return
        shortest = context
        for row in self._source:
            with suppress(ConceptError):
                shortest = min(shortest, len(self._encode(row)))
            if shortest + count <= context:
                return
        shortest = least if shortest == context else shortest
        if shortest + count > context:
            raise ConceptError(
                f"No prompt has room for {count:,} new tokens in the model's context of {context:,}. "
                f"max_new_tokens (--max-new-tokens) can be at most {max(context - shortest, 0):,}."
            )

    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Iterator[Done]:
        """Every row gets a line, in no set order. A batch that runs out of memory halves the size from then on."""
        tasks = []
        for number, row in rows:
            try:
                ids = self._encode(row)
                check_room(self._model, [ids], self._settings["max_new_tokens"])
                tasks.append(Task(number, row, ids, self._concept_of(row)))
            except ConceptError as error:
                yield _failure(number, row, str(error))
        while tasks:
            chosen = similar_lengths([task.ids for task in tasks], self._batch_size)[0]
            if (done := self._attempt([tasks[index] for index in chosen])) is None:
                if self._capture:
                    self._capture.release()
                clear_device_cache(garbage_collection=True)
                if len(chosen) > 1:
                    self._batch_size = len(chosen) // 2
                    continue
                number, row, ids, _ = tasks[chosen[0]]
                done = _failure(number, row, f"Memory ran out on this prompt of {len(ids)} tokens alone.")
            tasks = [task for index, task in enumerate(tasks) if index not in chosen]
            yield done

    def _encode(self, row: Mapping[str, Any]) -> list[int]:
        prompt, tokenizer = row[column_key(row, self._source.column, "The row")], self._vocabulary.tokenizer
        if isinstance(prompt, list) and prompt:
            if not any(isinstance(item, Mapping) for item in prompt):
                raise ConceptError(
                    f"The cell is a list of {len(prompt)} prompts, and not one. Give each a row of its own."
                )
            if not all(isinstance(m, Mapping) and isinstance(m.get("role"), str) and "content" in m for m in prompt):
                raise ConceptError("Each chat message needs a role and a content.")
            check_texts("last message", [prompt[-1]["content"]])
        else:
            check_texts("prompt", ["" if prompt in (None, []) else prompt])
        chat = {name: self._settings[name] for name in ("system", "thinking") if name in self._settings}
        (ids,) = encode_prompts(tokenizer, [prompt], self._settings["chat"] or isinstance(prompt, list), **chat)
        return ids

    def _concept_of(self, row: Mapping[str, Any]) -> Concept | None:
        column = self._source.concept_column
        name = as_text(row[column_key(row, column, "The row")]) if column else ""
        return self._named(name) if name else self._concept

    def _with_bans(self, builder: Builder, name: str) -> Concept:
        """A row's concept replaces what all rows want, and adds to what they avoid and require."""
        own = builder.concept(name)
        shared = self._concept.terms if self._concept else ()
        kept = [(weight, term) for weight, term in shared if weight < 0 or term.is_exact]
        wanted = {term.key for weight, term in own.terms if weight > 0}
        if clash := next((term for _, term in kept if term.key in wanted), None):
            raise ConceptError(f"The row asks for {clash.name}, which all rows avoid.")
        concept = self._concept.with_terms([*own.terms, *kept]) if self._concept else own
        check_required(concept, self._settings["strength"])
        return concept

    def _attempt(self, tasks: list[Task]) -> Done | None:
        try:
            return self._generate(tasks)
        except (RuntimeError, MemoryError) as error:
            if isinstance(error, MemoryError) or "out of memory" in str(error) or should_reduce_batch_size(error):
                return None
            raise

    def _generate(self, tasks: list[Task]) -> Done:
        settings = self._settings
        guidance = {name: settings[name] for name in ("k", "rule", "strength", "hint", "fallback") if name in settings}
        outcomes: list[Outcome] = []
        concepts = [task.concept for task in tasks]
        continuations = continue_greedily(
            self._model,
            [task.ids for task in tasks],
            settings["max_new_tokens"],
            custom_generate=CapturedDecoding(self._capture, concepts, on_outcome=outcomes.append, **guidance),
            logits_processor=self._sampling.processors(settings["seed"], [task.number for task in tasks]),
        )
        texts = list(map(self._vocabulary.continuation, continuations))
        lines = []
        scores = self._scores(tasks, texts)
        for task, new, text, score, outcome in zip(tasks, continuations, texts, scores, outcomes, strict=True):
            prompt = task.row[column_key(task.row, self._source.column, "The row")]
            if isinstance(prompt, str) and not settings["chat"] and trimmed(prompt) != prompt:
                text = text.removeprefix(" ")  # the prompt has it already
            reason = finish_reason(outcome, len(new) == settings["max_new_tokens"])
            row = {**task.row, MISSING: lacking(task.concept, text)} if self._requires else task.row
            row = {**row, RULES: outcome.rules} if self._has_rules else row
            name = task.concept and task.concept.name
            lines.append(_line(task.number, row, text, name, score, reason, None, outcome.status))
        return Done(lines, sum(map(len, continuations)))

    def _scores(self, tasks: list[Task], texts: list[str]) -> list[float | None]:
        """What `space.probe` gives for each text on its own concept."""
        scored = {
            i: task.concept
            for i, task in enumerate(tasks)
            if task.concept and task.concept.has_frame and texts[i].strip()
        }
        if not scored:
            return [None] * len(tasks)
        concepts = list(dict.fromkeys(scored.values()))
        found = token_scores(self._reader, self._reader.encode([texts[i] for i in scored]), concepts)
        means = {i: float(s[:, concepts.index(c)].mean()) for (i, c), s in zip(scored.items(), found, strict=True)}
        return [round(means[i], 5) if i in means else None for i in range(len(tasks))]


def _line(number: int, row: Mapping[str, Any], *results: object) -> tuple[int, bytes]:
    return number, as_valid_line({**row, **dict(zip(RESULT_COLUMNS, results, strict=True))})


def _failure(number: int, row: Mapping[str, Any], message: str) -> Done:
    return Done([_line(number, row, None, None, None, "error", message, None)], 0)
