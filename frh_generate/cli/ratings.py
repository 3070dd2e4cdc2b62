"""`frh ratings`: sheets for checking a word's aspects, and their scores."""

import json
import os
from argparse import Namespace

from ..aspects.ratings import Ratings
from ..errors import ConceptError
from ..io.writing import write_text
from .outputs import print_table
from .terminal import show

_INSTRUCTIONS = {
    "match": "In the column `answer`, write the letter of each description that fits the sentence, or `none`",
    "cohesion": "In the column `cohesive`, write yes if the sentences use the word in one way, and otherwise no",
}


def run(args: Namespace) -> None:
    ratings = Ratings(args.aspects)
    if not args.sheets:
        _export(ratings, args)
        return
    scores = {sheet: ratings.score(sheet) for sheet in args.sheets}
    if args.json:
        show(json.dumps(scores, ensure_ascii=False))
    for sheet, score in () if args.json else scores.items():
        show(f"{sheet}: {score['answered']} of {score['items']} items answered")
        shares = [["", name, f"{value:.0%}"] for name, value in score.items() if isinstance(value, float)]
        print_table([*shares, ["", "flagged as harmful", ", ".join(score["harmful"]) or "none"]])


def _export(ratings: Ratings, args: Namespace) -> None:
    sheets = ratings.sheets(args.seed)
    if not sheets:
        raise ConceptError("There is nothing to rate: that needs two cohesive aspects, or an incohesive one.")
    paths = {task: f"{args.aspects.removesuffix('.json')}-{task}.csv" for task in sheets}
    for path in filter(os.path.exists, paths.values()):
        raise ConceptError(f"{path} exists, and may be filled in. To score it, name it after {args.aspects}.")
    for task, path in paths.items():
        write_text(path, sheets[task])
        show(f"Wrote {path}. {_INSTRUCTIONS[task]}. To flag a text, write yes under `harmful`.")
