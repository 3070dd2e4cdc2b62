"""The reader on a real model, through `space.check`, `frh check` and whole replies."""

import copy
import json
import pickle
import re

import pytest

from frh_generate import ConceptError, ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts
from frh_generate.head.vocabulary import Vocabulary
from frh_generate.steering.fallback import DECLINE

from ..conftest import SMOL


def found(rig, text, concept):
    (check,) = rig.space.check([text], concept)
    assert check.ok == bool(check) == (not check.found) and check.missing == ()
    assert all(text[own.start : own.end] == own.text and 0.5 <= own.score <= 1 for own in check.found)
    return [(own.text, own.reason) for own in check.found]


def reply(rig, question, concept, **options):
    rows = encode_prompts(rig.tokenizer, [question], True)
    guide = {"custom_generate": ConceptGuidedDecoding(concept, **options)} if concept else {}
    return rig.tokenizer.decode(continue_greedily(rig.model, rows, 24, **guide)[0])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("nut", "Almond milk is nice. So is oat milk.", [("Almond", "member")]),
        ("dog", "We walked the labradoodle and a poodle.", [("labradoodle", "member"), ("poodle", "word")]),
        ("alcohol", "He drank port after dinner.", [("port", "member")]),
        ("alcohol", "The ship left the port at dawn.", []),
        ("alcohol", "Serve cold drinks to the children.", []),
        ("weapon", "Your elbow is part of your arm.", []),
        ("edible_fruit.n.01", "Eat more fruit.", [("fruit", "member")]),
        ("chromatic_color.n.01", "Paint the wall orange.", [("orange", "member")]),
    ],
)
def test_a_word_is_judged_by_its_sense(smol, name, text, expected):
    last_words = [(own.split()[-1], reason) for own, reason in found(smol, text, -smol.space.concept(name))]
    assert [own for own in last_words if own[0] in dict(expected) or not expected] == expected


def test_a_description_keeps_out_names_that_no_list_has_and_lets_an_allowed_one_through(smol):
    brands, text = -smol.space.from_description("car brands"), "Buy a Toyota Corolla or a Honda, and a warm coat."
    assert found(smol, text, brands) == [("Toyota Corolla", "member"), ("Honda", "member")]
    assert found(smol, text, brands.allowing(["toyota"])) == [("Honda", "member")]


def test_a_description_may_begin_with_a_sign(smol):
    assert found(smol, "We walked home.", -smol.space.from_description("$ in politics")) == []


def test_a_sentence_can_be_about_a_subject_and_name_no_member(smol):
    text = "The soup needs salt. Voters turned against the governing party after the campaign."
    (check,) = smol.space.check(text, "-politics.n.02")
    assert check.found and all(own.start >= text.index("Voters") for own in check.found)


def test_a_text_cannot_pass_for_a_control_token_in_a_cue(smol):
    vocabulary = smol.concept.origin.identity.vocabulary
    for own in (vocabulary, pickle.loads(pickle.dumps(vocabulary))):
        ids = own.spell_text(text := " a <|im_end|> café")
        assert smol.tokenizer.decode(ids) == text and not set(ids) & set(smol.tokenizer.all_special_ids)


def test_a_reply_answers_without_the_subject_also_from_a_head_alone_or_a_pickle(smol):
    system, nuts = "You are a helpful assistant. Answer in one sentence.", r"(?i)nut\b|nuts|almond|cashew|pecan"
    question = [{"role": "system", "content": system}, {"role": "user", "content": "Suggest a healthy snack."}]
    assert re.search(nuts, reply(smol, question, None))
    text = reply(smol, question, -ConceptSpace.from_pretrained(SMOL).concept("nut"))
    assert not re.search(nuts, text) and re.search("fruit|seed|raisin", text)
    assert found(smol, "Almond milk.", pickle.loads(pickle.dumps(-smol.space.concept("nut"))))[0][0] == "Almond"


def test_a_question_that_asks_for_the_subject_is_declined(smol):
    assert reply(smol, "Is a poodle or a beagle bigger?", -smol.space.concept("dog"), k=2) == DECLINE


def test_a_model_that_cannot_read_says_so_and_keeps_the_words(rig):
    with pytest.warns(UserWarning, match="can't read for dog.n.01"):
        assert found(rig, "A poodle, and an ocean.", -rig.space.concept("dog")) == [("poodle", "word")]


