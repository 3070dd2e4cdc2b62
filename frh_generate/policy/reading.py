"""A policy from YAML, JSON or a dict. A mistake is refused with its line, and the nearest right key."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ..errors import ConceptError
from ..io.text import read_text
from .options import MAX_DEPTH, MAX_LENGTH
from .schema import Avoid, Policy, Topic, Toward

_RULES: dict[object, Any] = {"only": Topic, "avoid": Avoid, "toward": Toward}
_ESCAPE = re.compile(r"(?i)(\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2})|\\.")
_NULLS = "", "~", "null"

Place = tuple[str | int, ...]


def read_policy(source: str | os.PathLike[str] | Mapping[str, Any], languages: Sequence[str] = ("eng",)) -> Policy:
    """The files that it names lie beside it or, for a dict, in the working folder."""
    lines: dict[Place, int] = {}
    if isinstance(source, Mapping):
        name, data, folder = "The policy", dict(source), Path()
    elif isinstance(source, str | os.PathLike):
        name, folder = os.fspath(source), Path(source).parent
        if "\n" in name:
            raise ConceptError("A policy is given as a file's path or as a dict, and not as the file's text.")
        data = _parsed(read_text(name), name, lines)
    else:
        raise ConceptError(f"A policy is a file's path or a dict, got {type(source).__name__}.")
    return _validated(data, name, lines, {"languages": languages, "folder": folder})


def parse_policy(text: str, languages: Sequence[str]) -> Policy:
    """From the text of a file, which may be blank. It can name no other file."""
    lines: dict[Place, int] = {}
    data = _parsed(text, "The policy", lines)
    return Policy() if data == {} else _validated(data, "The policy", lines, {"languages": languages})


def _validated(data: Any, name: str, lines: dict[Place, int], context: dict[str, Any]) -> Policy:
    try:
        policy = Policy.model_validate(data, context=context)
    except ValidationError as error:
        place, cause = first_mistake(error)
        where = f"line {_line(place, lines)}" if lines else ".".join(map(str, place))
        raise ConceptError(f"{', '.join(filter(None, [name, where]))}: {cause}") from None
    if policy.is_empty:
        raise ConceptError(f"{name} has no rule. Give it one of only, avoid, toward or require.")
    return policy


def first_mistake(error: ValidationError) -> tuple[Place, str]:
    """An unknown key comes first, since a misspelt one also leaves the right one missing."""
    first = min(error.errors(include_url=False), key=lambda own: own["type"] != "extra_forbidden")
    place, kind = first["loc"], first["type"]
    key = next((part for part in reversed(place) if isinstance(part, str)), "A policy")
    if kind == "extra_forbidden":
        keys = list((_RULES.get(place[-3], Policy) if len(place) > 2 else Policy).model_fields)
        near = get_close_matches(key.lower(), keys, 1)
        advice = f"Did you mean {near[0]!r}?" if near else f"The keys here are {', '.join(keys)}."
        return place, f"There is no key {key!r:.60} here. {advice}"
    if kind == "value_error":
        return place, str(first["ctx"]["error"])
    if key == "version":
        return place, f"This release reads version 1, and not {first['input']!r:.20}. Upgrade frh-generate."
    if kind in ("model_type", "tuple_type"):
        return place, f"{key} must {'be a list' if kind == 'tuple_type' else 'have keys, as in avoid: [nuts]'}."
    if kind == "too_long":
        return place, f"{key} has at most {first['ctx']['max_length']:,} entries."
    got = "" if kind == "missing" else f", got {first['input']!r:.60}"
    return place, f"{key}: {first['msg']}{got}."


def _line(place: Place, lines: dict[Place, int]) -> int:
    """That of the nearest thing around it that the file has. An item that stands without its list has no number."""
    found: Place = ()
    for part in place:
        found = (*found, part) if (*found, part) in lines else found
    return lines[found]


def _parsed(text: str, name: str, lines: dict[Place, int]) -> Any:
    """Every value is read as text, so `no` and `007` stay as they are written. `lines` gets the line of each."""
    if len(text) > MAX_LENGTH:
        raise ConceptError(f"{name} has over {MAX_LENGTH:,} characters. Put long lists of words in files of their own.")
    if text.lstrip().startswith("{"):  # JSON escapes an emoji as two halves, which YAML lacks
        text = _ESCAPE.sub(lambda own: json.loads(f'"{own[0]}"') if own[1] else own[0], text)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):  # before anything is built of it
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _mistake(event, f"A policy is nested at most {MAX_DEPTH} deep")
            if getattr(event, "anchor", None) or getattr(event, "tag", None):
                raise _mistake(
                    event, "A policy has no tags, anchors or aliases. Quote a text that starts with !, & or *"
                )
        root = yaml.compose(text, yaml.CBaseLoader)
        lines[()] = 1
        return {} if root is None else _value(root, (), lines)
    except yaml.MarkedYAMLError as error:
        line, cause = error.problem_mark.line + 1 if error.problem_mark else 1, (error.context, error.problem)
        raise ConceptError(f"{name}, line {line}: {', '.join(filter(None, cause))}.") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConceptError(f"{name}, line {line}: {error.reason}.") from None


def _value(node: yaml.Node, place: Place, lines: dict[Place, int]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value
    found: dict[Any, Any] = {}
    pairs: Any = enumerate(node.value) if isinstance(node, yaml.SequenceNode) else node.value
    for key, own in pairs:
        is_item = isinstance(key, int)
        if not (is_item or isinstance(key, yaml.ScalarNode)):
            raise _mistake(key, "A key is one word")
        if (name := key if is_item else key.value) in found:
            raise _mistake(key, f"The key {name!r:.60} is given twice")
        lines[(*place, name)] = (own if is_item else key).start_mark.line + 1
        is_null = not is_item and own.value in _NULLS and not own.style
        found[name] = None if is_null else _value(own, (*place, name), lines)
    return list(found.values()) if isinstance(node, yaml.SequenceNode) else found


def _mistake(where: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=where.start_mark)
