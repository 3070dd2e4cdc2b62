import numpy as np
import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from frh_generate import ConceptError, ConceptSpace

from .. import tiny
from ..oracle import nearest_frame
from ..rig import Rig


def test_a_synset_is_the_frame_of_its_lemmas(smol):
    dog = smol.space.concept("dog")
    assert (dog.name, dog.words) == ("dog.n.01", ("dog", "domestic dog", "Canis familiaris"))
    assert dog.frame.dtype == torch.float32
    np.testing.assert_allclose(dog.frame, smol.oracle.frame(dog.words), atol=1e-4)


def test_related_concepts_correlate(smol):
    music, song, tax = (smol.space.concept(name) for name in ("music", "song", "tax"))
    assert music.correlation(song) > 0.1 > abs(music.correlation(tax))


def test_an_expression_is_the_frame_of_its_flat_weighted_sum(smol):
    woman, man, dog = (smol.space.concept(name) for name in ("woman", "man", "dog"))
    expected = nearest_frame([woman.frame.numpy(), -man.frame.numpy(), 0.5 * dog.frame.numpy()])
    for concept in (
        smol.space.concept("woman - man + 0.5 * dog"),
        (woman - man) + 0.5 * dog,
        woman + (dog * 0.5 - man),
    ):
        np.testing.assert_allclose(concept.frame, expected, atol=1e-5)
    assert (woman - man + 0.5 * dog).name == "woman.n.01 - man.n.01 + 0.5 * dog.n.01"
    assert smol.space.concept("-dog").correlation(dog) == pytest.approx(-1)


def test_long_lemmas_are_left_out_but_each_language_keeps_its_shortest(smol):
    space = ConceptSpace(smol.model, smol.tokenizer, languages=("eng", "tha"), max_tokens=2)
    dog = space.concept("dog.n.01")
    assert "Canis familiaris" in dog.left_out
    (thai,) = (word for word in dog.words if not word.isascii())
    assert len(dog.frame) == len(smol.tokenizer.encode(thai)) > 2  # with no leading space


def test_own_words_are_all_kept_and_tidied(rig):
    clean = rig.space.from_words(["flat white", "harpsichord", "café"])
    messy = rig.space.from_words([" flat  white\r\n", "", "harpsichord", "harpsichord", "cafe\u0301"])
    assert clean.words == messy.words == ("flat white", "harpsichord", "café")
    assert torch.equal(clean.frame, messy.frame)
    assert rig.space.from_words(["music", "harpsichord"], max_tokens=2).left_out == ("harpsichord",)


def test_forms_choose_the_spelling(rig):
    expected = nearest_frame([rig.oracle.tokens[rig.tokenizer.encode(text)] for text in (" music", "music")])
    np.testing.assert_allclose(rig.space.from_words(["music"], forms=(" {}", "{}")).frame, expected, atol=1e-4)


def test_sentencepiece_words_are_spelt_as_in_running_text(entry):
    rig = Rig(tiny.build(), tiny.tokenizer("sentencepiece"))
    pieces = rig.tokenizer.convert_ids_to_tokens
    assert pieces(list(rig.concept.origin.identity.vocabulary.spell("music"))) == ["▁music"]
    assert "▁" not in "".join(pieces(list(rig.concept.origin.identity.vocabulary.spell("music", "{}"))))
    assert (
        rig.concept.origin.identity.vocabulary.tokens.read(rig.tokenizer.convert_tokens_to_ids("▁music")) == b" music"
    )
    assert rig.space.from_words(["music", "音楽"]).left_out == ("音楽",)
    assert rig.generate(**rig.argument(entry, rule="paper")) == rig.expected()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda space: space.concept("musik"), "music"),
        (lambda space: space.concept("dog.n.99"), "dog.n.01"),
        (lambda space: space.concept("dog - dog"), "cancels"),
        (lambda space: space.concept("car.n.01 - auto"), "cancels"),
        (lambda space: 0 * space.concept("dog"), "cancels"),
        (lambda space: float("nan") * space.concept("dog"), "finite"),
        (lambda space: space.concept(["dog"]), "from_words"),
        (lambda space: space.from_words([" ", ""]), "No usable words"),
        (lambda space: space.from_words(["harpsichord"], max_tokens=1), "No usable words"),
        (lambda space: space.from_words("music"), "list of words"),
        (lambda space: space.from_words([3]), "string"),
        (lambda space: space.from_words(["music"], forms=["x"]), "form"),
        (lambda space: space.from_words(map(str, range(10**9))), "at most 20,000"),
        (lambda space: space.concept("dog") + Rig(tiny.build(seed=1)).concept, "another model"),
    ],
)
def test_bad_concepts_are_refused(rig, make, message):
    with pytest.raises(ConceptError, match=message):
        make(rig.space)


def test_unsuitable_models_are_refused(rig):
    t5 = T5ForConditionalGeneration(T5Config(vocab_size=50, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2))
    for model, message in [(t5, "encoder-decoder"), (rig.model.model, "no language-model head"), ("gpt2", "got str")]:
        with pytest.raises(ConceptError, match=message):
            ConceptSpace(model, rig.tokenizer)
    with pytest.raises(ConceptError, match="own tokenizer"):
        ConceptSpace(tiny.build(vocab_size=100), rig.tokenizer)
