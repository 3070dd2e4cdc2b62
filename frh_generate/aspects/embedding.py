"""Each use of the word as vectors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ..backends.hf.model.changes import without_dropout
from ..backends.hf.model.layers import layer_states
from ..backends.hf.model.states import batches, padded, window_length
from ..backends.hf.model.unwrapping import Model
from ..errors import ConceptError
from ..geometry.frames import unit_rows
from .corpus import Use

_REACH = 48  # tokens kept on each side of the word
_NEARBY = 4  # tokens over which a neighbour's weight falls by a factor of e
_CUE_WORDS, _CUE_CHARACTERS = 2, 30


class _Encoded(NamedTuple):
    ids: list[int]
    word: slice
    length: int  # of the sentence, without the echo
    echo: slice


def word_states(model: Model, tokenizer: Any, uses: Sequence[Use], layer: int) -> Tensor:
    """[n, d]: the word's state where it stands, averaged over its tokens."""
    read = {i: states[0, use.word].mean(0) for i, use, states in _read(model, tokenizer, uses, [layer])}
    return torch.stack([read[index] for index in range(len(uses))])


def views(model: Model, tokenizer: Any, uses: Sequence[Use], layers: Sequence[int]) -> Tensor:
    """[n, 3, layers, d] in float16: the word, its neighbourhood, and its sentence, as means of unit states.

    A causal model reads a word before what follows it, which often settles the sense (`line of credit`). So the word is
    read at an echo: it and the two words before it, repeated after the sentence.
    """
    read = {}
    for index, use, states in _read(model, tokenizer, uses, layers):
        states, places = unit_rows(states), torch.arange(use.length)
        even = (places > 0) + 1e-6  # the first state is an attention sink, much the same in every text
        near = even * (-(places - use.word.stop + 1).abs() / _NEARBY).exp()
        means = [weights / weights.sum() @ states[:, : use.length] for weights in (near, even)]
        read[index] = torch.stack([states[:, use.echo].mean(1), *means]).half()
    return torch.stack([read.pop(index) for index in range(len(uses))])


def _read(
    model: Model, tokenizer: Any, uses: Sequence[Use], layers: Sequence[int]
) -> Iterator[tuple[int, _Encoded, Tensor]]:
    if not tokenizer.is_fast:
        raise ConceptError("Finding a word's tokens needs a fast tokenizer.")
    model = without_dropout(model)
    encoded = [_encode(tokenizer, use, window_length(model)) for use in uses]
    with tqdm(desc="Reading sentences", total=len(uses), leave=False, unit="sentence") as progress:
        for batch in batches([len(use.ids) for use in encoded]):
            states = layer_states(model, padded(model, [encoded[index].ids for index in batch]), layers)
            if not states.isfinite().all():
                raise ConceptError(f"The model's hidden states overflow {model.dtype}. Use bfloat16 or float32.")
            yield from zip(batch, map(encoded.__getitem__, batch), states, strict=True)
            progress.update(len(batch))


def _encode(tokenizer: Any, use: Use, window: int) -> _Encoded:
    before, word = use.text[: use.start], use.text[use.start : use.end]
    cue = " ".join(before.split()[-_CUE_WORDS:])[-_CUE_CHARACTERS:] + " " * (before[-1:] in ("", " "))
    text = f"{use.text}\n{cue}{word}"
    encoding = tokenizer(text, return_offsets_mapping=True, verbose=False)

    def tokens(start: int, end: int) -> range:
        inside = [place for place, (a, b) in enumerate(encoding.offset_mapping) if a < end and b > start]
        return range(inside[0], inside[-1] + 1)

    sentence, own, echo = tokens(0, len(use.text)), tokens(use.start, use.end), tokens(len(text) - len(word), len(text))
    start, tail = range(sentence.start), range(sentence.stop, echo.stop)  # a BOS token; the line break and the echo
    reach = min(_REACH, (window - len(start) - len(own) - len(tail)) // 2)
    if reach < 0:
        raise ConceptError(f"The word {word!r} is too long for the model's context of {window}.")
    kept = [*start, *range(max(sentence.start, own.start - reach), min(sentence.stop, own.stop + reach))]
    ids, first = [encoding.input_ids[place] for place in (*kept, *tail)], kept.index(own.start)
    return _Encoded(ids, slice(first, first + len(own)), len(kept), slice(len(ids) - len(echo), len(ids)))
