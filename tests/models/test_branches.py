"""Both branches against cache-free passes, whichever steps skip the hint or the lookahead."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import MaxLengthCriteria

from frh_generate import ConceptError
from frh_generate.backends.hf.lookahead import siblings
from frh_generate.backends.hf.lookahead.choice import own_lookahead
from frh_generate.backends.hf.model.prompt import Prompt

from .. import tiny
from ..rig import Rig

PLAIN = [[11, 12, 13, 14, 15, 16], [21, 22, 23], [31, 32, 33, 34]]
HINTED = [[11, 12, 13, 14, 7, 8, 9, 15, 16], [7, 21, 22, 23], [31, 32, 33, 34]]  # in a chat, in front, and none
ONE_PASS = [family for family, (_, path, _) in tiny.FAMILIES.items() if path == "siblings"]


@torch.no_grad()
def follow(model, steps):
    """Each step says whether to read the hint, how many candidates to look at, which one wins, and the beams' order."""
    lookahead = own_lookahead(model, Prompt.of(PLAIN, "cpu"))
    branch = lookahead.beside(HINTED, len(steps))
    plain, hinted, generated = PLAIN, HINTED, torch.zeros(3, 0, dtype=torch.long)

    def check(found, prompts, texts):
        true = [model(torch.tensor([a + b])).logits[0, -1] for a, b in zip(prompts, texts.tolist(), strict=True)]
        torch.testing.assert_close(found, torch.stack(true), atol=3e-4, rtol=1e-4)

    for step, (reads_hint, count, winner, parents) in enumerate(steps):
        tokens = 100 + 20 * step % 250 + torch.arange(24).view(3, 8)
        if reads_hint:
            check(lookahead.next_logits(generated), plain, generated)
            check(branch.next_logits(generated), hinted, generated)
        if count:
            states = lookahead(generated, tokens[:, :count])
            check(lookahead.logits(states[:, -1]), plain, torch.cat([generated, tokens[:, count - 1, None]], 1))
        generated = torch.cat([generated, tokens.gather(1, torch.tensor([[winner], [0], [winner]]))], 1)
        if parents:
            plain, hinted, generated = [plain[n] for n in parents], [hinted[n] for n in parents], generated[parents]
            for reader in (lookahead, branch):
                reader.reorder(torch.tensor(parents))


STEP = st.tuples(st.booleans(), st.sampled_from([0, 2, 7]), st.integers(0, 2), st.sampled_from([None, None, [1, 0, 1]]))


@pytest.mark.parametrize("family", ["llama", "gemma3", "bloom"])
@settings(max_examples=12)
@given(st.lists(STEP, min_size=6, max_size=12))
def test_any_order_of_steps_is_exact(family, steps):
    follow(tiny.build(family), steps)


@pytest.mark.parametrize("family", [family for family in ONE_PASS if family != "phi3_longrope"])
def test_each_family_shares_its_cache_while_its_window_is_out_of_reach(family):
    """The two texts fill more slots than the window has, though neither is that long."""
    model = tiny.build(family, **({"sliding_window": 28} if "sliding_window" in tiny.FAMILIES[family][2] else {}))
    steps = [
        (0, 2, 1, None),
        (1, 2, 1, None),
        (1, 0, 0, None),
        *[(0, 0, 0, None)] * 6,
        (1, 2, 2, None),
        (1, 2, 0, None),
    ]
    lookahead = own_lookahead(model, Prompt.of(PLAIN, "cpu"))
    assert lookahead.beside(HINTED, len(steps)).owner is lookahead
    follow(model, steps)


def test_a_long_way_is_caught_up_in_chunks(monkeypatch):
    monkeypatch.setattr(siblings, "_CHUNK", 2)
    follow(tiny.build(), [(1, 0, 0, None), *[(0, 0, 0, None)] * 4, (0, 2, 0, None), (0, 0, 0, None), (1, 2, 0, None)])


@pytest.mark.parametrize("cache", [None, "static"])
@pytest.mark.parametrize("family", ["llama", "mistral"])
@torch.no_grad()
def test_the_returned_cache_has_no_trace_of_the_hint(family, cache):
    rig = Rig(tiny.build(family, sliding_window=64 if family == "mistral" else None))
    options = dict(max_new_tokens=9, return_dict_in_generate=True, cache_implementation=cache)
    output = rig.model.generate(**rig.inputs(["I like"]), **options, **rig.argument("strategy", hint="the sea"))
    true = rig.model(output.sequences[:, :-1]).past_key_values
    for found, expected in zip(output.past_key_values.layers, true.layers, strict=True):
        torch.testing.assert_close((found.keys, found.values), (expected.keys, expected.values), atol=1e-4, rtol=0)
        assert found.get_seq_length() == expected.get_seq_length()


@pytest.mark.filterwarnings("ignore:.*max_length", "ignore:.*without its hint")
@pytest.mark.parametrize(("family", "limit"), [("mistral", "sliding_window"), ("gpt2", "max_position_embeddings")])
def test_a_length_criterion_of_ones_own_sets_the_limit(family, limit, entry):
    rig = Rig(tiny.build(family, **{limit: 48}))
    ids, guide = rig.inputs(["I like"]).input_ids, rig.argument(entry, hint="the sea")
    length = 48 if family == "gpt2" else 70
    found = rig.model.generate(ids, stopping_criteria=[MaxLengthCriteria(length)], **guide)
    assert found.tolist() == rig.model.generate(ids, max_length=length, **guide).tolist()


def test_a_shared_cache_refuses_a_text_that_runs_on_into_the_window():
    lookahead = own_lookahead(tiny.build("mistral", sliding_window=28), Prompt.of(PLAIN, "cpu"))
    with pytest.raises(ConceptError, match="max_new_tokens"):
        lookahead.beside(HINTED, 4).next_logits(torch.full((3, 30), 5))


def test_the_first_look_may_come_when_the_context_is_full(entry):
    rig = Rig(tiny.build("gpt2", max_position_embeddings=2))
    guide = rig.argument(entry, -rig.space.from_words(["tea"]), hint=False)
    assert len(rig.generate([" tea and"], 1, **guide)[0]) == 1
