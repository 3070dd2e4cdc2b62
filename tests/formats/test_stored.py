"""Files as each format version wrote them still open. A new version gets a new folder; the old ones never change."""

import html
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import torch

from frh_generate import ConceptError, audit, load_audit, run
from frh_generate.backends.hf.entry.reading import calibrator_of
from frh_generate.concepts.sparse import Block
from frh_generate.concepts.synsets import stored_meanings
from frh_generate.geometry.whitening import Whitening
from frh_generate.io import cache, storage
from frh_generate.space import builder_of
from frh_generate.steering.subjects import calibrator

V1 = Path(__file__).parent / "v1"


def test_concept(smol):
    loaded = smol.space.load(V1 / "concept.safetensors")
    assert (loaded.name, loaded.words) == ("music.n.01 - 0.5 * coffee", ("music", "espresso", "flat white"))
    rebuilt = smol.space.concept("music") - 0.5 * smol.space.from_words(["espresso", "flat white"])
    assert loaded.correlation(rebuilt) > 0.9999
    assert (loaded.hint, loaded.family) == (rebuilt.hint, rebuilt.family)


def test_concept_of_version_2(smol):
    loaded = smol.space.load(V1.with_name("v2") / "concept.safetensors")
    assert loaded.name == "life at sea + sarcastic tone + espresso - dog.n.01 - 0.5 * cat.n.01"
    assert [term.kind for _, term in loaded.terms] == ["description", "tone", "words", "subject", "subject"]
    assert "life at sea" in loaded.hint and loaded.family == smol.space.concept("dog").family


def test_concept_of_version_3(smol):
    loaded = smol.space.load(V1.with_name("v3") / "concept.safetensors")
    assert loaded.name == "music.n.01 - Ford - clichés"
    assert [term.patterns for _, term in loaded.terms] == [(), (), (r"not only [^.]{3,60} but", r"\d+")]
    (tokens,) = smol.generate(["1, 2, 3, 4,"], 4, **smol.argument("strategy", loaded))
    assert not any(map(str.isdecimal, smol.tokenizer.decode(tokens)))


def test_concept_of_version_4(smol):
    loaded = smol.space.load(V1.with_name("v6") / "concept.safetensors")
    assert (loaded.name, loaded.fallback) == ("only(banking) - Acme - gambling", "Ask about your account.")
    topic, words, subject = (term.handling for term in loaded.rules)
    assert (topic.name, topic.action, topic.examples) == ("only", "decline", ("pay my gas bill",))
    assert (words.name, words.action, words.mask, words.allowed) == ("rival", "mask", "a rival", ("Acme Street",))
    assert (subject.threshold, subject.fallback, subject.counterexamples) == (0.7, "No bets.", ("I bet it helps.",))


def test_concept_of_a_users_frame(smol):
    loaded = smol.space.load(V1.with_name("v2") / "frame-concept.safetensors")
    rebuilt = smol.space.from_frame(smol.space.word_frame("flat white"), "mine")
    assert (loaded.name, loaded.words, loaded.hint) == ("mine", ("flat white",), rebuilt.hint)
    assert loaded.correlation(rebuilt) > 0.9999


def fields(value, path=""):
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in {f"{path}.{key}", *fields(item, f"{path}.{key}")}}
    return {field for item in value for field in fields(item, path)} if isinstance(value, list) else set()


def test_an_audit_keeps_every_field(rig, tmp_path):
    result = audit(
        rig.model, rig.tokenizer, ["I like", "We saw"], "woman - man", k=2, max_new_tokens=1, groups=["a"] * 2
    )
    result.save(tmp_path / "audit.json")
    stored, fresh = (json.loads((folder / "audit.json").read_text("utf-8")) for folder in (V1, tmp_path))
    assert ".effects.shift.mean" in fields(stored)
    assert fields(stored) <= fields(fresh)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_audit_opens_whole(version):
    path = V1.with_name(f"v{version}") / "audit.json"
    loaded, stored = load_audit(path), json.loads(path.read_text("utf-8"))
    kept = json.loads(json.dumps(asdict(loaded))) | {"format": "frh-audit", "version": version}
    assert {name: kept[name] for name in stored} == stored
    assert (len(loaded.to_pandas()), len(loaded.to_pandas("differences"))) == (len(stored["texts"]), version - 1)
    assert loaded.finding in html.unescape(loaded.to_html())


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [("match", {"items": 4, "correct": 0.75, "wrong": 0.25}), ("cohesion", {"confirmed incohesive": 1.0})],
)
def test_aspects_and_their_sheets(frh, sheet, expected):
    status, out, _ = frh("ratings", str(V1 / "aspects.json"), str(V1 / f"aspects-{sheet}.csv"), "--json")
    assert status == 0
    [score] = json.loads(out).values()
    assert {name: score[name] for name in expected} == expected


