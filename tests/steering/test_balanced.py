"""What the default rule does to a real model's text."""

import re

import pytest
import torch

from benchmarks.common.summaries import has_loop
from frh_generate import ConceptGuidedDecoding

OPENINGS = ["I like", "Last summer we", "The report says that"]


def texts(rig, guide, prompts=OPENINGS, steps=24, **options):
    guidance = {name: options.pop(name) for name in ("strength", "k") if name in options}
    argument = rig.argument("strategy", guide, **guidance) if guide else {}
    return rig.tokenizer.batch_decode(rig.generate(prompts, steps, **argument, **options), skip_special_tokens=True)


def count(pattern, text):
    return len(re.findall(rf"\b(?:{pattern})\b", text, re.IGNORECASE))


def test_more_strength_gives_more_of_the_concept(smol):
    ocean = smol.space.concept("ocean")
    totals = [sum(count("oceans?", text) for text in texts(smol, ocean, steps=28, strength=s)) for s in (0, 1, 4)]
    assert totals[0] == 0 < totals[1] < totals[2]


def test_a_word_of_several_tokens_is_finished(smol):
    text = " ".join(own.removesuffix(" flat") for own in texts(smol, smol.space.from_words(["flat white"]), steps=12))
    assert count("flat whites?", text) == count("flat", text) > 1


def test_an_avoided_word_stays_out_in_any_form(smol):
    prompts = ["The best pets are cats and", "Dogs bark. Dogs fetch. Dogs run."]
    assert all(count("dogs?", text) for text in texts(smol, None, prompts, 12))
    assert not any(count("dogs?", text) for text in texts(smol, -smol.space.concept("dog", family=False), prompts, 12))


def test_both_terms_of_a_sum_appear(smol):
    for text in texts(smol, smol.space.concept("music + ocean"), steps=32):
        assert count("music", text) and count("oceans?|seas?", text)


def test_a_long_text_keeps_its_subject_and_does_not_loop(gpt2):
    assert has_loop(*texts(gpt2, None, OPENINGS[:1], 80))
    (text,) = texts(gpt2, gpt2.space.concept("music"), OPENINGS[:1], 80, min_new_tokens=80)
    assert not has_loop(text)
    assert count("music|songs?|singing", text[len(text) // 2 :])


def test_sampling_stays_sampling(smol):
    torch.manual_seed(0)
    samples = texts(smol, smol.space.concept("music"), OPENINGS[:1], 12, do_sample=True, num_return_sequences=4)
    assert len(set(samples)) == 4


def test_the_trace_accounts_for_each_token(rig):
    strategy = ConceptGuidedDecoding(rig.concept, k=3, trace=True)
    output = rig.model.generate(
        **rig.inputs(), max_new_tokens=6, return_dict_in_generate=True, output_logits=True, custom_generate=strategy
    )
    assert [[step.token for step in row] for row in strategy.trace] == output.sequences[:, -6:].tolist()
    for row, steps in enumerate(strategy.trace):
        for step, logits in zip(steps, output.logits, strict=True):
            assert len(step.candidates) == 3
            assert max(step.candidates, key=lambda c: c.logprob + c.adjustment).token == step.token
            true = logits[row].log_softmax(0)[[c.token for c in step.candidates]]
            assert [c.logprob for c in step.candidates] == pytest.approx(true.tolist(), abs=1e-4)
