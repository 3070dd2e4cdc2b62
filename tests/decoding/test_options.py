"""The table in docs/compatibility.md, cell by cell."""

import threading
from functools import partial

import pytest
import torch
from transformers import (
    DynamicCache,
    LogitsProcessor,
    StaticCache,
    StoppingCriteria,
    StopStringCriteria,
    TextIteratorStreamer,
    TextStreamer,
)

from frh_generate import ConceptError, Rule, guided
from frh_generate.backends.hf.model.families import cache_argument

from .. import tiny
from ..conftest import needs
from ..rig import WORDS, Rig


class OracleProcessor(LogitsProcessor):
    """The paper's rule on the oracle's states, inside transformers' own loop, which then applies every option."""

    def __init__(self, rig):
        self.oracle, self.frame = rig.oracle, rig.oracle.frame(WORDS)

    def __call__(self, input_ids, scores):
        chosen = torch.full_like(scores, -torch.inf)
        for row, ids in enumerate(input_ids.tolist()):
            text = ids[next(i for i, token in enumerate(ids) if token) :]
            allowed = [token for token in scores[row].topk(4).indices.tolist() if scores[row, token] > -torch.inf]
            best = max(
                allowed, key=lambda token: self.oracle.score("paper", self.frame, self.oracle.read([*text, token])[1])
            )
            chosen[row, best] = scores[row, best]
        return chosen


class AfterLength(StoppingCriteria):
    def __call__(self, input_ids, scores, **_):
        return (input_ids != 0).sum(1) >= 8


def seeded(rig, **options):
    torch.manual_seed(7)
    return rig.generate(**options)


SAMPLING = [
    dict(do_sample=True, temperature=0.7),
    dict(do_sample=True, top_k=3),
    dict(do_sample=True, top_k=0, top_p=0.8),
    dict(do_sample=True, min_p=0.2),
    dict(do_sample=True, num_return_sequences=2),
]
GREEDY = [
    dict(repetition_penalty=3.0),
    dict(no_repeat_ngram_size=1),
    dict(bad_words_ids=[[token] for token in range(200, 400)]),
    dict(prefix_allowed_tokens_fn=lambda row, ids: [10 + row, 20 + len(ids)]),
    dict(min_new_tokens=4, eos_token_id=list(range(100, 400))),
    dict(stopping_criteria=[AfterLength()], eos_token_id=1),
    dict(use_cache=False),
    dict(cache_implementation="static"),
    dict(prefill_chunk_size=4),
]


@pytest.mark.parametrize("options", GREEDY, ids=lambda options: next(iter(options)))
def test_options_act_as_in_transformers_own_loop(rig, entry, options):
    expected = rig.generate(logits_processor=[OracleProcessor(rig)], **options)
    assert rig.generate(**rig.argument(entry, rule="paper"), **options) == expected


@pytest.mark.parametrize("options", SAMPLING + GREEDY, ids=lambda options: list(options)[-1])
def test_the_entry_points_agree_and_no_strength_is_no_guidance(rig, options):
    plain, strategy = seeded(rig, **options), seeded(rig, **rig.argument("strategy"), **options)
    assert strategy == seeded(rig, **rig.argument("processor"), **options)
    assert strategy != plain or "prefix_allowed_tokens_fn" in options
    with guided(rig.model, rig.concept):
        assert seeded(rig, **options) == strategy
    for unguided in (rig.argument("processor", strength=0), rig.argument("strategy", strength=0, trace=True)):
        assert seeded(rig, **unguided, **options) == plain


def test_a_list_of_concepts_is_repeated_over_samples(rig, entry):
    options = dict(do_sample=True, top_k=1, num_return_sequences=2)
    tokens = rig.generate(**rig.argument(entry, [None, rig.concept, None], rule="paper"), **options)
    assert tokens == [rig.generate()[0]] * 2 + [rig.expected()[1]] * 2 + [rig.generate()[2]] * 2


@pytest.mark.parametrize("rule", ["balanced", "paper", "authors"])
def test_a_banned_token_never_returns_even_with_fewer_than_k_allowed(rig, entry, rule):
    guide = rig.argument(entry, rule=rule, **({"strength": 50} if rule == "balanced" else {}))
    tokens = seeded(rig, do_sample=True, prefix_allowed_tokens_fn=lambda *_: [30, 31], **guide)
    assert {token for row in tokens for token in row} <= {30, 31}


