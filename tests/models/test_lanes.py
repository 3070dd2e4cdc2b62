"""Lanes against cache-free passes, whatever is done to them and in whatever order."""

import random

import pytest
import torch
from transformers import MaxLengthCriteria

from frh_generate import ConceptError
from frh_generate.backends.hf.lanes import layout, rows, siblings
from frh_generate.backends.hf.lanes.choice import lanes_for
from frh_generate.backends.hf.model.prompt import Prompt

from .. import tiny
from ..rig import Rig

PROMPTS = [[11, 12, 13, 14, 15, 16, 17, 18, 19], [21, 22, 23], [31, 32, 33, 34]]


class Walk:
    """Does random things to lanes, and the same to plain lists."""

    def __init__(self, model, seed, prompts=PROMPTS, embeds=False):
        self.model, self.random, prompt = model, random.Random(seed), Prompt.of(prompts, "cpu")
        if embeds:
            prompt = Prompt(model.get_input_embeddings()(prompt.content), prompt.mask)
        self.lanes, self.embeds = lanes_for(model, prompt), embeds
        self.texts = {lane: list(own) for lane, own in zip(self.lanes.begin(), prompts, strict=True)}

    def true(self, text):
        seen = []
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, args: seen.append(args[0])):
            logits = self.model(torch.tensor([text]), use_cache=False).logits
        return seen[0][0], logits[0, -1]

    def tokens(self, most):
        return [self.random.randrange(3, 390) for _ in range(self.random.randint(1, most))]

    def some(self):
        return self.random.sample(list(self.texts), self.random.randint(1, len(self.texts)))

    def check(self, lanes):
        states, logits = zip(*(self.true(self.texts[lane]) for lane in lanes), strict=True)
        close = dict(atol=5e-4, rtol=1e-3)
        torch.testing.assert_close(self.lanes.logits(lanes), torch.stack(logits), **close)
        torch.testing.assert_close(self.lanes.states(lanes), torch.stack([own[-1] for own in states]), **close)

    def feed(self):
        lanes, most = self.some(), self.random.choice([1, 1, 3, 12])
        for lane in lanes:
            if len(lane) < 60:
                self.texts[lane] += (tokens := self.tokens(most))
                lane.feed(tokens)
        if self.random.random() < 0.8:
            self.check(lanes)

    def fork_and_keep(self):
        lane = self.random.choice(list(self.texts))
        forks = lane.fork(3)
        self.texts |= {fork: list(self.texts[lane]) for fork in forks}
        for _ in range(self.random.randint(1, 3)):
            for fork in forks:
                self.texts[fork] += (tokens := self.tokens(1))
                fork.feed(tokens)
            self.check(forks)
        winner = self.random.choice(forks)
        self.texts[lane] = self.texts[winner]
        lane.keep(winner)
        self.texts = {other: text for other, text in self.texts.items() if other not in forks}

    def rewind(self):
        for lane in (lanes := self.some()):
            count = self.random.randint(0, min(len(lane) - lane.start, self.random.choice([2, 60])))
            del self.texts[lane][len(lane) - count :]
            lane.rewind(count)
        if self.random.random() < 0.5:
            self.check(lanes)

    def cue(self):
        cues = {lane: self.tokens(10) for lane in self.some()}
        for (lane, cue), states in zip(cues.items(), self.lanes.cue(list(cues), list(cues.values())), strict=True):
            torch.testing.assert_close(states, self.true(self.texts[lane] + cue)[0][-len(cue) :], atol=5e-4, rtol=1e-3)

    def another_prompt(self):
        if len(self.texts) < 5 and not self.embeds:
            lane = self.random.choice(list(self.texts))
            text, place = self.texts[lane], self.random.choice([0, lane.start - 1])
            prompt = text[:place] + self.tokens(4) + text[place : lane.start]
            self.texts[lane.under(prompt)] = prompt + text[lane.start :]

    def run(self, steps):
        actions = [self.feed] * 4 + [self.rewind] * 2 + [self.fork_and_keep, self.cue, self.another_prompt]
        for _ in range(steps):
            self.random.choice(actions)()
        self.check(list(self.texts))


@pytest.mark.parametrize("family", tiny.FAMILIES)
@torch.no_grad()
def test_any_order_of_feeding_forking_keeping_and_rewinding_is_exact(family, monkeypatch):
    """The first mixes padding into its state, and the second takes its frequencies from a batch's longest row."""
    monkeypatch.setattr(layout, "MARGIN", 4)
    prompts = [PROMPTS[0], PROMPTS[0][::-1]] if family in ("recurrent_gemma", "phi3_longrope") else PROMPTS
    Walk(tiny.build(family), family, prompts).run(24)


