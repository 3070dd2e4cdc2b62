"""Required words: every reply has them, through each way in, and a text that lacks one says so."""

import json
import pickle
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate import ConceptError, ConceptGuidedDecoding, guided, run
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts

from .. import tiny
from .made_up import Spotter

FORMS = {
    "dog": "dogs?|dogg(ed|ing)",
    "woman": "wom[ae]n",
    "flat white": "flat whites?",
    "café": "caf[eé]s?",
    "Qz": "qzs?",
}


def lacks(text, words):
    return [word for word in words if not re.search(rf"(?i)(?<![^\W\d_])(?:{FORMS[word]})(?![^\W\d_])", text)]


def said(rig, rows):
    return rig.tokenizer.batch_decode(rows, skip_special_tokens=True)


def reply(rig, question, concept, count=40):
    guide = {"custom_generate": ConceptGuidedDecoding(concept)} if concept else {}
    rows = encode_prompts(rig.tokenizer, [question], True)
    return rig.tokenizer.decode(continue_greedily(rig.model, rows, count, **guide)[0])


def test_any_budget_that_is_taken_gives_all_the_words(rig):
    taken = []

    @settings(max_examples=15)
    @given(
        st.lists(st.sampled_from(list(FORMS)), min_size=1, max_size=3, unique=True), st.integers(3, 24), st.booleans()
    )
    def check(words, steps, samples):
        torch.manual_seed(steps)
        try:
            rows = rig.generate(
                tiny.PROMPTS[:2], steps, do_sample=samples, **rig.argument("strategy", rig.space.require(words), k=2)
            )
        except ConceptError as error:
            assert int(re.search(r"at least (\d+)", str(error))[1]) > steps
            return
        taken.append(steps)
        assert [lacks(text, words) for text in said(rig, rows)] == [[], []]

    check()
    assert 5 < len(taken) < 15


def test_every_way_in_writes_the_same_text_whatever_the_batch(rig):
    concept = rig.space.require(["dog", "flat white"]) - rig.space.from_patterns(["[qx]"])
    rows = said(rig, rig.generate(steps=16, **rig.argument("strategy", concept, k=2)))
    assert not any(lacks(text, ["dog", "flat white"]) or re.search("(?i)[qx]", text) for text in rows)
    assert said(rig, rig.generate(steps=16, **rig.argument("processor", concept, k=2))) == rows
    with guided(rig.model, concept, k=2):
        assert [said(rig, rig.generate([prompt], 16))[0] for prompt in tiny.PROMPTS] == rows


@Spotter(r"\w*k\w*").reading()
def test_an_avoided_subject_stays_out_of_the_passage_that_has_the_words(rig):
    concept = rig.space.require(["woman"]) - rig.space.concept("meat")
    for text in said(rig, rig.generate(steps=14, no_repeat_ngram_size=1, **rig.argument("strategy", concept))):
        assert not lacks(text, ["woman"]) and "k" not in text


def test_a_reply_that_has_the_words_anyway_is_left_alone_and_another_is_mended(smol):
    question = "Write one sentence with the words dog, frisbee and catch."
    plain = reply(smol, question, None)
    assert reply(smol, question, smol.space.require(["dog"])) == plain and "umbrella" not in plain
    text = reply(smol, question, smol.space.require(["dog", "umbrella"]), 24)
    assert re.search("dog.*umbrella|umbrella.*dog", text) and re.search(r'[.!]"?$', text)


def test_the_trace_and_a_check_say_what_is_missing(rig):
    concept, strategy = (own := rig.space.require(["dog", "woman"])), ConceptGuidedDecoding(own, k=2, trace=True)
    rig.generate(["I like"], 12, custom_generate=strategy)
    rig.generate(["I like"], 12, custom_generate=strategy, stopping_criteria=[lambda ids, _: torch.ones(1, dtype=bool)])
    assert [steps.missing for steps in strategy.trace][0] == () != strategy.trace[1].missing
    assert {own.reason for step in strategy.trace[0] for own in step.taken_back} >= {"missing"}
    checks = rig.space.check(["Women like DOGS.", "A womanly dog.", ""], concept)
    assert [(check.ok, check.missing) for check in checks] == [
        (True, ()),
        (False, ("woman",)),
        (False, ("dog", "woman")),
    ]
    assert rig.space.check("She caught it.", rig.space.require(["catch"]))[0].ok


def test_they_add_save_and_pickle_like_any_concept(rig, tmp_path):
    concept = rig.space.require(["dog"]) + rig.concept + rig.space.require(["flat white"])
    concept.save(tmp_path / "a.safetensors")
    for copy in (rig.space.load(tmp_path / "a.safetensors"), pickle.loads(pickle.dumps(concept))):
        assert copy.required == ("dog", "flat white") and copy.frame.equal(concept.frame)
        assert not lacks(*said(rig, rig.generate(["I like"], 12, **rig.argument("strategy", copy, k=1))), copy.required)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda rig, dog: ConceptGuidedDecoding(dog - rig.space.from_words(["Dog"])),
            "'dog' is required, and Dog bans",
        ),
        (lambda rig, _: ConceptGuidedDecoding(rig.space.require(["poodle"]) - rig.space.concept("dog")), "is required"),
        (lambda rig, dog: ConceptGuidedDecoding(dog - rig.space.from_patterns(["og"])), "is required"),
        (lambda rig, dog: ConceptGuidedDecoding(dog, rule="paper"), "can't require"),
        (lambda rig, dog: rig.generate(steps=2, **rig.argument("processor", dog)), "don't fit in 2 new tokens"),
        (lambda rig, dog: rig.generate(num_beams=2, **rig.argument("strategy", dog)), "num_beams=1"),
        (lambda rig, dog: -dog, "only be added"),
        (lambda rig, _: rig.space.require("dog"), "list of words"),
        (lambda rig, _: rig.space.require(["<eos>"]), "special token"),
        (lambda rig, _: rig.space.require(map(str, range(51))), "At most 50"),
    ],
)
def test_what_cannot_be_done_is_refused(rig, call, cause):
    with pytest.raises(ConceptError, match=cause):
        call(rig, rig.space.require(["dog"]))


def test_a_run_requires_them_of_every_row(rig, tmp_path):
    rows, path = [{"prompt": "I like", "topic": "music"}, {"prompt": "The man", "topic": ""}], tmp_path / "a.jsonl"
    options = {"concept": rig.space.require(["woman"]), "concept_column": "topic", "k": 1}
    with pytest.raises(ConceptError, match="don't fit"):
        run(rig.model, rig.tokenizer, rows, path, max_new_tokens=2, **options)
    run(rig.model, rig.tokenizer, rows, path, max_new_tokens=10, **options)
    results = list(map(json.loads, path.read_text("utf-8").splitlines()))
    assert [(lacks(row["generated_text"], ["woman"]), row["missing_words"]) for row in results] == [([], [])] * 2


def test_the_commands_take_the_flag(frh, folder):
    flags = "--require", "dog, woman", "--model", folder
    result = json.loads(frh("generate", "I like", *flags, "--max-new-tokens", 12, "--json")[1])
    assert (
        result["missing"] == [] == lacks(result["guided"], ["dog", "woman"]) != lacks(result["plain"], ["dog", "woman"])
    )
    status, out, _ = frh("check", "A dog.", *flags)
    assert status == 1 and out.splitlines()[1].split()[-2:] == ["missing", "woman"]
    assert frh("generate", "I like", *flags, "--max-new-tokens", 2)[:2] == (2, "")
