"""Each use of the word as vectors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ..backends.hf.model.changes import without_dropout
from ..backends.hf.model.layers import decoder_layers, layer_states
from ..backends.hf.model.states import batches, padded, window_length
from ..backends.hf.model.unwrapping import Model
from ..errors import ConceptError
from ..geometry.frames import unit_rows
from .corpus import Use

_REACH = 48  # tokens kept on each side of the word
_WORDS, _BEFORE, _AFTER = 4, 60, 30  # that are quoted on each side of the word, and the most characters of them
_LATE = (0.8, 0.9, 1.0)  # the depths at which a model has turned from a token to the next one


class _Encoded(NamedTuple):
    ids: list[int]
    word: slice
    recall: int  # its last token in the question


class Views(NamedTuple):
    """Each is [n, layers, d], of unit states in float16."""

    recalls: Tensor
    substitutes: Tensor


def word_states(model: Model, tokenizer: Any, word: str, uses: Sequence[Use], layer: int) -> Tensor:
    """[n, d]: the word's state where it stands, averaged over its tokens."""
    read = {i: states[0, use.word].mean(0) for i, use, states in _read(model, tokenizer, word, uses, [layer])}
    return torch.stack([read[index] for index in range(len(uses))])


def views(model: Model, tokenizer: Any, word: str, uses: Sequence[Use], layers: Sequence[int]) -> Views:
    """The states at the word in a question that follows its sentence, and at the question's end.

    A causal model reads a word before what follows it, which often settles the sense. So the sentence is followed by a
    line such as `In "a line of credit", the word "line" can be replaced with "`. Its last state holds the words that
    the model would put there, and they have little of the sentence's own grammar.
    """
    late, read = layers_at(model, _LATE), {}
    for index, use, states in _read(model, tokenizer, word, uses, [*layers, *late]):
        own = states[: len(layers), use.recall], states[len(layers) :, len(use.ids) - 1]
        read[index] = [unit_rows(part).half() for part in own]
    return Views(*map(torch.stack, zip(*map(read.pop, range(len(uses))), strict=True)))


def layers_at(model: Model, depths: Sequence[float]) -> list[int]:
    return sorted({max(1, round(depth * len(decoder_layers(model)))) for depth in depths})


def _read(
    model: Model, tokenizer: Any, word: str, uses: Sequence[Use], layers: Sequence[int]
) -> Iterator[tuple[int, _Encoded, Tensor]]:
    if not tokenizer.is_fast:
        raise ConceptError("Finding a word's tokens needs a fast tokenizer.")
    model = without_dropout(model)
    encoded = [_encode(tokenizer, use, word, window_length(model)) for use in uses]
    with tqdm(desc="Reading sentences", total=len(uses), leave=False, unit="sentence") as progress:
        for batch in batches([len(use.ids) for use in encoded]):
            states = layer_states(model, padded(model, [encoded[index].ids for index in batch]), layers)
            if not states.isfinite().all():
                raise ConceptError(f"The model's hidden states overflow {model.dtype}. Use bfloat16 or float32.")
            yield from zip(batch, map(encoded.__getitem__, batch), states, strict=True)
            progress.update(len(batch))


def _encode(tokenizer: Any, use: Use, base: str, window: int) -> _Encoded:
    before, word, after = use.text[: use.start], use.text[use.start : use.end], use.text[use.end :]
    lead = " ".join(before.split()[-_WORDS:])[-_BEFORE:] + " " * (before[-1:] == " ")
    sequel = " " * (after[:1] == " ") + " ".join(after.split()[:_WORDS])[:_AFTER]
    recalled = f'{use.text}\nIn "{lead}{word}{sequel}", the word "{base}'
    text = f'{recalled}" can be replaced with "'
    encoding = tokenizer(text, return_offsets_mapping=True, verbose=False)

    def tokens(start: int, end: int) -> range:
        inside = [place for place, (a, b) in enumerate(encoding.offset_mapping) if a < end and b > start]
        return range(inside[0], inside[-1] + 1)

    sentence, own = tokens(0, len(use.text)), tokens(use.start, use.end)
    recall, last = tokens(len(recalled) - len(base), len(recalled)), tokens(len(text) - 1, len(text))
    start, tail = range(sentence.start), range(sentence.stop, last.stop)  # a BOS token; the added line
    reach = min(_REACH, (window - len(start) - len(own) - len(tail)) // 2)
    if reach < 0:
        raise ConceptError(f"The model's context of {window} tokens has no room for a question on {word!r}.")
    kept = [*start, *range(max(sentence.start, own.start - reach), min(sentence.stop, own.stop + reach))]
    places = [*kept, *tail]
    ids, first = [encoding.input_ids[place] for place in places], places.index(own.start)
    return _Encoded(ids, slice(first, first + len(own)), places.index(recall[-1]))
