"""How a tokenizer spells words in running text."""

import codecs
import hashlib
import json
import zlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from ..lexicon.words import is_unspaced
from .chat import Chat, chat_start
from .tokens import Tokens

Spelling = tuple[int, ...]


class Vocabulary:
    """The tokens that both the tokenizer and the head have. The tokenizer is only read.

    A pickle holds the table of tokens in place of the tokenizer, so the result can read tokens but not spell words.
    """

    def __init__(self, tokenizer: Any, head_rows: int) -> None:
        self.tokenizer = tokenizer
        self.size = min(len(tokenizer), head_rows)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens.of(self.tokenizer, self.size)

    @cached_property
    def chat(self) -> Chat:
        return Chat.of(self.tokenizer, self.tokens)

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

    def spell_text(self, text: str) -> Spelling:
        """A text as learned tokens alone, so that nothing in it can pass for a control token."""
        ids = self.spell(text, "{}") if self.tokenizer is not None else ()
        return ids if ids and self.tokens.added.isdisjoint(ids) else self.tokens.longest(text)

    @cached_property
    def start(self) -> Spelling:
        """The special tokens that the tokenizer puts before a text, or else the BOS that begins each of its chats."""
        added = tuple(takewhile(self.tokens.special.__contains__, self.encode(["a"])[0]))
        return added or chat_start(self.tokenizer, self.tokens)

    def spell_hint(self, sentence: str) -> tuple[Spelling, Spelling]:
        """Its tokens at the end of a message, and as a paragraph in front of a text."""
        # Line breaks at the very end of a text can have a token that they never have before a word.
        chat, plain = self.spell(sentence), self.spell(f"{sentence}\n\nA", "{}")[:-1]
        tags = self.tokens.added - self.tokens.special  # a special one is for the caller to refuse
        if any(token in tags and self.tokens.read(token).startswith((b"<", b"[")) for token in chat):
            return self.tokens.longest(f" {sentence}"), self.tokens.longest(f"{sentence}\n\n")
        return chat, plain

    def encode(self, texts: list[str]) -> list[list[int]]:
        """Whole texts, with the tokenizer's special tokens, but no second BOS where a text has its own."""
        bos = self.tokenizer.bos_token_id
        return [ids[1:] if ids[:2] == [bos, bos] else ids for ids in self.tokenizer(texts, verbose=False).input_ids]

    def continuation(self, ids: Sequence[int]) -> str:
        """The text that tokens add to a prompt, with its leading space and without special tokens."""
        lead = self._encode("a")
        return self._decode([*lead, *ids])[len(self._decode(lead)) :]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """What each token adds to the text. A character made of several tokens goes to the last of them."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        return [decoder.decode(self.tokens.read(token), place == len(ids)) for place, token in enumerate(ids, 1)]

    @cached_property
    def digest(self) -> str:
        """A hash of the learned tokens. Added ones are left out, since users add a pad token at will."""
        learned = min(self.tokenizer.vocab_size, self.size)
        tokens = self.tokenizer.convert_ids_to_tokens(list(range(learned)))
        return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()

    def __deepcopy__(self, _: object) -> "Vocabulary":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        tokens = self.tokens
        table = [[data.decode("latin-1") for data in tokens.data], sorted(tokens.special), sorted(tokens.added)]
        return zlib.compress(json.dumps([*table, tokens.pad, self.chat, *self.start]).encode())

    def _decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)


@lru_cache(4)  # so that the concepts of one model share a table, and what is worked out from it
def _unpacked(packed: bytes) -> Vocabulary:
    texts, special, added, pad, chat, *start = json.loads(zlib.decompress(packed))
    tokens = Tokens([text.encode("latin-1") for text in texts], frozenset(special), frozenset(added), pad)
    vocabulary = object.__new__(Vocabulary)
    vars(vocabulary).update(tokenizer=None, size=len(texts), tokens=tokens, chat=Chat(*chat), start=tuple(start))
    return vocabulary