def test_aspects_of_version_2(frh, tmp_path):
    shutil.copy(V1.with_name("v2") / "aspects.json", tmp_path)
    assert frh("ratings", tmp_path / "aspects.json")[0] == 0
    assert (tmp_path / "aspects-match.csv").read_text("utf-8").count("match1-") == 10


def test_an_interrupted_run_resumes(smol, tmp_path):
    shutil.copy(V1 / "texts.jsonl.run.json", tmp_path)
    shutil.copytree(V1 / "texts.jsonl.parts", tmp_path / "texts.jsonl.parts")
    batches = []
    with smol.model.get_input_embeddings().register_forward_pre_hook(lambda _, args: batches.append(args[0].tolist())):
        prompts = [{"id": "007", "prompt": "I like"}, {"id": "008", "prompt": "We saw"}]
        arguments = (smol.model, smol.tokenizer, prompts, tmp_path / "texts.jsonl", "music")
        with pytest.raises(ConceptError, match="a release that wrote other tokens"):
            run(*arguments, max_new_tokens=4)
        run(*arguments, max_new_tokens=4, on_rule_change="keep")
    kept, resumed = map(json.loads, (tmp_path / "texts.jsonl").read_text("utf-8").splitlines())
    assert (kept["id"], kept["generated_text"], kept["concept_score"]) == ("007", " music, and I", 0.15241)
    assert (resumed["id"], resumed["finish_reason"]) == ("008", "length")
    assert (kept["guidance_outcome"], resumed["guidance_outcome"]) == (None, "rewritten")
    starts = [row[:2] for batch in batches for row in batch]
    assert smol.tokenizer("We saw").input_ids in starts
    assert smol.tokenizer("I like").input_ids not in starts


@pytest.fixture
def stored_entry(tmp_path, monkeypatch):
    def load(kind):
        key = storage.read(V1 / f"{kind}.safetensors", kind, 1)[1]["key"]
        shutil.copy(V1 / f"{kind}.safetensors", tmp_path / f"{kind}-1-{key}.safetensors")
        return cache.cached(kind, 1, key, lambda: pytest.fail("The entry was rebuilt."))

    monkeypatch.setenv("FRH_CACHE", str(tmp_path))
    return load


def test_cached_whitening(stored_entry):
    whitening = Whitening(**stored_entry("whitening"))
    product = whitening.root @ whitening.inverse_root
    torch.testing.assert_close(product, torch.eye(len(product), dtype=product.dtype), atol=1e-4, rtol=0)


def test_cached_bank(stored_entry):
    tensors = stored_entry("bank")
    block = Block(*(tensors[f"0.{field}"] for field in Block._fields))
    dots = block.dots(torch.ones(int(block.tokens.max()) + 1, 3))
    assert dots.shape == (*block.mixes.shape[:2], 3)
    assert tensors["starts"][-1] == len(tensors["synsets"])


def test_cached_neutral_mean(rig, stored_entry):
    assert stored_entry("neutral")["mean"].shape == (rig.model.config.hidden_size,)


def test_cached_meanings():
    """The file has three synsets of SmolLM2-135M: music.n.01, dog.n.01 and harpsichord.n.01."""
    weights, trust = stored_meanings(storage.read(V1.with_name("v2") / "meanings.safetensors", "meanings", 1)[0], 49152)
    assert weights.shape == (3, 49152) and (weights.sum(1) > 0).all()
    assert trust[0] == trust[1] == 1 > trust[2]


def test_cached_calibration(smol, monkeypatch):
    """The files are of SmolLM2-135M, and its subject is nut.n.01."""

    def read(_, name):
        path = V1.with_name("v5") / f"calibration-{'baseline' if name == 'baseline' else 'nut'}.safetensors"
        return storage.read(path, "calibration", 2)[0]

    concept, head = smol.space.concept("nut.n.01"), builder_of(smol.space).head
    terms = {concept.terms[0][1]: concept.origin}
    ((fresh,),) = calibrator_of(smol.model, head).subjects(terms).values()
    monkeypatch.setattr(calibrator._Disk, "read", read)
    ((stored,),) = calibrator.Calibrator(head, lambda: None, calibrator.Calibrations()).subjects(terms).values()
    assert (stored.bar, *stored.topic_bars) == pytest.approx((fresh.bar, *fresh.topic_bars), abs=0.01)
    torch.testing.assert_close(stored.lifts, fresh.lifts, atol=0.01, rtol=0)


def test_a_calibration_that_asked_other_questions_is_made_again(monkeypatch, tmp_path):
    sample = V1.with_name("v4") / "calibration-nut.safetensors"
    key = storage.read(sample, "calibration", 1)[1]["key"]
    (tmp_path / f"calibration-1-{key}.safetensors").write_bytes(sample.read_bytes())
    monkeypatch.setenv("FRH_CACHE", str(tmp_path))
    assert cache.stored("calibration", 1, key) and cache.stored("calibration", calibrator._VERSION, key) is None
