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

from frh_generate.concepts.builder import Builder
from frh_generate.head.head import Head
from frh_generate.steering.engine import Engine
from frh_generate.steering.guidance import Guidance

from .. import tiny
from ..conftest import GPT2, SMOL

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
    """A model that writes one text again and again, cut into tokens at random. It is its own lookahead."""

    device = torch.device("cpu")

    def __init__(self, vocabulary, prompt, script, seed):
        self.tokens, self.prompt, self.script, self.seed = vocabulary.tokens, prompt, script.encode(), seed
        self.noise, self.texts = torch.randn(vocabulary.size, generator=torch.Generator().manual_seed(seed)), []
        self.noise[list(self.tokens.added)] = -torch.inf

    def next_logits(self, generated):
        text, logits = b"".join(map(self.tokens.read, [*self.prompt, *generated])), self.noise.clone()
        done = max(n for n in range(len(self.script)) if text.endswith(self.script[:n]))
        chance = random.Random(f"{self.seed}{generated}")
        for end in range(done + 1, len(self.script) + 1):
            if (token := self.tokens.ids.get(self.script[done:end])) is not None:
                logits[token] = chance.uniform(30, 40)
        return logits

    def _states(self, texts):
        first, self.texts = len(self.texts), self.texts + texts
        return torch.arange(first, len(self.texts))[None, :, None].expand(-1, -1, 16).float()

    def prompt_tokens(self):
        return [self.prompt]

    def __call__(self, generated, candidates, needed=None):
        return self._states([[*generated[0].tolist(), token] for token in candidates[0].tolist()])

    def along(self, generated, chains, needed):
        return self._states([generated[0].tolist() + chains[0, : n + 1].tolist() for n in range(chains.shape[1])])

    def logits_ahead(self, states):
        return self.logits(states[0])[None]

    def logits(self, states):
        return torch.stack([self.next_logits(self.texts[int(state[0])]) for state in states])


def plain(text):
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(re.sub("[’ʼ]", "'", "".join(letters)).split())


def shows(word, text):
    """A word in an alphabet may be the start or the end of another word, but not follow a bare `is`."""
    pattern = re.escape(plain(word))
    if unicodedata.east_asian_width(word[0]) != "W":
        pattern = rf"(?:(?<![^\W\d_])|(?<=\bis)){pattern}(?![^\W\d_])"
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
    st.sampled_from([" ", " is", ' "', " 2"]),
    st.sampled_from([".", " and", "\n", "7"]),
    st.integers(0, 4),
    st.sampled_from([1, 4]),
    st.integers(0, 99),
)
def test_an_avoided_word_never_appears(builder, spelling, lead, tail, begun, k, seed):
    (word, variant), vocabulary = spelling, builder.head.vocabulary
    assume(vocabulary.spell(word))
    opening = "So" + lead + variant[:begun] if begun else "So"
    assume(not shows(word, opening))
    prompt, concept = vocabulary.tokenizer.encode(opening, add_special_tokens=False), -builder.from_words([word])
    model = Insistent(vocabulary, prompt, lead + variant + tail, seed)
    engine = Engine(Guidance(concept, k, "balanced", 1, hint=False), [concept], builder.head, model, limit=STEPS)
    free, guided = [], []
    for _ in range(STEPS):
        free.append(int(model.next_logits(free).argmax()))
        scores = engine.step(model.next_logits(guided)[None], torch.tensor([guided], dtype=torch.long)).scores
        guided.append(random.Random(seed).choice(scores[0].topk(1 + seed % 2).indices.tolist()))  # as sampling might
    assume(shows(word, vocabulary.tokenizer.decode(prompt + free, skip_special_tokens=True)))
    assert not shows(word, vocabulary.tokenizer.decode(prompt + guided, skip_special_tokens=True))
