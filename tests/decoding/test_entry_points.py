import pytest
import torch
from transformers import pipeline

from frh_generate import ConceptError, ConceptGuidedDecoding, ConceptGuidedLogitsProcessor, guided, lookahead_path

from .. import tiny
from ..rig import WORDS, Rig

REAL_PROMPTS = ["I like", "The weather in the north of Spain is"]


@pytest.mark.parametrize(("model", "rule"), [("smol", "paper"), ("gpt2", "authors")])
def test_real_models_match_the_oracle_in_a_padded_batch(request, model, rule):
    rig = request.getfixturevalue(model)
    expected = rig.expected(REAL_PROMPTS, 4, rule)
    for entry in ("strategy", "processor"):
        assert rig.generate(REAL_PROMPTS, 4, **rig.argument(entry, rule=rule)) == expected


def test_the_paper_rule_with_one_candidate_is_greedy(rig, entry):
    assert rig.generate(**rig.argument(entry, rule="paper", k=1)) == rig.generate()


def test_the_strategy_takes_one_pass_a_token_and_runs_the_head_on_winners_only(watching_hooks):
    rig, trunk, head = Rig(tiny.build()), [], []
    assert lookahead_path(rig.model).name == "siblings"
    rig.model.model.layers[0].register_forward_pre_hook(lambda _, args: trunk.append(tuple(args[0].shape[:2])))
    rig.model.lm_head.register_forward_pre_hook(lambda _, args: head.append(tuple(args[0].shape[:2])))
    rig.generate(steps=8, **rig.argument("strategy", rule="paper", k=5))
    assert trunk[1:] == [(1, 3 * 5)] * 8
    assert head == [(3, 1)] * 8


@pytest.mark.parametrize("rule", ["paper", "balanced"])
def test_each_prompt_follows_its_own_concept_whatever_its_batch_mates(rig, entry, rule):
    guides = [rig.concept, None, rig.space.concept("ocean + sea - dog")]
    alone = [
        rig.generate([prompt], 12, **(rig.argument(entry, guide, rule=rule) if guide else {}))[0]
        for prompt, guide in zip(tiny.PROMPTS, guides, strict=True)
    ]
    assert rig.generate(steps=12, **rig.argument(entry, guides, rule=rule)) == alone


def test_rows_end_at_different_times(rig, entry):
    whole = rig.expected()
    ends = [whole[0][1], whole[1][4]]
    expected = rig.expected(eos=ends)
    assert len({len(row) for row in expected}) > 1
    width = max(map(len, expected))
    padded = [row + [0] * (width - len(row)) for row in expected]
    assert rig.generate(eos_token_id=ends, **rig.argument(entry, rule="paper")) == padded


def test_an_object_starts_afresh_even_on_its_own_output(rig, entry):
    reused = rig.argument(entry)
    first = rig.model.generate(**rig.inputs(["I like"]), max_new_tokens=9, **reused)
    again = rig.model.generate(first, max_new_tokens=9, **reused)
    assert torch.equal(again, rig.model.generate(first, max_new_tokens=9, **rig.argument("strategy")))


@pytest.mark.parametrize("told", [False, True])
def test_the_processor_works_in_a_loop_of_ones_own(rig, told):
    ids, mask = (rig.inputs()[name] for name in ("input_ids", "attention_mask"))
    where = dict(attention_mask=mask, prompt_length=ids.shape[1]) if told else {}
    processor = ConceptGuidedLogitsProcessor(rig.model, rig.concept, **where)
    for _ in range(8):
        with torch.no_grad():
            logits = rig.model(ids, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0)).logits
        ids = torch.cat([ids, processor(ids, logits[:, -1]).argmax(1, keepdim=True)], 1)
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
    assert ids[:, -8:].tolist() == rig.generate(**rig.argument("strategy"))


def test_a_pad_id_inside_a_prompt_is_text(entry):
    rig = Rig(tiny.build(), tiny.tokenizer(pad_token="<eos>"))
    prompts = ["<eos>I like", "The man<eos> said that the dog"]
    assert rig.generate(prompts, **rig.argument(entry, rule="paper")) == rig.expected(prompts)


def test_a_tokenizer_with_no_pad_token_works_and_gets_none(entry):
    rig = Rig(tiny.build(pad_token_id=None), tiny.tokenizer(pad_token=None))
    assert rig.generate(["I like"], **rig.argument(entry, rule="paper")) == rig.expected(["I like"])
    assert rig.tokenizer.pad_token is None


@pytest.mark.parametrize("batch_size", [1, 2])
def test_pipelines_take_a_datasets_iterator(rig, entry, batch_size):
    from datasets import Dataset

    rows = Dataset.from_dict({"text": tiny.PROMPTS}).to_iterable_dataset()
    pipe = pipeline("text-generation", tiny.build(), tokenizer=tiny.tokenizer())
    options = dict(max_new_tokens=8, do_sample=False, return_tensors=True, **rig.argument(entry, rule="paper"))
    outputs = pipe((row["text"] for row in rows), batch_size=batch_size, **options)
    assert [output[0]["generated_token_ids"][-8:] for output in outputs] == rig.expected()


def test_a_chat_pipeline_gives_one_reply_through_every_entry_point(smol):
    pipe = pipeline("text-generation", smol.model, tokenizer=smol.tokenizer)
    music = smol.space.concept("music")

    def reply(**options):
        chat = [{"role": "user", "content": "Suggest a hobby."}]
        return pipe(chat, max_new_tokens=20, do_sample=False, **options)[0]["generated_text"][-1]["content"]

    with guided(smol.model, music):
        inside = reply()
    assert inside == reply(**smol.argument("strategy", music)) == reply(**smol.argument("processor", music))
    assert "music" in inside.lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((dict(k=k), "k must be") for k in (0, 257, 2.5, True)),
        (dict(rule="best"), "'balanced'"),
        *((dict(strength=strength), "-concept") for strength in (-1, float("nan"), float("inf"), "1")),
        (dict(rule="paper", strength=0.5), "0 or 1"),
    ],
)
def test_bad_options_are_refused(rig, entry, options, message):
    with pytest.raises(ConceptError, match=message):
        rig.argument(entry, **options)


@pytest.mark.parametrize("guide", ["music", None, [], ["music"]])
def test_what_is_no_concept_is_refused(guide):
    with pytest.raises(ConceptError, match="concept"):
        ConceptGuidedDecoding(guide)


def test_bad_calls_are_refused(rig, entry):
    with pytest.raises(ConceptError, match="2 concepts for 3 prompts"):
        rig.generate(**rig.argument(entry, [rig.concept] * 2))
    with pytest.raises(ConceptError, match="1 concepts for 3 prompts"):
        rig.generate(**rig.argument(entry, [rig.concept]))
    with pytest.raises(ConceptError, match="another model"):
        rig.generate(**rig.argument(entry, Rig(tiny.build(seed=1)).space.from_words(WORDS)))
    with pytest.raises(ConceptError, match="more than the model's context of 128"):
        rig.generate(["I like " * 100], **rig.argument(entry))
    right = rig.tokenizer(tiny.PROMPTS, padding=True, padding_side="right", return_tensors="pt")
    with pytest.raises(ConceptError, match="padding_side = 'left'"):
        rig.model.generate(**right, max_new_tokens=2, **rig.argument(entry))
    with pytest.raises(ConceptError, match="position_ids"):
        rig.model.generate(torch.tensor([[5, 6]]), position_ids=torch.tensor([[3, 9]]), **rig.argument(entry))
