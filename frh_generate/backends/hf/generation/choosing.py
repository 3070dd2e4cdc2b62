"""A call's own processors and sampling, applied to drafts that are ahead of it or have gone back."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from ....steering.draft import Draft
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
        self.warpers, self.seeds = warpers, seeds
        self._start: int | None = None

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._start = input_ids.shape[1] if self._start is None else self._start
        for warper in self.warpers:
            scores = warper(input_ids, scores)
        return scores + torch.stack(
            [keyed_noise((seed, input_ids.shape[1] - self._start, 0), scores) for seed in self.seeds]
        )


def split_processors(processors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Those that run before a user's processor, and the temperature, truncation and watermark that run after it."""
    late, cut = (KeyedSampling, member(transformers, "SynthIDTextWatermarkLogitsProcessor"), *_LATE), len(processors)
    while cut and isinstance(processors[cut - 1], late):
        cut -= 1
    return list(processors[:cut]), list(processors[cut:])


def is_replayable(processor: Any) -> bool:
    is_by_row = isinstance(getattr(processor, "prompt_ignore_length", None), Tensor)
    return type(processor) in (KeyedSampling, *_REPLAYABLE) and not is_by_row


class _Draw(NamedTuple):
    noise: Tensor  # [B, V]: what `generate` would draw at one position
    state: Tensor | None  # of our own generator, before it


class Choosing:
    """The `Caller` of a search. It leaves out the processors that can't be replayed, such as a grammar.

    A row draws what `generate` would, until it first goes back. With `leads`, nothing else samples in the call.
    Otherwise the noise comes from a copy of torch's generator, and so foretells the caller's own draws.
    """

    def __init__(self, prompts: Tensor, early: Sequence[Any], late: Sequence[Any], samples: bool, leads: bool) -> None:
        self._prompts, self._early = prompts, list(filter(is_replayable, early))
        keyed = next((processor for processor in late if isinstance(processor, KeyedSampling)), None)
        self._late = keyed.warpers if keyed else list(filter(is_replayable, late))
        self.samples, self._leads, self._is_keyed = samples or bool(keyed), leads, bool(keyed)
        self._seeds: list[Any] = keyed.seeds if keyed else []
        self._drawn: dict[int, _Draw] = {}  # by position
        self._generator: torch.Generator | None = None
        self.earliest: int | None = None  # the first position that may be asked for again, if rows aren't in step

    def penalised(self, drafts: list[Draft], lengths: list[int], logits: Tensor) -> Tensor:
        return self._processed(self._early, drafts, lengths, logits)

    def choose(self, drafts: list[Draft], lengths: list[int], scores: Tensor) -> Tensor:
        scores = self._processed(self._late, drafts, lengths, scores)
        if self.samples:
            scores = scores + torch.stack([self._noise(*pair, scores) for pair in zip(drafts, lengths, strict=True)])
        return scores.argmax(1)

    def foretells(self, draft: Draft, length: int, scores: Tensor) -> bool:
        """Whether the caller, if it is now given these scores [V], will draw the token that the draft has there."""
        if self._is_keyed:
            return False
        noise, state = self._draw(length, scores[None])
        drawn = (self._processed(self._late, [draft], [length], scores[None])[0] + noise[draft.lane.row]).argmax()
        return state is not None and torch.equal(state, _state(scores.device)) and int(drawn) == draft.token_at(length)

    def _processed(self, processors: list[Any], drafts: list[Draft], lengths: list[int], scores: Tensor) -> Tensor:
        """A processor takes texts of one length."""
        if not processors:
            return scores
        groups, processed = defaultdict(list), torch.empty_like(scores)
        for number, length in enumerate(lengths):
            groups[length].append(number)
        for length, numbers in groups.items():
            table = [[number, drafts[number].lane.row, *drafts[number].reply.tokens[:length]] for number in numbers]
            sent = torch.tensor(table).to(scores.device, non_blocking=scores.is_cuda)
            ids, own = torch.cat([self._prompts[sent[:, 1]], sent[:, 2:]], 1), scores[sent[:, 0]]
            for processor in processors:
                own = processor(ids, own)
            processed[sent[:, 0]] = own
        return processed

    def _noise(self, draft: Draft, length: int, like: Tensor) -> Tensor:
        """It stays the same in one place, so that refusing a token there leaves a fair draw from the others."""
        row, refusals = draft.lane.row, draft.reply.refusals
        if not (self._is_keyed or refusals):
            return self._draw(length, like).noise[row]
        attempt = sum(len(own) for position, own in refusals.items() if position < length)
        return keyed_noise((self._seeds[row], length, attempt), like)

    def _draw(self, length: int, like: Tensor) -> _Draw:
        if length not in self._drawn:
            if not (self._leads or self._generator):
                self._generator = torch.Generator(like.device).set_state(_state(like.device))
            state, earliest = self._generator.get_state() if self._generator else None, self.earliest
            noise = like.new_empty(len(self._prompts), like.shape[1]).exponential_(generator=self._generator)
            self._drawn = {n: draw for n, draw in self._drawn.items() if earliest is not None and n >= earliest}
            self._drawn[length] = _Draw(_gumbel(noise), state)
            self._seeds = self._seeds or noise[:, :4].tolist()
        return self._drawn[length]


def _state(device: torch.device) -> Tensor:
    """That of torch's own generator."""
    return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)


def keyed_noise(key: tuple[Any, int, int], like: Tensor) -> Tensor:
    """[V], for a seed, a position and an attempt."""
    seed = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8], "big")
    return _gumbel(
        like.new_empty(like.shape[-1]).exponential_(generator=torch.Generator(like.device).manual_seed(seed))
    )


def _gumbel(exponential: Tensor) -> Tensor:
    return exponential.clamp_(min=1e-30).log_().neg_()
