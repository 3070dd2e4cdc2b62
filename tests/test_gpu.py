"""Lanes on CUDA: in half precision, on AWQ kernels, and as a captured graph."""

import subprocess
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from benchmarks.speed import random_awq
from frh_generate import ConceptSpace, guided
from frh_generate.backends.hf.tuning import capture

from . import tiny
from .rig import Rig

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.fixture(scope="module", params=["marlin", "gemm_triton"])
def awq(request):
    pytest.importorskip("gptqmodel")
    if request.param == "marlin" and (chosen := random_awq.kernel("cuda", None, torch.float16)) != "marlin":
        pytest.skip(chosen)
    return Rig(*random_awq.build(2, "cuda", backend=request.param, **random_awq.SMALL))


@pytest.fixture(autouse=True)
def capture_must_succeed():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Couldn't capture")
        yield


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "mistral", "qwen3", "phi3"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.08)])
def test_half_precision_lookahead_matches_separate_passes(family, dtype, tolerance):
    assert Rig(tiny.build(family).to("cuda", dtype)).lookahead_error() < tolerance


def test_awq_lookahead_matches_separate_passes(awq):
    assert awq.lookahead_error() < 0.01


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "mistral", "qwen3", "phi3", "bloom"])
def test_float32_matches_the_oracle_eager_and_captured(family):
    rig = Rig(tiny.build(family).cuda())
    expected = rig.expected()
    assert rig.generate(**rig.argument("processor", rule="paper")) == expected
    assert rig.generate(**rig.argument("strategy", rule="paper")) == expected
    if family != "bloom":
        assert rig.generate(cache_implementation="static", **rig.argument("strategy", rule="paper")) == expected


def test_a_captured_run_stops_where_an_eager_one_does():
    rig = Rig(tiny.build().cuda())
    ends = [row[3 + index] for index, row in enumerate(rig.generate(**rig.argument("strategy")))]
    options = dict(steps=30, eos_token_id=ends, **rig.argument("strategy"))
    eager = rig.generate(**options)
    assert len(eager[0]) < 30
    assert rig.generate(cache_implementation="static", **options) == eager


def test_a_captured_run_takes_back_what_an_eager_one_does():
    rig = Rig(tiny.build().cuda())
    avoided = -rig.space.from_words([rig.tokenizer.decode(row[3:6]) for row in rig.generate()])
    options = dict(steps=40, **rig.argument("strategy", [avoided, rig.concept + 0.5 * avoided, None]))
    assert rig.generate(cache_implementation="static", **options) == rig.generate(**options)


def test_captured_sampling_equals_eager_sampling():
    rig = Rig(tiny.build().cuda())
    texts = []
    for cache in (None, "static"):
        torch.manual_seed(0)
        texts.append(rig.generate(steps=80, do_sample=True, cache_implementation=cache, **rig.argument("strategy")))
    assert texts[0] == texts[1]


def test_a_captured_awq_step_gives_the_logits_of_its_text(awq):
    options = dict(max_new_tokens=12, min_new_tokens=12, do_sample=False, cache_implementation="static")
    with guided(awq.model, awq.concept):
        output = awq.model.generate(
            **awq.inputs(["I like"]), **options, return_dict_in_generate=True, output_logits=True
        )
    with torch.no_grad():
        true = awq.model(output.sequences[:, :-1]).logits[:, -12:].float()
    assert (torch.stack(output.logits, 1) - true).norm() / true.norm() < 0.01


def fall_back(is_rehearsed):
    """Without the rehearsal, the recording itself fails, as it would for a wait inside a kernel."""
    from frh_generate.backends.hf.model import changes

    changes._KNOWN_LIBRARIES |= {"tests"}
    capture._NoWaits = capture._NoWaits if is_rehearsed else nullcontext
    rig = Rig(tiny.build().cuda())
    rig.model.model.norm.register_forward_pre_hook(lambda _, arguments: arguments[0].sum().item() and None)
    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        tokens = rig.generate(cache_implementation="static", **rig.argument("strategy", rule="paper"))
    assert len([w for w in caught if "runs eagerly" in str(w.message)]) == 1
    assert tokens == rig.expected()
    assert len(rig.generate(do_sample=True)[0]) == 8  # the random generator isn't left in capture mode
    torch.cuda.empty_cache()  # nor are the allocators
    assert torch.ones(9).pin_memory().to("cuda", non_blocking=True).sum() == 9


@pytest.mark.parametrize("is_rehearsed", [True, False])
def test_a_kernel_that_waits_for_the_device_falls_back_with_one_warning(is_rehearsed):
    """In a process of its own, since a failed recording can spoil all that follow it."""
    code = f"from tests.test_gpu import fall_back; fall_back({is_rehearsed})"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_repeated_captures_keep_memory_flat():
    rig = Rig(tiny.build().cuda())
    used = []
    for _ in range(3):
        for _ in range(20):
            rig.generate(cache_implementation="static", **rig.argument("strategy"))
        used.append(torch.cuda.memory_reserved())
    assert used[2] <= used[0] + 2**24


def test_a_model_split_over_gpu_and_cpu_matches_the_oracle(tmp_path, entry):
    whole = Rig(tiny.build())
    whole.model.save_pretrained(tmp_path)
    places = {"model.layers.1": "cpu", "lm_head": "cpu"}
    places |= dict.fromkeys(["model.embed_tokens", "model.layers.0", "model.norm", "model.rotary_emb"], 0)
    split = Rig(type(whole.model).from_pretrained(tmp_path, device_map=places))
    assert split.generate(cache_implementation=None, **split.argument(entry, rule="paper")) == whole.expected()


def test_a_concept_from_the_cpu_guides_on_the_gpu():
    rig = Rig(tiny.build())
    expected = rig.generate(**rig.argument("strategy"))
    rig.model.cuda()
    assert rig.generate(**rig.argument("strategy")) == expected
    assert rig.concept.correlation(ConceptSpace(rig.model, rig.tokenizer).from_words(rig.concept.words)) > 0.999
