"""What a GPU would find, without one: a tensor on the wrong device, a wait in the step, or a stale graph."""

import gc
import json
import weakref
from contextlib import ExitStack

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from transformers import CompileConfig, DynamicCache

from frh_generate import audit, run
from frh_generate.backends.hf.lookahead import sibling_cache, siblings
from frh_generate.backends.hf.model.prompt import Prompt
from frh_generate.backends.hf.tuning import capture
from frh_generate.cli.main import main

from .. import tiny
from ..rig import Rig
from ..simulated import CUDA, TwoDevices

pytestmark = pytest.mark.filterwarnings("error:Couldn't capture")


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma3", "mistral", "qwen3"])
@pytest.mark.parametrize("length", [5, 2000])
@torch.no_grad()
def test_the_step_runs_on_fake_cuda_tensors(family, length, monkeypatch):
    """They have no values, so a wait for one raises, as does a tensor from the CPU."""
    model = tiny.build(family, max_position_embeddings=4096)
    with FakeTensorMode() as fake, torch.compiler.set_stance("force_eager"), ExitStack() as stack:
        for table in (table for module in model.modules() for table in (module._parameters, module._buffers)):
            table.update({name: fake.from_tensor(tensor) for name, tensor in table.items() if tensor is not None})
        devices = stack.enter_context(TwoDevices(model))  # a CPU build of torch can't index its own fake CUDA tensors
        monkeypatch.setattr(FakeTensor, "device", devices.watching(FakeTensor.device))
        mask, tokens = (torch.ones(2, width, dtype=torch.long, device=CUDA) for width in (length, 4))
        prompt, cache = Prompt(mask, mask), DynamicCache(config=model.config)
        vars(prompt)["longest"] = length
        for layer in range(2):
            cache.update(*torch.empty(2, 2, 4 if family == "gpt2" else 2, length, 8, device=CUDA).unbind(), layer)
        lookahead = siblings.SiblingLookahead(model, prompt, fixed := capture.Capture())
        fixed.begin(length + 8, 16)
        fixed.run = lambda step, tokens, *_: step(tokens)
        lookahead.adopt(cache, mask)
        if length < tiny.WINDOW and not hasattr(model.config, "sliding_window"):  # with the hinted branch beside it
            lookahead._cache.fork(mask.bool())
            lookahead._branches_for = lambda *_: sibling_cache.BOTH
        for count in range(2):
            assert lookahead(tokens[:, :count], tokens).shape == (2, 4, 32)
            logits = lookahead.advance(tokens[:, : count + 1], was_candidate=True)
        assert (logits.shape, logits.device) == ((2, tiny.VOCABULARY), CUDA)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("rule", ["balanced", "paper"])
def test_a_whole_call_keeps_its_tensors_on_the_right_devices(entry, rule, monkeypatch):
    plain = Rig(tiny.build())
    written = [plain.tokenizer.decode(row[:3]) for row in plain.generate()]  # so that bans and chains come into play

    def generate(rig):
        wanted, avoided = rig.space.from_words(["music", "flat white"]), -rig.space.from_words(written)
        guides = [avoided, wanted + 0.5 * avoided, None]
        return rig.generate(steps=12, eos_token_id=300, **rig.argument(entry, guides, rule=rule))

    expected, model = generate(plain), tiny.build()
    with TwoDevices(model):
        assert model.device == CUDA
        assert generate(Rig(model)) == expected
        with pytest.raises(AssertionError, match="wrong device"):
            model.lm_head(torch.zeros(32))


@pytest.mark.parametrize("family", ["llama", "gemma3", "gpt2"])
@pytest.mark.parametrize("options", [{}, {"temperature": 1.5}])
def test_a_run_records_each_shape_once(graphs, tmp_path, family, options):
    rig, prompts = Rig(tiny.build(family)), [" ".join(tiny.PROMPTS[i % 3].split()[: i + 1]) for i in range(11)]
    concept, outputs = rig.concept - rig.space.from_words(["the sea", "tea"]), []
    caches = 2 if family == "gemma3" else 1  # its window keeps the branches apart
    for captures in (False, True):
        path = tmp_path / f"{captures}.jsonl"
        run(
            rig.model,
            rig.tokenizer,
            prompts,
            path,
            concept,
            batch_size=2,
            max_new_tokens=6,
            capture=captures,
            hint="the sea",
            **options,
        )
        outputs.append(path.read_text("utf-8"))
        shapes = [graph.shapes for graph in graphs]
        assert all(shapes.count(shape) <= caches for shape in shapes)
        assert {first[0] for first, *_ in shapes} == ({2, 1} if captures else set())
    assert outputs[0] == outputs[1]


