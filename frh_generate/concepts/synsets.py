"""All of WordNet in one model's space, as sparse frames."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ..lexicon import wordnet
from ..models.head import unembedding
from ..models.precision import full_precision
from ..models.vocabulary import Spelling
from . import storage
from .cache import cached
from .concept import usable_words
from .sparse import Block, build_blocks

if TYPE_CHECKING:
    from .space import ConceptSpace

_VERSION = 1
_STEP = 4096  # synsets spelt at a time


@dataclass(frozen=True, eq=False)
class SynsetFrames:
    """Synsets that share all their words share one entry."""

    blocks: list[Block]
    synsets: Tensor  # indices into `wordnet.all_synsets()`: entry by entry, and within one the commonest first
    starts: Tensor  # [entries + 1]: where each entry's synsets begin

    def __len__(self) -> int:
        return len(self.starts) - 1

    def senses(self, entry: int) -> tuple[str, ...]:
        start, end = self.starts[entry : entry + 2].tolist()
        return tuple(map(wordnet.all_synsets().__getitem__, self.synsets[start:end].tolist()))


def synset_frames(space: "ConceptSpace") -> SynsetFrames:
    added = sorted(space._vocabulary.tokenizer.get_added_vocab())
    lemmas = [wordnet.all_lemmas(language).rows for language in space._languages]
    settings = [space._head_key, space._signature.vocabulary, added, space._max_tokens, *map("\n".join, lemmas)]
    tensors = cached("bank", _VERSION, storage.digest({}, json.dumps(settings)), lambda: _build(space))
    count = sum(name.endswith(".mixes") for name in tensors)
    blocks = [Block(*(tensors[f"{index}.{field}"] for field in Block._fields)) for index in range(count)]
    return SynsetFrames(blocks, tensors["synsets"], tensors["starts"])


def _build(space: "ConceptSpace") -> dict[str, Tensor]:
    entries: dict[frozenset[Spelling], list[int]] = {}
    total = len(wordnet.all_synsets())
    for synset, spellings in enumerate(tqdm(_spellings(space), "Spelling WordNet", total, leave=False, unit="synset")):
        if spellings:
            entries.setdefault(spellings, []).append(synset)
    counts = wordnet.tag_counts()
    ordered = [synset for synsets in entries.values() for synset in sorted(synsets, key=lambda s: -counts[s])]
    starts = torch.tensor([0, *map(len, entries.values())]).cumsum(0)
    tensors = {"synsets": torch.tensor(ordered, dtype=torch.int32), "starts": starts.int()}
    with (
        tqdm(desc="Building frames", total=len(entries), leave=False, unit="frame") as progress,
        unembedding(space._model) as weight,
        full_precision(weight.device),
    ):
        blocks = build_blocks(list(map(sorted, entries)), lambda ids: space._whitening.token_vectors(weight[ids]).cpu())
        for index, block in enumerate(blocks):
            tensors |= {f"{index}.{field}": tensor for field, tensor in block._asdict().items()}
            progress.update(len(block.concepts))
    return tensors


def _spellings(space: "ConceptSpace") -> Iterator[frozenset[Spelling]]:
    """For each synset, the tokens of its usable words."""
    tables, total = [wordnet.all_lemmas(language) for language in space._languages], len(wordnet.all_synsets())
    known: dict[str, Spelling] = {}
    for start in range(0, total, _STEP):
        chunk = [[table.lemmas(synset) for table in tables] for synset in range(start, min(start + _STEP, total))]
        new = list({word for languages in chunk for words in languages for word in words if word not in known})
        known.update(zip(new, space._vocabulary.spell_all(new), strict=True))
        for languages in chunk:
            usable = usable_words([{word: known[word] for word in words} for words in languages], space._max_tokens)
            yield frozenset(ids for options in usable.values() for ids in options)
