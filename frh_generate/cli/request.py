"""The concept that the shared flags ask for, checked before any model is loaded."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors import ConceptError
from ..io.paths import is_safetensors, is_saved_data_set, looks_like_path, missing
from ..io.tables import read_columns
from ..io.word_lists import read_word_list
from ..io.word_text import split_words
from ..lexicon import wordnet
from ..lexicon.descriptions import MAX_EXAMPLES, check_examples
from ..policy.flags import policy_of
from ..policy.reading import read_policy
from ..policy.schema import Policy
from ..steering.options import DEFAULT_RULE, check_fallback, check_hint, check_strength, check_temperature

if TYPE_CHECKING:
    from ..concepts.concept import Concept
    from ..space import ConceptSpace


FLAGS = (
    "--policy, --only, --concept, --avoid, --words, --avoid-words, --avoid-pattern, --description, "
    "--avoid-description, --require, --tone or --examples"
)


def has_concept(args: Namespace) -> bool:
    own = args.words, args.avoid_words, args.avoid_pattern, args.description, args.tone, args.examples
    return any((args.policy, args.only, args.concept, args.avoid, args.avoid_description, args.require, *own))


def languages(args: Namespace) -> tuple[str, ...]:
    return wordnet.check_languages([code for value in args.language for code in split_words(value)] or ["eng"])


def check_decoding(args: Namespace) -> None:
    """The flags for guidance and sampling, of those that the command has."""
    rule = getattr(args, "rule", DEFAULT_RULE)
    check_strength(args.strength, rule)
    check_hint(args.hint, rule)
    check_fallback(args.fallback, rule)
    check_temperature(getattr(args, "temperature", None))


class GuidanceArgs:
    def __init__(self, args: Namespace, more: Sequence[str] = (), required: bool = True) -> None:
        self.languages, self._family = languages(args), args.family
        if required and not (more or has_concept(args)):
            raise ConceptError(f"Name a concept with {FLAGS}, as in --concept music.")
        if args.allow and not has_concept(args):
            raise ConceptError("--allow makes exceptions to what is avoided, so it needs --avoid or the like.")
        parts = [read_policy(path, self.languages) for path in args.policy]
        parts += [self._part(flag, value) for flag, value in _values(args)]
        parts += [self._named(name, "") for name in (*more, *args.concept)]
        self.policy = sum([*parts, *(self._named(name, "avoid_") for name in args.avoid)], Policy())

    def parts(self, space: "ConceptSpace") -> list["Concept"]:
        """One concept for each rule."""
        from ..concepts.rules import rules_of
        from ..space import rule_in

        return [rule_in(space, rule) for rule in rules_of(self.policy)]

    def build(self, space: "ConceptSpace") -> "Concept":
        from ..concepts.rules import concept_of
        from ..space import rule_in

        return concept_of(self.policy, partial(rule_in, space))

    def _part(self, flag: str, value: Any) -> Policy:
        return policy_of(flag, value, self.languages, self._family)

    def _named(self, name: str, prefix: str) -> Policy:
        """A word, an expression or a saved concept."""
        flag = "--avoid-" if prefix or name.lstrip().startswith("-") else "--"
        advice = (
            f"For your own words or a file of them, use {flag}words. "
            f"For a subject in your own words, use {flag}description."
        )
        if not _is_path(name):
            try:
                return self._part("avoid" if prefix else "concept", name)
            except ConceptError as error:
                cause = str(error).partition(" For a subject")[0]
                raise ConceptError(f"{cause} {advice}" if cause.startswith("WordNet has no word") else cause) from None
        if not os.path.isfile(name):
            raise ConceptError(f"There is no concept file at {name}. {advice}")
        if not is_safetensors(name):
            is_policy = name.lower().endswith((".yaml", ".yml"))
            raise ConceptError(
                f"{name} isn't a saved concept. {'For a policy, use --policy.' if is_policy else advice}"
            )
        return self._part(f"{prefix}saved", name)


def _values(args: Namespace) -> Iterator[tuple[str, Any]]:
    """Each flag that is given, with the words or the texts of any file that it names."""
    lists = [(flag, values) for flag in ("words", "avoid_words", "allow", "require") for values in getattr(args, flag)]
    has_file = any(os.path.exists(value) for _, values in lists for value in values)
    if args.words_column is not None and not (has_file or getattr(args, "fillers", None)):
        raise ConceptError("--words-column needs a table of words, as in --words drinks.csv.")
    for flag, values in lists:
        if not (words := [word for value in values for word in listed_words(value, args.words_column)]):
            raise ConceptError(f"No usable words: --{flag.replace('_', '-')} is empty.")
        yield flag, words
    yield from [("avoid_patterns", args.avoid_pattern)] if args.avoid_pattern else []
    yield from (
        (flag, text) for flag in ("only", "description", "tone", "avoid_description") for text in getattr(args, flag)
    )
    yield from (("examples", _examples(path)) for path in args.examples)


def _examples(path: str) -> list[str]:
    rows = islice((text for _, (text,) in read_columns(path, ["text"]) if text), MAX_EXAMPLES + 1)
    return check_examples(list(rows))


def _is_path(name: str) -> bool:
    return name.lower().endswith(".safetensors") or os.path.isfile(name) or looks_like_path(name)


def listed_words(value: str, column: str | None) -> list[str]:
    """The words of a file, or else those of the argument itself."""
    if os.path.isdir(value) and value.isalpha() and not is_saved_data_set(value):
        warnings.warn(f"{value!r} is taken as a word, and not as the folder of that name.", stacklevel=1)
    elif os.path.exists(value):
        return read_word_list(value, column)
    elif looks_like_path(value, most_words=len(value)) and len(split_words(value)) == 1:
        raise missing(value, "To use it as a word, put a comma after it.")
    return split_words(value)
