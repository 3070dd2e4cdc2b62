"""The default rule against its plain reference, on a made-up model that keeps running into the concepts' words."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.backends.hf.model.heads import head_for
from frh_generate.steering.balanced import narrowing
from frh_generate.steering.engine import Engine
from frh_generate.steering.guidance import Guidance

from .made_up import LISTS, MadeUp, clustered_rig
from .reference import Reference

STEPS = 40
HINT = "the sea"


@pytest.fixture(scope="module")
def clustered():
    return clustered_rig()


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
    guidance = Guidance(concepts, k, "balanced", 1, has_hint and HINT)
    engine, greedy = (Engine(guidance, concepts, head, model, limit=STEPS, takes_best=own) for own in (False, True))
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
        with patch.object(narrowing, "_FEW", 0):  # as in a large batch
            assert greedy.step(logits, generated).scores.argmax(1).tolist() == [row.ids[-1] for row in plain]
