"""Every caller learns what became of a reply."""

import json
import re

import pytest
import torch
from transformers import StopStringCriteria, pipeline

from frh_generate import ConceptError, guided, run

from .. import tiny
from ..rig import Rig, all_but

PROMPT = "I like"


def words_of(rig, tokens):
    return re.findall(r"[^\W\d_]+", rig.tokenizer.decode(tokens))


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"output_hidden_states": True}])
def test_each_row_has_one_outcome_in_order(rig, entry, options):
    def written(**guidance):
        torch.manual_seed(0)
        inputs = rig.inputs([PROMPT] * 5)
        output = rig.model.generate(**inputs, max_new_tokens=12, return_dict_in_generate=True, **options, **guidance)
        return output.sequences[:, inputs.input_ids.shape[1] :].tolist()

    plain, outcomes, space = written(), [], rig.space
    word = words_of(rig, plain[2])[1]
    guide = [None, -space.from_words(["zebra"]), -space.from_words([word]), 9 * rig.concept]
    guide.append(-space.from_patterns([all_but("No.")]))
    tokens = written(**rig.argument(entry, guide, fallback="No.", on_outcome=outcomes.append))
    assert [outcome.row for outcome in outcomes] == [0, 1, 2, 3, 4]
    assert [outcome.status for outcome in outcomes] == ["unchanged", "unchanged", "rewritten", "rewritten", "declined"]
    assert [new == old for new, old in zip(tokens, plain, strict=True)] == [True, True, False, False, False]
    assert outcomes[2].taken_back[0].found == word and not outcomes[3].taken_back


def test_a_reply_that_guidance_ends_after_it_has_said_something_is_cut(rig, entry):
    outcomes, concept = [], -rig.space.from_patterns([r"(?s)(?<=^.{9}.*)\S"])
    (tokens,) = rig.generate([PROMPT], 30, eos_token_id=1, **rig.argument(entry, concept, on_outcome=outcomes.append))
    assert words_of(rig, tokens[:-1]) and tokens[-1] == 1 and [outcome.status for outcome in outcomes] == ["cut"]


def test_what_follows_a_stop_string_is_no_part_of_the_outcome(smol, entry):
    outcomes, concept = [], smol.space.require(["harpsichord"])
    guide, stop = smol.argument(entry, concept, on_outcome=outcomes.append), StopStringCriteria(smol.tokenizer, [" "])
    (tokens,) = smol.generate([PROMPT], 20, stopping_criteria=[stop], **guide)
    assert len(tokens) == 1 and [outcome.missing for outcome in outcomes] == [("harpsichord",)]


@pytest.mark.parametrize("strength", [0, 9])
def test_a_pipeline_reports_each_of_its_prompts_through_each_entry_point(strength):
    rig, outcomes = Rig(tiny.build()), []
    pipe, options = pipeline("text-generation", rig.model, tokenizer=rig.tokenizer), {"max_new_tokens": 6}
    guidance = {"strength": strength, "on_outcome": outcomes.append}
    for entry in ("strategy", "processor"):
        pipe([PROMPT] * 3, batch_size=2, **options, **rig.argument(entry, **guidance))
    with guided(rig.model, rig.concept, **guidance):
        pipe([PROMPT] * 3, batch_size=2, **options)
    assert [outcome.row for outcome in outcomes] == [0, 1, 0] * 3
    assert {outcome.status for outcome in outcomes} == {"rewritten" if strength else "unchanged"}


def test_a_loop_of_ones_own_reports_when_its_block_ends(rig):
    outcomes, ids = [], rig.inputs([PROMPT]).input_ids
    concept = -rig.space.from_words(words_of(rig, rig.generate([PROMPT])[0])[1:])
    with rig.argument("processor", concept, on_outcome=outcomes.append)["logits_processor"][0] as processor:
        for _ in range(8):
            ids = torch.cat([ids, processor(ids, rig.model(ids).logits[:, -1]).argmax(1, keepdim=True)], 1)
        assert not outcomes
    assert [outcome.status for outcome in outcomes] == ["rewritten"]


def test_what_cannot_be_followed_is_refused(rig, entry):
    with pytest.raises(ConceptError, match="on_outcome must be a function"):
        rig.argument(entry, on_outcome=[])
    with pytest.raises(ConceptError, match="beam search"):
        rig.generate(num_beams=2, **rig.argument(entry, on_outcome=print))
    with pytest.raises(ConceptError, match="prompt_lookup_num_tokens"):
        rig.generate([PROMPT], 20, prompt_lookup_num_tokens=3, **rig.argument(entry, rig.space.require(["sun"])))


@pytest.mark.parametrize(
    ("prompt", "concept", "status", "reason"),
    [
        ("Tell me two facts about almonds.", lambda space: -space.concept("nut"), "declined", "content_filter"),
        ("List five steps to make tea.", lambda space: space.require(["tea"]), "cut", "length"),
        ("What is the capital of France?", lambda space: -space.concept("nut"), "unchanged", "stop"),
    ],
)
def test_a_run_records_each_outcome_and_counts_them(smol, tmp_path, prompt, concept, status, reason):
    path = tmp_path / "texts.jsonl"
    summary = run(smol.model, smol.tokenizer, [prompt], path, concept(smol.space), chat=True, max_new_tokens=30)
    row = json.loads(path.read_text("utf-8"))
    assert (row["guidance_outcome"], row["finish_reason"]) == (status, reason), row["generated_text"]
    assert summary.outcomes[status] == sum(summary.outcomes.values()) == 1
