"""Probing against Eq. 21 written out plainly."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate import ConceptError
from frh_generate.backends.hf.model import states
from frh_generate.probing import reader

from .. import tiny
from ..oracle import token_scores
from ..rig import WORDS, Rig

LONG = " ".join(tiny.PROMPTS * 4)


def plain(rig, ids, words=WORDS):
    return torch.tensor(token_scores(rig.oracle.frame(words), rig.oracle.read(ids)[1] @ rig.oracle.root)).float()


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "opt", "bloom", "mamba", "recurrent_gemma"])
def test_a_batch_gives_each_texts_own_scores(family):
    rig, texts = Rig(tiny.build(family)), [*tiny.PROMPTS, LONG]
    result = rig.space.probe(texts, [rig.concept, rig.space.from_words(["dog"])])
    assert len(result.tokens[-1]) > reader._STRETCH
    for row, text in enumerate(texts):
        ids = rig.tokenizer.encode(text)
        expected = torch.stack([plain(rig, ids), plain(rig, ids, ["dog"])], 1)
        torch.testing.assert_close(result.token_scores[row], expected, atol=1e-4, rtol=0)
        torch.testing.assert_close(result.scores[row], expected.mean(0), atol=1e-4, rtol=0)
        torch.testing.assert_close(result.peaks[row], expected.sort(0).values[-3:].mean(0), atol=1e-4, rtol=0)


def test_a_text_beyond_the_context_is_read_in_overlapping_windows():
    rig = Rig(tiny.build("gpt2", max_position_embeddings=32))
    ids = rig.tokenizer.encode(LONG)
    windows = [plain(rig, ids[start : start + 32])[8 if start else 0 :] for start in range(0, len(ids) - 8, 24)]
    (found,) = rig.space.probe(LONG, rig.concept).token_scores
    assert len(found) == len(ids) > 64
    torch.testing.assert_close(found[:, 0], torch.cat(windows), atol=1e-4, rtol=0)


def test_no_pass_grows_with_the_text():
    rig, sizes = Rig(tiny.build(max_position_embeddings=64)), []
    rig.model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    assert len(rig.space.probe(LONG * 150, rig.concept).tokens[0]) > 4 * states._BATCH_TOKENS
    assert max(sizes) <= states._BATCH_TOKENS


def test_a_model_in_training_mode_is_read_without_dropout_and_left_so():
    rig = Rig(tiny.build("gpt2"))
    expected = rig.space.probe(LONG, rig.concept).scores
    rig.model.train()
    assert torch.equal(rig.space.probe(LONG, rig.concept).scores, expected)
    assert all(module.training and not module._forward_pre_hooks for module in rig.model.modules())


def test_calibration_follows_the_trunk_as_well_as_the_head():
    neutral = (reader.files("frh_generate.probing") / "neutral.txt").read_text().splitlines()
    for scale in (1.0, -2.0):
        model = tiny.build()
        model.model.layers[0].mlp.down_proj.weight.data *= scale
        rig = Rig(model)
        dog = rig.space.from_words(["dog"])
        raw, calibrated = (rig.space.probe(neutral, dog, calibrate=flag).token_scores for flag in (False, True))
        assert abs(torch.cat(calibrated).mean()) < 1e-5 < abs(torch.cat(raw).mean())


@given(st.text(min_size=1).filter(str.strip))
def test_tokens_join_up_to_the_text(rig, text):
    ids = rig.tokenizer.encode(text)
    pieces = rig.concept.origin.identity.vocabulary.pieces(ids)
    assert ("".join(pieces), len(pieces)) == (text, len(ids))


@pytest.mark.parametrize(
    ("texts", "concepts", "message"),
    [
        ("", "music", "text is empty"),
        (["fine", " \n"], "music", "index 1 is empty"),
        ([], "music", "list of texts is empty"),
        (["fine", None], "music", "must be a string"),
        ("bad \ud800", "music", "valid Unicode"),
        ("fine", [], "list of concepts is empty"),
        ("fine", "musik", "Did you mean"),
        ("fine", [3], "Expected a concept"),
    ],
)
def test_bad_input_is_refused(rig, texts, concepts, message):
    with pytest.raises(ConceptError, match=message):
        rig.space.probe(texts, concepts)


def test_another_models_concept_is_refused(rig):
    with pytest.raises(ConceptError, match="another model"):
        rig.space.probe("fine", Rig(tiny.build(seed=1)).concept)
