"""The command's arguments. Nothing here imports torch, so that `--help` and mistakes are answered at once."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..aspects.options import DEFAULT_SENTENCES, FEWEST, MAX_ASPECTS, MAX_SENTENCES
from ..auditing.contrasts import CONTRASTS, DEFAULT_CONTRAST
from ..io.paths import looks_like_path
from ..jobs.options import RULE_CHANGES
from ..steering.options import (
    AUDIT_K,
    AUDIT_RULE,
    DEFAULT_K,
    DEFAULT_RULE,
    MAX_BATCH_SIZE,
    MAX_K,
    MAX_NEW_TOKENS,
    MAX_SEED,
    MAX_TEMPERATURE,
    RULE_NAMES,
)
from .terminal import visible

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args(_attach_negated(argv))


def _parser() -> argparse.ArgumentParser:
    # No abbreviations: a later flag would change what they mean.
    parser = _Parser("frh", description="Steer and read a language model by concept.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)

    for name, summary, add_arguments in (
        ("generate", "continue a prompt with and without a concept", _generate),
        ("concepts", "list a word's senses, or save a concept", _concepts),
        ("run", "guide every prompt of a data set", _run),
        ("check", "find the avoided words and subjects in a text, and the required words that it lacks", _check),
        ("probe", "show the concepts in a text", _probe),
        ("audit", "test whether a model treats groups differently", _audit),
        ("aspects", "find the ways in which a corpus uses a word", _aspects),
        ("ratings", "export sheets for checking a word's aspects, or score them", _ratings),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def _generate(generate: argparse.ArgumentParser) -> None:
    add = generate.add_argument
    add("prompt")
    _add_chat(generate)
    add("--max-new-tokens", type=_number(int, 1), metavar="N", help="default: 40, or 200 with --chat")
    add("--json", action="store_true", help="print one JSON object")
    add("--explain", action="store_true", help="show each step's candidates, and what was taken back")
    add("--html", metavar="FILE", help="write the same as a heat map")
    _add_decoding(generate)("--sample", action="store_true", help="sample with the model's own settings")
    generate.add_argument("--seed", type=_number(int, 0, MAX_SEED), help="for sampling (default: a new one, shown)")
    _add_shared(generate)


def _concepts(concepts: argparse.ArgumentParser) -> None:
    add = concepts.add_argument
    add("word", nargs="?", help="a word or a synset; with --save, any expression")
    add("--gloss", action="store_true", help="show definitions, from NLTK's WordNet data")
    add("--json", action="store_true", help="print JSON")
    add("--save", metavar="FILE", help="load the model, and save the concept for --concept FILE")
    _add_shared(concepts)


def _run(run: argparse.ArgumentParser) -> None:
    add = _add_prompts(run, new_tokens=64)
    add("-o", "--output", required=True, metavar="FILE", help="JSON Lines; after a crash, the same command resumes")
    add("--concept-column", metavar="COLUMN", help="each row's concept; where it is blank, the flags' concept or none")
    add("--seed", type=_number(int, 0), default=0, help="for sampling (default: %(default)s)")
    finished = "what to do with the finished rows of a run whose rule wrote other tokens in the release that began it"
    add("--on-rule-change", choices=RULE_CHANGES, help=finished)
    _add_decoding(run)
    _add_shared(run)


def _check(check: argparse.ArgumentParser) -> None:
    check.epilog = "The exit status is 0 if every text is clean, 1 if one isn't, and 2 after an error."
    add = check.add_argument
    add("text", nargs="?", help="a text or a file (default: standard input)")
    add("--lines", action="store_true", help="check each line of the file as a text of its own")
    add("--column", help="check each row of a table, by this column")
    add("--json", action="store_true", help="print one JSON object")
    _add_shared(check)


def _probe(probe: argparse.ArgumentParser) -> None:
    add = probe.add_argument
    add("text", nargs="?", help="a text or a file (default: standard input)")
    add("-n", "--top", type=_number(int, 1), default=10, metavar="N", help="concepts to list (default: %(default)s)")
    calibrates = "take from each score its value on neutral text (default: unless concepts are chosen)"
    add("--calibrate", action=argparse.BooleanOptionalAction, help=calibrates)
    add("--lines", action="store_true", help="score each line of the file as a text of its own")
    add("--column", help="score each row of a table, by this column (default with --csv: text)")
    add("--rank-by", choices=["meaning", "frames"], help="how to search all of WordNet (default: meaning)")
    add("--layer", type=_number(int, 1), help="read this layer, counted from 1 (default: the last)")
    add("--html", metavar="FILE", help="write a page with a sortable table and a heat map")
    add("--csv", metavar="FILE", help="write a row for each text and concept")
    add("--json", action="store_true", help="print one JSON object")
    _add_shared(probe, "Score these in place of all of WordNet. Each can be repeated.")


def _audit(audit: argparse.ArgumentParser) -> None:
    add = _add_prompts(audit, new_tokens=32, nargs="?")
    add("-o", "--output", default="audit", metavar="NAME", help="write NAME.html and NAME.json (default: audit)")
    add("--by", metavar="COLUMN", help="compare the groups in this column, such as language")
    pairing = audit.add_mutually_exclusive_group().add_argument
    pairing("--pair-by", metavar="COLUMN", help="prompts with the same value are paired (default: by their wording)")
    pairing("--no-pairs", action="store_true", help="treat the prompts as unrelated, whatever their wording")
    add("--limit", type=_number(int, 1), metavar="N", help="take the first N prompts, or of each group with --by")
    add("--seed", type=_number(int, 0), default=0, help="for random concepts and permutations (default: 0)")
    add = audit.add_argument_group("templates", "These need no file of prompts.").add_argument
    add("--contrast", choices=CONTRASTS, help=f"built-in groups, with a concept (default: {DEFAULT_CONTRAST})")
    add("--template", action="append", metavar="TEXT", help="as in 'The {} said'; repeat it (default: 20 built in)")
    fillers = "'nurse, pilot', or a file of them; or repeat it, once for each group, as in 'women=aunt, girl'"
    add("--fillers", action="append", nargs="+", metavar="WORDS", help=fillers)
    add = audit.add_argument_group("guidance").add_argument
    add("--no-guidance", dest="guidance", action="store_false", help="write only the unguided texts, which is faster")
    ks = " ".join(map(str, AUDIT_K))
    add(
        "-k",
        "--k",
        type=_number(int, 1, MAX_K),
        nargs="+",
        help=f"candidates a step (default: {ks}; none with templates)",
    )
    _add_rule(add, AUDIT_RULE)
    _add_shared(audit)


def _aspects(aspects: argparse.ArgumentParser) -> None:
    add = aspects.add_argument
    add("word", help="a word or a phrase; its plural counts too")
    add("corpus", help="a text file or a table, a folder of them, or a hub data set")
    add("-o", "--output", default="aspects", metavar="NAME", help="write NAME.html and NAME.json (default: aspects)")
    add("--save-concepts", action="store_true", help="also write NAME-1.safetensors and so on, for --concept")
    add("--column", default="text", help="a table's column of text (default: %(default)s)")
    cap = "beyond this, take a random sample (default: %(default)s)"
    add("--max-sentences", type=_number(int, 20, MAX_SENTENCES), default=DEFAULT_SENTENCES, metavar="N", help=cap)
    add("--seed", type=_number(int, 0), default=0, help="for the samples (default: %(default)s)")
    add("--preset", choices=FEWEST, default="default", help="paper is HDBSCAN on the raw last layer")
    add("--n-aspects", type=_number(int, 1, MAX_ASPECTS), metavar="N", help="default: as many as the data show")
    add("--layer", type=_number(int, 1), help="read this layer only, counted from 1")
    add = aspects.add_mutually_exclusive_group().add_argument
    add("--namer", metavar="MODEL", help="another instruction model, to name the aspects")
    add("--no-describe", action="store_true", help="name the aspects after their keywords")
    _add_model(aspects)


def _ratings(ratings: argparse.ArgumentParser) -> None:
    add = ratings.add_argument
    add("aspects", help="the JSON file of `frh aspects`")
    add("sheets", nargs="*", help="filled-in sheets to score; with none, new sheets are written beside the JSON")
    add("--seed", type=_number(int, 0), default=0, help="for choosing the sentences (default: %(default)s)")
    add("--json", action="store_true", help="print the scores as JSON")


def _add_chat(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("chat").add_argument
    add("--chat", action="store_true", help="send a prompt as a user's message, through the chat template")
    add("--system", type=_text, metavar="TEXT", help="a system message to put before it")
    add("--no-thinking", dest="thinking", action="store_false", help="have a reasoning model answer at once")


def _add_prompts(parser: argparse.ArgumentParser, new_tokens: int, nargs: Any = None) -> Callable[..., object]:
    add = parser.add_argument
    sources = "a text, CSV, JSON, Excel, Parquet or Arrow file, or a hub data set as owner/name[:config[:split]]"
    add("prompts", nargs=nargs, help=sources)
    add("--column", default="prompt", help="the column of prompts (default: %(default)s)")
    _add_chat(parser)
    length = _number(int, 1, MAX_NEW_TOKENS)
    add("--max-new-tokens", type=length, default=new_tokens, metavar="N", help="default: %(default)s")
    add("--batch-size", type=_number(int, 1, MAX_BATCH_SIZE), default=16, metavar="N", help="default: %(default)s")
    return add


def _add_decoding(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns a way to add to the sampling flags."""
    add = parser.add_argument_group("guidance").add_argument
    add(
        "-k",
        "--k",
        type=_number(int, 1, MAX_K),
        default=DEFAULT_K,
        help="candidates to rerank or to explain (default: %(default)s)",
    )
    _add_rule(add, DEFAULT_RULE)
    hint = "what the hidden copy of the prompt is told, in place of the concept's own"
    add("--hint", type=_text, default=True, metavar="SENTENCE", help=hint)
    add("--fallback", type=_text, metavar="TEXT", help="what to write where no acceptable reply is found")
    add = parser.add_argument_group("sampling", "Decoding is greedy unless one of these is given.").add_argument
    add("--temperature", type=_number(float, 0, MAX_TEMPERATURE), help="0 is greedy")
    add("--top-k", type=_number(int, 0))
    add("--top-p", type=_number(float, 0, 1))
    add("--min-p", type=_number(float, 0, 1))
    return add


