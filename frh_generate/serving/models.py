"""The model behind a server: loaded in this process, or run by an engine."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import torch
from transformers import GenerationConfig

from ..backends.engine.client import Draw
from ..backends.engine.connecting import connect
from ..backends.engine.cues import EngineCues
from ..backends.engine.lanes import EngineLanes
from ..backends.hf.entry.reading import subject_reader
from ..backends.hf.generation.call import end_tokens, input_device
from ..backends.hf.lanes.choice import lanes_for
from ..backends.hf.model.changes import without_dropout
from ..backends.hf.model.families import context_length
from ..backends.hf.model.prompt import Prompt
from ..backends.hf.model.unwrapping import language_model
from ..space import ConceptSpace, builder_of
from ..steering.lanes import Lanes
from ..steering.options import DEFAULT_K
from ..steering.subjects.reader import Calibrations, SubjectReader
from ..steering.writer import Setting
from .orders import Order


class Served(ABC):
    batches: bool  # whether orders share their lanes, or each has a thread

    def __init__(self, names: list[str], space: ConceptSpace, config: Any, context: float, k: int) -> None:
        self.names, self.space, self.config, self.context = list(dict.fromkeys(names)), space, config, context
        self.head = head = builder_of(space).head
        self.tokenizer = head.vocabulary.tokenizer
        with head.matrix() as weight:
            width = len(weight)
        ends = frozenset(end_tokens(config))
        self.setting = Setting(head, k, 1.0, width, head.whitening.mean.device, ends)

    @abstractmethod
    def lanes(self, orders: list[Order]) -> Lanes: ...

    @abstractmethod
    def reader(self) -> SubjectReader:
        """A new one, since each is for one thread."""


class InProcess(Served):
    batches = True

    def __init__(self, model: Any, tokenizer: Any, languages: tuple[str, ...] = ("eng",), k: int = DEFAULT_K) -> None:
        self._model = model = language_model(model)
        space, context = ConceptSpace(model, tokenizer, languages), context_length(model) or torch.inf
        super().__init__([model.name_or_path], space, model.generation_config, context, k)

    def lanes(self, orders: list[Order]) -> Lanes:
        prompt = Prompt.of([order.prompt for order in orders], input_device(self._model, torch.empty(0)))
        return lanes_for(without_dropout(self._model), prompt)

    def reader(self) -> SubjectReader:
        return subject_reader(self._model, self.head)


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

    def lanes(self, orders: list[Order]) -> Lanes:
        (order,) = orders
        options: dict[str, Any] = {name: own for name, own in order.sampling.settings.items() if own is not None}
        draw, tokens = Draw(**options, seed=hash(order.seed)), self.head.vocabulary.tokens
        return EngineLanes(self._engine, order.prompt, tokens, self.setting.width, draw, order.limit, order.watch)

    def reader(self) -> SubjectReader:
        return SubjectReader(EngineCues(self._engine, self._features, self.head), self._known)