def test_a_captured_cache_is_allocated_once_for_any_k(graphs, rig, monkeypatch):
    sizes, allocate = [], sibling_cache._Track.allocate
    monkeypatch.setattr(sibling_cache._Track, "allocate", lambda *given: sizes.append(given[2]) or allocate(*given))
    rig.generate(["I like"], 60, cache_implementation="static", **rig.argument("strategy", k=100, rule="paper"))
    assert len(sizes) == len(graphs) == 1


def test_an_audit_records_each_k_once(graphs, rig):
    options = dict(k=[2, 3], max_new_tokens=4, batch_size=1)
    eager = audit(rig.model, rig.tokenizer, ["I like", "The man said"], rig.concept, capture=False, **options)
    assert not graphs
    assert audit(rig.model, rig.tokenizer, ["I like", "The man said"], rig.concept, **options).texts == eager.texts
    assert len(graphs) == 2


@pytest.mark.parametrize("sampling", [[], ["--temperature", "2", "--seed", "1"]])
def test_the_command_captures_unless_told_not_to(graphs, rig, tmp_path, capsys, sampling):
    rig.model.save_pretrained(tmp_path)
    rig.tokenizer.save_pretrained(tmp_path)
    command, results = ["generate", "I like", "--words", "music", "--model", str(tmp_path), "--json", *sampling], []
    for count, flags in enumerate([["--no-capture"], []]):
        assert main([*command, "--device", "cpu", *flags]) == 0
        results.append(json.loads(capsys.readouterr().out))
        assert bool(graphs) == count
    assert sampling or len(graphs) == 1
    assert results[0] == results[1]


@pytest.mark.parametrize("model_type", ["gemma3", "gemma4", "llava", "mistral3"])
def test_a_model_that_takes_images_is_captured_too(graphs, model_type):
    rig = Rig(tiny.build_with_images(model_type))
    assert rig.generate(cache_implementation="static", **rig.argument("strategy", rule="paper")) == rig.expected()
    assert len(graphs) == 1


def test_a_compiled_step_has_static_addresses_and_frees_its_cache_at_once(rig, monkeypatch):
    slabs, loose, allocate = [], [], sibling_cache._Track.allocate

    def watched(track, *sizes):
        allocate(track, *sizes)
        slabs.extend(map(weakref.ref, track.slabs))

    def backend(graph, inputs):
        loose.extend(tuple(t.shape) for t in inputs if not hasattr(t, "_dynamo_static_input_type"))
        return graph

    monkeypatch.setattr(sibling_cache._Track, "allocate", watched)
    options = dict(cache_implementation="static", compile_config=CompileConfig(backend=backend, mode=None))
    torch.compiler.reset()
    rig.generate(**rig.argument("strategy"), **options)
    assert {shape[0] for shape in loose} == {3} and max(map(len, loose)) == 3  # the rows' own, and no table or cache
    slabs.clear()  # the compiler has cycles of its own
    gc.disable()
    try:
        rig.generate(**rig.argument("strategy"), **options)
        assert slabs and not any(slab() is not None for slab in slabs)
    finally:
        gc.enable()
        torch.compiler.reset()


def test_a_chunked_prefill_frees_the_cache_that_generate_made(rig, monkeypatch):
    keys, alive, prepare = [], [], rig.model._prepare_static_cache

    def watched(_, **options):
        cache = prepare(**options)
        keys.extend(weakref.ref(layer.keys) for layer in cache.layers)
        return cache

    def look(ids, scores):
        alive.extend(key() is not None for key in keys)
        return scores

    monkeypatch.setattr(type(rig.model), "_prepare_static_cache", watched)
    options = dict(cache_implementation="static", prefill_chunk_size=4, logits_processor=[look])
    assert rig.generate(**rig.argument("strategy", rule="paper"), **options) == rig.expected()
    assert alive and not any(alive)


@pytest.mark.parametrize("name", ["_cuda_endAllocateToPool", "_cuda_endAllocateCurrentStreamToPool"])
def test_a_failed_recording_is_ended_under_either_of_torchs_names(monkeypatch, name):
    monkeypatch.delattr(torch._C, "_cuda_endAllocateToPool", raising=False)
    monkeypatch.setattr(torch._C, name, print, raising=False)
    assert capture._leave_pool() is print