def test_stop_strings(rig):
    tokens = rig.expected(["I like"])[0][:3]
    stop = rig.tokenizer.decode(tokens[1:])
    options = dict(prompts=["I like"], stop_strings=[stop], tokenizer=rig.tokenizer)
    assert rig.generate(**options, **rig.argument("processor", rule="paper")) == [tokens]
    with guided(rig.model, rig.concept, rule="paper"):
        assert rig.generate(**options) == [tokens]
    criteria = [StopStringCriteria(rig.tokenizer, [stop])]
    assert rig.generate(["I like"], stopping_criteria=criteria, **rig.argument("strategy", rule="paper")) == [tokens]
    with pytest.raises(ValueError, match="stop strings"):
        rig.generate(**options, **rig.argument("strategy"))


@pytest.fixture(params=["strategy", "processor", "guided"])
def generate(request, rig):
    """`rig.generate` under the paper's rule, by each of the three ways in."""
    if request.param == "guided":
        with guided(rig.model, rig.concept, rule="paper"):
            yield rig.generate
    else:
        yield partial(rig.generate, **rig.argument(request.param, rule="paper"))


def test_text_streamer(rig, generate, capsys):
    generate(["I like"], streamer=TextStreamer(rig.tokenizer, skip_prompt=True))
    assert capsys.readouterr().out == rig.tokenizer.decode(rig.expected(["I like"])[0]) + "\n"


def test_iterator_streamer_in_a_thread(rig, generate):
    streamer = TextIteratorStreamer(rig.tokenizer, skip_prompt=True, timeout=60)
    thread = threading.Thread(target=generate, args=(["I like"],), kwargs={"streamer": streamer})
    thread.start()
    text = "".join(streamer)
    thread.join()
    assert text == rig.tokenizer.decode(rig.expected(["I like"])[0])


def test_a_refused_call_ends_its_stream(rig):
    streamer = TextIteratorStreamer(rig.tokenizer, skip_prompt=True, timeout=60)
    with pytest.raises(ConceptError):
        rig.generate(["I like"], streamer=streamer, **rig.argument("strategy", [None, None]))
    assert "".join(streamer) == ""


