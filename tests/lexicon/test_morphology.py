import pytest

from frh_generate.errors import ConceptError
from frh_generate.lexicon.wordnet import inflections


@pytest.mark.parametrize(
    ("word", "pos", "forms"),
    [
        ("dog", "n", "dogs"),
        ("man", "n", "men"),
        ("woman", "n", "women"),
        ("human", "n", "humans"),
        ("mouse", "n", "mice"),
        ("blouse", "n", "blouses"),
        ("box", "n", "boxes"),
        ("wolf", "n", "wolves"),
        ("city", "n", "cities"),
        ("day", "n", "days"),
        ("stomach", "n", "stomachs"),
        ("crisis", "n", "crises"),
        ("person", "n", "people, persons"),
        ("brother", "n", "brothers, brethren"),
        ("café", "n", "cafés"),
        ("Frenchman", "n", "Frenchmen"),
        ("DVD", "n", "DVDs"),
        ("flat white", "n", "flat whites"),
        ("mother-in-law", "n", "mothers-in-law"),
        ("walk", "v", "walks, walked, walking"),
        ("dance", "v", "dances, danced, dancing"),
        ("cry", "v", "cries, cried, crying"),
        ("die", "v", "dies, died, dying"),
        ("stop", "v", "stops, stopped, stopping"),
        ("cut", "v", "cuts, cutting"),
        ("go", "v", "goes, gone, went, going"),
        ("have", "v", "has, had, having"),
        ("be", "v", "is, am, are, was, were, been, being"),
        ("burn", "v", "burns, burned, burnt, burning"),
        ("travel", "v", "travels, traveled, travelled, traveling, travelling"),
        ("give up", "v", "gives up, gave up, given up, giving up"),
        ("cold", "a", "colder, coldest"),
        ("angry", "s", "angrier, angriest"),
        ("well", "r", "best, better"),
    ],
)
def test_a_word_has_the_forms_that_a_text_would_use(word, pos, forms):
    assert inflections(word, pos) == forms.split(", ")


@pytest.mark.parametrize(
    ("word", "pos"),
    [(word, "n") for word in ("", "a", "1984", "Mr.", "sheep", "physics", "собака", "ดนตรี", "音楽 box")]
    + [("espresso", "v"), ("musical", "a"), ("ice cold", "a"), ("quickly", "r")],
)
def test_some_words_have_no_other_forms(word, pos):
    assert inflections(word, pos) == []


def test_an_unknown_part_of_speech_is_refused():
    with pytest.raises(ConceptError, match="part of speech 'noun'"):
        inflections("dog", "noun")
