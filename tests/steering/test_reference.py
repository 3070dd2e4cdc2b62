"""The default rule against its plain reference, on a made-up model that keeps running into the concepts' words."""

import copy
import re
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.backends.hf.model.heads import head_for
from frh_generate.steering.engine import Engine
from frh_generate.steering.guidance import Guidance

from .. import tiny
from ..rig import Rig
from .reference import Reference

LISTS = [("music", "sitar"), ("ocean",), ("flat white",), ("coffee", "mandolin", "woman"), ("sadness", "old sofa")]
STEPS = 40
HINT = "the sea"


@pytest.fixture(scope="module")
def clustered():
    """Each of three words has a few near tokens, as it would in a trained head."""
    model, tokenizer = tiny.build(hidden_size=96), tiny.tokenizer()
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}.{% endfor %}"
    weight = model.lm_head.weight.data
    for word, *others in (["music", "song", "joy", "like"], ["ocean", "sea", "rain"], ["coffee", "tea", "like"]):
        for other in others:
            weight[tokenizer.encode(f" {other}")] += 2 * weight[tokenizer.encode(f" {word}")]
    return Rig(model, tokenizer)


class MadeUp:
    """A language model and its lookahead. A table has the logits that follow each state."""

    device, room = torch.device("cpu"), 1000

    def __init__(self, rig, seed, prompts):
        texts = {token: rig.tokenizer.decode([token]) for token in range(len(rig.tokenizer))}
        self.texts = {token: text for token, text in texts.items() if re.fullmatch(r" ?[a-z]+|[.\n]", text)}
        self.spellings = [rig.oracle.spell(word) for word in (*sum(LISTS, ()), "sea", "song", "tea", "the", "musical")]
        self.seed, self.prompts, self.table, self._read = seed, prompts, {}, cache(self._make)

    def read(self, ids):
        return self._read(tuple(ids))

    def _make(self, ids):
        random = np.random.default_rng([self.seed, *ids])
        logits, state = np.full(tiny.VOCABULARY, -np.inf), random.normal(size=96).astype(np.float32)
        logits[list(self.texts)] = 1.5 * random.normal(size=len(self.texts))
        for spelt in self.spellings:
            for place, token in enumerate(spelt):
                if ids[len(ids) - place :] == tuple(spelt[:place]):
                    logits[token] += random.uniform(2, 9) if place else random.uniform(0, 4)
        self.table[state[:4].tobytes()] = logits = logits.astype(np.float32)
        return logits.astype(float), state

    def _states(self, generated, endings):
        rows = zip(self.prompts, generated.tolist(), endings, strict=True)
        return torch.tensor(np.array([[self.read([*a, *b, *ending])[1] for ending in row] for a, b, row in rows]))

    def prompt_tokens(self):
        return self.prompts

    def beside(self, prompts, most):
        other = copy.copy(self)
        other.prompts = prompts
        return other

    def next_logits(self, generated):
        return torch.tensor(
            np.array([self.read(a + b)[0] for a, b in zip(self.prompts, generated.tolist(), strict=True)])
        )

    def next_state(self, generated):
        return self._states(generated, [[[]]] * len(generated))[:, 0]

    def __call__(self, generated, candidates):
        return self._states(generated, candidates[:, :, None].tolist())

    def along(self, generated, chains):
        return self._states(generated, [[row[: n + 1] for n in range(len(row))] for row in chains.tolist()])

    def logits(self, states):
        return torch.tensor(np.array([self.table[state[:4].tobytes()] for state in states.numpy()]))


def hinted(tokenizer, prompt):
    if tokenizer.decode(prompt).endswith("."):
        return prompt[:-1] + tokenizer.encode(f" {HINT}.")
    return tokenizer.encode(f"{HINT}\n\n") + prompt


weights = st.sampled_from([-2.0, -1.0, -0.5, 0.5, 1.0, 3.0])
terms = st.lists(st.tuples(weights, st.sampled_from(LISTS)), min_size=1, max_size=3, unique_by=lambda term: term[1])
rows = st.lists(
    st.tuples(terms, st.sampled_from([" dogs like", " a flat", " the music", " tea.", " the old dog.", " the music."])),
    min_size=1,
    max_size=2,
)


@settings(max_examples=20)
@given(rows, st.integers(1, 5), st.integers(0, 999), st.booleans())
def test_every_score_is_the_references(clustered, rows, k, seed, has_hint):
    rig = clustered
    model = MadeUp(rig, seed, [rig.tokenizer.encode(prompt) for _, prompt in rows])
    parts = [[weight * rig.space.from_words(words) for weight, words in own] for own, _ in rows]
    concepts = [sum(rest, first) for first, *rest in parts]
    head = head_for(concepts[0], rig.model)
    engine = Engine(Guidance(concepts, k, "balanced", 1, has_hint and HINT), concepts, head, model, limit=STEPS)
    plain = [
        Reference(
            rig.oracle,
            model.texts,
            model.read,
            own,
            k,
            prompt,
            has_hint and hinted(rig.tokenizer, prompt),
        )
        for (own, _), prompt in zip(rows, model.prompts, strict=True)
    ]
    for step in range(STEPS):
        logits = torch.tensor(np.array([model.read(row.ids)[0] for row in plain]))
        generated = torch.tensor([row.ids[row.start :] for row in plain], dtype=torch.long)
        for scores, row in zip(engine.step(logits, generated).scores, plain, strict=True):
            expected = row.step(is_last=step == STEPS - 1)
            assert {token: float(scores[token]) for token in expected} == pytest.approx(expected, abs=0.02)
