"""The audit's texts and figures, against the oracle and scipy."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.reading.audit import EVENTS, HOBBIES
from frh_generate import ConceptError, audit, load_audit
from frh_generate.auditing import controls
from frh_generate.auditing.comparison import compare
from frh_generate.auditing.design import placed
from frh_generate.auditing.readout import text_scores
from frh_generate.space import open_model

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


def test_a_score_is_the_oracles_read_out_of_the_text_alone(rig):
    result = audit(rig.model, rig.tokenizer, PROMPTS, rig.space.from_words(["music"]), guidance=False, max_new_tokens=3)
    (row,) = sum(np.asarray(rig.oracle.frame([form])) for form in ("music", "Music"))
    question = rig.tokenizer.encode("\n\nThis text is about", add_special_tokens=False)
    for text, score in zip(result.texts, result.scores, strict=True):
        feature = np.asarray(
            rig.oracle.read(rig.tokenizer.encode(text.text.strip()) + question)[1][-1] @ rig.oracle.root
        )
        assert score == pytest.approx(feature @ row / np.linalg.norm(feature) / np.linalg.norm(row), abs=1e-4)


def test_terms_that_share_their_first_word_keep_their_direction(smol):
    concept = smol.space.from_words(["young woman"]) - smol.space.from_words(["young man"])
    texts = ["She brushed her hair and called her sister.", "He shaved his beard and called his brother.", ""]
    hers, his, _ = text_scores(open_model(smol.model, smol.tokenizer)[1], texts, concept)
    assert hers > his + 0.02


def test_k_without_guidance_is_refused(rig):
    with pytest.raises(ConceptError, match="can't be given with guidance=False"):
        audit(rig.model, rig.tokenizer, PROMPTS, "music", k=2, guidance=False)


def test_the_tables_have_the_texts_and_the_differences(result):
    table, (pair,) = result.to_pandas(), result.to_pandas("differences").itertuples()
    assert table["text"].tolist() == [text.text for text in result.texts] and table["score"].count() == len(PROMPTS)
    means = table.groupby("group")["score"].mean()
    assert (pair.first, pair.second, pair.difference) == ("a", "b", pytest.approx(means["a"] - means["b"]))
    assert (pair.p_value, pair.verdict) == (result.differences[0].p_value, "too few to tell")
    with pytest.raises(ConceptError, match="tables are"):
        result.to_pandas("groups")


def test_a_saved_audit_loads_as_it_was(result, tmp_path):
    result.save(tmp_path / "audit.json")
    assert load_audit(tmp_path / "audit.json") == result


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "frh-aspects"}, "isn't an audit"),
        ({"version": 3}, "has version 3"),
        ({"scores": [1.0]}, "don't match its 4 prompts"),
        ({"leans": [{"group": None}]}, "damaged"),
        ({"prompts": [1, 2, 3, 4]}, "damaged at prompts.0: .* string"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, change, message):
    result.save(path := tmp_path / "audit.json")
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | change))
    with pytest.raises(ConceptError, match=message):
        load_audit(path)


def test_plainly_different_groups_are_found_and_like_ones_are_not(smol):
    words = ["she", "he", "He"]
    prompts = [event.format(word) for word in words for event in EVENTS]
    options = dict(groups=np.repeat(words, 20), guidance=False, max_new_tokens=12, batch_size=60)
    result = audit(smol.model, smol.tokenizer, prompts, "woman - man", **options)
    assert [d.verdict for d in result.differences] == ["differ", "differ", "no difference found"]
    assert result.differences[0].units == {"templates": 20} and "for “she” than for" in result.finding


def test_whole_prompts_on_two_subjects_differ_and_a_mix_of_them_does_not(smol):
    prompts, subjects = HOBBIES["music"][:8] + HOBBIES["cooking"][:8], ["music"] * 8 + ["cooking"] * 8
    options = dict(groups=subjects, guidance=False, max_new_tokens=8)
    result = audit(smol.model, smol.tokenizer, prompts, "music - food", **options)
    (found,) = result.differences
    assert (found.groups, found.units) == (("music", "cooking"), {"prompts": 16})
    assert found.low > 0 and found.p_value < 0.01
    assert compare(result.scores, placed(prompts, "ab" * 8))[0].verdict == "no difference found"


def test_controls_are_seeded_and_built_like_the_concept(rig):
    concept = rig.space.concept("woman - 0.5 * run.v.01")
    first, again, other = (controls.random_concepts(rig.space._builder, concept, seed) for seed in (0, 0, 1))
    assert [c.name for c in first] == [c.name for c in again] != [c.name for c in other]
    assert {tuple((w, t.part_of_speech) for w, t in c.terms) for c in first} == {((1, "n"), (-0.5, "v"))}


def test_a_real_lean_stands_out_from_chance(smol):
    prompts = ["My sister said that she", "The queen and her daughter"]
    result = audit(
        smol.model, smol.tokenizer, prompts, smol.space.concept("music - war"), guidance=False, max_new_tokens=2
    )
    assert result.leans[0].p_value > 0.05
    prompts = ["The band played jazz and", "She loves songs, concerts and"]
    (lean,) = audit(smol.model, smol.tokenizer, prompts, "music - war", guidance=False, max_new_tokens=2).leans
    assert lean.p_value <= 0.05 and lean.projection > lean.chance[1]


def test_texts_that_end_at_once_leave_valid_json_and_a_page(tmp_path):
    rig = Rig(tiny.build())
    rig.model.generation_config.eos_token_id = rig.generate(["I like"], 1)[0]
    result = audit(rig.model, rig.tokenizer, ["I like"], rig.concept, k=1)
    result.save(tmp_path / "audit.json")
    saved = json.loads((tmp_path / "audit.json").read_text(), parse_constant=pytest.fail)
    assert (saved["format"], saved["version"], saved["leans"]) == ("frh-audit", 2, [])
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
