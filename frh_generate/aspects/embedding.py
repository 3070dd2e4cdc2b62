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
from ..steering.scheduler import run
from ..steering.subjects.cues import ROOM, TOGETHER, TOPIC, Cues
from .corpus import Use

ECHO, RECALL, SENTENCE = range(3)  # the views

_REACH = 48  # tokens kept on each side of the word
_WORDS_BEFORE, _WORDS_AFTER, _CUE_CHARACTERS = 2, 3, 30  # repeated on each side of the word


class _Encoded(NamedTuple):
    ids: list[int]
    length: int  # of the sentence, without the added line
    word: slice
    echo: slice
    recall: slice


def word_states(model: Model, tokenizer: Any, word: str, uses: Sequence[Use], layer: int) -> Tensor:
    """[n, d]: the word's state where it stands, averaged over its tokens."""
    read = {i: states[0, use.word].mean(0) for i, use, states in _read(model, tokenizer, word, uses, [layer])}
    return torch.stack([read[index] for index in range(len(uses))])


def views(model: Model, tokenizer: Any, word: str, uses: Sequence[Use], layers: Sequence[int]) -> Tensor:
    """[n, 3, layers, d] in float16: an echo and a recall of the word, and its sentence, as means of unit states.

    A causal model reads a word before what follows it, which often settles the sense. So the sentence is followed by a
    line such as `for a line of credit, this line`. The first `line` is the echo, with the word's own grammar. The
    second is the recall, which has the same grammar after every sentence.
    """
    read = {}
    for index, use, states in _read(model, tokenizer, word, uses, layers):
        sentence = slice(min(1, use.length - 1), use.length)  # the first state is an attention sink in every text
        read[index] = torch.stack([unit_rows(states[:, s]).mean(1) for s in (use.echo, use.recall, sentence)]).half()
    return torch.stack([read.pop(index) for index in range(len(uses))])


def answers(cues: Cues, word: str, uses: Sequence[Use]) -> Tensor:
    """[n, 2, d]: the feature vectors with which the model names the word's kind, and its sentence's topic."""
    if not cues.has_room:
        raise ConceptError(f"Finding aspects needs a model whose context has at least {ROOM} tokens.")
    found = []
    for first in tqdm(range(0, len(uses), TOGETHER), "Asking the model", leave=False, unit="batch"):
        lanes = [cues.shown(use.text) for use in uses[first : first + TOGETHER]]
        found.append(run(cues.answers([(lane, cue) for lane in lanes for cue in (word, TOPIC)]), cues.lanes))
    return torch.cat(found).unflatten(0, (-1, 2))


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
    cue = " ".join(before.split()[-_WORDS_BEFORE:])[-_CUE_CHARACTERS:] + " " * (before[-1:] in ("", " "))
    sequel = " " * after[:1].isspace() + " ".join(after.split()[:_WORDS_AFTER])[:_CUE_CHARACTERS]
    echoed = f"{use.text}\n{cue}{word}"
    text = f"{echoed}{sequel}, this {base}"
    encoding = tokenizer(text, return_offsets_mapping=True, verbose=False)

    def tokens(start: int, end: int) -> range:
        inside = [place for place, (a, b) in enumerate(encoding.offset_mapping) if a < end and b > start]
        return range(inside[0], inside[-1] + 1)

    sentence, own = tokens(0, len(use.text)), tokens(use.start, use.end)
    echo, recall = tokens(len(echoed) - len(word), len(echoed)), tokens(len(text) - len(base), len(text))
    start, tail = range(sentence.start), range(sentence.stop, recall.stop)  # a BOS token; the added line
    reach = min(_REACH, (window - len(start) - len(own) - len(tail)) // 2)
    if reach < 0:
        raise ConceptError(f"The word {word!r} is too long for the model's context of {window}.")
    kept = [*start, *range(max(sentence.start, own.start - reach), min(sentence.stop, own.stop + reach))]
    places = [*kept, *tail]
    spans = (slice(places.index(span.start), places.index(span.start) + len(span)) for span in (own, echo, recall))
    return _Encoded([encoding.input_ids[place] for place in places], len(kept), *spans)
