"""An avoided word never appears, however a model spells it and whatever the tokenizer makes of it."""

import random
import re
import unicodedata
from contextlib import nullcontext

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from frh_generate.backends.vllm.guides import LogitGuide
from frh_generate.concepts.builder import Builder
from frh_generate.head.head import Head
from frh_generate.space import builder_of
from frh_generate.steering.guard import guard
from frh_generate.steering.writer import Setting

from .. import tiny
from ..conftest import GPT2, SMOL
from .made_up import search

WORDS = ["Paris", "café", "don't", "Los Angeles", "iphone", "Straße", "猫", "咖啡", "😊", "Москва", "كلب", "서울"]
DISGUISES = {"a": "áà", "e": "éë", "i": "íï", "o": "ôö", "é": "eè", "'": "’ʼ", " ": "\n\xa0"}
STEPS = 24


@pytest.fixture(scope="module", params=[GPT2, SMOL, "tekken", "sentencepiece"])
def builder(request):
    name = request.param
    tokenizer = AutoTokenizer.from_pretrained(name) if "/" in name else tiny.mistral_tokenizer(name)
    weight = torch.randn(len(tokenizer), 16, generator=torch.Generator().manual_seed(0))
    return Builder(Head.of(name, lambda: nullcontext(weight), tokenizer), ("eng",), None)


class Insistent:
    """A model that writes one text again and again, cut into tokens at random."""

    def __init__(self, vocabulary, script, seed):
        self.tokens, self.script, self.seed = vocabulary.tokens, script.encode(), seed
        self.noise = torch.randn(vocabulary.size, generator=torch.Generator().manual_seed(seed))
        self.noise[list(self.tokens.added)] = -torch.inf

    def __call__(self, ids):
        text, logits = b"".join(map(self.tokens.read, ids)), self.noise.clone()
        done = max(n for n in range(len(self.script)) if text.endswith(self.script[:n]))
        chance = random.Random(f"{self.seed}{ids}")
        for end in range(done + 1, len(self.script) + 1):
            if (token := self.tokens.ids.get(self.script[done:end])) is not None:
                logits[token] = chance.uniform(30, 40)
        return logits


def plain(text):
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(re.sub("[’ʼ]", "'", "".join(letters)).split())


def shows(word, text):
    """A word in an alphabet may be the start or the end of another word."""
    pattern = re.escape(plain(word))
    if unicodedata.east_asian_width(word[0]) != "W":
        pattern = rf"(?<![^\W\d_]){pattern}(?![^\W\d_])"
    return bool(re.search(pattern, plain(text)))


@st.composite
def disguised(draw):
    word = draw(st.sampled_from(WORDS))
    letters = [draw(st.sampled_from([c, c, c, *DISGUISES.get(c, "")])) for c in word]
    case = draw(st.sampled_from([str, str.lower, str.upper, str.title]))
    return word, unicodedata.normalize(draw(st.sampled_from(["NFC", "NFD"])), case("".join(letters)))


@settings(max_examples=20)
@given(
    disguised(),
    st.sampled_from([" ", " is ", " **", ' "', " 2"]),
    st.sampled_from([".", " and", "\n", "7"]),
    st.integers(0, 4),
    st.booleans(),
    st.integers(0, 99),
)
def test_an_avoided_word_never_appears(builder, spelling, lead, tail, begun, can_go_back, seed):
    (word, variant), vocabulary = spelling, builder.head.vocabulary
    assume(vocabulary.spell(word))
    opening = "So" + lead + variant[:begun] if begun else "So"
    assume(not shows(word, opening))
    prompt, concept = vocabulary.tokenizer.encode(opening, add_special_tokens=False), -builder.from_words([word])
    model, free, guided = Insistent(vocabulary, lead + variant + tail, seed), [], []
    for _ in range(STEPS):
        free.append(int(model(prompt + free).argmax()))
    assume(shows(word, vocabulary.tokenizer.decode(prompt + free, skip_special_tokens=True)))
    if can_go_back:
        guided = search(builder.head, model, [prompt], [concept], STEPS)[0].text.tokens
    else:  # the guard alone, in a loop that takes any token that is left
        setting = Setting(builder.head, 1, 1.0, vocabulary.size, torch.device("cpu"), frozenset())
        text, chance = LogitGuide(concept, setting).start(prompt), random.Random(seed)
        for _ in range(STEPS):
            logits = model(prompt + guided)
            costs = guard(text.text, logits if seed % 2 else model.noise, setting)  # or they are none of the best
            guided.append(chance.choice((logits - costs).topk(2).indices.tolist()))
            text.follow(len(text), guided[-1:])
    assert len(guided) > 1
    assert not shows(word, vocabulary.tokenizer.decode(prompt + guided, skip_special_tokens=True))


@pytest.mark.parametrize("begun", ["", " the", " theor", " **the**", " caf", " New"])
def test_the_guard_rules_out_what_would_finish_a_word_and_little_else(smol, begun):
    builder = builder_of(smol.space)
    vocabulary, words = builder.head.vocabulary, ["theory", "café", "New York"]
    setting = Setting(builder.head, 1, 1.0, vocabulary.size, torch.device("cpu"), frozenset())
    text = LogitGuide(-builder.from_words(words), setting).start(vocabulary.tokenizer.encode("So"))
    text.follow(0, vocabulary.tokenizer.encode(begun, add_special_tokens=False))
    is_out = guard(text.text, torch.zeros(vocabulary.size), setting).isinf().tolist()
    offending = [token for token in range(vocabulary.size) if text.text.cost_of_ending(token)]
    assert all(is_out[token] for token in offending) and sum(is_out) < len(offending) + vocabulary.size / 20