@pytest.mark.parametrize("family", ["llama", "gemma3", "lfm2"])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_long_walks_in_small_chunks_and_from_embeddings(family, seed, monkeypatch):
    monkeypatch.setattr(siblings, "_CHUNK", 5)
    monkeypatch.setattr(rows, "_FAR", 6)
    Walk(tiny.build(family), seed, embeds=seed == 2).run(50)


@torch.no_grad()
def test_slots_are_used_again_so_that_a_window_needs_no_more_than_its_margin():
    lanes = lanes_for(tiny.build("mistral", max_position_embeddings=512), Prompt.of(PROMPTS, "cpu"))
    texts = lanes.begin()
    for token in range(5, 305):
        forks = [lane.fork(1)[0].feed([token]) for lane in texts]
        lanes.states([*forks, *(lane.fork(1)[0].feed([token + 1]) for lane in texts)])
        texts = [lane.keep(fork) for lane, fork in zip(texts, forks, strict=True)]
    assert lanes._cache.tracks[0].visible == 128


@pytest.mark.parametrize("family", ["llama", "lfm2"])
@torch.no_grad()
def test_going_back_a_little_and_a_cue_cost_the_lane_no_pass(family, watching_hooks):
    model, passes = tiny.build(family), []
    model.model.layers[0].register_forward_pre_hook(lambda _, args: passes.append(args[0].shape[1]))
    lanes = lanes_for(model, Prompt.of(PROMPTS[:1], "cpu"))
    (lane,) = lanes.begin()
    logits = [lanes.logits([lane.feed([token])]) for token in range(50, 56)]
    lanes.cue([lane], [[7, 8]])
    passes.clear()
    assert torch.equal(lanes.logits([lane]), logits[-1]) and torch.equal(lanes.logits([lane.rewind(3)]), logits[-4])
    assert not passes


@pytest.mark.parametrize("cache", [None, "static"])
@pytest.mark.parametrize(("family", "window"), [("llama", None), ("mistral", 64), ("mistral", 5)])
@torch.no_grad()
def test_the_returned_cache_has_no_trace_of_the_hint_or_of_what_was_taken_back(family, window, cache):
    rig = Rig(tiny.build(family, sliding_window=window))
    inputs, options = rig.inputs(), dict(max_new_tokens=9, return_dict_in_generate=True, cache_implementation=cache)
    hinted = rig.generate(**rig.argument("strategy", hint="the sea"))
    guide = rig.concept - rig.space.from_patterns([r"[a-m]"])
    output = rig.model.generate(**inputs, **options, **rig.argument("strategy", guide, hint="the sea"))
    assert output.sequences[:, -9:-1].tolist() != hinted
    for row, mask in enumerate(inputs.attention_mask):
        true = rig.model(output.sequences[row, None, int((1 - mask).sum()) : -1]).past_key_values
        for found, expected in zip(output.past_key_values.layers, true.layers, strict=True):
            own = tuple(part[row, None, :, -expected.keys.shape[2] :] for part in (found.keys, found.values))
            torch.testing.assert_close(own, (expected.keys, expected.values), atol=1e-4, rtol=0)
            assert found.get_seq_length() == output.sequences.shape[1] - 1


@pytest.mark.filterwarnings("ignore:.*max_length", "ignore:.*without its hint")
@pytest.mark.parametrize(("family", "limit"), [("mistral", "sliding_window"), ("gpt2", "max_position_embeddings")])
def test_a_length_criterion_of_ones_own_sets_the_limit(family, limit, entry):
    rig = Rig(tiny.build(family, **{limit: 48}))
    ids, guide = rig.inputs(["I like"]).input_ids, rig.argument(entry, hint="the sea")
    length = 48 if family == "gpt2" else 70
    found = rig.model.generate(ids, stopping_criteria=[MaxLengthCriteria(length)], **guide)
    assert found.tolist() == rig.model.generate(ids, max_length=length, **guide).tolist()


@pytest.mark.parametrize("family", ["gpt2", "gpt_neo"])
def test_a_lane_beyond_the_table_of_positions_is_refused(family):
    lanes = lanes_for(tiny.build(family, max_position_embeddings=10), Prompt.of(PROMPTS, "cpu"))
    with pytest.raises(ConceptError, match="context of 10"):
        lanes.logits([lane.feed([5, 6]) for lane in lanes.begin()])


def test_the_first_look_may_come_when_the_context_is_full(entry):
    rig = Rig(tiny.build("gpt2", max_position_embeddings=2))
    guide = rig.argument(entry, -rig.space.from_words(["tea"]), hint=False)
    assert len(rig.generate([" tea and"], 1, **guide)[0]) == 1
