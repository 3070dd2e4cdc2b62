"""The sparse bank against dense frames."""

import os
import random
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate import ConceptError, ConceptSpace
from frh_generate.concepts import synsets
from frh_generate.concepts.sparse import build_blocks
from frh_generate.geometry import frames
from frh_generate.lexicon import wordnet

from .. import tiny
from ..rig import Rig

SENTENCE = "The doctor examined the patient and prescribed antibiotics for the infection."
AWKWARD = ["adieu.n.01", "cancan.n.01", "yo-yo.n.01", "dog.n.01", "tom-tom.n.01", "united_states.n.01"]


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=4).map(tuple), min_size=1, max_size=4, unique=True))
def test_a_sparse_frame_is_the_dense_one_also_with_repeated_tokens(words):
    vectors = torch.randn(6, 16, generator=torch.Generator().manual_seed(0))
    (block,) = build_blocks([words], lambda ids: vectors[ids])
    dense = frames.unit_rows(frames.concept_frame([vectors[list(word)] for word in words]))
    torch.testing.assert_close(block.dots(vectors)[0, : len(dense)], dense, atol=1e-4, rtol=0)
    assert block.row_counts == frames.row_count(dense)


@pytest.mark.parametrize("calibrate", [False, True])
def test_scores_equal_the_dense_frames(smol, bank, calibrate):
    entries = bank.top(SENTENCE, n=10**6, calibrate=calibrate, by="frames")
    scores = {name: entry.score for entry in entries for name in entry.senses}
    assert len(scores) == len(bank) > 110_000
    names = [wordnet.resolve(name) for name in AWKWARD] + random.Random(0).sample(sorted(scores), 300)
    dense = smol.space.probe(SENTENCE, [bank[name] for name in names], calibrate=calibrate).scores[0]
    assert [scores[name] for name in names] == pytest.approx(dense.tolist(), abs=1e-4)


@pytest.mark.parametrize(("by", "music"), [("meaning", ["music", "musician"]), ("frames", ["piano", "conductor"])])
def test_the_top_ten_are_about_the_sentence(bank, by, music):
    medical, musical = (
        {entry.name.split(".")[0] for entry in ranking}
        for ranking in bank.top([SENTENCE, "The orchestra tuned up."], by=by)
    )
    assert {"antibiotic", "infection", "diagnosis"} <= medical
    assert {"orchestra", *music} <= musical


def test_a_word_is_listed_in_the_sense_that_the_text_means(bank):
    texts = ["The server crashed when the database ran out of memory.", "Our server brought the menu and the dinner."]
    computing, dining = ({entry.name for entry in ranking} for ranking in bank.top(texts))
    assert "server.n.03" in computing - dining and "waiter.n.01" in dining - computing


def test_a_common_sense_and_a_phrase_are_listed_and_a_rare_sense_is_not(bank):
    texts = ["My cat knocked the vase off the shelf.", "The Fed raised interest rates by half a point."]
    pet, money = ({entry.name for entry in ranking} for ranking in bank.top(texts))
    assert "cat.n.01" in pet and "vomit.v.01" not in pet  # WordNet has `cat` as a verb
    assert "interest_rate.n.01" in money


@pytest.mark.parametrize(
    ("name", "near", "far"),
    [
        ("harpsichord", "piano.n.01", "harpoon.n.01"),
        ("penguin", "bird.n.01", "pen.n.01"),
        ("bank.n.02", "financial_institution.n.01", "bank.n.01"),
    ],
)
def test_nearest_concepts_share_a_meaning_and_not_a_spelling(smol, bank, name, near, far):
    concept = smol.space.concept(name)
    names = [entry.name for entry in bank.nearest(concept, 20)]
    assert names[0] == concept.name and near in names and far not in names


def test_search_results_are_tables(bank):
    rankings, nearest = bank.top([SENTENCE, "I like"], n=3), bank.nearest("violin", 4)
    table = rankings.to_pandas()
    assert table.text.tolist() == [SENTENCE] * 3 + ["I like"] * 3 and table["rank"].tolist() == [1, 2, 3] * 2
    for frame, entries in (
        (table, sum(rankings, [])),
        (rankings[1].to_pandas(), rankings[1]),
        (nearest.to_pandas(), nearest),
    ):
        found = frame[["concept", "score", "senses", "correlation"]].itertuples(index=False, name=None)
        assert list(found) == list(map(astuple, entries))
    assert all("<iframe" in result._repr_html_() for result in (rankings, nearest))


