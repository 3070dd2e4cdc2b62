"""How a tokenizer spells words in running text."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..lexicon.words import is_unspaced

Spelling = tuple[int, ...]

_LONGEST_CHAIN = 64  # of tokens that each end inside a character


def _is_word_part(character: str) -> bool:
    """Letters, digits and marks in scripts with spaces, and bytes that are only part of a character."""
    is_part = character == "\ufffd" or unicodedata.category(character or " ")[0] in "LMN"
    return is_part and not is_unspaced(character)


class TokenKinds(NamedTuple):
    """Each is [V] bool."""

    starts_word: Tensor  # it can only begin a word, or its script doesn't mark where words begin
    continues_word: Tensor  # straight after a letter, it is part of the same word
    ends_in_letter: Tensor
    is_special: Tensor

    def on(self, device: torch.device, width: int) -> "TokenKinds":
        """For a head of `width` rows."""
        return TokenKinds(*(torch.nn.functional.pad(kind, (0, width - len(kind))).to(device) for kind in self))


class Vocabulary:
    """The tokens that both the tokenizer and the head have. The tokenizer is only read."""

    def __init__(self, tokenizer: Any, head_rows: int) -> None:
        self.tokenizer = tokenizer
        self.size = min(len(tokenizer), head_rows)

    def spell(self, word: str, form: str = " {}") -> Spelling:
        """The tokens of `word` in the middle of a text; none if the vocabulary can't write it."""
        return self.spell_all([word], form)[0]

    def spell_all(self, words: Sequence[str], form: str = " {}") -> list[Spelling]:
        texts = [(form.lstrip(" ") if is_unspaced(word) else form).replace("{}", word) for word in words]
        # SentencePiece marks the start of a text as if it were a space, so each word is spelt after something else.
        leads = ["a" if text.startswith(" ") else "\n" for text in texts]
        before = {lead: self._encode(lead) for lead in set(leads)}
        joined = [lead + text for lead, text in zip(leads, texts, strict=True)]
        encoded = self.tokenizer(joined, add_special_tokens=False).input_ids if words else []
        unknown, spellings = self.tokenizer.unk_token_id, []
        for text, start, both in zip(texts, map(before.__getitem__, leads), encoded, strict=True):
            ids = both[len(start) :] if both[: len(start)] == start else self._encode(text)
            spellings.append(() if unknown in ids or max(ids, default=0) >= self.size else tuple(ids))
        return spellings

    def continuation(self, ids: Sequence[int]) -> str:
        """The text that tokens add to a prompt, with its leading space and without special tokens."""
        lead = self._encode("a")
        return self._decode([*lead, *ids], skip_special_tokens=True)[len(self._decode(lead)) :]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """What each token adds to the text. A character made of several tokens goes to the last of them."""
        lead, pieces = self._encode("a"), []
        pending: list[int] = []
        shown = start = len(self._decode(lead))
        for place, token in enumerate(ids, 1):
            pending.append(token)
            text = self._decode(lead + pending)
            whole = not text.endswith("\ufffd") or len(pending) == _LONGEST_CHAIN or place == len(ids)
            pieces.append((text if whole else text.rstrip("\ufffd"))[shown:])
            pending, shown = ([], start) if whole else (pending, shown + len(pieces[-1]))
        return pieces

    @cached_property
    def texts(self) -> list[str]:
        """Each token as it reads in the middle of a text, with its leading space."""
        lead = self._encode("a")
        pairs = [lead, *([*lead, i] for i in range(self.size))]
        first, *decoded = self.tokenizer.batch_decode(pairs, clean_up_tokenization_spaces=False)
        return [text.removeprefix(first) for text in decoded]

    @cached_property
    def kinds(self) -> TokenKinds:
        special = {i for i, token in self.tokenizer.added_tokens_decoder.items() if token.special}

        def row(index: int, text: str) -> list[bool]:
            starts = (text[:1] == " " and text[1:2].isalpha()) or is_unspaced(text)
            return [starts, _is_word_part(text[:1]), _is_word_part(text[-1:]), index in special]

        return TokenKinds(*torch.tensor([row(index, text) for index, text in enumerate(self.texts)]).unbind(1))

    @cached_property
    def digest(self) -> str:
        """A hash of the learned tokens. Added ones are left out, since users add a pad token at will."""
        learned = min(self.tokenizer.vocab_size, self.size)
        tokens = self.tokenizer.convert_ids_to_tokens(list(range(learned)))
        return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()

    def _decode(self, ids: list[int], **options: bool) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False, **options)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)
