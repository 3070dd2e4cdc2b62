"""The fixed-shape pass under torch.compile. tests/test_gpu.py has its CUDA graph."""

from functools import cache, partial

import pytest
import torch
from transformers import CompileConfig

from frh_generate.backends.hf.model.twin import twin
from frh_generate.backends.hf.tuning import capture, fusion

from .. import tiny
from ..rig import Rig

pytestmark = pytest.mark.filterwarnings("error:Couldn't capture")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    yield
    torch.compiler.reset()


def static(backend):
    return dict(cache_implementation="static", compile_config=CompileConfig(fullgraph=True, backend=backend, mode=None))


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_the_pass_is_one_graph_however_long_the_text_grows(family):
    rig, graphs, runs = Rig(tiny.build(family)), [], []

    def counting(graph, _):
        graphs.append(graph)
        return lambda *inputs: runs.append(1) or graph(*inputs)

    eager = rig.generate(steps=100, **rig.argument("strategy", k=1))
    for _ in range(2):
        assert rig.generate(steps=100, **rig.argument("strategy", k=1), **static(counting)) == eager
    assert len(graphs) == 1 and len(runs) > 2 * 90


def test_the_compiled_step_matches_the_oracle(rig):
    assert rig.generate(**rig.argument("strategy", rule="paper"), **static("inductor")) == rig.expected()


def test_a_step_that_cannot_be_captured_warns_once_and_runs_eagerly(rig):
    def broken(graph, _):
        raise RuntimeError("no kernel")

    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        tokens = rig.generate(**rig.argument("strategy", rule="paper"), **static(broken))
    assert sum("runs eagerly" in str(warning.message) for warning in caught) == 1
    assert tokens == rig.expected()


def test_a_static_run_stops_where_a_dynamic_one_does(rig):
    ends = [row[2 + index] for index, row in enumerate(rig.generate(**rig.argument("strategy")))]
    options = dict(steps=30, eos_token_id=ends, **rig.argument("strategy"))
    dynamic = rig.generate(**options)
    assert len(dynamic[0]) < 30
    assert rig.generate(cache_implementation="static", **options) == dynamic


@torch.no_grad()
@pytest.mark.parametrize("fuse", [fusion.fuse_for_eager, fusion.fuse_for_capture])
def test_fused_kernels_compute_what_the_model_does(rig, fuse, monkeypatch):
    """Those for a capture run as compiled graphs, also after the rehearsal that comes before a recording."""
    runs, compile = [], torch.compile
    monkeypatch.setattr(torch, "compile", partial(compile, backend=lambda g, _: lambda *x: runs.append(1) or g(*x)))
    for name in ("_compiled", "_with_compiled_rotary"):
        monkeypatch.setattr(fusion, name, cache(getattr(fusion, name).__wrapped__))
    rig.model(ids := rig.inputs(["I like"]).input_ids, output_hidden_states=True)  # which leaves hooks on the model
    fused = twin(rig.model)
    for module in fused.modules():
        fuse(module)
    assert "forward" in vars(fused.model.norm) and "forward" not in vars(rig.model.model.norm)
    for _ in range(2):
        runs.clear()
        torch.testing.assert_close(fused(ids).logits, rig.model(ids).logits, atol=1e-4, rtol=0)
        assert len(runs) == (7 if fuse is fusion.fuse_for_capture else 0)  # five norms and two rotations
        with capture._NoWaits():
            fused.model.norm(torch.ones(1, ids.shape[1], 32))
