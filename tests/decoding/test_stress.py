import copy
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from frh_generate import guided

from .. import tiny
from ..rig import Rig


def live_tensors():
    gc.collect()
    return sum(type(thing) is torch.Tensor for thing in gc.get_objects())


def state_of(model):
    modules = list(model.modules())
    hooks = [(*module._forward_hooks, *module._forward_pre_hooks) for module in modules]
    return hooks, [type(module) for module in modules], "generate" in vars(model), model.config._attn_implementation


def test_two_hundred_calls_keep_no_more_than_ten(entry):
    rig = Rig(tiny.build(num_hidden_layers=1))
    guide, counts = rig.argument(entry), []
    for call in range(1, 201):
        rig.model.generate(torch.tensor([[3 + call % 390, 3 + call % 7]]), max_new_tokens=1, **guide)
        if call in (10, 200):
            counts.append(live_tensors())
    assert counts[1] <= counts[0]


def test_reset_frees_the_processors_cache(rig):
    (processor,) = rig.argument("processor")["logits_processor"]
    rig.generate(**rig.argument("strategy"))
    before = live_tensors()
    with processor:
        rig.generate(logits_processor=[processor])
        assert live_tensors() > before
    assert live_tensors() == before


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_four_threads_share_one_object(family, entry):
    rig = Rig(tiny.build(family))
    guide, prompts = rig.argument(entry), [*tiny.PROMPTS, "Dog days"] * 2
    alone = [rig.generate([prompt], **guide) for prompt in prompts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda prompt: rig.generate([prompt], **guide), prompts)) == alone


@pytest.mark.parametrize("family", ["llama", "bloom"])
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_exception_in_mid_step_leaves_nothing_behind(family, entry, error, watching_hooks):
    rig = Rig(tiny.build(family))
    guide, state, plain = rig.argument(entry), state_of(rig.model), rig.generate()
    expected, calls = rig.generate(**guide), []

    def interrupt(*_):
        calls.append(1)
        if len(calls) == 4:
            raise error

    last_layer = next(m for m in rig.model.modules() if isinstance(m, torch.nn.ModuleList))[-1]
    with last_layer.register_forward_pre_hook(interrupt), pytest.raises(error):
        rig.generate(**guide)
    assert state_of(rig.model) == state
    assert (rig.generate(), rig.generate(**guide)) == (plain, expected)


def test_guided_blocks_nest_and_restore_the_model_after_an_exception():
    rig = Rig(tiny.build())
    state, plain = state_of(rig.model), rig.generate()
    with pytest.raises(KeyError), guided(rig.model, rig.concept, rule="paper"):
        with guided(rig.model, rig.concept, rule="authors"):
            assert rig.generate() == rig.expected(rule="authors")
        assert rig.generate() == rig.expected()
        raise KeyError
    assert state_of(rig.model) == state
    assert rig.generate() == plain == Rig(copy.deepcopy(rig.model)).generate()


def test_overlapping_blocks_each_guide_their_own_thread():
    rig, together = Rig(tiny.build()), threading.Barrier(2, timeout=60)

    def work(rule):
        with guided(rig.model, rig.concept, rule=rule):
            together.wait()
            tokens = rig.generate()
            together.wait()
        return tokens

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(work, ["paper", "authors"]))
    assert results == [rig.expected(), rig.expected(rule="authors")]
    assert "generate" not in vars(rig.model)
