"""Requests' options, compiled for the served model and cached."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from ...concepts.builder import Builder
from ...concepts.concept import Concept
from ...errors import ConceptError
from ...geometry.precision import full_precision
from ...steering.base import Look, Setting
from ...steering.guidance import Guidance
from ...steering.options import DEFAULT_RULE
from .options import Options, check_weights
from .saved import saved_files

CACHED = 64  # concepts, and as many guides


class _Blind:
    """vLLM lends no model to look with. With one candidate the rule asks only for a hint, and can do without."""

    def hinted(self, wanted: list[bool]) -> None:
        return None


class Guide:
    """One concept at one strength. It has a rule of its own, so other requests never disturb its tables."""

    def __init__(self, concept: Concept, setting: Setting) -> None:
        self._concept = concept
        self._steering = Guidance(concept, 1, DEFAULT_RULE, setting.strength, hint=False).steering(setting)

    def start(self, prompt: Sequence[int]) -> Any:
        return self._steering.start(self._concept, prompt)

    def advance(self, state: Any, token: int) -> Any:
        return self._steering.advance(state, token)

    def decide(self, states: list[Any], logits: Tensor) -> tuple[Tensor, list[Any]]:
        """The guided logits [B, V], and the states with what the rule noted for the token to come."""
        with full_precision(logits.device):
            decision = self._steering.decide(states, logits, cast(Look, _Blind()), False)
        return decision.scores, decision.states


class Guides:
    """`width` and `device` are those of the logits. A saved concept that doesn't fit the model is refused at once."""

    def __init__(self, builder: Builder, width: int, device: torch.device) -> None:
        self._builder, self._width, self._device = builder, width, device
        self._saved = {name: self._load(path) for name, path in saved_files().items()}
        self._concept = lru_cache(CACHED)(self._build)
        self.get = lru_cache(CACHED)(self._compile)
        # The first concept also indexes the vocabulary and reads WordNet, which no request should wait for.
        for options in (Options("music - dog"), *(Options(saved=name) for name in self._saved)):
            self.get(options, frozenset()).start([])

    def _load(self, path: Path) -> Concept:
        concept = self._builder.load(path)
        try:
            check_weights(weight for weight, _ in concept.terms)
        except ConceptError as error:
            raise ConceptError(f"{path}: {error}") from None
        return concept

    def _compile(self, options: Options, ends: frozenset[int]) -> Guide:
        """`ends` are the tokens that end the request's text."""
        concept = self._saved[options.saved] if options.saved else self._concept(options._replace(strength=1.0))
        if options.strength != 1:
            concept = 1 * concept  # the rule remembers one strength for each concept, so each gets its own copy
        return Guide(concept, Setting(self._builder.head, 1, options.strength, self._width, self._device, ends))

    def _build(self, options: Options) -> Concept:
        parts = [self._builder.concept(options.concept)] if options.concept else []
        lists = (1, options.words), (-1, options.avoid_words)
        parts += [sign * self._builder.from_words(words) for sign, words in lists if words]
        return Concept(self._builder.origin, [term for part in parts for term in part.terms])
