"""Where each token of a pass has a cost, as in a large batch, only those that are needed are read."""

import pytest
import torch

from frh_generate.backends.hf.lookahead import passes
from frh_generate.backends.hf.lookahead.choice import own_lookahead
from frh_generate.backends.hf.model.prompt import Prompt

from .. import tiny
from ..rig import Rig

PROMPTS = [*tiny.PROMPTS, "The old dog", "Music is", "Dog days bring"]


@pytest.mark.parametrize("family", [name for name, (_, path, _) in tiny.FAMILIES.items() if path == "siblings"])
@torch.no_grad()
def test_the_needed_states_are_those_of_a_whole_pass(family):
    model, inputs = tiny.build(family), tiny.tokenizer()(PROMPTS, return_tensors="pt", padding=True)
    generated, tokens = torch.randint(2, 300, (6, 7), generator=torch.Generator().manual_seed(0)).split([3, 4], 1)
    needed = torch.arange(4) < torch.tensor([1, 4, 1, 2, 4, 1])[:, None]
    found = []
    for mask in (None, needed):
        lookahead = own_lookahead(model, Prompt(inputs.input_ids, inputs.attention_mask))
        first = lookahead(generated[:, :0], tokens, mask)
        states = lookahead(generated, tokens, mask)  # it catches up in the same pass
        found.append([first, states, lookahead.logits_ahead(states), lookahead.along(generated, tokens, mask)])
    for whole, part in zip(*found, strict=True):
        torch.testing.assert_close(part[needed], whole[needed], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(found[0][0], found[1][0], atol=1e-2)  # the others were left out


@pytest.mark.parametrize("options", [{}, {"output_scores": True}])
def test_each_row_of_a_batch_writes_what_it_would_alone(entry, options, watching_hooks):
    rig = Rig(tiny.build())
    written = [rig.tokenizer.decode(row[3:6]) for row in rig.generate(PROMPTS[:2])]
    guides = [-rig.space.from_words(written)] * 3 + [rig.concept, None, None]
    alone = [
        rig.generate([p], 12, **(rig.argument(entry, g) if g else {}))[0] for p, g in zip(PROMPTS, guides, strict=True)
    ]
    sizes = set()
    with rig.model.model.layers[0].mlp.act_fn.register_forward_hook(lambda *call: sizes.add(call[2].shape[:2])):
        assert rig.generate(PROMPTS, 12, **rig.argument(entry, guides), **options) == alone
    assert any(rows == 1 and 6 < tokens < 24 for rows, tokens in sizes)


@pytest.mark.parametrize(
    ("dtype", "capability", "widest"),
    [(torch.bfloat16, "AVX2", 4), (torch.bfloat16, "AVX512", 8), (torch.float32, "AVX2", 8)],
)
def test_the_hint_reads_only_the_winner_where_each_token_costs(monkeypatch, watching_hooks, dtype, capability, widest):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    rig, lengths = Rig(tiny.build().to(dtype)), []
    with rig.model.model.layers[0].register_forward_pre_hook(lambda _, given: lengths.append(given[0].shape[1])):
        rig.generate(["I like"], 12, **rig.argument("strategy", hint="the sea"))
    assert max(lengths[2:]) == widest  # after the two prompts


def test_the_cost_of_a_token_changes_no_text(entry, monkeypatch):
    rig = Rig(tiny.build())
    guide = rig.concept - rig.space.from_words([rig.tokenizer.decode(rig.generate(["I like"])[0][3:6])])
    expected = rig.generate(["I like"], 24, **rig.argument(entry, guide, hint="the sea"))
    monkeypatch.setattr(passes, "_FREE_ON_CPU", 1)
    assert rig.generate(["I like"], 24, **rig.argument(entry, guide, hint="the sea")) == expected
