"""The flags that several commands share."""

import argparse
import math
import re
from collections.abc import Callable
from typing import Any

from ..io.paths import looks_like_path
from ..steering.options import (
    DEFAULT_K,
    DEFAULT_RULE,
    MAX_BATCH_SIZE,
    MAX_K,
    MAX_NEW_TOKENS,
    MAX_TEMPERATURE,
    RULE_NAMES,
)

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_chat(parser: argparse.ArgumentParser) -> None:
    add_turns(parser)(
        "--chat", action="store_true", help="send a prompt as a user's message, through the chat template"
    )


def add_turns(parser: argparse.ArgumentParser, thinks: bool = True) -> Callable[..., object]:
    add = parser.add_argument_group("chat").add_argument
    add("--system", type=own_text, metavar="TEXT", help="a system message, for a chat that has none")
    if thinks:
        add("--no-thinking", dest="thinking", action="store_false", help="have a reasoning model answer at once")
    else:
        add("--thinking", action="store_true", help="let a reasoning model think first, which needs more tokens")
    return add


def add_prompts(parser: argparse.ArgumentParser, new_tokens: int, nargs: Any = None) -> Callable[..., object]:
    add = parser.add_argument
    sources = "a text, CSV, JSON, Excel, Parquet or Arrow file, or a hub data set as owner/name[:config[:split]]"
    add("prompts", nargs=nargs, help=sources)
    add("--column", default="prompt", help="the column of prompts (default: prompt)")
    length = number(int, 1, MAX_NEW_TOKENS)
    add("--max-new-tokens", type=length, default=new_tokens, metavar="N", help="default: %(default)s")
    add("--batch-size", type=number(int, 1, MAX_BATCH_SIZE), default=16, metavar="N", help="default: %(default)s")
    return add


def add_decoding(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns a way to add to the sampling flags."""
    add_rule(add_guidance(parser), DEFAULT_RULE)
    return add_sampling(parser)


def add_guidance(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("guidance").add_argument
    candidates = "candidates for a sentence that is rewritten, or a token that is explained (default: %(default)s)"
    add("-k", "--k", type=number(int, 1, MAX_K), default=DEFAULT_K, help=candidates)
    hint = "what the hidden copy of the prompt is told, in place of the concept's own"
    add("--hint", type=own_text, default=True, metavar="SENTENCE", help=hint)
    add("--fallback", type=own_text, metavar="TEXT", help="what to write where no acceptable reply is found")
    add_strength(add)
    return add


def add_sampling(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("sampling", "Decoding is greedy unless one of these is given.").add_argument
    add("--temperature", type=number(float, 0, MAX_TEMPERATURE), help="0 is greedy")
    add("--top-k", type=number(int, 0))
    add("--top-p", type=number(float, 0, 1))
    add("--min-p", type=number(float, 0, 1))
    return add


def add_strength(add: Callable[..., object]) -> None:
    add("--strength", type=float, default=1.0, help="0 is no guidance (default: 1)")
    add("--no-hint", dest="hint", action="store_false", help="steer by the concept's words alone, which is faster")


def add_rule(add: Callable[..., object], default: str) -> None:
    add("--rule", choices=RULE_NAMES, default=default, help="default: %(default)s")
    add_capture(add)


def add_shared(parser: argparse.ArgumentParser, about: str = "These add up, and each can be repeated.") -> None:
    add = parser.add_argument_group("concept", about).add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--policy", **repeated, metavar="FILE", help="a YAML or JSON file of topics and rules")
    add("--only", **repeated, type=own_text, metavar="DESCRIPTION", help="a topic; a request on none is declined")
    add("--concept", **repeated, help="a word, a synset, an expression such as 'woman - man', or a saved file")
    add("--avoid", **repeated, metavar="CONCEPT", help="a concept to steer away from")
    add("--words", **repeated, nargs="+", help="your own words, as in 'espresso, flat white', or a file of them")
    add("--avoid-words", **repeated, nargs="+", metavar="WORDS", help="your own words to ban, or a file of them")
    add("--avoid-pattern", **repeated, metavar="REGEX", help="a regular expression that no reply may match")
    add("--words-column", metavar="COLUMN", help="the column of words, where a file of words is a table")
    subject = "a subject in your own words, as in 'life at sea'"
    add("--description", **repeated, type=own_text, metavar="TEXT", help=subject)
    add("--avoid-description", **repeated, type=own_text, metavar="TEXT", help="one to keep out, as in 'shoe brands'")
    add("--allow", **repeated, nargs="+", metavar="WORDS", help="exceptions to all that is avoided, or a file of them")
    add("--require", **repeated, nargs="+", metavar="WORDS", help="words that must all appear, or a file of them")
    add("--tone", **repeated, type=own_text, help="a manner of writing, as in apologetic")
    add("--examples", **repeated, metavar="FILE", help="texts with one subject or tone: lines, or a column named text")
    add("--no-family", dest="family", action="store_false", help="avoid a concept's own words, and not its kinds")
    add("--language", **repeated, help="WordNet languages, as in eng,spa (default: eng)")
    add_model(parser)


def add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", default=DEFAULT_MODEL, help="a hub name or a folder (default: %(default)s)")
    add("--device", help="cpu, cuda, cuda:1, mps, or auto to spread over devices (default: cuda if present)")
    add("--dtype", choices=["auto", "float32", "float16", "bfloat16"], help="default: float32 on a CPU, else auto")
    add("--backend", help="an AWQ model's kernel (default on CUDA: marlin where it compiles, else gemm_triton)")


def number(kind: Callable[[str], float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def convert(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"must be {bounds}, got {text}")
        return value

    convert.__name__ = kind.__name__  # argparse names it when the text is no number
    return convert


def own_text(argument: str) -> str:
    if looks_like_path(argument, most_words=1) and not re.fullmatch(r"/\w+", argument):  # such as /no_think
        raise argparse.ArgumentTypeError(f"takes the text itself, and not a file such as {argument}")
    return argument


def add_capture(add: Callable[..., object]) -> None:
    meaning = "on CUDA, don't replay the step as a graph"
    add("--no-capture", dest="capture", action="store_false", help=meaning)
