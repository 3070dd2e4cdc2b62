"""A call's own processors and sampling, as a `Sampler`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from ....steering.sampler import KeyedNoise, Position, Sampler, gumbel
from ..internals import member

_WARPERS = tuple(
    member(transformers, f"{kind}LogitsWarper")
    for kind in ("Temperature", "TopH", "TopK", "TopP", "MinP", "Typical", "Epsilon", "Eta")
)
_LATE = (*_WARPERS, *(member(transformers, name) for name in ("WatermarkLogitsProcessor", "LogitNormalization")))
# Each keeps no state and treats all rows alike, so it can be run on any text, any number of times.
_REPLAYABLE = (
    *_LATE,
    *(
        member(transformers, f"{kind}LogitsProcessor")
        for kind in (
            *("MinLength", "MinNewTokensLength", "RepetitionPenalty", "NoRepeatNGram", "SequenceBias", "NoBadWords"),
            *("ForcedBOSToken", "ForcedEOSToken", "InfNanRemove", "SuppressTokens", "SuppressTokensAtBegin"),
        )
    ),
    member(transformers, "ExponentialDecayLengthPenalty"),
)


class KeyedSampling(transformers.LogitsProcessor):
    """Samples under greedy decoding, by adding Gumbel noise. A row's noise depends on its own seed and text alone."""

    def __init__(self, warpers: list[Any], seeds: list[Any]) -> None:
        self.warpers, self.noise = warpers, KeyedNoise(seeds)
        self._start: int | None = None

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._start = input_ids.shape[1] if self._start is None else self._start
        for warper in self.warpers:
            scores = warper(input_ids, scores)
        places = (Position(row, tokens) for row, tokens in enumerate(input_ids[:, self._start :].tolist()))
        return scores + torch.stack([self.noise.at(place, scores) for place in places])


def split_processors(processors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Those that run before a user's processor, and the temperature, truncation and watermark that run after it."""
    late, cut = (KeyedSampling, member(transformers, "SynthIDTextWatermarkLogitsProcessor"), *_LATE), len(processors)
    while cut and isinstance(processors[cut - 1], late):
        cut -= 1
    return list(processors[:cut]), list(processors[cut:])


def is_replayable(processor: Any) -> bool:
    is_by_row = isinstance(getattr(processor, "prompt_ignore_length", None), Tensor)
    return type(processor) in (KeyedSampling, *_REPLAYABLE) and not is_by_row


def sampler_of(prompts: Tensor, early: Sequence[Any], late: Sequence[Any], noise: "CallNoise | None") -> Sampler:
    """It leaves out the processors that can't be replayed, such as a grammar."""
    penalties = list(filter(is_replayable, early))
    for keyed in (processor for processor in late if isinstance(processor, KeyedSampling)):
        return Sampler(prompts, penalties, keyed.warpers, keyed.noise)
    return Sampler(prompts, penalties, list(filter(is_replayable, late)), noise)


class _Draw(NamedTuple):
    noise: Tensor  # [B, V]: what `generate` would draw at one position
    state: Tensor | None  # of our own generator, before it


class CallNoise:
    """A row draws what `generate` would, until it first goes back.

    With `leads`, nothing else samples in the call. Otherwise the noise comes from a copy of torch's generator, and so
    foretells the caller's own draws.
    """

    def __init__(self, rows: int, leads: bool) -> None:
        self._rows, self._leads, self._earliest = rows, leads, 0
        self._keyed = KeyedNoise([])
        self._drawn: dict[int, _Draw] = {}  # by position
        self._generator: torch.Generator | None = None

    def at(self, place: Position, like: Tensor) -> Tensor:
        if place.attempt is None and len(place.tokens) >= self._earliest:
            return self._draw(len(place.tokens), like).noise[place.row]
        return self._keyed.at(place, like)

    def foretold(self, place: Position, like: Tensor) -> Tensor | None:
        """The noise of the caller's next draw, unless something else has used its generator."""
        noise, state = self._draw(len(place.tokens), like)
        return noise[place.row] if state is not None and torch.equal(state, _state(like.device)) else None

    def forget_before(self, position: int) -> None:
        self._earliest = position if self._keyed.seeds else 0
        self._drawn = {later: draw for later, draw in self._drawn.items() if later >= position}

    def _draw(self, position: int, like: Tensor) -> _Draw:
        if position not in self._drawn:
            if not (self._leads or self._generator):
                self._generator = torch.Generator(like.device).set_state(_state(like.device))
            state = self._generator.get_state() if self._generator else None
            noise = gumbel(like.new_empty(self._rows, like.shape[-1]).exponential_(generator=self._generator))
            self._drawn[position] = _Draw(noise, state)
            self._keyed = self._keyed if self._keyed.seeds else KeyedNoise(noise[:, :4].tolist())
        return self._drawn[position]


def _state(device: torch.device) -> Tensor:
    """That of torch's own generator."""
    return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)
