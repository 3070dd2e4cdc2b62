"""Requests' options, compiled for the served model and cached."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...concepts.builder import Builder
from ...concepts.concept import Concept
from ...concepts.handling import REWRITE
from ...concepts.rules import built, concept_of
from ...errors import ConceptError
from ...geometry.precision import full_precision
from ...head.vocabulary import Spelling
from ...policy.flags import policy_of
from ...policy.schema import Policy
from ...steering.balanced.rule import Balanced
from ...steering.guard import guard
from ...steering.guide import Guide
from ...steering.text import Text
from ...steering.writer import RULED_OUT, Setting
from .options import Options, check_weights
from .saved import saved_files

CACHED = 64  # concepts, and as many guides


class Followed:
    """A request's text, with the rule's state after each of its tokens."""

    def __init__(self, guide: Guide, writer: Balanced, prompt: list[int]) -> None:
        assert guide.concept
        self.text, self._writer = Text.of(guide, writer.setting.head.vocabulary, prompt), writer
        self._states = [writer.start(guide.concept, prompt)]

    def __len__(self) -> int:
        return len(self.text.tokens)

    def follow(self, kept: int, tokens: Sequence[int]) -> None:
        """Keep the first tokens, and go on with some that vLLM has chosen."""
        self.text.rewind(kept)
        del self._states[kept + 1 :]
        for token in tokens:
            state = self.state()
            self._states.append(self._writer.advance(state, token) if state else self._states[-1])
            self.text.impose(token)

    def state(self) -> Any:
        """None where the next token is the model's own reasoning, or a tool call."""
        return None if self.text.is_aside(len(self)) else self._states[-1]


class LogitGuide:
    """One concept at one strength. vLLM lends no model and can't go back, so there is no hint, and the guard bans."""

    def __init__(self, concept: Concept, setting: Setting) -> None:
        self._guide, self._setting = Guide.of(concept, setting.head, setting.strength), setting
        self._writer = Balanced(setting)
        self._first = self.start([])  # it keeps the rule's tables, which this step builds
        self.scores([self._first], torch.zeros(1, setting.width, device=setting.device))

    def start(self, prompt: list[int]) -> Followed:
        return Followed(self._guide, self._writer, prompt)

    def scores(self, followed: list[Followed], logits: Tensor) -> Tensor:
        """The guided logits [B, V]. Where nothing is left that the guard allows, the reply ends."""
        with full_precision(logits.device):
            guided = self._writer.adjust([own.state() for own in followed], logits, None).scores
        if not self._guide.bans:
            return self._writer.guarded(logits, guided)
        costs = torch.stack([guard(one.text, row, self._setting) for one, row in zip(followed, guided, strict=True)])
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
        if any(term.handling.action != REWRITE for term in concept.rules):
            raise ConceptError(
                f"{path} has topics or actions, which a processor in vLLM can't keep. Use frh serve --engine."
            )
        try:
            check_weights(weight for weight, _ in concept.terms)
        except ConceptError as error:
            raise ConceptError(f"{path}: {error}") from None
        return concept

    def _compile(self, options: Options, ends: frozenset[int]) -> LogitGuide:
        """`ends` are the tokens that end the request's text."""
        concept = self._saved[options.saved] if options.saved else self._concept(options._replace(strength=1.0))
        return LogitGuide(concept, Setting(self._builder.head, 1, options.strength, self._width, self._device, ends))

    def _build(self, options: Options) -> Concept:
        flags = [(key, value) for key in ("concept", "words", "avoid_words") if (value := getattr(options, key))]
        policy = sum((policy_of(*flag, self._builder.origin.languages) for flag in flags), Policy())
        return concept_of(policy, partial(built, self._builder))
