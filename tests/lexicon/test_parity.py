"""The shipped tables against NLTK's own reader. It takes minutes, so it runs only with FRH_WORDNET_PARITY=1."""

import os

import pytest

from frh_generate.lexicon import wordnet
from frh_generate.lexicon.languages import SHIPPED
from frh_generate.lexicon.words import as_text

pytestmark = [
    pytest.mark.skipif(not os.environ.get("FRH_WORDNET_PARITY"), reason="set FRH_WORDNET_PARITY=1"),
    pytest.mark.filterwarnings("ignore:.*invalid offset"),
]


@pytest.fixture(scope="module")
def reader():
    from scripts.build_wordnet import open_wordnet

    try:
        reader = open_wordnet()
        reader.add_exomw()
    except LookupError:
        pytest.skip("needs NLTK's wordnet, omw-1.4 and extended_omw data")
    return reader


@pytest.fixture(scope="module")
def synsets(reader):
    return list(reader.all_synsets())


def test_every_name_hypernym_and_gloss_equals_nltks(synsets):
    assert sorted(wordnet.all_synsets()) == sorted(synset.name() for synset in synsets)
    for synset in synsets:
        parents = synset.hypernyms() + synset.instance_hypernyms()
        assert set(wordnet.hypernyms(synset.name())) == {parent.name() for parent in parents}
        assert wordnet.gloss(synset.name()) == synset.definition()


@pytest.mark.parametrize("language", [*SHIPPED, "jpn", "arb", "ita_iwn", "rus_wikt"])
def test_every_lemma_equals_nltks(synsets, language):
    for synset in synsets:
        words = [as_text(word) for word in synset.lemma_names(language) if word not in ("GAP!", "PSEUDOGAP!")]
        assert wordnet.lemmas(synset.name(), language) == list(dict.fromkeys(filter(None, words)))


def test_senses_are_numbered_as_in_nltk(reader):
    for pos in "nvasr":
        for word in sorted(reader.all_lemma_names(pos))[::25]:
            count = len(reader._lemma_pos_offset_map[word][pos])
            names = [f"{word}.{pos}.{number:02d}" for number in range(1, count + 1)]
            assert [wordnet.resolve(name) for name in names] == [reader.synset(name).name() for name in names]
