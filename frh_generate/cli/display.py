"""Generated text on a terminal or in a pipe."""

import os
import re
import sys
from typing import Any

from transformers.generation import BaseStreamer

from ..concepts.concept import Concept
from ..lexicon.wordnet import inflections
from ..lexicon.words import is_unspaced
from ..steering.trace import Step
from .terminal import show, show_raw, visible

_HIGHLIGHT = "\x1b[1;33m{}\x1b[0m"


class Printer(BaseStreamer):
    """Collects a continuation and prints it: on a terminal as it comes, with the concept's words highlighted."""

    def __init__(self, tokenizer: Any, concept: Concept, prefix: str, quiet: bool) -> None:
        self.text = ""
        self._tokenizer, self._prefix, self._quiet = tokenizer, prefix, quiet
        self._live = sys.stdout.isatty()
        self._ids: list[int] = []
        self._skipped = self._printed = 0
        forms = {f for _, t in concept.terms for w in t.words for f in (w, *inflections(w, t.part_of_speech))}
        patterns = [re.escape(f) if is_unspaced(f) else rf"(?<!\w){re.escape(f)}(?!\w)" for f in forms]
        self._words = re.compile("|".join(sorted(patterns, key=len, reverse=True)) or "(?!)", re.IGNORECASE)
        self._held_back = max(map(len, forms), default=0) + 1  # a phrase can't be highlighted until it is whole

    def put(self, value: Any) -> None:
        is_prompt = not self._ids
        self._ids += value.flatten().tolist()[-4:]  # the prompt's end gives the first token its leading space
        decoded = self._tokenizer.decode(self._ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        if is_prompt:
            self._skipped = len(decoded)
        self.text = decoded[self._skipped :]
        if self._live:
            self._print(self._held_back)

    def end(self) -> None:
        self._print(0)
        if not self._quiet:
            show()

    def _print(self, held_back: int) -> None:
        if self._quiet:
            return
        text = visible(self._prefix + self.text) if self._live else self._prefix + self.text
        end, output = len(text) - held_back, ""
        colours = self._live and not os.environ.get("NO_COLOR")
        for match in self._words.finditer(text, self._printed) if colours else ():
            if match.start() < end:
                output += text[self._printed : match.start()] + _HIGHLIGHT.format(match.group())
                self._printed = match.end()
        show_raw(output + text[self._printed : max(end, 0)])
        self._printed = max(self._printed, end)


def explain(steps: list[Step]) -> None:
    figures = f"{'log-prob':>9}{'frame':>8}{'adjustment':>12}{'hint':>9}{'family':>9}{'frames':>9}"
    show(f"\n{'step':>4}    {'candidate':<20}{figures}")
    for number, step in enumerate(steps, 1):
        label = str(number)
        for taken in step.taken_back:
            show(f"{label:>4}  - {taken.text!r:<20} taken back: {taken}")
            label = ""
        for entry in step.candidates:
            mark = "*" if entry.token == step.token else " "
            figures = f"{entry.logprob:9.2f}{entry.frame_score:8.2f}{entry.adjustment:+12.2f}"
            figures += f"{entry.hint:+9.2f}{entry.family:+9.2f}{entry.frames:+9.2f}"
            show(f"{label:>4}  {mark} {entry.text!r:<20}{figures}")
            label = ""
        if all(entry.token != step.token for entry in step.candidates):
            show(f"{label:>4}  * {step.text!r:<20}(from outside the candidates)")
