"""Models as users load them: in half precision, offloaded, adapted, compiled, or with flash attention."""

import pytest
import torch
import torch.nn.functional as F
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import AttentionInterface, AutoModelForCausalLM

from frh_generate import ConceptError, ConceptSpace, guided, lookahead_path
from frh_generate.backends.hf.tuning import linear

from .. import tiny
from ..rig import Rig


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.08)])
def test_half_precision_states_match_separate_passes(dtype, tolerance, entry):
    rig = Rig(tiny.build().to(dtype))
    assert rig.lookahead_error() < tolerance
    assert rig.generate(**rig.argument(entry)) != rig.generate()


def test_autocast_reaches_the_model_but_not_the_frames(rig, entry):
    with torch.autocast("cpu"):
        concept = rig.space.from_words(rig.concept.words)
        assert rig.generate(**rig.argument(entry, concept)) != rig.generate()
    assert torch.equal(concept.frame, rig.concept.frame)


@pytest.mark.parametrize("tied", [False, True])
def test_an_offloaded_head(tmp_path, entry, tied):
    whole = Rig(tiny.build(tie_word_embeddings=tied))
    whole.model.save_pretrained(tmp_path)
    places = dict.fromkeys(["model.layers.0", "model.norm", "model.rotary_emb"], "cpu")
    places |= dict.fromkeys(["lm_head", "model.embed_tokens", "model.layers.1"], "disk")
    model = AutoModelForCausalLM.from_pretrained(tmp_path, device_map=places, offload_folder=tmp_path / "offload")
    model.generation_config.eos_token_id = None
    rig = Rig(model)
    assert torch.equal(rig.concept.frame, whole.concept.frame)
    for rule in ("paper", "balanced"):
        output = model.generate(**whole.inputs(), max_new_tokens=8, **rig.argument(entry, rule=rule))
        assert output[:, -8:].tolist() == whole.generate(**whole.argument(entry, rule=rule))
    assert model.lm_head.weight.is_meta


@pytest.mark.parametrize("targets", [["q_proj", "v_proj"], ["q_proj", "lm_head"]])
def test_a_lora_adapter_guides_as_its_merged_model(targets, entry):
    torch.manual_seed(0)
    adapted = Rig(get_peft_model(tiny.build(), LoraConfig(target_modules=targets, init_lora_weights=False)).eval())
    tokens = adapted.generate(**adapted.argument(entry, rule="paper"))
    with guided(adapted.model, adapted.concept, rule="paper"):
        assert adapted.generate() == tokens
    assert tokens == Rig(adapted.model.merge_and_unload()).expected() != Rig(tiny.build()).expected()


def test_prompt_tuning_is_refused(rig):
    tuned = get_peft_model(tiny.build(), PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    with pytest.raises(ConceptError, match="virtual tokens"):
        ConceptSpace(tuned, rig.tokenizer)
    with pytest.raises(ConceptError, match="virtual tokens"):
        tuned.generate(**rig.inputs(), max_new_tokens=2, **rig.argument("strategy"))


def test_a_replaced_forward_is_respected(entry):
    rig = Rig(tiny.build())
    original = rig.model.forward

    def reversed_logits(*args, attention_mask=None, position_ids=None, **options):
        output = original(*args, attention_mask=attention_mask, position_ids=position_ids, **options)
        output.logits = -output.logits
        return output

    rig.model.forward = reversed_logits
    assert lookahead_path(rig.model).name == "rows"
    assert rig.generate(**rig.argument(entry, rule="paper")) == rig.expected()


def flash_like(module, query, key, value, attention_mask, scaling, **_):
    """Flash attention needs a GPU. Like it, this is always causal, and takes only a mask of padding."""
    assert attention_mask is None or attention_mask.ndim == 2
    seen = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(key.shape[2] - query.shape[2])
    if attention_mask is not None:
        seen = seen & attention_mask[:, None, None].bool()
    output = F.scaled_dot_product_attention(query, key, value, seen, scale=scaling, enable_gqa=True)
    return output.nan_to_num().transpose(1, 2), None


def test_a_model_with_flash_attention_takes_the_one_pass_path(monkeypatch, entry):
    rig = Rig(tiny.build())
    expected = rig.expected()
    monkeypatch.setitem(AttentionInterface._global_mapping, "flash_attention_2", flash_like)
    rig.model.config._attn_implementation_internal = "flash_attention_2"
    assert lookahead_path(rig.model).name == "siblings"
    assert rig.generate(**rig.argument(entry, rule="paper")) == expected
    assert rig.model.config._attn_implementation == "flash_attention_2"


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("rows", [1, 4, 300])
def test_a_tuned_layer_gives_the_matrix_product_and_the_same_bits_each_time(has_bias, rows):
    layer, states = torch.nn.Linear(5, 7, has_bias), torch.randn(1, rows, 5)
    linear.use_onednn(layer)
    with torch.no_grad():
        torch.testing.assert_close(layer(states), torch.nn.functional.linear(states, layer.weight, layer.bias))
        assert all(torch.equal(layer(states), layer(states)) for _ in range(30))
