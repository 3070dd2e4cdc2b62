"""The paper's objects, against the oracle."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate import ConceptError

from .. import tiny
from ..oracle import nearest_frame, token_scores
from ..rig import WORDS, Rig

WIDTH = 32
TEXT = tiny.PROMPTS[1]


def close(found, expected):
    np.testing.assert_allclose(found.numpy(), expected, atol=2e-4, rtol=1e-4)


def noise(*shape, seed=0):
    return torch.randn(*shape, WIDTH, generator=torch.Generator().manual_seed(seed))


def test_a_word_frame_is_its_whitened_token_vectors(rig):
    close(rig.space.word_frame("flat white"), rig.oracle.tokens[rig.oracle.spell("flat white")])


def test_feature_frames_are_the_last_feature_vectors(rig):
    expected = rig.oracle.read(rig.tokenizer.encode(TEXT))[1] @ rig.oracle.root
    close(rig.space.feature_frames(TEXT), expected)
    frames = rig.space.feature_frames(tiny.PROMPTS, rows=3)[1]
    close(frames[5], expected[3:6])
    close(frames[0], np.stack([0 * expected[0], 0 * expected[0], expected[0]]))


def test_feature_frames_correlate_with_a_concept_as_a_probe_does(rig):
    frames = rig.space.feature_frames(TEXT, rows=len(rig.concept.frame))
    close(rig.space.correlation(frames, rig.concept), rig.space.probe(TEXT, rig.concept).token_scores[0][:, 0])


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "opt", "bloom", "mamba"])
def test_a_layer_is_read_as_if_the_model_ended_there(family):
    rig, cut = Rig(tiny.build(family)), Rig(tiny.build(family))
    for name, module in cut.model.named_modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == 2:
            cut.model.set_submodule(name, module[:1])
    features = cut.oracle.read(cut.tokenizer.encode(TEXT))[1] @ cut.oracle.root
    close(rig.space.feature_frames(TEXT, layer=1), features)
    found = rig.space.probe(TEXT, rig.concept, layer=1).token_scores[0][:, 0]
    close(found, token_scores(cut.oracle.frame(WORDS), features))
    close(rig.space.feature_frames(TEXT, layer=2), rig.space.feature_frames(TEXT))
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in rig.model.modules())


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1000))
def test_distance_is_that_of_the_padded_frames_and_agrees_with_correlation(rig, rows_a, rows_b, seed):
    a, b = noise(rows_a, seed=seed), noise(rows_b, seed=seed + 1)
    padded = [np.pad(x / x.norm(dim=1, keepdim=True), ((0, 5 - len(x)), (0, 0))) for x in (a, b)]
    close(rig.space.distance(a, b), np.linalg.norm(padded[0] - padded[1]))
    close(rig.space.correlation(a, b), (padded[0] * padded[1]).sum() / np.sqrt(rows_a * rows_b))


def test_distances_broadcast_and_take_concepts_and_names(rig):
    frames = noise(4, 2)
    table = rig.space.distance(frames[:, None], frames)
    close(table, [[float(rig.space.distance(a, b)) for b in frames] for a in frames])
    close(rig.space.distance("dog", rig.concept), rig.concept.distance(rig.space.concept("dog")))


@pytest.mark.parametrize("given", [noise(3), noise(3).numpy(), noise(3).requires_grad_(), 1e-9 * noise(3).double()])
def test_a_tensors_concept_is_the_nearest_orthonormal_frame(rig, given):
    concept = rig.space.from_frame(given, "mine")
    close(concept.frame, nearest_frame([noise(3).numpy()]))
    assert concept.name == "mine"


def test_concepts_of_tensors_stay_apart_and_survive_a_file_and_a_pickle(rig, tmp_path):
    a, b = (rig.space.from_frame(noise(seed=seed), name) for seed, name in enumerate("ab"))
    mixed = a - b + rig.concept
    close(mixed.frame, nearest_frame([a.frame.numpy(), -b.frame.numpy(), rig.concept.frame.numpy()]))
    mixed.save(tmp_path / "mixed.safetensors")
    for again in (rig.space.load(tmp_path / "mixed.safetensors"), pickle.loads(pickle.dumps(mixed))):
        assert again.name == mixed.name and torch.equal(again.frame, mixed.frame)


def test_a_tensors_concept_steers_as_its_frame_does(rig, entry):
    concept = rig.space.from_frame(rig.concept.frame, "mine")
    assert rig.generate(**rig.argument(entry, concept, rule="paper")) == rig.expected()


def test_a_direction_that_is_near_no_word_steers_by_the_default_rule(rig):
    concept = rig.space.from_frame(noise(), "mine")
    assert (concept.words, concept.hint) == ((), "")
    guided = [rig.generate(**rig.argument(entry, concept)) for entry in ("strategy", "processor")]
    assert guided[0] == guided[1] != rig.generate()


def test_avoiding_such_a_direction_takes_the_papers_rule_and_the_default_says_so(rig, entry):
    concept = -rig.space.from_frame(noise(), "mine")
    with pytest.warns(UserWarning, match="mine lies near no word"):
        assert rig.generate(**rig.argument(entry, concept)) == rig.generate()
    assert rig.generate(**rig.argument(entry, concept, rule="paper")) != rig.generate()


def test_a_trace_is_a_table_whose_chosen_rows_are_the_text(rig):
    argument = rig.argument("strategy", rule="paper", trace=True)
    tokens, table = rig.generate(**argument), argument["custom_generate"].trace.to_pandas()
    assert table[table.chosen].groupby("sequence").token.agg(list).tolist() == tokens
    assert set(table.groupby(["sequence", "step"]).size()) == {4}


def test_a_tensor_finds_its_words(smol):
    space = smol.space
    assert space.from_frame(space.word_frame("flat white"), "mine").words == ("flat white",)
    mean = space.from_frame(sum(space.word_frame(word)[0] for word in ("violin", "piano", "guitar")), "instruments")
    assert {"violin", "piano"} <= set(mean.words)
    assert space.probe(["The army advanced.", "The band played."], mean).topic_scores.argmax() == 1


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("from_frame", (torch.ones(2, 5), "x"), r"shape \[rows, 32\], got \[2, 5\]"),
        ("from_frame", (noise(2, 2), "x"), "one frame"),
        ("from_frame", (0 * noise(), "x"), "all zeros"),
        ("from_frame", (noise() / 0, "x"), "NaN or infinite"),
        ("from_frame", ("music", "x"), "tensor of numbers"),
        ("from_frame", (noise(), " "), "name"),
        ("from_frame", (noise(), "dog.n.01"), "name of a synset"),
        ("word_frame", (" ",), "No usable words"),
        ("word_frame", (["dog"],), "must be a string"),
        ("feature_frames", ("fine", 0), "rows must be"),
        ("feature_frames", ("fine", None, 3), "layer must be a whole number from 1 to 2"),
        ("distance", (noise(2, 1), noise(3, 1)), "Can't pair"),
    ],
)
def test_bad_input_is_refused(rig, method, arguments, message):
    with pytest.raises(ConceptError, match=message):
        getattr(rig.space, method)(*arguments)
