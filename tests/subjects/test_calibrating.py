"""Subjects are calibrated in shared passes, and a later process finds them on disk."""

import copy

import pytest
import torch

from frh_generate import lookahead_path
from frh_generate.backends.hf.entry.reading import calibrator_of
from frh_generate.backends.hf.model.twin import twin
from frh_generate.space import builder_of

NAMES = "nut.n.01", "dog.n.01", "weapon.n.01"


@pytest.fixture
def calibrate(smol, monkeypatch, tmp_path):
    """Gives the subjects and the passes that they took. Each call has a new copy of the model, as a new process has."""
    space, passes, embedding = smol.space, [], torch.nn.functional.embedding
    assert lookahead_path(smol.model).name == "siblings"
    monkeypatch.setattr(torch.nn.functional, "embedding", lambda *given: passes.append(1) or embedding(*given))

    def calibrate(names, folder="cache", model=None):
        concepts = [space.concept(name) for name in names]
        monkeypatch.setenv("FRH_CACHE", str(tmp_path / folder))
        passes.clear()
        calibrator = calibrator_of(model or twin(smol.model), builder_of(space).head)
        found = calibrator.subjects({concept.terms[0][1]: concept.origin for concept in concepts})
        return [subject for (subject,) in found.values()], len(passes)

    return calibrate


def test_many_subjects_take_the_passes_of_one_and_none_a_second_time(calibrate):
    together, passes = calibrate(NAMES)
    (alone,), passes_alone = calibrate(NAMES[1:2], "other")
    assert passes_alone <= passes < 16
    assert alone.bar == pytest.approx(together[1].bar, abs=1e-3) and len({own.bar for own in together}) > 1
    torch.testing.assert_close(alone.frame, together[1].frame)
    later, passes = calibrate(NAMES)
    assert passes == 0
    for first, second in zip(together, later, strict=True):
        assert first.bar == second.bar and torch.equal(first.frame, second.frame)
        assert torch.equal(first.lifts, second.lifts) and first.topic_bars == second.topic_bars


def test_other_weights_and_a_damaged_entry_are_calibrated_again(calibrate, smol, tmp_path):
    (first,), _ = calibrate(NAMES[:1])
    tuned = twin(smol.model)
    tuned.model.norm = copy.deepcopy(tuned.model.norm)
    tuned.model.norm.weight.data *= 1.5
    (other,), passes = calibrate(NAMES[:1], model=tuned)
    assert passes and not torch.equal(other.lifts, first.lifts)
    for path in (tmp_path / "cache").glob("calibration-*"):
        path.write_bytes(path.read_bytes()[:100])
    (again,), passes = calibrate(NAMES[:1])
    assert passes and again.bar == first.bar
