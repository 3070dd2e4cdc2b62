"""The default rule and the search against their plain reference, on a model that keeps running into the words."""

import re
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.backends.hf.model.heads import head_for
from frh_generate.checks import misspellings
from frh_generate.steering.scoring import Scorer

from .. import tiny
from ..rig import Rig
from .made_up import search
from .reference import Reference

STEPS = 36
HINT = "the sea"
LISTS = [
    {"music": ["musics"], "sitar": ["sitars"]},
    {"ocean": ["oceans"], "咖啡": []},
    {"flat white": ["flat whites"], "猫": []},
    {"coffee": ["coffees"], "café": ["cafés"], "woman": ["women"]},
    {"sadness": ["sadnesses"], "чай": []},
]
OTHERS = [
    "sea",
    "song",
    "tea",
    "the",
    "musical",
    "Café",
    "cafe",
    "Чай",
    "sitter",
    "oceans",
    "flat",
    "7",
    "dogs like the old",
    "a",
]
DICTIONARY = frozenset(["sea", "song", "tea", "the", "musical", "flat", "like", "joy", "rain", "sitter"])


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


def made_up(rig, seed):
    """The bytes of the tokens that it writes, and its logits after any text."""
    spellings = [rig.oracle.spell(word) for word in (*(word for words in LISTS for word in words), *OTHERS)]
    words = [
        token for token in range(len(rig.tokenizer)) if re.fullmatch(r" [a-z]{2,}|[.\n]", rig.tokenizer.decode([token]))
    ]

    words = sorted({*words, *sum(spellings, [])})

    @cache
    def read(ids):
        random, logits = np.random.default_rng([seed, *ids]), np.full(tiny.VOCABULARY, -np.inf)
        logits[words] = 1.5 * random.normal(size=len(words))
        for spelt in spellings:
            for place, token in enumerate(spelt):
                if ids[len(ids) - place :] == tuple(spelt[:place]):
                    logits[token] = max(logits[token], random.uniform(3, 10) if place else random.uniform(0, 5))
        return logits.astype(np.float32)

    data = dict(enumerate(rig.concept.origin.identity.vocabulary.tokens.data))
    return {token: data[token] for token in words}, lambda ids: read(tuple(ids))


def hinted(tokenizer, prompt):
    if tokenizer.decode(prompt).endswith("."):
        return prompt[:-1] + tokenizer.encode(f" {HINT}.")
    return tokenizer.encode(f"{HINT}\n\n") + prompt


weights = st.sampled_from([-2.0, -1.0, -1.0, -0.1, 0.5, 1.0, 3.0])
terms = st.lists(
    st.tuples(weights, st.sampled_from(LISTS)), min_size=1, max_size=3, unique_by=lambda term: str(term[1])
)
prompts = st.sampled_from([" dogs like", " a flat", " the music", " tea.", " the old dog.", " the music."])


def test_every_token_and_its_scores_are_the_references(clustered):
    rig, taken_back, step = clustered, [], Scorer._choose

    @settings(max_examples=30)
    @given(
        st.lists(st.tuples(terms, prompts), min_size=1, max_size=2),
        st.integers(0, 999),
        st.booleans(),
        st.integers(1, 4),
    )
    def compare(rows, seed, has_hint, k):
        (data, read), ids, scored = made_up(rig, seed), [rig.tokenizer.encode(prompt) for _, prompt in rows], {}
        parts = [[weight * rig.space.from_words(words) for weight, words in own] for own, _ in rows]
        concepts = [sum(rest, first) for first, *rest in parts]
        has_hint = has_hint and all(any(weight > 0 for weight, _ in own) for own, _ in rows)

        def noting(self, drafts):
            choices = yield from step(self, drafts)
            scored.update(((d.request.prompt.row, len(d)), own.scores) for d, own in zip(drafts, choices, strict=True))
            return choices

        with patch.object(misspellings, "is_word", DICTIONARY.__contains__), patch.object(Scorer, "_choose", noting):
            drafts = search(head_for(concepts[0], rig.model), read, ids, concepts, STEPS, k=k, hint=has_hint and HINT)
        for row, (draft, (own, _), prompt) in enumerate(zip(drafts, rows, ids, strict=True)):
            plain = Reference(
                rig.oracle,
                data,
                read,
                own,
                prompt,
                has_hint and hinted(rig.tokenizer, prompt),
                DICTIONARY,
            )
            assert draft.text.tokens == plain.write(STEPS)
            taken_back.append(plain.taken_back)
            for position in set(range(0, STEPS, 5)) - set(plain.refused):
                expected = plain.scores(draft.text.tokens[:position])
                assert {t: float(scored[row, position][t]) for t in expected} == pytest.approx(expected, abs=0.02)

    compare()
    assert sum(taken_back) > 50
