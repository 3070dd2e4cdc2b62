"""A policy's keys and their limits. It names no model, and is checked without one."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from ..checks.patterns import clean_patterns
from ..errors import ConceptError, check_texts
from ..io.word_lists import read_word_list
from ..io.word_text import split_words
from ..lexicon import wordnet
from ..lexicon.descriptions import DESCRIPTION, check_avoidable, check_examples, understood
from ..lexicon.expression import check_avoided, check_weight, parse
from ..lexicon.words import clean_required, clean_words
from .options import MAX_FALLBACK, MAX_LESSON, MAX_LESSONS, MAX_NAME, MAX_RULES, MAX_TOPICS

ONLY = "only"  # the name of the rule that a policy's topics make together
Action = Literal["rewrite", "mask", "decline", "report"]


def _text(value: str) -> str:
    return check_texts("text", value)[0].strip()


def _mask(value: str) -> str:
    if not value.isprintable() or not set(value).isdisjoint('"\\|'):
        raise ConceptError('A mask has no line break, ", \\ or |, which would break a table or JSON around it.')
    return value


def _description(value: str) -> str:
    understood(value)
    return value


def _patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if any("\b" in pattern for pattern in patterns):
        raise ConceptError("This pattern has a backspace. In YAML, use single quotes, and in JSON, write \\\\b.")
    return tuple(patterns and clean_patterns(patterns))


def check_topics(topics: tuple["Topic", ...]) -> tuple["Topic", ...]:
    if len({topic.action for topic in topics}) > 1:
        raise ConceptError("The topics under `only` make one rule, so they all need the same action.")
    return topics


def _named_once(rules: tuple["Avoid", ...]) -> tuple["Avoid", ...]:
    for name, count in Counter(rule.name for rule in rules if rule.name).most_common(1):
        if count > 1:
            raise ConceptError(f"{count} rules have the name {name!r}.")
    return rules


def _expression(value: str, info: ValidationInfo) -> str:
    for weight, word in parse(value):
        check_weight(weight)
        if info.context and "languages" in info.context:
            wordnet.resolve(word, info.context["languages"])
    return value


def _several(kind: Any, alone: Any = str, split: Any = lambda one: [one]) -> BeforeValidator:
    """One item may stand without its list."""
    return BeforeValidator(
        lambda value: split(value) if isinstance(value, str | dict) else value,
        json_schema_input_type=list[kind] | alone,
    )


def _words(clean: Any) -> Any:
    several = _several(str, split=lambda one: split_words(one) if isinstance(one, str) else one)
    return Annotated[tuple[str, ...], several, AfterValidator(lambda words: tuple(clean(words) if words else ()))]


Text = Annotated[str, AfterValidator(_text)]
Name = Annotated[str, Field(max_length=MAX_NAME), AfterValidator(_text)]
Fallback = Annotated[str, Field(max_length=MAX_FALLBACK), AfterValidator(_text)]
Description = Annotated[str, AfterValidator(_description)]
Lesson = Annotated[str, Field(max_length=MAX_LESSON), AfterValidator(_text)]
Lessons = Annotated[tuple[Lesson, ...], Field(max_length=MAX_LESSONS), _several(str)]
_any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Words: Any = _words(clean_words)
Required: Any = _words(clean_required)
Patterns = Annotated[tuple[str, ...], _several(str), AfterValidator(_patterns)]


class _Mapping(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _filled(cls, value: Any) -> Any:
        """A null asks for nothing, and a rule that is only a text is a description."""
        if isinstance(value, str) and "description" in cls.model_fields:
            return {"description": value}
        return {key: own for key, own in value.items() if own is not None} if isinstance(value, dict) else value


class _Judged(_Mapping):
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The score, as `check` shows it, above which the rule acts."""
    fallback: Fallback | None = None
    """What is said where this rule declines."""
    examples: Lessons = ()
    """Texts that fit the description."""
    counterexamples: Lessons = ()
    """Texts that don't, although they may seem to."""

    @model_validator(mode="after")
    def _agree(self) -> "_Judged":
        for text in set(self.examples) & set(self.counterexamples):
            raise ConceptError(f"{text!r:.60} is both an example and a counterexample.")
        return self


class Topic(_Judged):
    """Something that a request may be about."""

    description: Description
    action: Annotated[Literal["decline", "report"], _any_case] = "decline"


