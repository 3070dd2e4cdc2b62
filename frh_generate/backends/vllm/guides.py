"""Requests' options, compiled for the served model and cached."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from ...concepts.builder import Builder
from ...concepts.concept import Concept
from ...errors import ConceptError
from ...geometry.precision import full_precision
from ...head.vocabulary import Spelling
from ...steering.balanced.rule import Balanced
from ...steering.guard import guard
from ...steering.steered import Steered
from ...steering.watching import Watch
from ...steering.writer import RULED_OUT, Setting
from .options import Options, check_weights
from .saved import saved_files

CACHED = 64  # concepts, and as many guides


class Guide:
    """One concept at one strength. vLLM lends no model and can't go back, so there is no hint, and the guard bans."""

    def __init__(self, concept: Concept, setting: Setting) -> None:
        self._concept, self._setting, self._writer = concept, setting, Balanced(setting)
        self._watch = Watch(setting)
        self.scores([self.start([])], torch.zeros(1, setting.width, device=setting.device))  # builds its tables

    def start(self, prompt: list[int]) -> Steered:
        return Steered(self._writer, self._concept, prompt)

    def scores(self, texts: list[Steered], logits: Tensor) -> Tensor:
        """The guided logits [B, V]. Where nothing is left that the guard allows, the reply ends."""
        with full_precision(logits.device):
            guided = self._writer.adjust([text.state() for text in texts], logits, None).scores
        if not texts[0].reply.bans:
            return self._writer.guarded(logits, guided)
        for text, is_sign in zip(texts, self._watch([text.reply.bans for text in texts], logits).tolist(), strict=True):
            if is_sign:
                text.reply.bring_up()
        costs = torch.stack([guard(text.reply, own, self._setting) for text, own in zip(texts, guided, strict=True)])
        guided = self._writer.guarded(logits, guided - costs)
        guided[:, self._setting.end] = guided[:, self._setting.end].where(guided.amax(1) > RULED_OUT, 0)
        return guided


class Guides:
    """`width` and `device` are those of the logits. A saved concept that doesn't fit the model is refused at once."""

    def __init__(self, builder: Builder, width: int, device: torch.device) -> None:
        self._builder, self._width, self._device = builder, width, device
        self._saved = {name: self._load(path) for name, path in saved_files().items()}
        self._concept = lru_cache(CACHED)(self._build)
        self.get = lru_cache(CACHED)(self._compile)
        # The first concept also indexes the vocabulary and reads WordNet, which no request should wait for.
        for options in (Options("music - dog"), *(Options(saved=name) for name in self._saved)):
            self.get(options, frozenset())

    def spell(self, text: str) -> Spelling:
        return self._builder.head.vocabulary.spell_text(text)

    def _load(self, path: Path) -> Concept:
        concept = self._builder.load(path)
        if concept.required:
            raise ConceptError(f"{path} requires words, and a processor in vLLM can't take text back to fit them in.")
        try:
            check_weights(weight for weight, _ in concept.terms)
        except ConceptError as error:
            raise ConceptError(f"{path}: {error}") from None
        return concept

    def _compile(self, options: Options, ends: frozenset[int]) -> Guide:
        """`ends` are the tokens that end the request's text."""
        concept = self._saved[options.saved] if options.saved else self._concept(options._replace(strength=1.0))
        return Guide(concept, Setting(self._builder.head, 1, options.strength, self._width, self._device, ends))

    def _build(self, options: Options) -> Concept:
        parts = [self._builder.concept(options.concept)] if options.concept else []
        lists = (1, options.words), (-1, options.avoid_words)
        parts += [sign * self._builder.from_words(words) for sign, words in lists if words]
        return Concept(self._builder.origin, [term for part in parts for term in part.terms])
