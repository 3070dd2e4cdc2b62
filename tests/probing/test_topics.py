"""Topic scores, against their definition written out plainly and on a real model."""

import numpy as np
import pytest
import torch

from frh_generate.probing.reader import neutral_texts

from .. import tiny
from ..rig import Rig

QUESTION = "\n\nThis text is about"
UNNAMED = {
    "music": "The quartet rehearsed the slow movement.",
    "war": "Artillery pounded the trenches before the infantry advanced.",
    "cooking": "Fry the onions gently, then add the stock.",
    "beekeeping": "He smoked the hive before lifting out the honey.",
    "dog": "The terrier barked and wagged its tail.",
}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_text_without_content_words_is_scored_by_its_answer_and_its_mean_feature(family):
    rig, text = Rig(tiny.build(family)), "It was there, and so are we."

    def read(text):
        ids, question = rig.tokenizer.encode(text), rig.tokenizer.encode(QUESTION, add_special_tokens=False)
        features = unit(rig.oracle.read(ids + question)[1] @ rig.oracle.root)
        return features[-1], features[: len(ids)]

    (answer, features), (answers, neutral) = read(text), zip(*map(read, neutral_texts()), strict=True)
    topic = unit(answer - np.mean(answers, 0)) + 0.5 * unit(features.mean(0) - np.concatenate(neutral).mean(0))
    meaning = unit(rig.oracle.tokens[[*rig.oracle.spell("music"), *rig.oracle.spell("Music")]]).sum(0)
    found = rig.space.probe([text, *tiny.PROMPTS], rig.space.from_words(["music"])).topic_scores[0, 0]
    assert float(found) == pytest.approx(unit(topic) @ unit(meaning), abs=1e-4)


def test_a_score_depends_on_no_other_text_or_concept_nor_on_calibrate(rig):
    concepts = [rig.concept, "dog", "woman - man", "-dog"]
    together = rig.space.probe(tiny.PROMPTS, concepts, calibrate=True).topic_scores
    alone = [[float(rig.space.probe(text, concept).topic_scores) for concept in concepts] for text in tiny.PROMPTS]
    torch.testing.assert_close(together, torch.tensor(alone), atol=1e-5, rtol=0)
    torch.testing.assert_close(together[:, 1], -together[:, 3])


def test_an_unnamed_subject_is_first_among_the_concepts_and_among_the_texts(smol):
    scores = smol.space.probe(UNNAMED.values(), list(UNNAMED)).topic_scores
    assert scores.argmax(0).tolist() == scores.argmax(1).tolist() == list(range(len(UNNAMED)))


def test_odd_texts_and_concepts_have_finite_scores(rig):
    concepts = [rig.space.from_words(["ที่นี่", "??"]), rig.space.from_description("life at sea"), "happy", "entity"]
    scores = rig.space.probe(["?", "12", "ที่นี่ 音楽", "x" * 300, "the " * 200], concepts).topic_scores
    assert scores.isfinite().all() and scores.ne(0).all()


def test_the_table_has_a_row_for_each_text_and_concept(rig):
    probe = rig.space.probe(tiny.PROMPTS, ["music", "dog"])
    table = probe.to_pandas()
    assert table.text.tolist()[::2] == tiny.PROMPTS
    for column, expected in (("topic_score", probe.topic_scores), ("score", probe.scores), ("peak", probe.peaks)):
        wide = table.pivot(index="text_index", columns="concept", values=column)
        assert wide[list(probe.concepts)].values.tolist() == expected.tolist()


def test_the_best_concept_is_none_where_none_fits(smol):
    probe = smol.space.probe(["My parcel is late", "Voters punished the governing party."], ["nut", "politics"])
    assert probe.best == [None, "politics.n.01"]


def test_a_heat_map_is_calibrated_unless_that_is_turned_off(rig):
    usual, raw, calibrated = (rig.space.probe(tiny.PROMPTS, [rig.concept, "dog"], flag) for flag in (None, False, True))
    torch.testing.assert_close(usual.token_scores, [own[:, 2:] for own in raw.colours])
    torch.testing.assert_close([own[:, 2:] for own in usual.colours], calibrated.token_scores)


def test_a_heat_map_first_colours_each_word_by_its_meaning(smol):
    probe = smol.space.probe(["Donald Trump lost my parcel of pistachios.", "It is."], ["nut", "politics"])
    nut, politics = (dict(zip(probe.tokens[0], probe.colours[0][:, n].tolist(), strict=True)) for n in range(2))
    assert politics["Donald"] > 0.08 and abs(politics[" parcel"]) < 0.02 and politics[" of"] == 0
    (colour,) = {nut[token] for token in probe.tokens[0][probe.tokens[0].index(" of") + 1 : -1]}
    assert colour > 0.2 > nut[" parcel"] and not probe.colours[1][:, :2].any()
