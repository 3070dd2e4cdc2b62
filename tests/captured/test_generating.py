"""The default rule in a captured step, through `generate`: the same tokens, and no wait for the device."""

from types import SimpleNamespace

import pytest
import torch
from transformers import CompileConfig

from frh_generate.backends.hf.entry.strategy import CapturedDecoding
from frh_generate.backends.hf.tuning import capture
from frh_generate.steering.engine import Engine

from .. import tiny
from ..rig import Rig
from ..simulated import TwoDevices

pytestmark = pytest.mark.filterwarnings("error:Couldn't capture")

STATIC = {"cache_implementation": "static"}


@pytest.fixture
def host_steps(monkeypatch):
    """The length of the text at each step that the host decides."""
    lengths, step = [], Engine.step
    monkeypatch.setattr(Engine, "step", lambda *given: lengths.append(given[2].shape[1]) or step(*given))
    return lengths


def mixed(rig):
    """Guides for three rows. They avoid what the model would write, so that bans and chains come into play."""
    written = [rig.tokenizer.decode(row[3:6]) for row in rig.generate()]
    wanted, avoided = rig.space.from_words(["music", "flat white"]), -rig.space.from_words(written)
    return [avoided, wanted + 0.5 * avoided, None]


@pytest.mark.parametrize("family", ["llama", "gemma3", "gpt2"])
@pytest.mark.parametrize(("k", "samples"), [(4, False), (4, True), (1, False), (40, False)])
def test_replayed_steps_write_what_eager_ones_do(graphs, host_steps, family, k, samples):
    rig, texts = Rig(tiny.build(family)), []
    for cache in ({}, STATIC):
        host_steps.clear()
        torch.manual_seed(0)
        guide = rig.argument("strategy", mixed(rig), k=k, hint="the sea")
        texts.append(rig.generate(steps=16, do_sample=samples, eos_token_id=300, **guide, **cache))
    assert texts[0] == texts[1]
    assert graphs and len(host_steps) < 16


@pytest.mark.filterwarnings("ignore:Guidance goes on without its hint")
def test_the_host_takes_over_at_the_end_of_a_fixed_context(graphs, host_steps):
    rig = Rig(tiny.build("gpt2", max_position_embeddings=24))
    steps = 25 - len(rig.tokenizer.encode("I like"))
    captured = rig.generate(["I like"], steps, **rig.argument("strategy", hint="tea"), **STATIC)
    assert host_steps == [steps - 1]
    assert captured == rig.generate(["I like"], steps, **rig.argument("strategy", hint="tea"))


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize(("sign", "k"), [(1, 4), (1, 1), (-1, 4), (-1, 1)])
def test_no_greedy_step_waits_for_the_device(monkeypatch, sign, k):
    monkeypatch.setattr(capture, "_record", lambda step, _: step)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(record_event=lambda: None))
    model, waits = tiny.build(), []

    def mark(ids, scores, **_):
        waits.append(devices.waits[:])
        devices.waits.clear()
        return ids[:, 0] < 0

    with TwoDevices(model) as devices, torch.compiler.set_stance("force_eager"):
        rig = Rig(model)
        guide = rig.argument("strategy", sign * rig.space.from_words(["zebra crossing"]), k=k, hint="the sea")
        rig.generate(steps=12, eos_token_id=300, stopping_criteria=[mark], min_new_tokens=3, **guide, **STATIC)
    assert waits[0] and waits[2:] == [[]] * 10  # the first step reads the prompts, and sends the tables


def test_a_stopping_criterion_sees_no_step_after_the_end(graphs, rig):
    lengths = []

    def after_five(ids, scores, **_):
        lengths.append(ids.shape[1] - rig.inputs().input_ids.shape[1])
        return torch.full((len(ids),), lengths[-1] == 5)

    tokens = rig.generate(stopping_criteria=[after_five], **rig.argument("strategy"), **STATIC)
    assert lengths == [1, 2, 3, 4, 5] and len(tokens[0]) == 5


@pytest.mark.parametrize("rule", ["balanced", "paper"])
def test_a_grammar_sees_no_step_after_the_end(graphs, rig, rule):
    start, allowed = len(rig.tokenizer.encode("I like")), {(): [260], (260,): [1]}
    grammar = {"prefix_allowed_tokens_fn": lambda _, ids: allowed[tuple(ids[start:].tolist())], "eos_token_id": 1}
    assert rig.generate(["I like"], **grammar, **rig.argument("strategy", rule=rule), **STATIC) == [[260, 1]]


def test_a_mixture_of_concepts_replaces_the_graphs_of_the_one_before(graphs, rig):
    shared, sea = capture.Capture(), rig.space.from_words(["the sea"])
    for guides in [rig.concept, [sea, rig.concept, None], [rig.concept, sea, sea], rig.concept]:
        tokens = rig.generate(custom_generate=CapturedDecoding(shared, guides, hint=False))
        assert tokens == rig.generate(**rig.argument("strategy", guides, hint=False))
    assert (len(graphs), len(shared._replays)) == (3, 2)


def test_a_rule_that_cannot_be_captured_leaves_the_pass_captured(rig, host_steps):
    passes = []

    def without_search(graph, _):
        if "searchsorted" in graph.code:
            raise RuntimeError("no kernel")
        passes.append(graph)
        return graph

    torch.compiler.reset()
    config = CompileConfig(fullgraph=True, backend=without_search, mode=None)
    with pytest.warns(UserWarning, match="runs eagerly"):
        tokens = rig.generate(**rig.argument("strategy", k=1), **STATIC, compile_config=config)
    torch.compiler.reset()
    assert host_steps == list(range(1, 8)) and passes
    assert tokens == rig.generate(**rig.argument("strategy", k=1))


@pytest.mark.parametrize(("expression", "question"), [("music", "How do I relax?"), ("-dog", "Name a good pet.")])
def test_a_real_model_writes_the_same_reply(graphs, host_steps, smol, expression, question):
    chat = [{"role": "user", "content": question}]
    prompt = smol.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    guide = smol.argument("strategy", smol.space.concept(expression))
    captured = smol.generate([prompt], 12, **guide, **STATIC)
    assert len(host_steps) <= (0 if expression == "music" else 6)
    assert captured == smol.generate([prompt], 12, **guide) != smol.generate([prompt], 12)
