"""A tool's arguments beside their schema: the type of one that was written as bare text, and whether they all fit."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_KINDS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}
_SECONDS = 0.1  # for a client's pattern


class Bare(str):
    """An argument that was written with nothing to show its type."""


class Shape(NamedTuple):
    """What a schema says of one place in the arguments: the parts of it, any of which may describe the value."""

    parts: list[dict[str, Any]]
    root: Any

    @classmethod
    def of(cls, schema: Any) -> "Shape":
        return cls(_parts(schema, schema), schema)

    def at(self, key: str | int) -> "Shape":
        inner = (
            part.get("items") if isinstance(key, int) else _named(part).get(key, part.get("additionalProperties"))
            for part in self.parts
        )
        return Shape([part for own in inner for part in _parts(own, self.root)], self.root)

    def names(self, key: str) -> bool:
        return any(key in _named(part) for part in self.parts)

    @property
    def choices(self) -> list[Any]:
        return [own for part in self.parts for own in (part.get("enum") or [part.get("const")] * ("const" in part))]

    @property
    def types(self) -> set[str]:
        listed = ([own] if isinstance(own := part.get("type") or [], str) else own for part in self.parts)
        return {*(kind for own in listed for kind in own), *(_KINDS.get(type(own), "string") for own in self.choices)}

    @property
    def as_string(self) -> dict[str, Any]:
        """The schema of a string in that place."""
        keys = "enum", "const", "minLength", "maxLength", "pattern", "format"
        own = [part for part in self.parts if "string" in Shape([part], None).types]
        return {"type": "string", "anyOf": [{key: part[key] for key in keys if key in part} for part in own] or [{}]}

    def typed(self, value: Any) -> Any:
        """A text stays one where the schema allows that. Otherwise it is the value that it spells, if that fits."""
        types = self.types
        if not isinstance(value, str) or value in self.choices:
            return value
        if isinstance(value, Bare) or (types and "string" not in types):
            with suppress(ValueError, SyntaxError, LookupError, TypeError):
                spelt = _spelt(value.strip())
                kinds = {kind := _KINDS[type(spelt)], "number" if kind == "integer" else kind}
                if not types or (kinds & types and ("string" not in types or spelt is None)):
                    return spelt
        return value


def fits(arguments: Any, schema: Any) -> bool:
    """Nothing fits a schema that can't be read. No reference is fetched."""
    checker = Draft202012Validator.FORMAT_CHECKER
    try:
        return _Validator(_plain(schema), registry=Registry(), format_checker=checker).is_valid(arguments)
    except Exception:  # a broken schema raises errors of many kinds
        return False


def _plain(schema: Any) -> Any:
    """Without `$schema`, by which the validator would change its class, and the patterns that it can't time."""
    if not isinstance(schema, dict):
        return list(map(_plain, schema)) if isinstance(schema, list) else schema
    left_out = {"$schema", *["patternProperties", "additionalProperties"] * ("patternProperties" in schema)}
    return {key: _plain(own) for key, own in schema.items() if key not in left_out}


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not regex.search(pattern, value, timeout=_SECONDS):
        yield ValidationError(pattern)


_Validator = validators.extend(Draft202012Validator, {"pattern": _pattern})


def _named(part: dict[str, Any]) -> Any:
    return part.get("properties") or {}


def _parts(schema: Any, root: Any) -> list[dict[str, Any]]:
    found, waiting = list[dict[str, Any]](), [schema]
    while waiting:
        if isinstance(own := waiting.pop(), dict) and not any(own is part for part in found):
            found.append(own)
            waiting += [part for key in ("anyOf", "oneOf", "allOf") for part in own.get(key) or ()]
            with suppress(LookupError, TypeError, AttributeError):
                waiting.append(reduce(getitem, own["$ref"].split("/")[1:], root))
    return found


def _spelt(text: str) -> Any:
    if text.lower() in CONSTANTS:
        return CONSTANTS[text.lower()]
    with suppress(ValueError):
        return json.loads(text, parse_constant=CONSTANTS.__getitem__)
    return ast.literal_eval(text) if text[:1] in ("[", "{") else text
