import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.errors import ConceptError
from frh_generate.lexicon import languages, tables, wordnet

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    ("name", "synset"),
    [
        ("music", "music.n.01"),
        ("cold", "cold.a.01"),
        ("angry", "angry.a.01"),
        ("swim", "swim.v.01"),
        ("run", "run.v.01"),
        (" Ice  Cream ", "ice_cream.n.01"),
        ("ice_cream", "ice_cream.n.01"),
        ("dogs", "dog.n.01"),
        ("nuts", "nut.n.01"),
        ("banks", "bank.n.01"),
        ("banks.n.01", "banks.n.01"),
        ("mars", "mars.n.01"),
        ("mice", "mouse.n.01"),
        ("field mice", "vole.n.01"),
        ("was", "be.v.01"),
        ("happier", "happy.a.01"),
        ("auto.n.01", "car.n.01"),
        ("DOG.N.1", "dog.n.01"),
        ("ice cream.n.01", "ice_cream.n.01"),
        ("st._louis.n.01", "saint_louis.n.02"),
        ("happy.a.01", "happy.a.01"),
        ("glad.a.02", "glad.s.01"),
    ],
)
def test_a_name_resolves_to_its_canonical_synset(name, synset):
    assert wordnet.resolve(name) == synset


@pytest.mark.parametrize(
    ("word", "language", "synset"),
    [
        ("chien", "fr", "dog.n.01"),
        ("amour", "fra", "love.n.01"),
        ("gatto", "ita", "cat.n.01"),
        ("ca\N{COMBINING TILDE}o", "por", "dog.n.01"),
        ("MÚSICA", "spa", "music.n.01"),
        ("ดนตรี", "tha", "music.n.01"),
        ("hund", "deu", "dog.n.01"),
        ("संगीत", "hin", "music.n.01"),
        ("orchestras", "tha", "orchestra.n.01"),
    ],
)
def test_a_word_is_found_in_its_language_or_else_in_english(word, language, synset):
    assert wordnet.resolve(word, [language]) == synset


def test_the_order_of_languages_decides_between_homographs():
    assert wordnet.resolve("cane", ["ita", "eng"]) == "dog.n.01"
    assert wordnet.resolve("cane", ["eng", "ita"]) == "cane.n.01"


def test_senses_start_with_the_commonest_part_of_speech_then_keep_wordnets_order():
    assert wordnet.senses("dog")[:3] == ["dog.n.01", "frump.n.01", "dog.n.03"]
    assert wordnet.senses("dog")[-1] == "chase.v.01"
    assert "".join(name.split(".")[1] for name in wordnet.senses("swim")) == "vvvvvn"


def test_a_base_form_fills_only_the_parts_of_speech_that_the_word_lacks():
    assert "run.v.01" in wordnet.senses("running")
    assert "glass.n.01" not in wordnet.senses("glasses")


@pytest.mark.parametrize("word", ["", " ", "qzxv", "dog\tcat", "gap!"])
def test_a_non_word_has_no_senses(word):
    assert wordnet.senses(word, ["ita"]) == []


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("musik", "'music'"),
        ("xusic", "'music'"),
        ("dgo.n.01", "'dog'"),
        ("dog.n.99", "dog.n.01, frump.n.01"),
        ("dog.n.00", "dog.n.01"),
        ("dog.r.01", "chase.v.01"),
        ("able.s.99", "able.a.01"),
        ("qqqqqq", "no word 'qqqqqq' in eng.$"),
    ],
)
def test_an_unknown_name_is_refused_with_near_ones(name, hint):
    with pytest.raises(ConceptError, match=hint):
        wordnet.resolve(name)


def test_lemmas_are_running_text_in_wordnets_order():
    assert wordnet.lemmas("dog.n.01") == ["dog", "domestic dog", "Canis familiaris"]
    assert wordnet.lemmas("galore.a.02") == ["abounding", "galore"]
    assert "chien" in wordnet.lemmas("dog.n.01", "fr")
    assert wordnet.lemmas("andiron.n.01", "hin") == []


def test_lemmas_refuses_a_bare_word():
    with pytest.raises(ConceptError, match="not a synset name"):
        wordnet.lemmas("dog")


def test_hypernyms_include_what_a_synset_is_an_instance_of():
    assert set(wordnet.hypernyms("dog.n.01")) == {"canine.n.02", "domestic_animal.n.01"}
    assert wordnet.hypernyms("paris.n.01") == ["national_capital.n.01"]
    assert wordnet.hypernyms("entity.n.01") == []


def test_language_codes_are_made_canonical():
    assert wordnet.check_languages(["EN", "deu", "de", "hin", "Th"]) == ("eng", "deu_wikt", "hin_wikt", "tha")
    assert wordnet.check_languages("fra") == ("fra",)


@pytest.mark.parametrize("codes", [[], "", ["french"], ["ja"], ["eng,fra"], [None]])
def test_a_malformed_language_is_refused_with_the_shipped_ones(codes):
    with pytest.raises(ConceptError, match="eng, fra"):
        wordnet.check_languages(codes)


@quick
@given(st.integers(0, 117_658))
def test_each_lemma_leads_back_to_its_synset(row):
    synset = tables.names()[row]
    for lemma in wordnet.lemmas(synset):
        senses = wordnet.senses(lemma.upper())
        assert synset in senses
        assert wordnet.resolve(lemma) == senses[0]
    assert wordnet.resolve(synset.upper()) == synset


@quick
@given(st.text("adgosİß犬 ._-\t\n\\[(*0", max_size=8))
def test_any_text_resolves_exactly_when_it_has_senses(text):
    if senses := wordnet.senses(text):
        assert wordnet.resolve(text) == senses[0]
    else:
        with pytest.raises(ConceptError):
            wordnet.resolve(text)


def test_threads_can_race_to_load_the_tables():
    for cached in (tables.read, tables.rows_by_name, languages._load):
        cached.cache_clear()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda word: wordnet.lemmas(wordnet.resolve(word))[0], ["dogs", "mice", "auto"]))
    assert found == ["dog", "mouse", "car"]


def test_a_lookup_in_a_new_process_is_quick_and_imports_nothing_heavy():
    code = """
import sys, time
from frh_generate.lexicon import wordnet
wordnet.lemmas(wordnet.resolve("dogs"))
try:
    wordnet.resolve("musik")
except ValueError:
    print(time.process_time(), *{"nltk", "torch"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True)
    seconds, *heavy = output.split()
    assert float(seconds) < 1
    assert heavy == []
