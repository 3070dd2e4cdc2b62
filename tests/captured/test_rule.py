"""The default rule on the device against the one on the host, which tests/steering compares with a plain reference."""

import random

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from frh_generate.backends.hf.model.heads import head_for
from frh_generate.steering.captured.engine import CapturedEngine
from frh_generate.steering.engine import Engine
from frh_generate.steering.guidance import Guidance

from ..steering.made_up import LISTS, MadeUp, clustered_rig

STEPS = 48
PHRASES = [" café", " 猫", " Music", "\n\n", " 7", "`a`", "[a]", " iscafe", " dogs", " toy", " pug", " to", " hound"]
PROMPTS = [" dogs like", " a flat", " the music", " tea.", " the old dog.", " caf", " Wie geht es dir heute so."]


class Capturing(MadeUp):
    """Its functions run as they are."""

    def can_capture(self, generated):
        self.generated = generated
        return generated.shape[1] != 30  # so that every text goes to the host and back

    def is_cheap(self, tokens):
        return tokens < 8

    def last_state(self):
        return self.next_state(self.generated)

    def kept(self, place, key, build):
        return build()

    def captured(self, function, given, key):
        return function(given)

    def around_pass(self, function, given, k, key):
        def look(candidates):
            states = self(self.generated, candidates)
            return states, self.logits_ahead(states)

        return function(look, given)


@pytest.fixture(scope="module")
def terms():
    rig = clustered_rig()
    space = rig.space
    others = [space.concept("dog"), space.from_description("rain by the sea"), space.from_description("a sad tone")]
    return rig, [*map(space.from_words, [*LISTS, ("café", "猫")]), *others]


weights = st.sampled_from([-2.0, -1.0, -0.5, 0.5, 1.0, 1.0, 3.0])
concepts = st.lists(st.tuples(weights, st.integers(0, 8)), min_size=1, max_size=3, unique_by=lambda term: term[1])
rows = st.lists(st.tuples(concepts, st.sampled_from(PROMPTS)), min_size=1, max_size=2)


def assert_same(found, expected):
    """Two states of one sequence, apart from what the engines hold in different ways."""
    assert found.closer == expected.closer
    found, expected = found.inner, expected.inner
    apart = dict.fromkeys(["dose", "forced", "wanted", "banned", "strict", "discouraged", "choice", "booked"])
    assert found._replace(**apart) == expected._replace(**apart)
    for name in ("wanted", "banned", "strict"):
        assert set(getattr(found, name).begun) == set(getattr(expected, name).begun)
    if any(found.guide.toward):
        assert (*found.dose.debts, found.forced) == pytest.approx((*expected.dose.debts, expected.forced), abs=1e-4)


def compare(terms, rows, k, seed, has_hint, takes_best, script=()):
    """Write with both engines, and return how many steps stayed on the device.

    The first row's model wants each token of the `script` in turn and, if it samples, takes it. None leaves it free.
    At the last of them, `dog` comes second.
    """
    rig, known = terms
    parts = [[weight * known[number] for weight, number in own] for own, _ in rows]
    concepts = [sum(rest, first) for first, *rest in parts] + [None] * (seed % 4 == 0)
    prompts = [rig.tokenizer.encode(prompt) for _, prompt in [*rows, rows[0]]][: len(concepts)]
    model, steps = Capturing(rig, seed, prompts, PHRASES), len(script) or STEPS
    guidance, ends = Guidance(concepts, k, "balanced", 1, has_hint and "the sea"), rig.tokenizer.encode(" and")
    options = concepts, head_for(concepts[0], rig.model), model, ends, steps, False, takes_best
    host, device = Engine(guidance, *options), CapturedEngine(guidance, *options)
    generated, chance, stayed = torch.zeros(len(concepts), 0, dtype=torch.long), random.Random(seed), 0
    for step, scripted in enumerate(script or [None] * steps):
        logits = model.next_logits(generated).float()
        if scripted is not None:
            logits[0, scripted] = logits[0].max() + 7
            logits[0, rig.tokenizer.encode(" dog")] = logits[0].max() - (2 if step + 1 == steps else 20)
        padding = torch.tensor([0 if row and step > 40 else -1 for row in range(len(concepts))])
        expected, found = (engine.step(logits, generated, padding) for engine in (host, device))
        stayed += device.runs_ahead
        if takes_best:  # the host then skips what can't change the best token
            tokens = expected.scores.argmax(1)
            assert found.scores.argmax(1).tolist() == tokens.tolist()
            assert not found.is_read or (found.candidates == tokens.where(padding < 0, padding)[:, None]).any(1).all()
        else:
            torch.testing.assert_close(found.scores, expected.scores, atol=1e-3, rtol=0)
            if device.runs_ahead:
                assert_same(device._rows.states(device._tables)[0], expected.states[0])
            tokens = torch.tensor([chance.choice([*own, own[0]]) for own in expected.scores.topk(2).indices.tolist()])
            tokens[0] = tokens[0] if scripted is None else scripted
        generated = torch.cat([generated, tokens.where(padding < 0, padding)[:, None]], 1)
    return stayed


@settings(max_examples=16)
@example([([(3.0, 2), (0.5, 0)], " tea."), ([(-1.0, 2), (3.0, 0), (-2.0, 1)], " dogs like")], 1, 393, True, False)
@given(rows, st.sampled_from([1, 2, 4]), st.integers(0, 999), st.booleans(), st.booleans())
def test_every_score_is_the_hosts(terms, rows, k, seed, has_hint, takes_best):
    stayed = compare(terms, rows, k, seed, has_hint, takes_best)
    avoids = any(weight < 0 for own, _ in rows for weight, _ in own)
    assert stayed > 0 if avoids else stayed == STEPS - 1


@pytest.mark.parametrize(
    ("concept", "script", "takes_best"),
    [
        pytest.param([(3.0, 0)], "____\n\n the sea `[a` [ b ] 7 town", False, id="paragraphs and code"),
        pytest.param([(3.0, 0)], "____ the old dog and a" + " tea" * 48 + " the old dog and a", False, id="a loop"),
        pytest.param([(1.0, 0), (-1.0, 1)], "_<think> music ocean</think>__", False, id="an aside"),
        pytest.param([(1.0, 5), (-0.5, 0)], " 猫 café_ sitar é_", False, id="bytes"),
        pytest.param([(-1.0, 6)], " dogs" + " to" * 28 + "y__", False, id="a doubtful word as its subject passes"),
        pytest.param([(-1.0, 6)], " pointe", False, id="a doubtful word as its subject comes up"),
        pytest.param([(-1.0, 1)], " oceana ocean the_", False, id="a whole word"),
        pytest.param([(-1.0, 2)], " the flat_", False, id="a phrase before any alarm"),
        pytest.param([(3.0, 0), (3.0, 1)], " and_ and_", True, id="an end token"),
    ],
)
def test_so_it_is_in_rarer_places(terms, concept, script, takes_best):
    """An underscore is a token of the model's own."""
    encode = terms[0].tokenizer.encode
    tokens = [None if [token] == encode("_") else token for token in encode(script)]
    assert compare(terms, [(concept, " I like")], 4, 1, False, takes_best, tokens)
