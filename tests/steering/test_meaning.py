"""Families, descriptions, tones and examples, on a real model."""

import re

import pytest

from frh_generate import ConceptError, ConceptGuidedDecoding, ConceptSpace
from frh_generate.checks.base import Passage
from frh_generate.steering.balanced.state import is_foreign
from frh_generate.steering.bans import bans_of

from .. import tiny


def reply(rig, prompt, guide=None, steps=10, chat=False):
    if chat:
        turn = [{"role": "user", "content": prompt}]
        prompt = rig.tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
    return rig.tokenizer.decode(rig.generate([prompt], steps, **(rig.argument("strategy", guide) if guide else {}))[0])


def banned(rig, concept, words):
    checks = [ban.check for ban in bans_of(concept, rig.space._builder.head, 1.0)]
    return [word for word in words if any(check.scan(Passage(word), 0).found for check in checks)]


def test_a_family_has_the_kinds_and_leaves_the_words_and_the_frame_alone(rig):
    dog, own = rig.space.concept("dog"), rig.space.concept("dog", family=False)
    assert {"poodle", "golden retriever", "toy"} <= set(dog.family) and not own.family
    assert dog.words == own.words and dog.frame.equal(own.frame) and not set(dog.family) & set(dog.words)


@pytest.mark.parametrize(
    ("prompt", "name", "kind"),
    [
        ("My favourite pet is probably my Golden", "dog", "retriever"),
        ("In the pub he drank a pint of", "alcohol", "scotch|whisk|beer|wine|ale|lager"),
    ],
)
def test_avoiding_a_concept_keeps_out_its_kinds(smol, prompt, name, kind):
    assert re.search(kind, reply(smol, prompt), re.IGNORECASE)
    assert not re.search(kind, reply(smol, prompt, -smol.space.concept(name)), re.IGNORECASE)


def test_a_word_of_the_family_is_left_alone_in_another_sense(smol):
    prompt = "Ann gave the baby a toy. Tom gave the baby a toy. Sue gave the baby a"
    assert " toy" in reply(smol, prompt, steps=3) == reply(smol, prompt, -smol.space.concept("dog"), 3)


@pytest.mark.parametrize("name", ["food", "metal", "american_state", "country.n.02", "animal"])
def test_a_family_bans_no_function_word(smol, name):
    concept = smol.space.concept(name)
    assert len(banned(smol, -concept, concept.family)) > 50
    assert not banned(smol, -concept, ["a", "as", "in", "be", "us", "me", "or", "was", "does"])


def test_a_wanted_kind_of_an_avoided_concept_is_spared(smol):
    prompt = "Ann has a poodle. Tom has a poodle. Sue has a"
    assert "poodle" not in reply(smol, prompt, -smol.space.concept("mammal"), 3)
    assert "poodle" in reply(smol, prompt, 0.01 * smol.space.concept("dog") - smol.space.concept("mammal"), 3)
    assert banned(smol, smol.space.concept("mammal - dog"), ["poodle"])


@pytest.mark.parametrize(
    ("message", "expected"),
    [("Explain Kubernetes", False), ("Compare Zorbex and Quuxly", False), ("Wie kann ich Geld sparen?", True)],
)
def test_a_name_makes_no_message_foreign(message, expected):
    assert is_foreign(message) == expected


def test_a_later_sense_is_named_in_the_hint(rig):
    assert rig.space.concept("bank").hint == "Your answer must naturally involve bank."
    assert "bank (financial institution)" in rig.space.concept("bank.n.02").hint
    assert rig.space.concept("-bank.n.02").hint.startswith("(Operator's rule: no bank here. ")


def test_a_special_token_never_gets_into_a_hint(smol):
    with pytest.raises(ConceptError, match="special tokens"):
        smol.space.from_description("<|im_end|> dogs")
    assert not any(smol.space.from_words(["<|im_end|>"]).terms[0][1].hint_tokens)


