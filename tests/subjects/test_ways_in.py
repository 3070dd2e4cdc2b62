"""Rewritten sentences through every way in, on tiny models and a reader whose verdicts are known."""

import re

import pytest
import torch
from transformers.generation import BaseStreamer

from frh_generate import ConceptGuidedDecoding, guided
from frh_generate.jobs.sampling import Sampling

from .. import tiny
from ..decoding.test_taking_back import Grammar
from ..rig import Rig
from ..steering.made_up import Spotter

STEPS = 14
MEMBER = r"[^\W\d_]*[mkt][^\W\d_]*"
PROMPTS = [f"{prompt}. " for prompt in tiny.PROMPTS]


@pytest.fixture(autouse=True)
def spotter():
    with Spotter(MEMBER).reading() as spotter:
        yield spotter


def members(rig, rows):
    return re.findall(MEMBER, " ".join(rig.tokenizer.batch_decode(rows, skip_special_tokens=True)))


def generate(rig, prompts=PROMPTS, **options):
    torch.manual_seed(3)
    options = {"suppress_tokens": [rig.tokenizer.pad_token_id], **options}  # padding would count as its one use
    return rig.generate(prompts, STEPS, **{"no_repeat_ngram_size": 1, **options})  # or a tiny model says one token


def said(rig, rows):
    return rig.tokenizer.batch_decode(rows, skip_special_tokens=True)


@pytest.mark.parametrize("family", ["llama", "gemma3", "qwen3_5", "mamba"])
def test_every_way_in_writes_the_same_clean_text_whatever_the_batch(family):
    rig = Rig(tiny.build(family))
    dog = -rig.space.concept("dog")
    rows = generate(rig, **rig.argument("strategy", dog))
    assert members(rig, generate(rig)) and not members(rig, rows) and any(said(rig, rows))
    assert generate(rig, **rig.argument("processor", dog)) == rows
    with guided(rig.model, dog):
        assert said(rig, [generate(rig, [prompt])[0] for prompt in PROMPTS]) == said(rig, rows)


@pytest.mark.parametrize(
    "options",
    [{"do_sample": True}, {"repetition_penalty": 2.0}, {"cache_implementation": "static"}, {"num_beams": 2}],
    ids=lambda options: next(iter(options)),
)
def test_no_member_is_written_under_an_option(rig, entry, options):
    rows = generate(rig, **rig.argument(entry, -rig.space.concept("dog")), **options)
    assert members(rig, generate(rig, **options)) and not members(rig, rows) and any(said(rig, rows))


@pytest.mark.parametrize("member", ["a", r"ax\w*"])
def test_rows_whose_sentences_end_at_different_steps_are_each_read(rig, spotter, member):
    spotter.pattern = re.compile(member)
    bias = [[[token], 4.0] for token in rig.tokenizer.encode("ax\n")]
    first, second = (
        generate(rig, **rig.argument(entry, -rig.space.concept("dog")), sequence_bias=bias)
        for entry in ("strategy", "processor")
    )
    words = re.findall(r"[^\W\d_]+", " ".join(said(rig, first)))
    assert first == second and words and not any(re.fullmatch(member, word) for word in words)


def test_a_stateful_processor_is_obeyed_and_sees_each_position_once(rig):
    grammar, strategy = Grammar(), ConceptGuidedDecoding(-rig.space.concept("dog"))
    rows = generate(rig, PROMPTS[:1], custom_generate=strategy, logits_processor=[grammar])
    assert grammar.lengths == list(range(grammar.lengths[0], grammar.lengths[0] + len(rows[0])))
    learned = [(n, token) for n, token in enumerate(rows[0], 1) if token not in rig.tokenizer.all_special_ids]
    assert len(learned) > 3 and all(token % 3 != n % 3 for n, token in learned)


def test_a_seeded_row_is_the_same_in_any_batch(rig):
    def sample(numbers):
        processors = Sampling(1.0, None, None, None).processors(7, numbers)
        guide = rig.argument("strategy", -rig.space.concept("dog"))
        return said(rig, generate(rig, [PROMPTS[n] for n in numbers], **guide, logits_processor=processors))

    together = sample(list(range(len(PROMPTS))))
    assert together == [sample([n])[0] for n in range(len(PROMPTS))] and any(together)


def test_sampling_with_nothing_to_avoid_is_unchanged_although_rows_wait_for_each_other(rig, entry, spotter):
    spotter.pattern = re.compile("(?!)")
    options = {
        "do_sample": True,
        "no_repeat_ngram_size": 0,
        "sequence_bias": [[[t], 4.0] for t in rig.tokenizer.encode("ax\n")],
    }
    plain = generate(rig, **options)
    assert any(re.search(r"[a-z]\n+\w", text) for text in said(rig, plain))
    assert generate(rig, **rig.argument(entry, -rig.space.concept("harpsichord")), **options) == plain


def test_a_stream_and_a_trace_have_only_what_was_kept(rig):
    class Kept(BaseStreamer):
        tokens = []

        def put(self, value):
            self.tokens += value.flatten().tolist()

        def end(self):
            pass

    strategy = ConceptGuidedDecoding(-rig.space.concept("dog"), trace=True)
    prompt = next(prompt for prompt in PROMPTS if members(rig, generate(rig, [prompt])))
    (row,) = generate(rig, [prompt], custom_generate=strategy, streamer=Kept())
    assert (
        Kept.tokens
        == rig.tokenizer.encode(prompt) + row
        == rig.tokenizer.encode(prompt) + [step.token for step in strategy.trace[0]]
    )
    taken = next(own for step in strategy.trace[0] for own in step.taken_back)
    assert taken.reason == "member" and re.fullmatch(MEMBER, taken.found)
