"""From sentences to aspects."""

import json

import numpy as np
import pytest
import torch
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

from frh_generate import ConceptError, find_aspects
from frh_generate.aspects import discovery, embedding, naming
from frh_generate.aspects.corpus import Word

from .. import tiny
from ..browser import HOSTILE
from .conftest import CORPUS, SENTENCES


def test_two_senses_are_told_apart_and_every_sentence_has_a_label(aspects):
    labels = aspects.labels.tolist()
    assert set(labels[:16]).isdisjoint(labels[16:32]) and len(aspects) <= 3
    assert labels[32:] == [-1, labels[0], -1]
    assert sum(aspect.size for aspect in aspects) == 32


def test_an_aspect_has_a_name_keywords_synsets_and_a_concept_that_guides(aspects, smol, tmp_path):
    river = aspects[aspects.labels[16]]
    assert river.model_labelled and 0 < len(river.name.split()) <= 5 and 0 < river.cohesion < 1
    assert "river" in river.keywords and "river.n.01" in river.synsets and set(river.typical) <= set(SENTENCES[16:])
    river.concept.save(tmp_path / "river.safetensors")
    concept = smol.space.load(tmp_path / "river.safetensors")
    assert smol.space.probe(["We rowed upstream.", "The loan is due."], concept).scores.argmax() == 0
    (tokens,) = smol.generate(["Yesterday I"], 12, **smol.argument("strategy", concept))
    assert any(word in smol.tokenizer.decode(tokens) for word in concept.words)


def test_one_use_stays_one_aspect(smol):
    sentences = [f"{opening} {text[0].lower()}{text[1:]}" for text in SENTENCES[16:] for opening in ("Then", "Later")]
    assert len(find_aspects(smol.model, smol.tokenizer, "bank", sentences[::2] + SENTENCES[16:24], describe=False)) == 1


@pytest.mark.parametrize("family", ["llama", "gpt2", "opt", "bloom"])
@pytest.mark.parametrize("layer", [1, 2])
def test_a_words_state_is_its_tokens_mean_in_that_layer(family, layer):
    model, tokenizer, word = tiny.build(family), tiny.tokenizer(), Word("river bank")
    texts = ["The man said river banks", "I like RIVER BANK"]
    found = embedding.word_states(model, tokenizer, word.text, [word.use(text + " and tea") for text in texts], layer)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
    for state, text in zip(found, texts, strict=True):
        start = tokenizer(text).char_to_token(text.lower().index("river"))
        with torch.no_grad():
            hidden = model(torch.tensor([tokenizer.encode(text)]), output_hidden_states=True).hidden_states
        true = hidden[layer][0]
        torch.testing.assert_close(state, true[start:].mean(0), atol=1e-4, rtol=1e-4)


def test_a_uses_views_are_the_states_in_the_question_that_follows_it(smol):
    texts = ["Rain fell, and the old river Banks gave way at last today.", "Bank it."]
    quoted = ["and the old river Banks gave way at last", "Bank it."]
    found = embedding.views(smol.model, smol.tokenizer, "bank", [*map(Word("bank").use, texts)], [9])
    for text, phrase, recall, substitutes in zip(texts, quoted, *found, strict=True):
        asked = f'{text}\nIn "{phrase}", the word "bank" can be replaced with "'
        encoding = smol.tokenizer(asked, return_tensors="pt")
        with torch.no_grad():
            hidden = torch.cat(smol.model(**encoding, output_hidden_states=True).hidden_states)
        true = torch.cat([hidden[[9], encoding.char_to_token(asked.rindex("bank"))], hidden[[24, 27, 30], -1]])
        assert (torch.cosine_similarity(torch.cat([recall, substitutes]).float(), true) > 0.9999).all()


def test_the_paper_preset_is_hdbscan_on_raw_last_states(rig):
    sentences = [f"{opening} {number} dog" for number in range(40) for opening in ("I like", "x" * 30)]
    uses = [Word("dog").use(text) for text in sentences]
    states = embedding.word_states(rig.model, rig.tokenizer, "dog", uses, 2).numpy()
    expected = HDBSCAN(min_cluster_size=30, min_samples=8, copy=True).fit_predict(states)
    found = find_aspects(rig.model, rig.tokenizer, "dog", sentences, preset="paper")
    assert adjusted_rand_score(expected, found.labels) == 1 and len(found) == expected.max() + 1


def test_points_and_tables_line_up_with_the_sentences(aspects):
    points, table = aspects.points, aspects.to_pandas()
    assert np.isnan(points).any(1).tolist() == (aspects.labels < 0).tolist() and (points[33] == points[0]).all()
    centres = np.stack([points[:16].mean(0), points[16:32].mean(0)])
    assert (points[:32] @ centres.T).argmax(1).tolist() == [0] * 16 + [1] * 16
    assert table.sentence.tolist() == aspects.sentences and table.name.isna().sum() == 2
    assert table[:32].name.value_counts().to_dict() == aspects.to_pandas("aspects").set_index("name")["size"].to_dict()
    with pytest.raises(ConceptError, match="The tables are"):
        aspects.to_pandas("rows")