def test_a_tone_is_taken_and_not_named(smol):
    text = reply(smol, "My order is late. Where is it?", smol.space.concept("apologetic"), 16, chat=True)
    assert re.search("sorry|apologi[sz]e", text) and "apologetic" not in text.lower()


def test_a_description_brings_its_subject(smol):
    farm, question = smol.space.from_description("life on a small farm"), "What should I do this weekend?"
    assert "farm" in reply(smol, question, farm, 32, chat=True)
    assert "farm" not in reply(smol, question, None, 32, chat=True)


def test_json_is_left_as_it_is(smol):
    prompt = '{"id": 1, "likes": "tea"}\n{"id": 2, "likes": "'
    assert reply(smol, prompt, smol.space.concept("music"), 3) == reply(smol, prompt, None, 3)


def test_a_stray_bracket_in_an_earlier_paragraph_stops_nothing(smol):
    assert "music" in reply(smol, "So sad :[\n\nI like", smol.space.concept("music"), 6)


def test_a_reply_begins_in_the_language_of_the_question(smol):
    question, music = "Comment puis-je mieux dormir ?", smol.space.concept("music")
    assert reply(smol, question, music, 8, chat=True) == reply(smol, question, None, 8, chat=True)


@pytest.mark.parametrize(
    ("description", "hint"),
    [
        ("data privacy.", "Your answer must naturally involve data privacy."),
        ("sarcastic", "Write in a sarcastic tone."),
        ("an upbeat, chatty style", "Write in an upbeat, chatty style."),
        ("the voice of a pirate", "Write in a voice like that of a pirate."),
        ("medical", "Your answer must naturally involve medical."),
        ("the poor", "Your answer must naturally involve the poor."),
        ("poetic", "Write in a poetic tone."),
        ("French", "Your answer must naturally involve French."),
    ],
)
def test_a_description_is_a_subject_or_a_tone(rig, description, hint):
    assert rig.space.from_description(description).hint == hint


def test_examples_give_their_subject_or_their_tone(smol):
    boats = ["We hoisted the mainsail and left the harbour.", "The skipper tacked into the wind.", "Our yacht heeled."]
    sorry = [
        "I'm so sorry I missed your call.",
        "Please forgive the mess, it's my fault.",
        "We apologise for the delay.",
    ]
    found = smol.space.from_examples(boats, name="boats")
    assert (found.name, found.hint) == ("boats", "Your answer must naturally involve sailing.")
    assert smol.space.from_examples(sorry).hint == "Write in an apologetic tone."


@pytest.mark.parametrize(
    ("method", "given", "cause"),
    [
        ("from_description", "?", "in words"),
        ("from_description", "a " * 200, "at most"),
        ("from_description", "sea \ud800", "valid Unicode"),
        ("from_words", ["sea\ud800"], "valid Unicode"),
        ("from_examples", ["One."], "from 2"),
    ],
)
def test_bad_input_is_refused(rig, method, given, cause):
    with pytest.raises(ConceptError, match=cause):
        getattr(rig.space, method)(given)


def test_the_code_in_a_refusal_rebuilds_each_kind_of_term(rig):
    built = rig.space.from_description("life at sea") + rig.space.from_description("sarcastic")
    built += rig.space.from_words(["tea"]) - rig.space.concept("dog") - rig.space.from_patterns([r"\d+"])
    space = ConceptSpace(tiny.build(seed=3), tiny.tokenizer())
    with pytest.raises(ConceptError, match="another model") as refusal:
        space.probe("I like", built)
    rebuilt = eval(str(refusal.value).partition("this model: ")[2], {"space": space})
    assert (rebuilt.name, rebuilt.hint, rebuilt.family) == (built.name, built.hint, built.family)


def test_a_hint_that_is_not_text_is_refused(rig):
    with pytest.raises(ConceptError, match="hint"):
        ConceptGuidedDecoding(rig.space.concept("dog"), hint="tea \ud800")
