"""All of WordNet in one model's space, as sparse frames and meanings."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from huggingface_hub.utils import tqdm
from scipy.sparse import csr_array
from torch import Tensor

from ..head.head import Head
from ..head.tokens import added_tokens
from ..head.vocabulary import Spelling
from ..io import storage
from ..io.cache import cached
from ..lexicon import wordnet
from ..lexicon.grammar import GRAMMAR_WORDS
from .builder import Builder
from .senses import SynsetMeanings, synset_meanings
from .sparse import Block, build_blocks
from .term import usable_words

_VERSION = 1
_MEANINGS_VERSION = 1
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


def synset_frames(builder: Builder) -> SynsetFrames:
    identity, tokenizer = builder.head.identity, builder.head.vocabulary.tokenizer
    added = sorted(tokenizer.convert_ids_to_tokens(list(added_tokens(tokenizer))))
    lemmas = [wordnet.all_lemmas(language).rows for language in builder.origin.languages]
    settings = [identity.key, identity.signature.vocabulary, added, builder.origin.max_tokens, *map("\n".join, lemmas)]
    tensors = cached("bank", _VERSION, storage.digest({}, json.dumps(settings)), lambda: _build(builder))
    count = sum(name.endswith(".mixes") for name in tensors)
    blocks = [Block(*(tensors[f"{index}.{field}"] for field in Block._fields)) for index in range(count)]
    return SynsetFrames(blocks, tensors["synsets"], tensors["starts"])


def all_meanings(head: Head) -> SynsetMeanings:
    """Of every synset, in the order of `wordnet.all_synsets()`."""

    def build() -> dict[str, Tensor]:
        weights, trust = synset_meanings(head, range(len(wordnet.all_synsets())))
        arrays = {"weights": weights.data, "tokens": weights.indices, "starts": weights.indptr, "trust": trust}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    key = storage.digest({}, head.identity.key + head.identity.signature.vocabulary + str(sorted(GRAMMAR_WORDS)))
    return stored_meanings(cached("meanings", _MEANINGS_VERSION, key, build), head.vocabulary.size)


def stored_meanings(tensors: dict[str, Tensor], size: int) -> SynsetMeanings:
    weights, tokens, starts, trust = (tensors[name].numpy() for name in ("weights", "tokens", "starts", "trust"))
    return SynsetMeanings(csr_array((weights, tokens, starts), shape=(len(trust), size)), trust)


def _build(builder: Builder) -> dict[str, Tensor]:
    entries: dict[frozenset[Spelling], list[int]] = {}
    total = len(wordnet.all_synsets())
    spelt = tqdm(_spellings(builder), "Spelling WordNet", total, leave=False, unit="synset")
    for synset, spellings in enumerate(spelt):
        if spellings:
            entries.setdefault(spellings, []).append(synset)
    counts = wordnet.tag_counts()
    ordered = [synset for synsets in entries.values() for synset in sorted(synsets, key=lambda s: -counts[s])]
    starts = torch.tensor([0, *map(len, entries.values())]).cumsum(0)
    tensors = {"synsets": torch.tensor(ordered, dtype=torch.int32), "starts": starts.int()}
    with (
        tqdm(desc="Building frames", total=len(entries), leave=False, unit="frame") as progress,
        builder.head.vectors() as vectors,
    ):
        blocks = build_blocks(list(map(sorted, entries)), vectors)
        for index, block in enumerate(blocks):
            tensors |= {f"{index}.{field}": tensor for field, tensor in block._asdict().items()}
            progress.update(len(block.concepts))
    return tensors


def _spellings(builder: Builder) -> Iterator[frozenset[Spelling]]:
    """For each synset, the tokens of its usable words."""
    tables, total = [wordnet.all_lemmas(language) for language in builder.origin.languages], len(wordnet.all_synsets())
    known: dict[str, Spelling] = {}
    for start in range(0, total, _STEP):
        chunk = [[table.lemmas(synset) for table in tables] for synset in range(start, min(start + _STEP, total))]
        new = list({word for languages in chunk for words in languages for word in words if word not in known})
        known.update(zip(new, builder.head.vocabulary.spell_all(new), strict=True))
        for languages in chunk:
            usable = usable_words(
                [{word: known[word] for word in words} for words in languages], builder.origin.max_tokens
            )
            yield frozenset(ids for options in usable.values() for ids in options)
