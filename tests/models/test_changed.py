"""A model that the user has changed is guided exactly, or refused."""

import functools

import pytest
import torch
from peft import LoraConfig, get_peft_model

from frh_generate import ConceptError, lookahead_path, run

from .. import tiny
from ..oracle import Oracle
from ..rig import WORDS, Rig

SHIFT = 3 * torch.randn(32, generator=torch.Generator().manual_seed(0))


def at_the_end(states, first=-1):
    states[:, first:] += SHIFT
    return states


class Wrapped(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *arguments, **options):
        return at_the_end(self.inner(*arguments, **options))


def replace_forward(layer):
    original = layer.mlp.forward
    layer.mlp.forward = functools.wraps(original)(lambda states: at_the_end(original(states)))


CHANGES = {
    "a hook": lambda layer: layer.mlp.register_forward_hook(lambda _, __, output: at_the_end(output.clone())),
    "a hook in place": lambda layer: layer.mlp.register_forward_hook(lambda _, __, out: [at_the_end(out), None][1]),
    "a wrapper": lambda layer: setattr(layer, "mlp", Wrapped(layer.mlp)),
    "a new forward": replace_forward,
}


@pytest.mark.parametrize("change", CHANGES)
def test_steering_the_last_position_is_exact(change, entry):
    """With a cache, each token from the prompt's last on is the last position once."""
    rig, reference, expected = Rig(tiny.build()), tiny.build(), []
    CHANGES[change](rig.model.model.layers[0])
    oracle = Oracle(reference, rig.tokenizer)
    for ids in map(rig.tokenizer.encode, tiny.PROMPTS):
        shift = functools.partial(lambda first, _, __, output: at_the_end(output, first), len(ids) - 1)
        with reference.model.layers[0].mlp.register_forward_hook(shift):
            expected.append(oracle.generate(ids, oracle.frame(WORDS), "paper", 4, 8))
    assert expected != Rig(reference).expected()
    assert rig.generate(**rig.argument(entry, rule="paper")) == expected
    assert lookahead_path(rig.model).name == "rows" and "model.layers.0.mlp" in lookahead_path(rig.model).reason


def test_a_hook_on_all_modules_is_noticed_and_transformers_own_are_not():
    rig = Rig(tiny.build())
    rig.model(**rig.inputs(), output_hidden_states=True)
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert lookahead_path(rig.model).name == "rows"
    assert lookahead_path(rig.model).name == "siblings"


def test_an_activated_lora_is_refused_while_it_is_on(entry, tmp_path):
    rig = Rig(tiny.build())
    expected, argument = rig.expected(), rig.argument(entry, rule="paper")
    tokens = rig.tokenizer.encode(" like")
    config = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, alora_invocation_tokens=tokens)
    rig.model = get_peft_model(rig.model, config).eval()
    with pytest.raises(ConceptError, match="activated LoRA"):
        rig.generate(**argument)
    with pytest.raises(ConceptError, match="activated LoRA"):
        run(rig.model, rig.tokenizer, ["I like"], tmp_path / "out.jsonl", rig.concept)
    with rig.model.disable_adapter():
        assert rig.generate(**argument) == expected


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
def test_training_mode_gives_the_text_of_eval_or_says_to_call_it(family):
    rig = Rig(tiny.build(family))
    expected = rig.expected()
    rig.model.gradient_checkpointing_enable()
    rig.model.train()
    assert rig.generate(**rig.argument("strategy", rule="paper")) == expected
    with pytest.raises(ConceptError, match=r"model\.eval\(\)"):
        rig.generate(**rig.argument("processor"))
    assert all(module.training for module in rig.model.modules())


def test_token_healing_is_refused_by_name(rig):
    with pytest.raises(ConceptError, match="token_healing"):
        rig.generate(token_healing=True, tokenizer=rig.tokenizer, **rig.argument("strategy"))
