"""The model behind a server: loaded in this process, or run by an engine."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from transformers import GenerationConfig

from ..backends.engine.client import Draw
from ..backends.engine.connecting import connect
from ..backends.engine.cues import EngineCues
from ..backends.engine.lanes import EngineLanes
from ..backends.hf.entry.reading import calibrator_of
from ..backends.hf.generation.call import end_tokens, input_device
from ..backends.hf.lanes.base import ModelLanes
from ..backends.hf.lanes.choice import lanes_for
from ..backends.hf.model.changes import without_dropout
from ..backends.hf.model.families import context_length
from ..backends.hf.model.prompt import Prompt
from ..backends.hf.model.unwrapping import language_model
from ..backends.hf.tuning.capture import Capture, can_record
from ..space import ConceptSpace, builder_of
from ..steering.grammar import Grammar
from ..steering.lanes import Lane
from ..steering.options import DEFAULT_K
from ..steering.request import Request
from ..steering.sampler import KeyedNoise, Sampler
from ..steering.subjects.calibrator import Calibrations, Calibrator
from ..steering.subjects.cues import Cues
from ..steering.writer import Setting
from .requests import ServedRequest
from .sampling import EngineSampler, Penalties

_SLOTS = 1024  # by which a captured cache grows at a time


class Served(ABC):
    batches: bool  # whether requests share their lanes, or each has a thread

    def __init__(self, names: list[str], space: ConceptSpace, config: Any, context: float, k: int) -> None:
        self.names, self.space, self.config, self.context = list(dict.fromkeys(names)), space, config, context
        self.head = head = builder_of(space).head
        self.tokenizer = head.vocabulary.tokenizer
        with head.matrix() as weight:
            width = len(weight)
        ends = frozenset({*end_tokens(config), self.tokenizer.eos_token_id} - {None})
        self.setting = Setting(head, k, 1.0, width, head.whitening.mean.device, ends)

    @abstractmethod
    def lanes(self, size: int) -> Any:
        """New ones, for up to so many requests at a time."""

    @abstractmethod
    def cues(self, lanes: Any, beside: Lane) -> Cues: ...

    @abstractmethod
    def calibrator(self, keeps: bool = False) -> Calibrator:
        """With `keeps`, what it works out goes in the disk cache, if the weights are known."""

    def request(self, asked: ServedRequest, lanes: Any) -> Request:
        return self._request(asked, lanes.open(asked.prompt), self._sampler(asked))

    def check_health(self) -> None:  # noqa: B027
        """Raise an EngineError if no reply could be written."""

    def _request(self, asked: ServedRequest, lane: Lane, sampler: Sampler) -> Request:
        grammar = asked.schema and Grammar(asked.schema, self.head.vocabulary, self.setting.ends)
        return Request(lane, asked.guide, sampler, limit=asked.limit, grammar=grammar)

    def _sampler(self, asked: ServedRequest) -> Sampler:
        prompts, warpers = self.setting.tensor([asked.prompt]), asked.sampling.warpers
        penalties = [partial(asked.penalties.applied, len(asked.prompt))] if asked.penalties != Penalties() else []
        return Sampler(prompts, penalties, warpers, KeyedNoise([asked.seed]) if warpers else None)


class InProcess(Served):
    batches = True

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        languages: tuple[str, ...] = ("eng",),
        k: int = DEFAULT_K,
        captures: bool = True,
    ) -> None:
        self._capture = Capture() if captures else None
        self._model = model = language_model(model)
        space, context = ConceptSpace(model, tokenizer, languages), context_length(model) or torch.inf
        super().__init__([model.name_or_path], space, model.generation_config, context, k)

    def lanes(self, size: int) -> ModelLanes:
        """Each row of the cache begins as one token, which is read now, while no request waits."""
        prompt = Prompt.of([[self.setting.end]] * size, input_device(self._model, torch.empty(0)))
        lanes = lanes_for(
            without_dropout(self._model), prompt, self._capture if can_record(prompt.mask.device) else None
        )
        lanes.ahead = _SLOTS
        lanes.read(lanes.roots)
        return lanes

    def cues(self, lanes: Any, beside: Lane) -> Cues:
        return Cues(lanes, self.head, beside)

    def calibrator(self, keeps: bool = False) -> Calibrator:
        calibrator = calibrator_of(self._model, self.head)
        return calibrator if keeps else replace(calibrator, fingerprint=lambda: None)


class OnEngine(Served):
    """Only the model's head and tokenizer are loaded here."""

    batches = False

    def __init__(
        self, name: str, url: str, key: str | None = None, languages: tuple[str, ...] = ("eng",), k: int = DEFAULT_K
    ) -> None:
        space = ConceptSpace.from_pretrained(name, languages)
        config = GenerationConfig(eos_token_id=builder_of(space).head.vocabulary.tokenizer.eos_token_id)
        with suppress(OSError):  # not every checkpoint has one
            config = GenerationConfig.from_pretrained(name)
        self._engine, self._features = connect(url, key, name, builder_of(space).head)
        self._known = Calibrations()
        super().__init__([name, self._engine.name], space, config, self._engine.context, k)

    def lanes(self, size: int) -> EngineLanes:
        return EngineLanes(self._engine, self.head.vocabulary.tokens, self.setting.width)

    def cues(self, lanes: Any = None, beside: Any = None) -> Cues:
        return EngineCues(self._engine, self._features, self.head)

    def calibrator(self, keeps: bool = False) -> Calibrator:
        return Calibrator(self.head, self.cues, self._known)

    def request(self, asked: ServedRequest, lanes: Any) -> Request:
        options: dict[str, Any] = {name: own for name, own in asked.sampling.settings.items() if own is not None}
        lane = lanes.open(asked.prompt, draw := Draw(**options, seed=hash(asked.seed)), asked.limit)
        sampler = self._sampler(asked)
        if sampler.noise is not None:
            sampler = EngineSampler(**vars(sampler), lanes=lanes, temperature=draw.temperature)
        return self._request(asked, lane, sampler)

    def check_health(self) -> None:
        self._engine.connection.check_health()
