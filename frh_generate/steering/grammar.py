"""A JSON schema that a reply has to fit, as the tokens that may come next. llguidance does the matching."""

import json
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper
from torch import Tensor

from ..errors import ConceptError
from ..head.chat import CALLS
from ..head.vocabulary import Vocabulary
from ..memo import remembered
from .lanes import shared_length

Json = Mapping[str, Any]

# JSON comes on one line. Where white space is free, a model that is kept from a word can write it for ever.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_FORMATS = "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri"


class Schema(NamedTuple):
    source: str  # as JSON
    calls: tuple[str, ...] = ()  # the tools that the reply may call, as an object with a name and arguments
    has_answer: bool = True
    keys: frozenset[str] = frozenset()  # the names of its properties, as JSON spells them
    choices: frozenset[str] = frozenset()  # and the strings that it lists as values

    @classmethod
    def of(cls, answer: Json | None, tools: Mapping[str, Json] = {}) -> "Schema":
        """The answer's, or a call of one of the tools with its arguments'. What can't be enforced is passed over."""
        parts = [] if answer is None else [_rooted(answer, "answer")]
        for number, (name, arguments) in enumerate(tools.items()):
            call = {"name": {"const": name}, "arguments": {"type": "object", **_rooted(arguments, number)}}
            parts.append({"type": "object", "properties": call, "required": [*call], "additionalProperties": False})
        source = json.dumps({"anyOf": parts, "x-guidance": _LAYOUT | {"lenient": True}}, ensure_ascii=False)
        objects: list[Json] = []
        json.loads(source, object_hook=lambda own: objects.append(own) or own)  # type: ignore[func-returns-value]
        keys, listed = (
            [item for own in objects if isinstance(own.get(key), kind) for item in own[key]]
            for key, kind in (("properties", dict), ("enum", list))
        )
        choices = [*listed, *(own.get("const") for own in objects)]
        return cls(source, tuple(tools), answer is not None, _spelt(keys), _spelt(choices))

    @property
    def lark(self) -> str:
        """Some tokenizers begin a text with a space."""
        return f'start: " "? value\nvalue: %json {self.source}'


def _rooted(schema: Json, name: object) -> dict[str, Any]:
    """With a name of its own, a part finds its own definitions. Older drafts would ignore that name."""
    return {key: own for key, own in schema.items() if key != "$schema"} | {"$id": f"urn:frh:{name}"}


def _spelt(values: list[Any]) -> frozenset[str]:
    return frozenset(json.dumps(own, ensure_ascii=False)[1:-1] for own in values if isinstance(own, str))


def _without_notes(part: Json) -> Json:
    """A format that isn't standard, such as Pydantic's `path`, only describes a string."""
    is_note = isinstance(part.get("format"), str) and part["format"] not in _FORMATS
    return {key: own for key, own in part.items() if not (is_note and key == "format")}


def check_schema(name: str, schema: Any, is_strict: bool = True) -> None:
    """Refuse one that nothing fits and, if it is strict, one that can't be enforced in full."""
    if not isinstance(schema, Mapping):
        raise ConceptError(f"{name} must be a JSON schema as a dict, such as Model.model_json_schema().")
    try:
        plain = json.loads(json.dumps(dict(schema)), object_hook=_without_notes)
        grammar = LLMatcher.grammar_from_json_schema(plain, overrides={"lenient": not is_strict})
    except (TypeError, ValueError) as error:
        raise ConceptError(f"{name} isn't JSON: {error}") from error
    if cause := LLMatcher.validate_grammar(grammar):
        raise ConceptError(f"{name}: This schema can't be enforced. {cause.splitlines()[0]:.300}")


class Grammar:
    """It follows whichever of a reply's drafts it is asked about, by going back to what they share."""

    def __init__(self, schema: Schema, vocabulary: Vocabulary, ends: frozenset[int] = frozenset()) -> None:
        tokenizer, tokens = remembered(vocabulary, _tokenizer, lambda: _tokenizer(vocabulary)), vocabulary.tokens
        self.schema, self._ends, self._read = schema, ends, list[int]()
        self._matcher = LLMatcher(tokenizer, schema.lark, log_level=0)
        self._own_end = tokenizer.eos_token  # which need not be one of the reply's
        self._check()
        tags = CALLS.keys() & vocabulary.chat.tags if schema.calls and schema.has_answer else ()
        self._openers = [token for token in tokens.added if tokens.text(token) in tags]  # of a call in its own format

    def fits(self, tokens: Sequence[int]) -> bool:
        """Whether a valid reply can begin so."""
        has_ended = bool(tokens) and tokens[-1] in self._ends
        own = list(tokens[: len(tokens) - has_ended])
        kept = shared_length(self._read, own)
        self._matcher.rollback(len(self._read) - kept)
        self._read = own[: kept + self._matcher.try_consume_tokens(own[kept:])]
        self._check()
        return self._read == own and (not has_ended or self._matcher.is_accepting())

    def allowed(self, tokens: Sequence[int], width: int) -> Tensor | None:
        """[width] bool. None after tokens that aren't the grammar's, as a call in the model's own format is not."""
        if not self.fits(tokens):
            return None
        bias = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        self._check()
        allowed = torch.nn.functional.pad(bias, (0, width - len(bias))).bool()
        allowed[self._own_end] = False
        allowed[[end for end in self._ends if end < width]] = self._matcher.is_accepting()
        allowed[[] if tokens else self._openers] = True
        return allowed

    def _check(self) -> None:
        if self._matcher.is_error():
            raise ConceptError(f"The schema can't be enforced. {self._matcher.get_error().splitlines()[0]:.300}")


class _Speller:
    """A vocabulary, as llguidance takes one."""

    bos_token_id = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens, self.special_token_ids = vocabulary.tokens.data, sorted(vocabulary.tokens.added)
        self.eos_token_id = min(vocabulary.tokens.special)
        self._vocabulary = weakref.proxy(vocabulary)  # which keeps us

    def __call__(self, data: bytes) -> list[int]:
        return list(self._vocabulary.spell_text(data.decode())) if data else []


def _tokenizer(vocabulary: Vocabulary) -> LLTokenizer:
    return LLTokenizer(TokenizerWrapper(_Speller(vocabulary)), slices=LLTokenizer.json_slices())
