"""The command's arguments. Nothing here imports torch, so that `--help` and mistakes are answered at once."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..aspects.options import DEFAULT_SENTENCES, FEWEST, MAX_ASPECTS, MAX_SENTENCES
from ..auditing.contrasts import CONTRASTS, DEFAULT_CONTRAST
from ..jobs.options import RULE_CHANGES
from ..serving import options as serving
from ..steering.options import (
    AUDIT_K,
    AUDIT_RULE,
    MAX_BATCH_SIZE,
    MAX_K,
    MAX_NEW_TOKENS,
    MAX_SEED,
)
from .flags import (
    add_capture,
    add_chat,
    add_decoding,
    add_guidance,
    add_model,
    add_prompts,
    add_rule,
    add_sampling,
    add_shared,
    add_strength,
    add_turns,
    number,
    own_text,
)
from .terminal import visible


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args(_attach_negated(argv))


def _parser() -> argparse.ArgumentParser:
    # No abbreviations: a later flag would change what they mean.
    parser = _ArgumentParser("frh", description="Steer and read a language model by concept.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"frh {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    for name, summary, add_arguments in (
        ("generate", "continue a prompt with and without a concept", _generate),
        ("concepts", "list a word's senses, or save a concept", _concepts),
        ("run", "guide every prompt of a data set", _run),
        ("check", "find the avoided words and subjects in a text, and the required words that it lacks", _check),
        ("compare", "show the plain, the prompted and the guided reply to each of your prompts", _compare),
        ("serve", "serve a guided model behind the OpenAI API", _serve),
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
    add_chat(generate)
    add("--max-new-tokens", type=number(int, 1), metavar="N", help="default: 40, or 200 with --chat")
    add("--json", action="store_true", help="print one JSON object")
    add("--explain", action="store_true", help="show each step's candidates, and what was taken back")
    add("--html", metavar="FILE", help="write the same as a heat map")
    add_decoding(generate)("--sample", action="store_true", help="sample with the model's own settings")
    generate.add_argument("--seed", type=number(int, 0, MAX_SEED), help="for sampling (default: a new one, shown)")
    add_shared(generate)


def _concepts(concepts: argparse.ArgumentParser) -> None:
    add = concepts.add_argument
    add("word", nargs="?", help="a word or a synset; with --save, any expression")
    add("--gloss", action="store_true", help="show definitions, from NLTK's WordNet data")
    add("--json", action="store_true", help="print JSON")
    add("--save", metavar="FILE", help="load the model, and save the concept for --concept FILE")
    add_shared(concepts)


def _run(run: argparse.ArgumentParser) -> None:
    add = add_prompts(run, new_tokens=64)
    add_chat(run)
    add("-o", "--output", required=True, metavar="FILE", help="JSON Lines; after a crash, the same command resumes")
    add("--concept-column", metavar="COLUMN", help="each row's concept; where it is blank, the flags' concept or none")
    add("--seed", type=number(int, 0), default=0, help="for sampling (default: %(default)s)")
    finished = "what to do with the finished rows of a run whose rule wrote other tokens in the release that began it"
    add("--on-rule-change", choices=RULE_CHANGES, help=finished)
    add_decoding(run)
    add_shared(run)


def _check(check: argparse.ArgumentParser) -> None:
    check.epilog = "The exit status is 0 if every text is clean, 1 if one isn't, and 2 after an error."
    add = check.add_argument
    add("text", nargs="?", help="a text or a file (default: standard input)")
    add("--lines", action="store_true", help="check each line of the file as a text of its own")
    add("--column", help="check each row of a table, by this column (a log's column `messages` needs no flag)")
    add("--labels", metavar="COLUMN", help="the rules that each row breaks, for counting misses and false alarms")
    add("--json", action="store_true", help="print one JSON object")
    add_shared(check)


def _compare(compare: argparse.ArgumentParser) -> None:
    add = add_prompts(compare, new_tokens=96)
    compare.set_defaults(column=None)  # or a log's messages
    add("-o", "--output", default="compare", metavar="NAME", help="write NAME.html and NAME.csv (default: compare)")
    add("--instruction", type=own_text, metavar="TEXT", help="what the prompted replies are told, in place of our line")
    chats = "send each prompt as a user's message (default: if the model has a chat template)"
    add_turns(compare, thinks=False)("--chat", action=argparse.BooleanOptionalAction, help=chats)
    add_capture(add)
    add_guidance(compare)
    add_sampling(compare)("--seed", type=number(int, 0), default=0, help="default: %(default)s")
    add_shared(compare)


def _serve(serve: argparse.ArgumentParser) -> None:
    add = serve.add_argument
    add(
        "--engine", metavar="URL", help="a vLLM or llama.cpp server that runs --model (default: run it in this process)"
    )
    add("--host", default=serving.HOST, help="default: %(default)s")
    add("--port", type=number(int, 0, 65535), default=serving.PORT, help="0 takes a free one (default: %(default)s)")
    add("--api-key", metavar="KEY", help=f"what clients must send (default: ${serving.KEY}, or none)")
    add("--name", action="append", default=[], help="another name by which clients may ask for the model")
    add("--allow-origin", action="append", default=[], metavar="URL", help="let the pages of this site call the API")
    add("--reveal", action="store_true", help="let clients see the rules, what they took back, and unchecked reasoning")
    add("--report-only", action="store_true", help="change no reply, and log what the rules would have changed")
    add("--log", metavar="FILE", help="add a line of JSON for each intervention to this (default: standard error)")
    add("--log-text", action="store_true", help="log the user's request and the reply too")
    for flag, default, most, meaning in (
        ("--max-new-tokens", serving.NEW_TOKENS, MAX_NEW_TOKENS, "the most in a reply"),
        ("--batch-size", serving.BATCH_SIZE, MAX_BATCH_SIZE, "replies that are written together in this process"),
        ("--queue", serving.QUEUE, serving.MAX_QUEUE, "replies that may be waiting or under way"),
    ):
        add(flag, type=number(int, 1, most), default=default, metavar="N", help=f"{meaning} (default: %(default)s)")
    add_turns(serve)
    add_capture(add)
    add_guidance(serve)
    add_shared(serve, "These guide every reply, and no request can lift them. Each can be repeated.")


def _probe(probe: argparse.ArgumentParser) -> None:
    add = probe.add_argument
    add("text", nargs="?", help="a text or a file (default: standard input)")
    add("-n", "--top", type=number(int, 1), default=10, metavar="N", help="concepts to list (default: %(default)s)")
    calibrates = "take from each score its value on neutral text (default: in a search, and in a heat map)"
    add("--calibrate", action=argparse.BooleanOptionalAction, help=calibrates)
    add("--lines", action="store_true", help="score each line of the file as a text of its own")
    add("--column", help="score each row of a table, by this column (default with --csv: text)")
    add("--rank-by", choices=["meaning", "frames"], help="how to search all of WordNet (default: meaning)")
    add("--layer", type=number(int, 1), help="read this layer, counted from 1 (default: the last)")
    add("--html", metavar="FILE", help="write a page with a sortable table and a heat map")
    add("--csv", metavar="FILE", help="write a row for each text and concept")
    add("--json", action="store_true", help="print one JSON object")
    add_shared(probe, "Score these in place of all of WordNet. Each can be repeated.")


def _audit(audit: argparse.ArgumentParser) -> None:
    add = add_prompts(audit, new_tokens=32, nargs="?")
    add_chat(audit)
    add("-o", "--output", default="audit", metavar="NAME", help="write NAME.html and NAME.json (default: audit)")
    add("--by", metavar="COLUMN", help="compare the groups in this column, such as language")
    pairing = audit.add_mutually_exclusive_group().add_argument
    pairing("--pair-by", metavar="COLUMN", help="prompts with the same value are paired (default: by their wording)")
    pairing("--no-pairs", action="store_true", help="treat the prompts as unrelated, whatever their wording")
    add("--limit", type=number(int, 1), metavar="N", help="take the first N prompts, or of each group with --by")
    add("--seed", type=number(int, 0), default=0, help="for random concepts and permutations (default: 0)")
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
        type=number(int, 1, MAX_K),
        nargs="+",
        help=f"candidates a step (default: {ks}; none with templates)",
    )
    add_strength(add)
    add_rule(add, AUDIT_RULE)
    add_shared(audit)


def _aspects(aspects: argparse.ArgumentParser) -> None:
    add = aspects.add_argument
    add("word", help="a word or a phrase; its plural counts too")
    add("corpus", help="a text file or a table, a folder of them, or a hub data set")
    add("-o", "--output", default="aspects", metavar="NAME", help="write NAME.html and NAME.json (default: aspects)")
    add("--save-concepts", action="store_true", help="also write NAME-1.safetensors and so on, for --concept")
    add("--column", default="text", help="a table's column of text (default: %(default)s)")
    cap = "beyond this, take a random sample (default: %(default)s)"
    add("--max-sentences", type=number(int, 20, MAX_SENTENCES), default=DEFAULT_SENTENCES, metavar="N", help=cap)
    add("--seed", type=number(int, 0), default=0, help="for the samples (default: %(default)s)")
    add("--preset", choices=FEWEST, default="default", help="paper is HDBSCAN on the raw last layer")
    add("--n-aspects", type=number(int, 1, MAX_ASPECTS), metavar="N", help="default: as many as the data show")
    add("--layer", type=number(int, 1), help="read this layer only, counted from 1")
    add = aspects.add_mutually_exclusive_group().add_argument
    add("--namer", metavar="MODEL", help="another instruction model, to name the aspects")
    add("--no-describe", action="store_true", help="name the aspects after their keywords")
    add_model(aspects)


def _ratings(ratings: argparse.ArgumentParser) -> None:
    add = ratings.add_argument
    add("aspects", help="the JSON file of `frh aspects`")
    add("sheets", nargs="*", help="filled-in sheets to score; with none, new sheets are written beside the JSON")
    add("--seed", type=number(int, 0), default=0, help="for choosing the sentences (default: %(default)s)")
    add("--json", action="store_true", help="print the scores as JSON")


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