@pytest.mark.parametrize("inner", [False, True])
def test_scores_logits_and_hidden_states_are_returned(rig, inner):
    options = dict(max_new_tokens=5, return_dict_in_generate=True, output_scores=True, output_logits=True)
    strategy, processor = (
        rig.model.generate(**rig.inputs(), **options, output_hidden_states=inner, **rig.argument(entry))
        for entry in ("strategy", "processor")
    )
    assert strategy.keys() == processor.keys()
    for name in ("sequences", "scores", "logits", *["hidden_states"] * inner):
        torch.testing.assert_close(strategy[name], processor[name], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", ["llama", "gemma3", "lfm2"])
@pytest.mark.parametrize("kind", ["dynamic", "static"])
def test_a_cache_from_an_earlier_turn_is_continued(family, entry, kind):
    rig = Rig(tiny.build(family))
    config = rig.model.config
    cache = DynamicCache(config=config) if kind == "dynamic" else StaticCache(config=config, max_cache_len=64)
    ids, cached = rig.inputs(["I like"]).input_ids, {cache_argument(rig.model): cache}
    for guide in (rig.argument(entry), rig.argument(entry), {}):
        options = dict(attention_mask=torch.ones_like(ids), max_new_tokens=6, **guide)
        output = rig.model.generate(ids, **options, **cached)
        assert torch.equal(output, rig.model.generate(ids, **options))
        ids = torch.cat([output, torch.tensor([[50, 60]])], 1)


def test_a_cache_without_its_text_is_refused(rig, entry):
    cached = {cache_argument(rig.model): DynamicCache(config=rig.model.config)}
    with torch.no_grad():
        rig.model(torch.tensor([[5, 6, 7]]), **cached)
    with pytest.raises(ConceptError, match="whole text"):
        mask = torch.ones(1, 5, dtype=torch.long)
        rig.model.generate(
            torch.tensor([[8, 9]]), attention_mask=mask, max_new_tokens=2, **cached, **rig.argument(entry)
        )


def test_a_quantised_cache(rig, entry):
    needs("hqq")

    def options():
        config = {"backend": "hqq", "nbits": 4, "q_group_size": 8, "residual_length": 2}
        return dict(cache_implementation="quantized", cache_config=config)

    expected = rig.generate(logits_processor=[OracleProcessor(rig)], **options())
    assert rig.generate(**rig.argument(entry, rule="paper"), **options()) == expected


@pytest.mark.parametrize("family", ["llama", "bloom", "phi3_longrope"])
def test_inputs_embeds(family):
    rig = Rig(tiny.build(family))
    prompts = [f"{prompt}." for prompt in tiny.PROMPTS]  # embeddings don't show that a prompt ends inside a word
    inputs = rig.inputs(prompts)
    embedded = dict(attention_mask=inputs.attention_mask, max_new_tokens=8)
    embedded["inputs_embeds"] = rig.model.get_input_embeddings()(inputs.input_ids)
    guided_tokens = rig.model.generate(**embedded, **rig.argument("strategy", hint=False)).tolist()
    assert guided_tokens == rig.generate(prompts, **rig.argument("strategy", hint=False))
    with pytest.raises(ConceptError, match="inputs_embeds"):
        rig.model.generate(**embedded, **rig.argument("processor"))


class Wandering(Rule):
    """Its direction depends on every token so far, so a state or a cache in the wrong row changes the text."""

    def start(self, concept, prompt):
        return 0

    def advance(self, state, token):
        return 3 * state + token

    def rerank(self, state, candidates, features):
        return 20 * features[:, state % features.shape[1]].abs()


class Stateless(LogitsProcessor):
    """A new processor at each step, so that no cache of ours has to follow the beams."""

    def __init__(self, rig, prompts):
        self.rig, self.length = rig, rig.inputs(prompts).input_ids.shape[1]

    def __call__(self, input_ids, scores):
        (processor,) = self.rig.argument("processor", rule=Wandering(), prompt_length=self.length)["logits_processor"]
        return processor(input_ids, scores)


@pytest.mark.parametrize("family", ["llama", "gemma3", "bloom"])
def test_beam_search(family, entry):
    rig = Rig(tiny.build(family))
    options = dict(num_beams=3, num_return_sequences=2)
    expected = rig.generate(logits_processor=[Stateless(rig, tiny.PROMPTS)], **options)
    assert rig.generate(**rig.argument(entry, rule=Wandering()), **options) == expected != rig.generate(**options)
    assert rig.generate(**rig.argument(entry), **options) != rig.generate(**options)


@pytest.mark.parametrize("entry", ["strategy", "processor"])
def test_the_beams_of_equal_prompts_keep_their_own_concepts(rig, entry):
    guides = [None, rig.space.concept("ocean")]
    alone = [rig.generate(["I like"], num_beams=2, **rig.argument(entry, [guide]))[0] for guide in guides]
    assert alone[0] != alone[1]
    assert rig.generate(["I like"] * 2, num_beams=2, **rig.argument(entry, guides)) == alone


@pytest.mark.parametrize("kind", ["assistant_model", "prompt_lookup_num_tokens"])
def test_assisted_decoding_works_with_the_processor_and_is_refused_by_the_strategy(rig, kind):
    options = {kind: tiny.build(seed=3) if kind == "assistant_model" else 3, "steps": 16}
    prompts = ["I like music and I like music and I"]
    expected = rig.generate(prompts, 16, **rig.argument("strategy"))
    assert rig.generate(prompts, **options, **rig.argument("processor")) == expected
    with pytest.raises(ConceptError, match=kind):
        rig.generate(prompts, **options, **rig.argument("strategy"))


def test_guidance_scale(rig, generate):
    tokens = generate(["I like"], guidance_scale=2.0)
    unpatched = Rig(tiny.build())
    assert tokens == unpatched.generate(["I like"], guidance_scale=2.0, logits_processor=[OracleProcessor(unpatched)])


def test_guided_refuses_a_paged_cache(rig):
    with guided(rig.model, rig.concept), pytest.raises(ConceptError, match="paged"):
        rig.generate(cache_implementation="paged")


def test_a_paged_cache_never_reaches_the_entry_points(rig, entry, monkeypatch):
    """The manual warns of this. If transformers starts to call them, the warning is out of date."""

    class Batched(Exception):
        pass

    def generate_batch(*args, **kwargs):
        raise Batched

    monkeypatch.setattr(type(rig.model), "generate_batch", generate_batch)
    with pytest.raises(Batched):
        rig.generate(cache_implementation="paged", **rig.argument(entry))
