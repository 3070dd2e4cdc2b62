"""Lanes against cache-free passes, whatever is done to them and in whatever order."""

import random

import pytest
import torch
from transformers import MaxLengthCriteria

from frh_generate import ConceptError
from frh_generate.backends.hf.lanes import planning, rows
from frh_generate.backends.hf.lanes.choice import lanes_for
from frh_generate.backends.hf.model.prompt import Prompt
from frh_generate.steering.lanes import Lane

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
        self.texts = {lane: list(own) for lane, own in zip(map(Lane.fork, self.lanes.roots), prompts, strict=True)}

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
        self.lanes.read(lanes)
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
        forks = [lane.fork() for _ in range(3)]
        self.texts |= {fork: list(self.texts[lane]) for fork in forks}
        for _ in range(self.random.randint(1, 3)):
            for fork in forks:
                self.texts[fork] += (tokens := self.tokens(1))
                fork.feed(tokens)
            self.check(forks)
        winner = self.random.choice(forks)
        self.texts = {other: text for other, text in self.texts.items() if other not in {lane, *forks} - {winner}}

    def rewind(self):
        for lane in (lanes := self.some()):
            count = self.random.randint(0, min(len(lane) - lane.start, self.random.choice([2, 60])))
            del self.texts[lane][len(lane) - count :]
            lane.follow(self.texts[lane][lane.start :])
        if self.random.random() < 0.5:
            self.check(lanes)

    def cue(self):
        """A text and two that go on from it, all new to the model."""
        lane = self.random.choice(list(self.texts))
        shown = lane.fork().feed(sentence := self.tokens(10))
        cues = {
            shown.fork().feed(cue): [*self.texts[lane], *sentence, *cue] for cue in (self.tokens(3), self.tokens(3))
        }
        self.texts |= (new := cues | {shown: self.texts[lane] + sentence})
        self.check(list(new))
        self.texts = {other: text for other, text in self.texts.items() if other not in new}

    def same_start_in_another_row(self):
        if len(self.texts) < 6 and not self.embeds:
            text = self.random.choice(list(self.texts.values())) + self.tokens(2)
            self.texts[self.random.choice(self.lanes.roots).beside(text)] = text

    def another_prompt(self):
        if len(self.texts) < 5 and not self.embeds:
            lane = self.random.choice(list(self.texts))
            text, place = self.texts[lane], self.random.choice([0, lane.start - 1])
            prompt = text[:place] + self.tokens(4) + text[place : lane.start]
            self.texts[lane.beside(prompt).feed(text[lane.start :])] = prompt + text[lane.start :]

    def run(self, steps):
        actions = (
            [self.feed] * 4
            + [self.rewind] * 2
            + [self.fork_and_keep, self.cue, self.same_start_in_another_row, self.another_prompt]
        )
        for _ in range(steps):
            self.random.choice(actions)()
        self.check(list(self.texts))


@pytest.mark.parametrize("family", tiny.FAMILIES)
@torch.no_grad()
def test_any_order_of_feeding_forking_keeping_and_rewinding_is_exact(family, monkeypatch):
    """The first mixes padding into its state, and the second takes its frequencies from a batch's longest row."""
    monkeypatch.setattr(planning, "MARGIN", 4)
    monkeypatch.setattr(planning, "_WORTH_COPYING", 2)
    prompts = [PROMPTS[0], PROMPTS[0][::-1]] if family in ("recurrent_gemma", "phi3_longrope") else PROMPTS
    Walk(tiny.build(family), family, prompts).run(24)


@pytest.mark.parametrize("family", ["llama", "gemma3", "lfm2", "qwen3_5", "bloom"])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_long_walks_in_small_chunks_and_from_embeddings(family, seed, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK", 5)
    monkeypatch.setattr(rows, "_FAR", 6)
    Walk(tiny.build(family), seed, embeds=seed == 2).run(50)


@torch.no_grad()
def test_slots_are_used_again_so_that_a_window_needs_no_more_than_its_margin():
    lanes = lanes_for(tiny.build("mistral", max_position_embeddings=512), Prompt.of(PROMPTS, "cpu"))
    texts = lanes.roots
    for token in range(5, 305):
        forks = [lane.fork().feed([token]) for lane in texts]
        lanes.read([*forks, *(lane.fork().feed([token + 1]) for lane in texts)])
        texts = forks
    assert lanes._cache.tracks[0].visible == 128


@pytest.mark.parametrize("family", ["llama", "smollm3", "lfm2", "qwen3_5"])
@torch.no_grad()
def test_a_pass_reads_each_new_token_once_and_going_back_takes_none(family, watching_hooks):
    model, passes = tiny.build(family), []
    lanes = lanes_for(model, Prompt.of(PROMPTS, "cpu"))
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: passes.append(args[0].numel()))
    lane, other, _ = (root.fork() for root in lanes.roots)
    for token in range(50, 70):
        lanes.read([lane.feed([token])])
    passes.clear()
    shown = lane.beside(list(range(100, 130)))
    lanes.read([lane.feed([7]), other.feed([7]), shown, shown.fork().feed([8, 9]), shown.fork().feed([10])])
    lanes.read([other.beside(shown.tokens).feed([11]), lane.follow([50, 51])])
    assert passes == [1 + 1 + 30 + 2 + 1, 1]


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
        lanes.read([lane.fork().feed([5, 6]) for lane in lanes.roots])


def test_the_first_look_may_come_when_the_context_is_full(entry):
    rig = Rig(tiny.build("gpt2", max_position_embeddings=2))
    guide = rig.argument(entry, -rig.space.from_words(["tea"]), hint=False)
    assert len(rig.generate([" tea and"], 1, **guide)[0]) == 1


@pytest.mark.parametrize("family", ["lfm2", "qwen3_5"])
@torch.no_grad()
def test_a_hybrids_returned_cache_goes_on_as_its_own_would(family):
    rig = Rig(tiny.build(family))
    guide = rig.argument("strategy", rig.concept - rig.space.from_patterns([r"[a-m]"]), hint="the sea")
    output = rig.model.generate(**rig.inputs(["I like"]), max_new_tokens=9, return_dict_in_generate=True, **guide)
    found = rig.model(output.sequences[:, -1:], past_key_values=output.past_key_values).logits[:, -1]
    torch.testing.assert_close(found, rig.model(output.sequences).logits[:, -1], atol=5e-4, rtol=1e-3)
