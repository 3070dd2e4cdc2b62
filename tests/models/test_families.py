"""Every family against the cache-free oracle, in a padded batch that runs past its window."""

import pytest
import torch
from transformers.models.mistral import modeling_mistral

from frh_generate import ConceptError, lookahead_path
from frh_generate.backends.hf.lanes import choice, planning, slots

from .. import tiny
from ..rig import Rig


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_both_entry_points_match_the_oracle(family):
    rig = Rig(tiny.build(family))
    assert lookahead_path(rig.model).name == tiny.FAMILIES[family][1]
    # Transformers' own recurrent_gemma mixes padding into its state, so no padded batch of it equals its rows.
    prompts = tiny.PROMPTS[1:2] if family == "recurrent_gemma" else tiny.PROMPTS
    longest = rig.inputs().input_ids.shape[1]
    assert tiny.WINDOW < longest < tiny.LONGROPE_THRESHOLD < longest + 6
    expected = rig.expected(prompts, longest=longest if family == "phi3_longrope" else None)
    assert expected != rig.generate(prompts)
    assert rig.generate(prompts, **rig.argument("strategy", rule="paper")) == expected
    if family == "phi3_longrope" and rig.generate(prompts[1:2]) != rig.expected(prompts[1:2], k=1):
        pytest.xfail("this transformers forgets the text at the threshold in its own loop, where the processor runs")
    assert rig.generate(prompts, **rig.argument("processor", rule="paper")) == expected


def test_a_family_that_would_differ_only_past_its_long_window_fails_its_trial(monkeypatch):
    model = tiny.build("mistral", sliding_window=4096)
    assert lookahead_path(model).name == "siblings"
    monkeypatch.setattr(choice, "_trials", {})
    monkeypatch.setattr(modeling_mistral, "create_sliding_window_causal_mask", modeling_mistral.create_causal_mask)
    assert lookahead_path(model).name == "rows"


@pytest.mark.parametrize("family", ["gemma2", "cohere", "granite", "phi"])
def test_softcapped_scaled_and_biased_heads_give_their_true_logits(family):
    rig = Rig(tiny.build(family))
    options = dict(max_new_tokens=5, return_dict_in_generate=True, output_logits=True)
    output = rig.model.generate(**rig.inputs(["I like"]), **options, **rig.argument("strategy"))
    with torch.no_grad():
        true = rig.model(output.sequences[:, :-1]).logits[:, -5:]
    torch.testing.assert_close(torch.stack(output.logits, 1), true, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["llama", "gemma3", "mistral"])
def test_texts_that_outgrow_the_cache_stay_exact(family, monkeypatch):
    monkeypatch.setattr(planning, "MARGIN", 4)
    monkeypatch.setattr(slots, "_SPARE", 4)
    monkeypatch.setattr(slots, "_ALIGNMENT", 8)
    rig = Rig(tiny.build(family))
    expected = rig.expected(tiny.PROMPTS[:1], 50, k=2)
    for entry in ("strategy", "processor"):
        assert rig.generate(tiny.PROMPTS[:2], 50, **rig.argument(entry, rule="paper", k=2))[:1] == expected


@pytest.mark.parametrize("family", ["gpt2", "opt", "gpt_neo"])
def test_generation_reaches_the_last_position(family, entry):
    rig = Rig(tiny.build(family, max_position_embeddings=18))
    steps = 18 - rig.inputs().input_ids.shape[1] + 1
    assert rig.generate(steps=steps, **rig.argument(entry, rule="paper")) == rig.expected(steps=steps, limit=18)


def test_generation_beyond_a_position_table_is_refused():
    rig = Rig(tiny.build("gpt2", max_position_embeddings=18))
    with pytest.raises(ConceptError, match="context of 18"):
        rig.generate(steps=10, **rig.argument("strategy"))


@pytest.mark.parametrize("cache", [None, "static"])
def test_longrope_with_a_window_crosses_its_threshold(cache):
    rig = Rig(tiny.build("phi3_longrope", sliding_window=tiny.WINDOW))
    prompts = tiny.PROMPTS[1:2]
    guided = rig.generate(prompts, cache_implementation=cache, **rig.argument("strategy", rule="paper"))
    assert guided == rig.expected(prompts)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma3", "falcon"])
def test_eager_attention_is_exact(family, entry):
    rig = Rig(tiny.build(family, attention="eager"))
    assert rig.generate(**rig.argument(entry, rule="paper")) == rig.expected()


def test_the_path_says_why():
    assert "ALiBi" in str(lookahead_path(tiny.build("falcon_alibi")))
    assert "mpt isn't exact" in lookahead_path(tiny.build("mpt")).reason
