import pytest
import torch
from safetensors.torch import save_file

from frh_generate import ConceptError, ConceptSpace
from frh_generate.head import head
from frh_generate.io import storage

from .. import tiny
from ..rig import Rig


@pytest.fixture
def saved(rig, tmp_path):
    concept = rig.concept - 0.5 * rig.space.concept("dog")
    concept.save(tmp_path / "guide.safetensors")
    return concept, tmp_path / "guide.safetensors"


def test_a_saved_concept_guides_as_the_original(rig, saved):
    concept, path = saved
    loaded = rig.space.load(path)
    assert (loaded.name, loaded.words, loaded.left_out) == (concept.name, concept.words, concept.left_out)
    assert torch.equal(loaded.frame, concept.frame)
    assert rig.generate(**rig.argument("strategy", loaded)) == rig.generate(**rig.argument("strategy", concept))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_same_checkpoint_in_another_dtype_accepts_it(saved, dtype):
    assert torch.equal(Rig(tiny.build().to(dtype)).space.load(saved[1]).frame, saved[0].frame)


def test_another_model_refuses_it_with_code_that_rebuilds_it(saved):
    space = Rig(tiny.build(seed=1)).space
    with pytest.raises(ConceptError, match="another model") as refusal:
        space.load(saved[1])
    rebuilt = eval(str(refusal.value).partition("of this model: ")[2], {"space": space})
    assert (rebuilt.name, rebuilt.words) == (saved[0].name, saved[0].words)


def test_another_vocabulary_refuses_it(saved):
    with pytest.raises(ConceptError, match="another model"):
        Rig(tiny.build(), tiny.tokenizer("sentencepiece")).space.load(saved[1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-20]), "truncated"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"abcd"), "damaged"),
        (lambda path: torch.save({"a": 1}, path), "not a concept file"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "not a concept file"),
        (lambda path: storage.write(path, "concept", 5, {}, {}), "Upgrade"),
        (lambda path: path.unlink(), "no concept file"),
    ],
)
def test_a_bad_file_is_refused(rig, saved, spoil, message):
    spoil(saved[1])
    with pytest.raises(ConceptError, match=message):
        rig.space.load(saved[1])


def test_a_failed_save_leaves_the_old_file(rig, saved, monkeypatch):
    def full_disk(tensors, path, header):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(storage, "save_file", full_disk)
    with pytest.raises(ConceptError, match="No space"):
        rig.concept.save(saved[1])
    assert rig.space.load(saved[1]).name == saved[0].name
    assert list(saved[1].parent.iterdir()) == [saved[1]]


@pytest.fixture
def fits(tmp_path, monkeypatch):
    """One entry for each whitening that is computed, under an empty cache."""
    calls, fit = [], head.fit_whitening
    monkeypatch.setenv("FRH_CACHE", str(tmp_path))
    monkeypatch.setattr(head, "fit_whitening", lambda *arguments: calls.append(1) or fit(*arguments))
    return calls


def frame_of(model):
    return ConceptSpace(model, tiny.tokenizer()).from_words(["music"]).frame


def test_whitening_is_computed_once_until_one_weight_changes(fits):
    model = tiny.build()
    assert torch.equal(frame_of(model), frame_of(tiny.build()))
    assert len(fits) == 1
    model.lm_head.weight.data[123, 4] += 1e-4
    frame_of(model)
    assert len(fits) == 2


@pytest.mark.parametrize("spoil", [lambda data: data[:100], lambda data: data[:-4] + b"abcd"])
def test_a_damaged_cache_is_rebuilt(fits, tmp_path, spoil):
    first = frame_of(tiny.build())
    (path,) = tmp_path.iterdir()
    path.write_bytes(spoil(path.read_bytes()))
    assert torch.equal(frame_of(tiny.build()), first)
    frame_of(tiny.build())
    assert len(fits) == 2


def test_a_cache_that_cannot_be_written_is_done_without(fits, tmp_path, monkeypatch):
    first = frame_of(tiny.build())
    (tmp_path / "file").touch()
    monkeypatch.setenv("FRH_CACHE", str(tmp_path / "file" / "cache"))
    assert torch.equal(frame_of(tiny.build()), first)