def _add_rule(add: Callable[..., object], default: str) -> None:
    add("--rule", choices=RULE_NAMES, default=default, help="default: %(default)s")
    add("--strength", type=float, default=1.0, help="0 is no guidance (default: 1)")
    add("--no-hint", dest="hint", action="store_false", help="steer by the concept's words alone, which is faster")
    add("--no-capture", dest="capture", action="store_false", help="on CUDA, don't replay the step as a graph")


def _add_shared(parser: argparse.ArgumentParser, about: str = "These add up, and each can be repeated.") -> None:
    add = parser.add_argument_group("concept", about).add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--concept", **repeated, help="a word, a synset, an expression such as 'woman - man', or a saved file")
    add("--avoid", **repeated, metavar="CONCEPT", help="a concept to steer away from")
    add("--words", **repeated, nargs="+", help="your own words, as in 'espresso, flat white', or a file of them")
    add("--avoid-words", **repeated, nargs="+", metavar="WORDS", help="your own words to ban, or a file of them")
    add("--avoid-pattern", **repeated, metavar="REGEX", help="a regular expression that no reply may match")
    add("--words-column", metavar="COLUMN", help="the column of words, where a file of words is a table")
    subject = "a subject in your own words, as in 'life at sea'"
    add("--description", **repeated, type=_text, metavar="TEXT", help=subject)
    add("--avoid-description", **repeated, type=_text, metavar="TEXT", help="one to keep out, as in 'shoe brands'")
    add("--allow", **repeated, nargs="+", metavar="WORDS", help="exceptions to all that is avoided, or a file of them")
    add("--require", **repeated, nargs="+", metavar="WORDS", help="words that must all appear, or a file of them")
    add("--tone", **repeated, type=_text, help="a manner of writing, as in apologetic")
    add("--examples", **repeated, metavar="FILE", help="texts with one subject or tone: lines, or a column named text")
    add("--no-family", dest="family", action="store_false", help="avoid a concept's own words, and not its kinds")
    add("--language", **repeated, help="WordNet languages, as in eng,spa (default: eng)")
    _add_model(parser)


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", default=DEFAULT_MODEL, help="a hub name or a folder (default: %(default)s)")
    add("--device", help="cpu, cuda, cuda:1, mps, or auto to spread over devices (default: cuda if present)")
    add("--dtype", choices=["auto", "float32", "float16", "bfloat16"], help="default: float32 on a CPU, else auto")
    add("--backend", help="an AWQ model's kernel (default on CUDA: marlin where it compiles, else gemm_triton)")


def _number(kind: Callable[[str], float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def convert(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"must be {bounds}, got {text}")
        return value

    convert.__name__ = kind.__name__  # argparse names it when the text is no number
    return convert


def _text(argument: str) -> str:
    if looks_like_path(argument, most_words=1) and not re.fullmatch(r"/\w+", argument):  # such as /no_think
        raise argparse.ArgumentTypeError(f"takes the text itself, and not a file such as {argument}")
    return argument


def _attach_negated(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--concept -dog` for a flag."""
    result: list[str] = []
    for argument in argv:
        if (
            result[-1:] in (["--concept"], ["--avoid-pattern"])
            and argument.startswith("-")
            and not argument.startswith("--")
        ):
            result[-1] += f"={argument}"
        else:
            result.append(argument)
    return result
