"""A real 4-bit checkpoint, through transformers' loader and through AutoAWQ's own layers."""

import json

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from frh_generate import ConceptError, ConceptSpace, guided, lookahead_path
from frh_generate.backends.hf.model.loading import choose_awq_kernel
from frh_generate.cli.main import main

from .awq_checkpoint import quantize
from .conftest import SMOL, needs
from .rig import Rig


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awq")
    quantize(SMOL, folder)
    return folder


@pytest.fixture(scope="module")
def tokenizer(checkpoint):
    return AutoTokenizer.from_pretrained(checkpoint, padding_side="left")


def steers(rig, entry, concept):
    (tokens,) = rig.generate(["I like"], 8, **rig.argument(entry, concept))
    return "music" in rig.tokenizer.decode(tokens).lower()


def test_a_checkpoint_loaded_by_transformers_is_guided(checkpoint, tokenizer, smol):
    needs("gptqmodel")
    rig = Rig(AutoModelForCausalLM.from_pretrained(checkpoint, device_map="cpu"), tokenizer)
    assert hasattr(rig.model.model.layers[0].mlp.up_proj, "qweight")
    assert lookahead_path(rig.model).name == "siblings"
    music = rig.space.concept("music")
    assert music.correlation(smol.space.concept("music")) > 0.999
    assert steers(rig, "strategy", music), "as the model's very first pass, in which its layers repack themselves"
    assert steers(rig, "processor", music)
    assert rig.lookahead_error(["I like", "The man said so"]) < 0.05


def test_the_command_chats_with_it(checkpoint, capsys):
    needs("gptqmodel")
    capsys.readouterr()  # its banner, if this is the first import
    options = ["--concept", "music", "--model", str(checkpoint), "--device", "cpu", "--max-new-tokens", "24", "--json"]
    assert main(["generate", "Suggest a hobby.", "--chat", "--system", "Answer in one sentence.", *options]) == 0
    output = capsys.readouterr()
    result = json.loads(output.out)
    assert "music" in result["guided"].lower() and "music" not in result["plain"].lower()
    assert "AWQ kernel: auto" in output.err and "Quantised layers: " in output.err


@pytest.mark.parametrize(
    ("compiles", "capability", "asked", "chosen"),
    [
        (True, (9, 0), None, "marlin"),
        (False, (9, 0), None, "gemm_triton"),
        (True, (7, 5), None, "gemm_triton"),
        (True, (9, 0), "gemm_triton", "gemm_triton"),
        (False, (9, 0), "marlin", None),
    ],
)
def test_the_kernel_is_chosen_from_the_configuration_alone(monkeypatch, compiles, capability, asked, chosen):
    marlin = needs("gptqmodel.utils.marlin")
    monkeypatch.setattr(marlin, "marlin_runtime_available", lambda dtype: compiles)
    monkeypatch.setattr(marlin, "marlin_runtime_error", lambda dtype: "nvcc not found.\nMore.")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    config = LlamaConfig(quantization_config={"quant_method": "awq", "version": "GEMM"})
    if chosen is None:
        with pytest.raises(ConceptError, match="Marlin can't run here: nvcc not found"):
            choose_awq_kernel(config, True, torch.float16, asked)
    else:
        said = choose_awq_kernel(config, True, torch.float16, asked)
        assert config.quantization_config["backend"] == chosen
        assert said.startswith(chosen) and ("nvcc" in said) != compiles


def test_its_concepts_can_be_built_without_loading_it(checkpoint, smol):
    music = ConceptSpace.from_pretrained(checkpoint).concept("music")
    assert music.correlation(smol.space.concept("music")) > 0.999
    assert steers(smol, "strategy", music)


def test_the_command_names_the_missing_extra(checkpoint, capsys, monkeypatch):
    monkeypatch.setattr("frh_generate.backends.hf.model.loading.find_spec", lambda name: None)
    assert main(["generate", "I like", "--concept", "music", "--model", str(checkpoint)]) == 2
    assert "pip install '.[awq]'" in capsys.readouterr().err


@pytest.fixture(scope="module")
def wrapper(checkpoint):
    """What `AutoAWQForCausalLM.from_quantized` returns, built by hand since it needs a GPU. Two layers are enough."""
    gemm, llama = needs("awq.modules.linear.gemm"), needs("awq.models.llama")
    model, packed = AutoModelForCausalLM.from_pretrained(SMOL), load_file(checkpoint / "model.safetensors")
    for name, layer in list(model.model.layers[:2].named_modules(prefix="model.layers")):
        if isinstance(layer, torch.nn.Linear):
            quantised = gemm.WQLinear_GEMM(4, 64, layer.in_features, layer.out_features, False, "cpu")
            quantised.load_state_dict({key: packed[f"{name}.{key}"] for key in ("qweight", "qzeros", "scales")})
            model.set_submodule(name, quantised)
    return llama.LlamaAWQForCausalLM(model, "llama", True, model.config, None, None)


def test_autoawq_layers_and_wrapper_are_guided(wrapper, tokenizer):
    rig = Rig(wrapper.model, tokenizer)
    assert rig.lookahead_error(["I like", "The man said so"]) < 0.08
    music = ConceptSpace(wrapper, tokenizer).concept("music")
    assert steers(rig, "strategy", music) and steers(rig, "processor", music)
    with guided(wrapper, music):
        assert "music" in tokenizer.decode(wrapper.generate(**rig.inputs(["I like"]), max_new_tokens=8)[0])


def test_autoawq_fused_layers_are_refused(wrapper, tokenizer, monkeypatch):
    fused = needs("awq.modules.fused.norm").FasterTransformerRMSNorm(wrapper.model.model.norm.weight)
    monkeypatch.setattr(wrapper.model.model, "norm", fused)
    with pytest.raises(ConceptError, match="fuse_layers=False"):
        ConceptSpace(wrapper, tokenizer)
