import zipfile

import pytest

from frh_generate.errors import ConceptError
from frh_generate.lexicon import wordnet

JAPANESE = """# Test\tjpn\t\t
02084071-n\tjpn:lemma\t犬
02084071-n\tjpn:lemma\t飼い_犬
02084071-n\tjpn:lemma\t犬
02084071-n\tjpn:lemma\tGAP!
02084071-n\tjpn:def\t0\t動物
00014358-s\tlemma\t豊富
99999999-n\tjpn:lemma\t無
"""


def install(corpora, package, files, zipped=False):
    if zipped:
        with zipfile.ZipFile(corpora / f"{package}.zip", "w") as archive:
            for name, text in files.items():
                archive.writestr(f"{package}/{name}", text)
    else:
        for name, text in files.items():
            (corpora / package / name).parent.mkdir(parents=True, exist_ok=True)
            (corpora / package / name).write_text(text, encoding="utf-8")
    for path in corpora.rglob("*"):  # NLTK refuses data that others can write to
        path.chmod(0o700)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("release", ["omw-1.4", "omw-2.0"])
def test_another_language_loads_from_either_release(nltk_corpora, release, zipped):
    install(nltk_corpora, release, {"jpn/wn-data-jpn.tab": JAPANESE}, zipped)
    assert wordnet.check_languages("JPN") == ("jpn",)
    assert wordnet.lemmas("dog.n.01", "jpn") == ["犬", "飼い 犬"]
    assert wordnet.resolve("犬", ["jpn"]) == "dog.n.01"
    assert wordnet.senses("豊富", ["jpn"]) == ["abounding.s.01"]


def test_each_source_of_a_language_has_its_own_code(nltk_corpora):
    install(nltk_corpora, "omw-2.0", {"jpn/wn-data-jpn.tab": JAPANESE})
    dutch = {"nld/wn-data-nld.tab": "02084071-n\tlemma\thond", "other/wn-data-nld.tab": "02084071-n\tlemma\tkeffer"}
    install(nltk_corpora, "omw-1.4", dutch)
    install(nltk_corpora, "extended_omw", {"wikt/wn-wikt-nld.tab": "02084071-n\tnld:lemma\treu"})
    found = [wordnet.lemmas("dog.n.01", code) for code in ("nld", "nld_other", "nld_wikt")]
    assert found == [["hond"], ["keffer"], ["reu"]]


@pytest.mark.parametrize(("language", "package"), [("jpn", "omw-1.4"), ("rus_wikt", "extended_omw")])
def test_a_language_without_its_data_gives_the_download_command(nltk_corpora, language, package):
    with pytest.raises(ConceptError, match=f"python -m nltk.downloader {package}"):
        wordnet.check_languages([language])


def test_a_code_that_does_not_exist_lists_those_that_do(nltk_corpora):
    install(nltk_corpora, "omw-1.4", {"jpn/wn-data-jpn.tab": JAPANESE})
    with pytest.raises(ConceptError, match="Unknown language 'xyz'.* has jpn"):
        wordnet.check_languages(["xyz"])


@pytest.mark.parametrize("zipped", [False, True])
def test_glosses_work_once_the_data_is_installed(nltk_corpora, zipped):
    with pytest.raises(ConceptError, match="python -m nltk.downloader wordnet"):
        wordnet.gloss("dog.n.01")
    line = '02084071 05 n 01 dog 0 000 | an animal; it barks; "the dog sat"  \n'
    install(nltk_corpora, "wordnet", {"data.noun": line}, zipped)
    assert wordnet.gloss("dog.n.01") == "an animal; it barks"
    with pytest.raises(ConceptError, match="lacks cat.n.01"):
        wordnet.gloss("cat.n.01")


def test_nltk_is_left_as_it_was_found(nltk_corpora):
    import nltk

    install(nltk_corpora, "omw-1.4", {"jpn/wn-data-jpn.tab": JAPANESE})
    before = list(nltk.data.path), type(nltk.corpus.wordnet)
    wordnet.check_languages("jpn")
    assert (nltk.data.path, type(nltk.corpus.wordnet)) == before