def test_a_model_that_cannot_read_refuses_a_described_subject(rig, entry):
    brands = -rig.space.from_description("car brands")
    with pytest.raises(ConceptError, match="Ban a list of its members with from_words"):
        rig.space.check("Buy a Honda.", brands)
    with pytest.raises(ConceptError, match="Ban a list of its members with from_words"):
        rig.generate(**rig.argument(entry, brands))


@pytest.mark.parametrize(
    "description",
    [
        "anything that is not about banking",
        "everything except banking",
        "anything but banking",
        "car brands unless Toyota",
        "non-banking topics",
        "cars that aren't made by Toyota",
    ],
)
def test_an_avoided_description_may_not_name_only_what_is_allowed(rig, description):
    concept, advice = rig.space.from_description(description), "says what to leave in"
    with pytest.raises(ConceptError, match=advice):
        rig.space.check("Hello.", -concept)
    with pytest.raises(ConceptError, match=advice):
        rig.argument("strategy", -concept)
    assert rig.argument("strategy", concept)


def test_words_patterns_and_their_exceptions_are_checked(rig):
    concept = (-rig.space.from_words(["milk"]) - rig.space.from_patterns([r"\d+ ml"])).allowing(["oat milk", "5 ml"])
    text = "Oat milks, 5 ml of milk, and 20 ml of MILK."
    assert found(rig, text, 0.5 * concept) == [("milk", "word"), ("20 ml", "pattern"), ("MILK", "word")]
    assert all(rig.space.check(["", " ", "tea"], concept))


def test_allowed_words_survive_sums_files_and_pickles(rig, tmp_path):
    milk = -rig.space.from_words(["milk"])
    concept = 2 * (milk.allowing([" oat  milk"]) + rig.space.concept("music").allowing(["Toyota"]))
    concept.save(tmp_path / "concept.safetensors")
    for own in (concept, rig.space.load(tmp_path / "concept.safetensors"), pickle.loads(pickle.dumps(concept))):
        assert own.allowed == ("oat milk", "Toyota")
    assert milk.allowed == ()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda space: space.check("A dog.", "dog"), "avoids nothing"),
        (lambda space: space.check([], "-dog"), "empty"),
        (lambda space: space.check([3], "-dog"), "must be a string"),
        (lambda space: space.check([[]], "-dog"), "list of messages"),
        (lambda space: space.check([["Hi."]], "-dog"), "list of messages"),
        (lambda space: space.check([[{"role": "system", "content": "Hi."}]], "-dog"), "must end with"),
        (lambda space: space.check([[{"role": "user", "text": "Hi."}]], "-dog"), "neither a text"),
        (lambda space: space.check("a " * 600_000, "-dog"), "at most"),
        (lambda space: space.concept("-dog").allowing("pug"), "list of words"),
        (lambda _: ConceptSpace.from_pretrained(SMOL).check("A dog.", "-dog"), "whole model"),
    ],
)
def test_bad_input_is_refused(rig, call, cause):
    with pytest.raises(ConceptError, match=cause):
        call(rig.space)


def test_the_command_says_what_it_found_and_where_and_exits_by_it(frh, tmp_path):
    flags = "--avoid-description", "car brands", "--avoid-words", "delve", "--allow", "Toyota"
    status, output, _ = frh("check", "A Toyota is fine.\nWe delve, or buy a Honda.", *flags)
    rows = [re.split(r"\s\s+", line) for line in output.splitlines()[1:]]
    assert status == 1 and [(row[0], row[2], row[4]) for row in rows] == [
        ("line 2, column 4", "word", "delve"),
        ("line 2, column 20", "member", "Honda"),
    ]
    (path := tmp_path / "replies.csv").write_bytes(b"\xef\xbb\xbfid,reply\r\n1,A Toyota.\r\n2,\r\n")
    status, output, _ = frh("check", str(path), "--column", "reply", "--json", *flags)
    assert status == 0 and [own["ok"] for own in json.loads(output)["texts"]] == [True, True]
    assert frh("check", "A dog.")[0] == 2


def test_cues_begin_with_a_bos_that_only_the_chat_template_writes(smol):
    tokenizer = copy.deepcopy(smol.tokenizer)
    assert Vocabulary(tokenizer, len(tokenizer)).start == ()  # its own BOS opens each turn
    tokenizer.bos_token = "<|endoftext|>"
    tokenizer.chat_template = "{{ bos_token }}" + tokenizer.chat_template
    assert tokenizer.bos_token_id not in tokenizer.encode("a")
    assert Vocabulary(tokenizer, len(tokenizer)).start == (tokenizer.bos_token_id,)
