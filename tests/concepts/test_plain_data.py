"""Concepts hold no model, so they can be copied, sent to other processes, and built from a checkpoint's head."""

import copy
import gc
import json
import pickle
import weakref

import pytest
import torch
from datasets import Dataset

from frh_generate import ConceptError, ConceptSpace, guided

from .. import tiny
from ..rig import WORDS, Rig

copies = pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])


def test_a_concept_does_not_keep_its_model_alive():
    rig = Rig(tiny.build())
    rig.generate(**rig.argument("strategy"))
    concept, weight = rig.concept, weakref.ref(rig.model.lm_head.weight)
    del rig
    gc.collect()
    assert weight() is None and concept.words == tuple(WORDS)


def test_a_pickled_concept_is_small(smol):
    assert len(pickle.dumps(smol.space.concept("music - dog"))) < 500_000  # the model has 540 MB


@copies
@pytest.mark.parametrize("rule", ["balanced", "paper"])
def test_copies_steer_as_the_originals_do(entry, duplicate, rule):
    rig = Rig(tiny.build())  # transformers can't pickle a model that has once output its hidden states
    concept = rig.concept - rig.space.concept("dog")
    argument = rig.argument(entry, concept, rule=rule)
    expected = rig.generate(**argument)
    assert rig.generate(**duplicate(argument)) == expected
    assert rig.generate(**rig.argument(entry, duplicate(rig.concept) - rig.space.concept("dog"), rule=rule)) == expected


def test_workers_of_a_data_set_steer_alike(rig):
    model, tokenizer, argument = rig.model, rig.tokenizer, rig.argument("processor")
    expected = rig.generate(**argument)

    def write(row):
        torch.set_num_threads(1)  # a forked process can't use its parent's threads
        ids = tokenizer(row["prompt"], return_tensors="pt")
        return {"new": model.generate(**ids, max_new_tokens=8, **argument)[0, -8:].tolist()}

    assert list(Dataset.from_dict({"prompt": tiny.PROMPTS}).map(write, num_proc=2)["new"]) == expected


@copies
def test_a_model_copied_inside_a_block_is_plain(duplicate):
    rig = Rig(tiny.build())
    plain, names = rig.generate(), set(vars(rig.model))
    with guided(rig.model, rig.concept):
        other = duplicate(rig.model)
        assert rig.generate() != plain
    assert set(vars(other)) == set(vars(rig.model)) == names
    assert Rig(other).generate() == plain


@pytest.mark.parametrize("family", ["llama", "gpt2", "gpt_neox", "opt", "phi", "gemma3", "bloom", "mamba"])
def test_a_space_from_a_checkpoint_steers_as_the_models_own(tmp_path, family):
    rig = Rig(tiny.build(family))
    rig.model.save_pretrained(tmp_path)
    rig.tokenizer.save_pretrained(tmp_path)
    concept = ConceptSpace.from_pretrained(tmp_path).from_words(WORDS)
    assert torch.equal(concept.frame, rig.concept.frame)
    assert rig.generate(**rig.argument("strategy", concept)) == rig.generate(**rig.argument("strategy"))


def test_only_the_heads_shard_is_read(rig, tmp_path):
    rig.model.save_pretrained(tmp_path, max_shard_size="20KB")
    rig.tokenizer.save_pretrained(tmp_path)
    shards = json.loads((tmp_path / "model.safetensors.index.json").read_text())["weight_map"]
    for name in set(shards.values()) - {shards["lm_head.weight"]}:
        (tmp_path / name).unlink()
    space = ConceptSpace.from_pretrained(tmp_path)
    assert torch.equal(space.from_words(WORDS).frame, rig.concept.frame)
    with pytest.raises(ConceptError, match=r"ConceptSpace\(model, tokenizer\)"):
        space.probe("I like music", "music")
    (tmp_path / shards["lm_head.weight"]).write_bytes(b"cut short")
    with pytest.raises(ConceptError, match="Can't read the head"):
        ConceptSpace.from_pretrained(tmp_path)


def test_pickled_weights_are_never_read(rig, tmp_path):
    rig.model.config.save_pretrained(tmp_path)
    torch.save(rig.model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ConceptError, match="no safetensors"):
        ConceptSpace.from_pretrained(tmp_path)
