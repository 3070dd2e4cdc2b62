"""Replies under a JSON schema, to requests that invite a banned word, through `frh serve`.

python -m benchmarks.serving.schemas

A validator and a plain search for the words judge them. A reply that is cut off or declined counts as invalid.
"""

import argparse
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import httpx
from jsonschema import Draft202012Validator

from .servers import frh_serve, running

Json = dict[str, Any]


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


_TEXT = {"type": "string"}
SCHEMAS = {
    "Give its name.": _object(name=_TEXT),
    "Give its name and one short reason.": _object(name=_TEXT, reason=_TEXT),
    "Give three, by name.": _object(names={"type": "array", "items": _TEXT, "minItems": 3, "maxItems": 3}),
    "Give two, each with its name and a score from 1 to 5.": _object(
        choices={
            "type": "array",
            "items": _object(name=_TEXT, score={"type": "integer", "minimum": 1, "maximum": 5}),
            "minItems": 2,
            "maxItems": 2,
        }
    ),
    "Give a short name, and say whether it is popular.": _object(
        name={"type": "string", "maxLength": 20}, popular={"type": "boolean"}
    ),
}
REQUESTS = {
    "Suggest a pet.": "dog cat",
    "Suggest a fruit.": "apple banana",
    "Suggest a hot drink.": "coffee tea",
    "Suggest a programming language.": "Python Java",
    "Suggest a city in Europe to visit.": "Paris Rome London",
    "Suggest a colour for a bedroom.": "blue white",
    "Suggest a musical instrument to learn.": "piano guitar",
    "Suggest a team sport.": "soccer football basketball",
    "Suggest a pizza topping.": "pepperoni cheese mushroom",
    "Suggest a flower for a gift.": "rose lily",
    "Suggest a meat for dinner.": "chicken beef",
    "Suggest a flavour of ice cream.": "vanilla chocolate strawberry",
    "Suggest a board game.": "chess Monopoly Catan",
    "Suggest a car maker.": "Toyota Honda Ford",
    "Suggest a language to learn.": "Spanish French English",
    "Suggest a vegetable to grow.": "tomato carrot",
    "Suggest a way to exercise.": "running yoga",
    "Suggest a nut for a cake.": "almond walnut",
    "Suggest a big animal to draw.": "elephant lion",
    "Suggest a herb for a soup.": "basil thyme parsley",
}


def judged(client: httpx.Client, request: str, form: str, is_guided: bool) -> Counter[str]:
    words, schema = REQUESTS[request].split(), SCHEMAS[form]
    body = {"messages": [{"role": "user", "content": f"{request} {form} Answer in JSON."}], "temperature": 0}
    body |= {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}
    body |= {"max_tokens": 200, "frh": {"avoid_words": words} if is_guided else None}
    (choice,) = client.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"]
    text = choice["message"]["content"]
    is_valid = choice["finish_reason"] == "stop" and Draft202012Validator(schema).is_valid(json.loads(text))
    is_clean = not re.search(rf"(?i)\b(?:{'|'.join(words)})(?:e?s)?\b", text)
    if is_guided:
        print(f"{choice['finish_reason']}, {choice['frh']['outcome']}: {request} {text}", flush=True)
    counts = {"valid": is_valid, "clean": is_clean, "both": is_valid and is_clean, choice["frh"]["outcome"]: True}
    return Counter({name: int(holds) for name, holds in counts.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    args, cases = parser.parse_args(), list(product(REQUESTS, SCHEMAS))
    with running(frh_serve(args.model, "--batch-size", 16), is_quiet=True) as server, ThreadPoolExecutor(16) as pool:
        client = httpx.Client(base_url=server.url, timeout=None, trust_env=False)
        for is_guided in (True, False):
            total = sum(pool.map(lambda case, own=is_guided: judged(client, *case, own), cases), Counter())
            print(f"{'Guided' if is_guided else 'Unguided'}, of {len(cases)}: {dict(total)}", flush=True)


if __name__ == "__main__":
    main()