def test_a_chosen_number_of_aspects_is_kept_and_the_page_shows_their_nesting_and_stability(smol, bank, show, tmp_path):
    found = find_aspects(smol.model, smol.tokenizer, "bank", SENTENCES, describe=False, n_aspects=3)
    (lone,), (pair,) = ([side for side in found.nesting if isinstance(side, kind)] for kind in (int, tuple))
    assert len(found) == 3 and np.flatnonzero(found.labels == lone).tolist() in ([*range(16)], [*range(16, 32)])
    assert found[lone].stability > min(found[label].stability for label in pair)
    found.__dict__["_map"] = "PCA", found.points[:, :2]
    page = show(found.to_html())
    assert page.locator("#nesting .group .group .leaf").all_inner_texts() == [f"{i + 1}. {found[i].name}" for i in pair]
    assert f"{found[0].stability:.2f}" in page.locator(".stability").first.inner_text()
    found.save(tmp_path / "found.json")
    saved = json.loads((tmp_path / "found.json").read_text("utf-8"))
    assert list(pair) in saved["nesting"] and saved["aspects"][0]["stability"] == found[0].stability


def test_a_context_with_no_room_for_the_question_is_refused():
    with pytest.raises(ConceptError, match="context of 16 tokens has no room"):
        find_aspects(tiny.build("gpt2", max_position_embeddings=16), tiny.tokenizer(), "bank", SENTENCES)


def test_a_base_model_and_an_overlong_sentence_give_a_result(show):
    model, tokenizer = tiny.build("gpt2", max_position_embeddings=512), tiny.tokenizer()
    sentences = [*SENTENCES, "word " * 5000 + "bank" + " word" * 5000, f"{HOSTILE} bank"]
    found = find_aspects(model, tokenizer, "bank", sentences)
    assert (found.labels >= 0).all()
    assert [a.name for a in found] == [", ".join(a.keywords[:3]) or "bank" for a in found]
    assert all(not a.model_labelled and a.cohesive is None for a in found)
    found.__dict__["_map"] = "UMAP", np.random.default_rng(0).normal(size=(34, 2))  # UMAP compiles for half a minute
    for aspect in found:
        aspect.__dict__["synsets"] = ()
    page = show(found.to_html())
    assert (page.locator("circle").count(), page.locator("article").count()) == (34, len(found))
    hostile = next(index for index, use in enumerate(found._clustered) if HOSTILE in use.text)
    page.locator("circle").nth(hostile).dispatch_event("pointerenter")
    assert f"{HOSTILE} bank" in page.inner_text("#tip")


def test_the_sample_is_seeded_and_the_same_from_a_file(rig):
    def chosen(sentences, seed):
        found = find_aspects(rig.model, rig.tokenizer, "bank", sentences, max_sentences=20, seed=seed)
        return {text for text, label in zip(found.sentences, found.labels, strict=True) if label >= 0}

    assert chosen(SENTENCES, 0) == chosen(CORPUS, 0) == chosen(iter(SENTENCES[::-1]), 0) != chosen(SENTENCES, 1)


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ('"Edge of a river."', "Edge of a river"),
        ("The word bank", "river bank"),
        ("It is the side of a river", "river bank"),
    ],
)
def test_a_free_name_stands_only_if_it_keeps_the_format(smol, monkeypatch, answer, name):
    monkeypatch.setattr(naming, "continue_greedily", lambda *_: [smol.tokenizer.encode(answer)])
    namer = naming.Namer(smol.model, smol.tokenizer, Word("bank"), 0)
    assert namer.describe([namer.word.use(text) for text in SENTENCES[16:18]], ["river"], ["river bank"]).name == name


def test_neighbours_with_one_name_merge_and_opposites_do_not():
    labels, same = np.array([0, 0, 1, 1, 2, 2]), [naming.Description("Same", 0.9)] * 3
    directions = np.array([[1, 0], [1, 0], [-1, 0], [-1, 0], [0.8, 0.6], [0.8, 0.6]])
    merged, descriptions = discovery._merge_namesakes(labels, same, directions)
    assert (merged.tolist(), len(descriptions)) == ([0, 0, 1, 1, 0, 0], 2)


@pytest.mark.parametrize(
    ("word", "sentences", "options", "message"),
    [
        ("zebra", SENTENCES, {}, "Found 0 different sentences with 'zebra' or 'zebras', and at least 20"),
        ("bank", SENTENCES[:5] * 9, {}, "Found 5 different"),
        ("bank", SENTENCES, dict(preset="paper"), "at least 60"),
        (" ", SENTENCES, {}, "word is empty"),
        ("bank", [*SENTENCES, None], {}, "index 32 must be a string"),
        ("bank", SENTENCES, dict(layer=3), "layer must be a whole number from 1 to 2"),
        ("bank", SENTENCES, dict(max_sentences=10**6), "max_sentences"),
        ("bank", SENTENCES, dict(n_aspects=0), "n_aspects must be a whole number from 1 to 50"),
        ("bank", SENTENCES, dict(n_aspects=9), "at least 36 are needed for 9 aspects"),
        ("bank", SENTENCES, dict(n_aspects=2, preset="paper"), "takes no n_aspects"),
        ("bank", SENTENCES, dict(describe="yes"), "describe must be"),
    ],
)
def test_bad_input_is_refused(rig, word, sentences, options, message):
    with pytest.raises(ConceptError, match=message):
        find_aspects(rig.model, rig.tokenizer, word, sentences, **options)
