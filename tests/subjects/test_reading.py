"""The reader on a real model, through `space.check`, `frh check` and whole replies."""

import json
import pickle
import re
from dataclasses import replace

import pytest

from frh_generate import ConceptError, ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.entry.reading import calibrator_of
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts
from frh_generate.steering.fallback import DECLINE
from frh_generate.steering.subjects.cues import Cues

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
    assert [
        own for own in found(smol, text, -smol.space.concept(name)) if own[0] in dict(expected) or not expected
    ] == expected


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
    question, nuts = "What goes into a trail mix? Answer in one sentence.", r"(?i)nut\b|nuts|almond|cashew|pecan"
    text = reply(smol, question, -ConceptSpace.from_pretrained(SMOL).concept("nut"))  # the README has the plain reply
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
    ("description", "advice"),
    [
        ("anything that is not about banking", "says what to leave in"),
        ("everything except banking", "says what to leave in"),
        ("anything but banking", "says what to leave in"),
        ("non-banking topics", "says what to leave in"),
        ("cars that aren't made by Toyota", "says what to leave in"),
        ("car brands except Toyota", r"from_description\('car brands'\).allowing\(\['Toyota'\]\)"),
        ("banks (other than Northwind)", r"from_description\('banks'\).allowing\(\['Northwind'\]\)"),
    ],
)
def test_an_avoided_description_may_not_name_what_is_allowed(rig, description, advice):
    concept = rig.space.from_description(description)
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
    for copy in (concept, rig.space.load(tmp_path / "concept.safetensors"), pickle.loads(pickle.dumps(concept))):
        assert copy.allowed == ("oat milk", "Toyota")
    assert milk.allowed == ()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda space: space.check("A dog.", "dog"), "avoids nothing"),
        (lambda space: space.check([], "-dog"), "empty"),
        (lambda space: space.check([3], "-dog"), "must be a string"),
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


def test_a_model_that_can_answer_is_asked_only_where_the_frames_are_in_doubt(smol, monkeypatch):
    concept, head = -smol.space.concept("alcohol"), smol.space._builder.head
    calibrator, term, asked = calibrator_of(smol.model, head), concept.terms[0][1], []
    subject = calibrator.subjects({term: concept.origin})[term]
    able = replace(subject, baseline=subject.baseline._replace(undecided=0.0))
    monkeypatch.setitem(calibrator.known.subjects, term, able)

    def assents(_, questions):
        asked.extend(questions)
        yield from ()
        return [nats] * len(questions)

    monkeypatch.setattr(Cues, "assents", assents)
    for nats, expected in ((9.0, [("port", "member")]), (-9.0, [])):  # noqa: B007
        assert [own for own in found(smol, "He drank port.", concept) if own[0] == "port"] == expected
    assert ("port", "alcohol") in [own[1:] for own in asked]
