"""Asking an instruction model what a cluster's sentences share, and whether they share it."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import regex
import torch
from torch import Tensor

from ..backends.hf.generation.prompting import continue_greedily, encode_prompts
from ..backends.hf.model.families import accepts
from ..backends.hf.model.states import padded, window_length
from ..backends.hf.model.unwrapping import Model
from ..errors import ConceptError
from .corpus import Use, Word
from .keywords import SHOWN, content_words

MAX_WORDS = 5
_EXCERPTS, _EXCERPT_WORDS, _EXCERPT_CHARACTERS = 12, 8, 80  # and the last two on each side of the word
_ANSWER_TOKENS = 16
_SHOWN = 'These excerpts all use the word "{word}":\n{excerpts}\n\n'
_NAME = (
    'Typical words near it: {keywords}.\nName this sense of "{word}" in up to five words. Answer with the name only.'
)
_COHESION = 'Does "{word}" have the same meaning in all of them? Answer Yes or No.'
_EVASIVE = {"word", "words", "sense", "name", "meaning", "aspect", "excerpts", "typical", "various", "different"}


class Description(NamedTuple):
    name: str
    cohesion: float | None  # the model's probability of Yes against No; None if no model was asked


def keyword_name(word: Word, keywords: Sequence[str]) -> str:
    return ", ".join(keywords[:3]) or word.text


class Namer:
    def __init__(self, model: Model, tokenizer: Any, word: Word, seed: int) -> None:
        self.model, self.tokenizer, self.word, self.seed = model, tokenizer, word, seed

    @torch.no_grad()
    def describe(self, uses: Sequence[Use], keywords: Sequence[str], phrases: Sequence[str]) -> Description:
        """The model's own name stands if it keeps to the format. A small model's won't, so it then gets a choice."""
        chosen = random.Random(self.seed).sample(list(uses), min(_EXCERPTS, len(uses)))
        asked = self._prompt(chosen, _NAME.format(word=self.word.text, keywords=", ".join(keywords[:SHOWN])))
        options = [phrase for phrase in phrases if len(phrase.split()) <= MAX_WORDS]
        options = options or [" and ".join(keywords[i : i + 2]) for i in range(min(3, len(keywords)))]
        name = self._free_name(asked) or (self._choose(asked, options) if options else self.word.text)
        return Description(name, self._agreement(self._prompt(chosen, _COHESION.format(word=self.word.text))))

    def _prompt(self, uses: Sequence[Use], question: str) -> list[int]:
        """With as many of the uses as fit the context."""
        for count in range(len(uses), 1, -1):
            shown = _SHOWN.format(word=self.word.text, excerpts="\n".join(map(_excerpt, uses[:count])))
            (ids,) = encode_prompts(self.tokenizer, [shown + question], chat=True, enable_thinking=False)
            if len(ids) + _ANSWER_TOKENS <= window_length(self.model):
                return ids
        raise ConceptError("The naming model's context can't hold two sentences. Use another, or don't describe.")

    def _free_name(self, prompt: list[int]) -> str | None:
        (answer,) = continue_greedily(self.model, [prompt], _ANSWER_TOKENS)
        name = self.tokenizer.decode(answer, skip_special_tokens=True).strip(' \n."*“”')
        says_something = {found.lower() for found in content_words(name, self.word)} - _EVASIVE
        is_phrase = regex.fullmatch(r"[\w ,'’&/()-]+", name) and len(name.split()) <= MAX_WORDS
        return name if len(answer) < _ANSWER_TOKENS and is_phrase and says_something else None

    def _choose(self, prompt: list[int], options: Sequence[str]) -> str:
        """Let the model answer, with only the tokens that continue an option allowed."""
        left = {o: self.tokenizer.encode(o[:1].upper() + o[1:], add_special_tokens=False) for o in options}
        answer: list[int] = []
        while len(left) > 1 and (going := {ids[len(answer)] for ids in left.values() if len(ids) > len(answer)}):
            allowed = sorted(going)
            answer.append(allowed[int(self._logits(prompt + answer)[allowed].argmax()) if len(allowed) > 1 else 0])
            left = {option: ids for option, ids in left.items() if ids[: len(answer)] == answer}
        return next(iter(left))

    def _agreement(self, prompt: list[int]) -> float:
        yes, no = (self.tokenizer.encode(answer, add_special_tokens=False)[0] for answer in ("Yes", "No"))
        logits = self._logits(prompt)
        return float((logits[yes] - logits[no]).sigmoid())

    def _logits(self, ids: list[int]) -> Tensor:
        """[V]: for the next token."""
        kept = {"logits_to_keep": 1} if accepts(self.model, "logits_to_keep") else {}
        ids = ids[-window_length(self.model) :]
        return self.model(padded(self.model, [ids]), use_cache=False, **kept).logits[0, -1].float()


def _excerpt(use: Use) -> str:
    left = " ".join(use.text[: use.start].split(" ")[-_EXCERPT_WORDS - 1 :])[-_EXCERPT_CHARACTERS:]
    right = " ".join(use.text[use.end :].split(" ")[: _EXCERPT_WORDS + 1])[:_EXCERPT_CHARACTERS]
    return f"- {left}{use.text[use.start : use.end]}{right}"
