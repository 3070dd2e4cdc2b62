"""What is refused, and where: a request by `validate_params`, which has no model, and a folder at the start."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from frh_generate import ConceptError
from frh_generate.backends.vllm import saved

from .. import tiny
from ..rig import Rig
from . import contract
from .engine import Request, params

ROOT = Path(__file__).parents[2]
REFUSED = [
    (dict(concept="muusic"), "frh_concept: WordNet has no word 'muusic'.*Did you mean.*'music'"),
    (dict(concept="music.n.99"), "no synset 'music.n.99'"),
    (dict(concept="music -"), "a name must follow '-'"),
    (dict(concept=" "), "expression is empty"),
    (dict(concept="\ud800"), "isn't valid Unicode"),
    (dict(concept=["music"]), "Expected an expression"),
    (dict(concept="music" * 200), "at most 500 characters"),
    (dict(concept=" + ".join(["music"] * 9)), "at most 8 terms"),
    (dict(concept="-animal - person"), "at most 4,000 kinds"),
    (dict(concept="1e30 * music"), "weight is at most 100"),
    (dict(concept="nan * music"), "not finite"),
    (dict(concept="car - automobile"), "cancels out"),
    (dict(concept="1e-12 * music"), "cancels out"),
    (dict(words=["tea", "jazz"], avoid_words=["jazz ", "tea"]), "cancels out"),
    (dict(concept="music", avoid_words=["music"]), "cancels out"),
    (dict(words="tea"), "frh_words: Expected a list"),
    (dict(words=[]), "empty or blank"),
    (dict(avoid_words=[" "]), "frh_avoid_words: .*empty or blank"),
    (dict(words=["tea", 7]), "must be a string, got 7"),
    (dict(words=["\ud800"]), "isn't valid Unicode"),
    (dict(words=["tea"] * 1001), "at most 1,000 words"),
    (dict(words=["a" * 61]), "at most 60 characters"),
    (dict(words=["a" * 60] * 200), "at most 10,000 characters"),
    (dict(concept="music", strength=-1), "frh_strength: .*from 0 to 100"),
    (dict(concept="music", strength=float("nan")), "from 0 to 100"),
    (dict(concept="music", strength=10**400), "from 0 to 100"),
    (dict(concept="music", strength="2" * 10_000), "Expected a number"),
    (dict(concept="music", strength=True), "Expected a number"),
    (dict(concept="muusic", strength=0), "no word 'muusic'"),
    (dict(strength=2), "needs one of frh_concept"),
    (dict(concepts="music"), "Unknown option 'frh_concepts'. The options are frh_concept, "),
    (dict(saved="house"), "no saved concepts"),
]
ODD = [
    dict(concept="100 * music + 100 * music - 100 * dog", strength=100),
    dict(concept="1e-6 * music", strength=1e-300),
    dict(concept="music - music + sea"),
    dict(words=["<eos>", "\0", "\u200b", "?", "🎵", "音楽", "{}"]),
    dict(avoid_words=["<eos>", "\0", "\u200b", "?", "🎵", "音楽", "{}"]),
    dict(avoid_words=["\u200b"]),
    dict(words=["\u0301"]),
]


@pytest.mark.parametrize(("options", "cause"), REFUSED, ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_option_is_a_short_value_error_that_names_the_cause(vllm, options, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        vllm.ConceptProcessor.validate_params(params(**options))
    assert len(str(caught.value).encode()) < 600


def test_odd_options_that_are_admitted_also_run(start, caplog):
    requests = [Request([5, 270], params(**options), 4) for options in ODD]
    start(slots=8).run(requests)
    assert not caplog.records
    for request in requests:
        assert request.is_guided and all(scores.max().isfinite() for scores in request.scores)


def test_a_request_never_names_a_path(vllm, folder):
    validate = vllm.ConceptProcessor.validate_params
    validate(params(saved="house"))
    outside = folder.parent / "outside"
    for name in ("../outside", str(outside), f"{outside}.safetensors", "house.safetensors", "./house", "", ["house"]):
        with pytest.raises(ValueError, match="no saved concept named"):
            validate(params(saved=name))
    with pytest.raises(ValueError, match="WordNet has no word"):
        validate(params(concept=f"{outside}.safetensors"))
    with pytest.raises(ValueError, match="goes only with frh_strength"):
        validate(params(saved="house", concept="music"))


def test_the_folder_is_read_once(start, vllm, rig, folder):
    engine = start()
    (folder / "house.safetensors").rename(folder / "late.safetensors")
    with pytest.raises(ValueError, match="no saved concept named 'late'"):
        vllm.ConceptProcessor.validate_params(params(saved="late"))
    guided, plain = engine.run([Request([5], params(saved="house", strength=5), 4), Request([5], params(), 4)])
    assert guided != plain


@pytest.mark.parametrize("cause", ["another model", "truncated", "weight is at most"])
def test_a_bad_file_in_the_folder_is_named_at_the_start(start, rig, folder, cause):
    path = folder / "bad.safetensors"
    (Rig(tiny.build(seed=1)).concept if cause == "another model" else 1000 * rig.concept).save(path)
    if cause == "truncated":
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ConceptError, match=f"bad.safetensors.*{cause}"):
        start()


def test_a_missing_or_overfull_folder_is_named_at_the_start(start, folder, monkeypatch):
    monkeypatch.setattr(saved, "MAX_SAVED", 0)
    with pytest.raises(ConceptError, match="FRH_CONCEPTS may hold at most 0"):
        start()
    monkeypatch.setenv("FRH_CONCEPTS", str(folder / "missing"))
    with pytest.raises(ConceptError, match="FRH_CONCEPTS names .*missing"):
        start()


@pytest.mark.skipif(not (contract.WHEEL or os.environ.get("CI")), reason="FRH_VLLM_WHEEL names no wheel")
def test_the_methods_are_those_of_the_makers_interface(vllm):
    ours, theirs = vllm.ConceptProcessor, vllm.LogitsProcessor
    assert issubclass(ours, theirs) and inspect.isabstract(theirs) and not inspect.isabstract(ours)
    for name in ("__init__", "validate_params", "add_request", "apply"):
        assert len({tuple(inspect.signature(getattr(cls, name)).parameters) for cls in (ours, theirs)}) == 1


def test_installing_the_package_gives_no_vllm_anything_to_load():
    project = (ROOT / "pyproject.toml").read_text()
    assert "entry-points" not in project
    assert "vllm" not in re.search(r"^dependencies = \[.*?^\]", project, re.DOTALL | re.MULTILINE)[0]


def test_a_vllm_without_the_interface_is_told_what_it_lacks(tmp_path):
    (tmp_path / "vllm.py").touch()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    command = [sys.executable, "-c", "import frh_generate.vllm"]
    assert "needs vLLM 0.32 or later" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
