"""What a GPU would find, without one: a tensor on the wrong device, a wait in the step, or a stale graph."""

import gc
import json
import weakref
from contextlib import ExitStack, nullcontext
from functools import wraps
from itertools import groupby

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from transformers import CompileConfig, DynamicCache

from frh_generate import ConceptGuidedDecoding, audit, run
from frh_generate.backends.hf.lanes import siblings, slots, trunk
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
        mask = torch.ones(2, length, dtype=torch.long, device=CUDA)
        prompt, cache = Prompt(mask, mask), DynamicCache(config=model.config)
        monkeypatch.setattr(Prompt, "tokens", lambda _: [[1] * length] * 2)
        monkeypatch.setattr(Prompt, "is_real", lambda _: [[True] * length] * 2)
        for layer in range(2):
            cache.update(*torch.empty(2, 2, 4 if family == "gpt2" else 2, length, 8, device=CUDA).unbind(), layer)
        lanes = siblings.SiblingLanes(model, prompt, fixed := capture.Capture())
        fixed.run = lambda step, given, *_: step(given)
        lanes.adopt(cache, torch.empty(2, tiny.VOCABULARY, device=CUDA))
        texts = lanes.roots
        for cue in ([], [5, 6, 7]):
            forks = [lane.fork().feed([token, *cue[: lane.row * 3]]) for lane in texts for token in range(4)]
            lanes.read(forks)
            assert lanes.states(forks).shape == (8, 32)
            logits = lanes.logits(texts := forks[::4])
        assert (logits.shape, logits.device) == ((2, tiny.VOCABULARY), CUDA)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("rule", ["balanced", "paper"])
def test_a_whole_call_keeps_its_tensors_on_the_right_devices(entry, rule, monkeypatch):
    plain = Rig(tiny.build())
    written = [plain.tokenizer.decode(row[:3]) for row in plain.generate()]  # so that words are taken back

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


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_the_host_waits_for_the_device_once_a_token():
    model, counts = tiny.build(), []
    with TwoDevices(model) as devices:
        rig = Rig(model)
        guide = ConceptGuidedDecoding(rig.concept - rig.space.from_words(["zebra"]), k=1)
        for steps in (4, 4, 14):
            devices.waits.clear()
            rig.generate(steps=steps, custom_generate=guide)
            counts.append(len(devices.waits))
    assert counts[2] - counts[1] == 10


@pytest.mark.parametrize("family", ["llama", "gemma3", "gpt2"])
@pytest.mark.parametrize("options", [{}, {"temperature": 1.5}])
def test_a_run_records_each_shape_once(graphs, tmp_path, family, options):
    rig, prompts = Rig(tiny.build(family)), [" ".join(tiny.PROMPTS[i % 3].split()[: i + 1]) for i in range(11)]
    concept, outputs = rig.concept - rig.space.from_words(["the sea", "tea"]), []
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
        assert all(shapes.count(shape) == 1 for shape in shapes)
        assert bool(shapes) == captures and len(shapes) < 12  # of about 40 passes
    assert outputs[0] == outputs[1]


def test_a_captured_cache_is_allocated_once_for_any_k(graphs, rig, monkeypatch):
    sizes, allocate = [], slots.Track._allocate
    monkeypatch.setattr(slots.Track, "_allocate", lambda *given, first: sizes.append(first) or allocate(*given, first))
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
    assert len(graphs) <= 4  # one for each number of candidates
    assert results[0] == results[1]


@pytest.mark.parametrize("model_type", ["gemma3", "gemma4", "llava", "mistral3"])
def test_a_model_that_takes_images_is_captured_too(graphs, model_type):
    rig = Rig(tiny.build_with_images(model_type))
    assert rig.generate(cache_implementation="static", **rig.argument("strategy", rule="paper")) == rig.expected()
    assert len(graphs) == 1


def test_a_compiled_step_has_static_addresses_and_frees_its_cache_at_once(rig, monkeypatch):
    slabs, loose, allocate = [], [], slots.Track._allocate

    def watched(track, count, first):
        allocate(track, count, first)
        slabs.extend(map(weakref.ref, track.parts.values()))

    def backend(graph, inputs):
        loose.extend(tuple(t.shape) for t in inputs if not hasattr(t, "_dynamo_static_input_type"))
        return graph

    monkeypatch.setattr(slots.Track, "_allocate", watched)
    options = dict(cache_implementation="static", compile_config=CompileConfig(backend=backend, mode=None))
    torch.compiler.reset()
    rig.generate(**rig.argument("strategy"), **options)
    assert max(map(len, loose)) == 3  # the pass's own tokens and masks, and no part of the cache, which has 4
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


@pytest.mark.parametrize("wait", [lambda x: x.sum().item(), torch.nonzero, lambda x: x[x > 0], lambda x: x.equal(x)])
def test_no_recording_is_begun_of_a_pass_that_would_break_it(graphs, watching_hooks, wait):
    rig = Rig(tiny.build())
    rig.model.model.norm.register_forward_pre_hook(lambda _, arguments: [wait(arguments[0]), None][1])
    with pytest.warns(UserWarning, match="runs eagerly.*waits for the device") as caught:
        tokens = rig.generate(cache_implementation="static", **rig.argument("strategy", rule="paper"))
    assert tokens == rig.expected() and len(caught) == 1 and not graphs


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_collected_during_a_recording(graphs, rig, monkeypatch, fails):
    collects, record = [], capture._record

    def watched(*step):
        collects.append(gc.isenabled())
        return record(*step) if not fails else 1 / 0

    monkeypatch.setattr(capture, "_record", watched)
    with pytest.warns(UserWarning, match="Couldn't capture") if fails else nullcontext():
        rig.generate(cache_implementation="static", **rig.argument("strategy"))
    assert collects == [False] and gc.isenabled()


@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe"])
def test_experts_take_the_kernel_that_generate_would_for_its_steps(graphs, watching_hooks, family, monkeypatch):
    """transformers 5.17 switches them off the CPU. Later releases choose a kernel at each pass."""
    rig, kernels = Rig(tiny.build(family, experts_implementation="grouped_mm")), []
    eager = rig.generate(**rig.argument("strategy"))
    monkeypatch.setattr(type(rig.model), "_optimize_model_for_decode", None, raising=False)
    with TwoDevices(rig.model):
        assert trunk._batches_experts(rig.model, rig.model.config)
    monkeypatch.setattr(trunk, "_batches_experts", lambda *_: True)
    experts = rig.model.model.layers[0].mlp.experts
    forward = type(experts).forward
    monkeypatch.setattr(
        type(experts),
        "forward",
        wraps(forward)(lambda own, *x: kernels.append(own.config._experts_implementation) or forward(own, *x)),
    )
    assert rig.generate(cache_implementation="static", **rig.argument("strategy")) == eager
    assert graphs and [kind for kind, _ in groupby(kernels)] == ["grouped_mm", "batched_mm"]
    assert rig.model.config._experts_implementation == "grouped_mm"