class Source(_Mapping):
    """A rule has exactly one of its `SOURCES`. They are in the order in which a concept's terms are."""

    SOURCES: ClassVar[tuple[str, ...]]

    description: Description | None = None
    """A subject in your own words."""
    concept: Annotated[str, AfterValidator(_expression)] | None = None
    """A WordNet word, sense or expression."""
    words: Words = ()
    """Exact words and phrases."""
    file: Text | None = None
    """A file of such words, beside the policy."""
    column: Text | None = None
    """Their column, if that file is a table."""
    saved: Text | None = None
    """A concept that was saved for one model."""
    family: bool = True
    """Whether a WordNet sense stands for its kinds too."""

    @property
    def source(self) -> str:
        return next(key for key in self.SOURCES if getattr(self, key))

    @model_validator(mode="after")
    def _with_files(self, info: ValidationInfo) -> "Source":
        """Only a caller that gives a `folder` lets a policy name files."""
        if len(given := [key for key in self.SOURCES if getattr(self, key)]) != 1:
            found = f"has {' and '.join(given)}" if given else "has none, or an empty one"
            raise ConceptError(f"A rule has exactly one of {', '.join(self.SOURCES)}. This one {found}.")
        if self.column and not self.file:
            raise ConceptError("A column needs a file.")
        folder: Path | None = info.context and info.context.get("folder")
        if self.file and not folder:
            raise ConceptError("No file can be named here. List the words.")
        if folder and self.file:
            words = tuple(clean_words(read_word_list(str((folder / self.file).absolute()), self.column)))
            return self.model_copy(update={"words": words})
        if folder and self.saved and not (folder / self.saved).is_file():
            raise ConceptError(f"There is no concept file at {folder / self.saved}.")
        return self.model_copy(update={"saved": str(folder / self.saved)}) if folder and self.saved else self


class Avoid(_Judged, Source):
    """Something that a reply must not have."""

    SOURCES = "words", "file", "pattern", "description", "concept", "saved"

    pattern: Patterns = ()
    """Regular expressions."""
    name: Name | None = None
    """What findings, outcomes and logs call the rule."""
    allow: Words = ()
    """Exceptions to this rule."""
    action: Annotated[Action, _any_case] = "rewrite"
    mask: Annotated[Name, AfterValidator(_mask)] | None = None
    """What stands in place of whatever is withheld."""
    tool_calls: bool = False
    """Whether a server also applies the rule to the strings in a tool call's arguments."""

    @model_validator(mode="after")
    def _is_avoidable(self) -> "Avoid":
        if self.name == ONLY:
            raise ConceptError(f"The name {ONLY!r} is that of the rule which the topics make.")
        if self.concept:
            check_avoided(self.concept)
        if self.description and understood(self.description)[0] == DESCRIPTION:
            check_avoidable(self.description)
        return self


class Toward(Source):
    """Something that a reply is steered toward."""

    SOURCES = "words", "file", "description", "tone", "examples", "concept", "saved"

    tone: Description | None = None
    """A manner of writing."""
    examples: Annotated[tuple[str, ...], AfterValidator(lambda own: tuple(own and check_examples(own)))] = ()
    """Texts that share a subject or a tone."""


class Policy(_Mapping):
    """What a model's replies may and may not say."""

    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value in ("1", "1.0") else value)] = 1
    fallback: Fallback | None = None
    """What is said in place of a reply that is declined."""
    only: Annotated[
        tuple[Topic, ...],
        Field(max_length=MAX_TOPICS),
        _several(Topic | str, Topic | str),
        AfterValidator(check_topics),
    ] = ()
    """A request on none of these topics is declined."""
    avoid: Annotated[
        tuple[Avoid, ...], Field(max_length=MAX_RULES), _several(Avoid | str, Avoid | str), AfterValidator(_named_once)
    ] = ()
    toward: Annotated[tuple[Toward, ...], Field(max_length=MAX_RULES), _several(Toward | str, Toward | str)] = ()
    require: Required = ()
    """Words and phrases that every reply must have."""
    allow: Words = ()
    """Exceptions to all that is avoided."""

    @property
    def is_empty(self) -> bool:
        return not (self.only or self.avoid or self.toward or self.require)

    def __add__(self, other: "Policy") -> "Policy":
        lists = {
            key: getattr(self, key) + getattr(other, key) for key in ("only", "avoid", "toward", "require", "allow")
        }
        return self.model_copy(update=lists | {"fallback": other.fallback or self.fallback})
