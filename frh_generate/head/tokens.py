"""The bytes that each token adds to a text."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..lexicon.words import is_unspaced

_LONGEST = 24  # bytes of a token that `longest` tries
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level BPE writes a printable byte as itself, and the others in order from U+0100.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE}
_BYTES |= {chr(0x100 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


@dataclass(frozen=True, eq=False)
class Tokens:
    """A vocabulary as plain data."""

    data: list[bytes]  # each token as it reads in the middle of a text, with its leading space
    special: frozenset[int]  # they are dropped from decoded text
    added: frozenset[int]  # the special ones, and others that were not learned, such as `<think>`
    pad: int | None

    @classmethod
    def of(cls, tokenizer: Any, size: int) -> "Tokens":
        # SentencePiece drops the space at the start of a text, so each token is decoded after another.
        lead = tokenizer.encode("a", add_special_tokens=False)
        pairs = np.column_stack([np.tile(np.array(lead, int), (size, 1)), np.arange(size)])
        # Asked to keep special tokens, Mistral's SentencePiece would give its pieces in place of text.
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        first, decoded = tokenizer.decode(lead, **options), tokenizer.batch_decode(pairs, **options)
        added, data = added_tokens(tokenizer), []
        for token, text in enumerate(text.removeprefix(first) for text in decoded):
            if added.get(token):
                data.append(tokenizer.convert_ids_to_tokens(token).encode())
            else:
                data.append(_partial(tokenizer, token, text) if "\ufffd" in text else text.encode())
        special = frozenset(token for token, is_special in added.items() if is_special)
        return cls(data, special, frozenset(added), tokenizer.pad_token_id)

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The learned tokens by their bytes. A letter's own token comes after its byte's, and so replaces it."""
        return {data: token for token, data in enumerate(self.data) if token not in self.added}

    @cached_property
    def starts_word(self) -> list[bool]:
        """For each token, whether it can only begin a word, or its script has no spaces."""
        texts = map(self.text, range(len(self.data)))
        return [(text[:1] == " " and text[1:2].isalpha()) or is_unspaced(text) for text in texts]

    def of_word(self, word: str) -> int | None:
        """The token that is this word in the middle of a text."""
        return self.ids.get((word if is_unspaced(word) else f" {word}").encode())

    def longest(self, text: str) -> tuple[int, ...]:
        """A spelling that needs no tokenizer: the longest learned token at each place, without bytes that have none."""
        data, found = text.encode(errors="ignore"), []
        while data:
            size = next((size for size in range(_LONGEST, 1, -1) if data[:size] in self.ids), 1)
            found += [self.ids[data[:size]]] if data[:size] in self.ids else []
            data = data[size:]
        return tuple(found)

    def text(self, *tokens: int) -> str:
        return b"".join(map(self.read, tokens)).decode(errors="replace")

    def read(self, token: int) -> bytes:
        """A head may have rows that no token has."""
        return self.data[token] if 0 <= token < len(self.data) else b""


def added_tokens(tokenizer: Any) -> dict[int, bool]:
    """Whether each added token is special. Mistral's own tokenizer has no such table, and only special ones."""
    table = tokenizer.added_tokens_decoder
    added = {token: entry.special for token, entry in table.items()} if isinstance(table, dict) else {}
    return added | dict.fromkeys(tokenizer.all_special_ids, True)


def _partial(tokenizer: Any, token: int, text: str) -> bytes:
    """The bytes of a token that begins or ends inside a character."""
    name = tokenizer.convert_ids_to_tokens(token)
    if match := _BYTE_TOKEN.fullmatch(name):
        return bytes.fromhex(match[1])
    if set(name) <= _BYTES.keys():
        return bytes(map(_BYTES.__getitem__, name))
    mistral = getattr(getattr(tokenizer, "tokenizer", None), "instruct_tokenizer", None)
    if mistral and hasattr(mistral.tokenizer, "id_to_byte_piece"):
        return mistral.tokenizer.id_to_byte_piece(token)
    return text.encode()