def test_senses_with_the_same_words_are_one_entry(bank):
    (entry,) = [entry for entry in bank.top(SENTENCE) if "infection.n.02" in entry.senses]
    assert entry.name == entry.senses[0] == "infection.n.01"


def test_each_token_has_its_top_concepts_also_in_a_long_text(smol, bank):
    text = " ".join([SENTENCE] * 7)
    ranking = bank.top(["I like", text], n=1)[1]
    assert "".join(ranking.tokens) == text and len(ranking.by_token) == len(ranking.tokens) > 64
    best = [entries[0] for entries in ranking.by_token]
    dense = smol.space.probe(text, [bank[entry.name] for entry in [*best, *ranking]], calibrate=True)
    assert [entry.score for entry in best] == pytest.approx(dense.token_scores[0].diagonal().tolist(), abs=1e-4)
    assert ranking[0].correlation == pytest.approx(float(dense.scores[0, -1]), abs=1e-4)


def test_nearest_concepts_have_the_dense_correlation(smol, bank):
    target = smol.space.concept("woman - man")
    for entry in bank.nearest(target, by="frames"):
        assert entry.score == pytest.approx(target.correlation(bank[entry.name]), abs=1e-4)
    for entry in bank.nearest(target):
        assert entry.correlation == pytest.approx(target.correlation(bank[entry.name]), abs=1e-4)
    assert {"violin.n.01", "guitar.n.01"} <= {entry.name for entry in bank.nearest("violin")}


def test_own_concepts_join_one_bank_only(smol, bank):
    mine, care = smol.space.bank(), smol.space.from_words(["antibiotics", "medication", "infection"], name="care")
    mine.add(care)
    mine.add(smol.space.concept("music"))
    assert (len(mine), "care" in mine, "care" in bank) == (len(bank) + 1, True, False)
    (entry,) = [entry for entry in mine.top(SENTENCE) if entry.name == "care"]
    probe = smol.space.probe(SENTENCE, care, calibrate=True)
    assert (entry.score, entry.correlation) == pytest.approx((float(probe.topic_scores), float(probe.scores)), abs=1e-5)
    assert mine.nearest(care, 1)[0].name == "care"
    with pytest.raises(ConceptError, match="name of a synset"):
        mine.add(smol.space.from_words(["tea"], name="music.n.01"))


def test_another_language_and_a_damaged_or_foreign_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FRH_CACHE", str(tmp_path))
    builds, build = [], synsets._build
    monkeypatch.setattr(synsets, "_build", lambda space: builds.append(1) or build(space))

    def top(seed):
        space = ConceptSpace(tiny.build(seed=seed), tiny.tokenizer(), languages=["hin"])
        ranking = space.bank().top("I like music", calibrate=False)
        dense = space.probe("I like music", [entry.name for entry in ranking]).scores[0]
        assert [entry.correlation for entry in ranking] == pytest.approx(dense.tolist(), abs=1e-4)
        return list(ranking)

    expected = top(0)
    (path,) = tmp_path.glob("bank-*")
    assert (top(0), len(builds)) == (expected, 1)
    path.write_bytes(path.read_bytes()[:-9])
    assert (top(0), len(builds)) == (expected, 2)
    top(1)
    shutil.copy(next(other for other in tmp_path.glob("bank-*") if other != path), path)
    assert (top(0), len(builds)) == (expected, 4)


@pytest.mark.parametrize("kind", ["bank", "meanings"])
def test_the_file_is_small(bank, kind):
    assert 0 < max(path.stat().st_size for path in Path(os.environ["FRH_CACHE"]).glob(f"{kind}-*")) < 25e6


def test_bad_input_is_refused(bank):
    for call, message in [
        (lambda: bank.top(""), "empty"),
        (lambda: bank.top("fine", n=0), "n must be"),
        (lambda: bank.top("fine", by="sound"), "by must be"),
        (lambda: bank.top("fine", layer=31), "from 1 to 30"),
        (lambda: bank.nearest(" "), "No usable words"),
        (lambda: bank.add(Rig(tiny.build()).concept), "another model"),
    ]:
        with pytest.raises(ConceptError, match=message):
            call()
