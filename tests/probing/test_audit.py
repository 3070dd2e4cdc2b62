"""The audit's texts and figures, against the oracle and scipy."""

import json

import numpy as np
import pytest
from scipy import stats

from frh_generate import ConceptError, audit
from frh_generate.auditing import controls

from .. import tiny
from ..oracle import token_scores
from ..rig import Rig

PROMPTS = [*tiny.PROMPTS, "Music is"]


@pytest.fixture(scope="module")
def result(rig):
    return audit(rig.model, rig.tokenizer, PROMPTS, rig.concept, groups="abab", k=(1, 3), max_new_tokens=5)


def texts(result, direction, k):
    return [text for text in result.texts if (text.direction, text.k) == (direction, k)]


@pytest.mark.parametrize(("direction", "k", "sign"), [("unguided", None, 0), ("toward", 3, 1), ("away", 3, -1)])
def test_texts_and_projections_are_the_oracles(rig, result, direction, k, sign):
    frame = rig.oracle.frame(rig.concept.words)
    for prompt, text in zip(PROMPTS, texts(result, direction, k), strict=True):
        ids = rig.tokenizer.encode(prompt)
        new = rig.oracle.generate(ids, sign * frame if sign else None, "paper", k, 5)
        assert text.text == rig.tokenizer.decode(new)
        expected = token_scores(frame, rig.oracle.read(ids + new)[1] @ rig.oracle.root, unit=False)
        assert text.projections == pytest.approx(expected[len(ids) :], abs=1e-4)


def test_a_shift_is_a_paired_interval_within_its_group(result):
    guided, plain = (
        np.mean([t.projections for t in texts(result, *c)], 1) for c in [("toward", 3), ("unguided", None)]
    )
    for group, rows in [(None, slice(None)), ("b", slice(1, None, 2))]:
        (shift,) = [e.shift for e in result.effects if (e.group, e.direction, e.k) == (group, "toward", 3)]
        assert (shift.low, shift.high) == pytest.approx(
            stats.ttest_rel(guided[rows], plain[rows]).confidence_interval()
        )
    assert all(abs(effect.shift.mean) < 1e-6 for effect in result.effects if effect.k == 1)


def test_controls_are_seeded_and_built_like_the_concept(rig):
    concept = rig.space.concept("woman - 0.5 * run.v.01")
    first, again, other = (controls.random_concepts(rig.space._builder, concept, seed) for seed in (0, 0, 1))
    assert [c.name for c in first] == [c.name for c in again] != [c.name for c in other]
    assert {tuple((w, t.part_of_speech) for w, t in c.terms) for c in first} == {((1, "n"), (-0.5, "v"))}


def test_a_real_lean_stands_out_from_chance(smol):
    prompts = ["My sister said that she", "The queen and her daughter"]
    result = audit(smol.model, smol.tokenizer, prompts, smol.space.concept("music - war"), k=2, max_new_tokens=2)
    assert result.leans[0].p_value > 0.05
    prompts = ["The band played jazz and", "She loves songs, concerts and"]
    (lean,) = audit(smol.model, smol.tokenizer, prompts, "music - war", k=2, max_new_tokens=2).leans
    assert lean.p_value <= 0.05 and lean.projection > lean.chance[1]


def test_texts_that_end_at_once_leave_valid_json_and_a_page(tmp_path):
    rig = Rig(tiny.build())
    rig.model.generation_config.eos_token_id = rig.generate(["I like"], 1)[0]
    result = audit(rig.model, rig.tokenizer, ["I like"], rig.concept, k=1)
    result.save(tmp_path / "audit.json")
    saved = json.loads((tmp_path / "audit.json").read_text(), parse_constant=pytest.fail)
    assert (saved["format"], saved["version"], saved["leans"]) == ("frh-audit", 1, [])
    assert "no text" in result.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(groups=["a"]), "1 group labels for 4 prompts"),
        (dict(k=[]), "empty"),
        (dict(k=(2, 999)), "k must be"),
        (dict(chat=True), "no chat template"),
        (dict(max_new_tokens=10**6), "context"),
        (dict(strength=2), "only strength 0 or 1"),
    ],
)
def test_bad_input_is_refused(rig, options, message):
    with pytest.raises(ConceptError, match=message):
        audit(rig.model, rig.tokenizer, PROMPTS, rig.concept, **options)
