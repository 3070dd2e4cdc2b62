"""The fixed-shape step under torch.compile. tests/test_gpu.py has its CUDA graph."""

import pytest
import torch
from transformers import CompileConfig

from frh_generate.backends.hf.model.twin import twin
from frh_generate.backends.hf.tuning import fusion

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


@pytest.mark.parametrize(("family", "branches"), [("llama", 1), ("gemma2", 2)])
def test_the_step_is_one_graph_however_long_the_text_grows(family, branches):
    """The rule is in it. A window keeps the hinted branch apart, in a graph of its own."""
    rig, graphs, runs = Rig(tiny.build(family)), [], []

    def counting(graph, _):
        graphs.append(graph)
        return lambda *inputs: runs.append(1) or graph(*inputs)

    eager = rig.generate(steps=100, **rig.argument("strategy"))
    for _ in range(2):
        assert rig.generate(steps=100, **rig.argument("strategy"), **static(counting)) == eager
    assert len(graphs) == branches and len(runs) > 2 * branches * 90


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
def test_fused_kernels_compute_what_the_model_does(rig, fuse):
    fused = twin(rig.model)
    for module in fused.modules():
        fuse(module)
    assert "forward" in vars(fused.model.norm) and "forward" not in vars(rig.model.model.norm)
    with torch.compiler.set_stance("force_eager"):
        torch.testing.assert_close(fused(**rig.inputs()).logits, rig.model(**rig.inputs()).logits, atol=1e-4, rtol=0)
