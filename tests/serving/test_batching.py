"""Whatever the engine does with a request, its scores are those of transformers' `generate` at k=1 with no hint."""

import gc
import re
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from frh_generate import ConceptGuidedDecoding
from frh_generate.backends.vllm import guides

from ..rig import WORDS
from ..tiny import PROMPTS
from .engine import Request, params

STEPS = 20


def generated(rig, prompt, concept=None, strength=1.0, steps=STEPS, **options):
    """The tokens and the scores of one prompt, alone in transformers."""
    if concept:
        options["custom_generate"] = ConceptGuidedDecoding(concept, k=1, hint=False, strength=strength)
    inputs = rig.inputs([prompt])
    output = rig.model.generate(
        **inputs, max_new_tokens=steps, do_sample=False, output_scores=True, return_dict_in_generate=True, **options
    )
    return output.sequences[0, inputs.input_ids.shape[1] :].tolist(), torch.cat(output.scores)


def assert_same(request, expected):
    assert request.written == expected[0]
    torch.testing.assert_close(torch.stack(request.scores), expected[1], atol=1e-3, rtol=1e-4)


@pytest.fixture(scope="module")
def cases(rig):
    """Each has a prompt, its options, and what transformers makes of them."""
    space, plain = rig.space, generated(rig, PROMPTS[0])[0]
    table = [
        (PROMPTS[0], dict(concept="music", strength=4), space.concept("music"), 4),
        (PROMPTS[1], dict(words=WORDS), rig.concept, 1),
        (PROMPTS[2], {}, None, 1),
        (PROMPTS[2], dict(concept="music", strength=4), space.concept("music"), 4),
        (PROMPTS[0], dict(concept="music", strength=0.5), space.concept("music"), 0.5),
        (
            PROMPTS[1],
            dict(concept="sea + 0.3 * dog", words=["tea"], strength=2),
            space.concept("sea + 0.3 * dog") + space.from_words(["tea"]),
            2,
        ),
    ]
    found = [(prompt, options, generated(rig, prompt, *guide)) for prompt, options, *guide in table]
    assert len({tuple(tokens) for _, _, (tokens, _) in found} | {tuple(plain)}) == len(found) + 1
    return found


def check(engine, rig, cases, between=lambda: None):
    """Requests of different lengths, so that they join and leave at different steps."""
    requests = [Request(rig.tokenizer.encode(p), params(**o), STEPS - n) for n, (p, o, _) in enumerate(cases)]
    engine.run(requests, between)
    for request, (_, _, (tokens, scores)) in zip(requests, cases, strict=True):
        assert_same(request, (tokens[: request.steps], scores[: request.steps]))


@pytest.mark.parametrize("settings", [dict(slots=8), dict(slots=3, chunk=2)], ids=["together", "in turn and in chunks"])
def test_each_request_gets_the_scores_of_transformers(start, rig, cases, settings):
    check(start(**settings), rig, cases)


@pytest.mark.parametrize("lost", [0, 2])
def test_a_preempted_request_goes_on_as_it_would_have(start, rig, cases, lost):
    engine, preempted = start(slots=3, chunk=8), set()

    def preempt():
        for slot, request in list(engine.running.items()):
            if len(request.written) in (5, 11) and (request, len(request.written)) not in preempted:
                preempted.add((request, len(request.written)))
                engine.preempt(slot, lost)

    check(engine, rig, cases, preempt)
    assert len(preempted) == 2 * len(cases)


def test_a_request_may_return_to_another_slot_before_its_own_is_reused(start, rig, cases):
    engine, (prompt, options, expected) = start(), cases[0]
    request = Request(rig.tokenizer.encode(prompt), params(**options), STEPS)

    def move():
        if not request.is_done:
            engine.preempt(*engine.running)
            engine.free.reverse()

    engine.run([request], move)
    assert_same(request, expected)


def test_samples_of_one_prompt_keep_their_own_states_through_preemption(start, rig):
    def samples(is_preempted):
        engine, prompt = start(), rig.tokenizer.encode(PROMPTS[0])
        requests = [Request(prompt, params(words=WORDS, strength=4), 14, script=[token]) for token in (270, 280, 270)]

        def preempt():
            for slot in list(engine.running) if is_preempted and len(requests[0].written) == 8 else ():
                engine.preempt(slot)

        engine.run(requests, preempt)
        return torch.stack([torch.stack(request.scores) for request in requests])

    undisturbed = samples(False)
    assert torch.equal(samples(True), undisturbed) and not torch.equal(undisturbed[0], undisturbed[1])


@pytest.mark.parametrize("is_preempted", [False, True])
def test_avoided_words_never_appear_and_a_text_without_them_stays_as_it_was(start, rig, is_preempted):
    plain = generated(rig, PROMPTS[0])[0]
    said = re.findall(r"(?<![^\W\d_])[a-z]{2,}(?![^\W\d_])", rig.tokenizer.decode(plain))
    engine, prompt = start(), rig.tokenizer.encode(PROMPTS[0])
    banned, other = (Request(prompt, params(avoid_words=words), STEPS) for words in (said, ["zebra crossing"]))
    engine.run([banned, other], lambda: [engine.preempt(slot) for slot in list(engine.running) if is_preempted])
    assert said and other.written == plain
    assert set(said).isdisjoint(re.findall(r"[^\W\d_]+", rig.tokenizer.decode(banned.written).lower()))


def test_a_text_that_was_begun_elsewhere_is_read_again_for_its_bans(start, rig):
    *begun, last = rig.tokenizer.encode(" flat white")
    request = Request(rig.tokenizer.encode("I like"), params(avoid_words=["flat white"]), len(begun) + 1, written=begun)
    start().run([request])
    assert request.scores[0][last] == -torch.inf


def test_draft_tokens_change_nothing_whether_they_are_right_or_wrong(start, rig, cases):
    random, steps = np.random.default_rng(0), []
    answers = {repr([rig.tokenizer.encode(p), params(**o)]): tokens for p, o, (tokens, _) in cases}

    def draft(request):
        right = answers[repr([request.prompt, request.params])][len(request.written) :][:3]
        return [token if random.random() < 0.7 else 300 for token in right]

    check(start(slots=8, draft=draft), rig, cases, lambda: steps.append(1))
    assert len(steps) < STEPS - 2  # so drafts were accepted


def test_the_requests_own_end_tokens_and_earlier_bans_are_respected(start, rig, cases):
    prompt, plain = PROMPTS[0], generated(rig, PROMPTS[0])[0]
    forbidden = sorted(set(cases[0][2][0]) - set(plain))[:3]
    turn = next(n for n, pair in enumerate(zip(plain, cases[0][2][0], strict=True)) if pair[0] != pair[1])
    ending = Request(rig.tokenizer.encode(prompt), params([plain[turn]], concept="music", strength=4), STEPS)
    limited = Request(rig.tokenizer.encode(prompt), params(concept="music", strength=4), STEPS, forbidden)
    start().run([ending, limited])
    assert ending.written == plain[: turn + 1]  # where guidance would have gone on with another token
    assert_same(ending, generated(rig, prompt, rig.space.concept("music"), 4, eos_token_id=plain[turn], pad_token_id=0))
    assert_same(limited, generated(rig, prompt, rig.space.concept("music"), 4, suppress_tokens=forbidden))


def test_a_saved_concept_steers_at_each_requests_strength(start, rig, folder):
    concept = rig.space.load(folder / "house.safetensors")
    requests = [Request(rig.tokenizer.encode(PROMPTS[0]), params(saved="house", strength=s), 8) for s in (1, 3)]
    start().run(requests)
    for request, strength in zip(requests, (1, 3), strict=True):
        assert request.written == generated(rig, PROMPTS[0], concept, strength, 8)[0]


def test_a_step_without_a_guided_request_reads_no_tensor(start, rig):
    engine, other = start(slots=1), params()
    engine.run([Request([5], params(concept="music"), 2)])
    other.extra_args = {"another_plugin": 1}
    for unguided in (params(), params(concept="music", strength=0), other):
        assert engine.processor.add_request(0, unguided) is False
        logits = object()
        assert engine.processor.apply(logits, SimpleNamespace(idx_mapping_np=np.array([0]))) is logits


def test_guides_are_compiled_once_and_let_go_beyond_the_bound(start, monkeypatch):
    made, build = [], guides.Builder.from_words

    def counted(*arguments):
        concept = build(*arguments)
        made.append(weakref.ref(concept.terms[0][1]))
        return concept

    monkeypatch.setattr(guides.Builder, "from_words", counted)
    monkeypatch.setattr(guides, "CACHED", 3)
    engine = start(slots=1)
    engine.run([Request([5], params(words=["tea"], strength=strength), 1) for strength in (1, 2, 1)])
    assert len(made) == 1
    engine.run([Request([5], params(words=[f"tea {number}"]), 1) for number in range(9)])
    gc.collect()
    assert [term() is not None for term in made] == [False] * 7 + [True] * 3


def error_of(rig):
    return rig.tokenizer.encode(" [frh_generate error: guidance failed]")


@pytest.mark.parametrize("method", ["start", "scores"])
def test_an_error_in_the_engine_ends_one_reply_and_no_other(start, rig, cases, monkeypatch, caplog, method):
    engine, (prompt, options, expected) = start(), cases[0]
    good = Request(rig.tokenizer.encode(prompt), params(**options), STEPS)
    bad = Request(rig.tokenizer.encode("a {"), params(**options), STEPS)
    bad.params.all_stop_token_ids = good.params.all_stop_token_ids = {1}  # one guide, so they are decided together
    real = getattr(guides.LogitGuide, method)

    def failing(guide, first, *rest):
        result = real(guide, first, *rest)
        if any(text.state().code.is_open for text in (first if method == "scores" else [result])):
            raise RuntimeError("Out of memory")
        return result

    monkeypatch.setattr(guides.LogitGuide, method, failing)
    engine.run([good, bad])
    assert good.written == expected[0]
    assert error_of(rig)[:3] in (bad.written[:3], bad.written[1:4]) and "Out of memory" in caplog.text


def test_options_that_were_never_validated_give_the_error_and_never_unguided_text(start, rig, caplog):
    engine, prompt = start(), rig.tokenizer.encode(PROMPTS[0])
    free, held = (Request(prompt, params([1], concept="muusic"), 50, forbidden) for forbidden in ([], [1]))
    engine.waiting += [free, held]
    engine.run([])
    assert free.written == held.written == [*error_of(rig), 1]
    assert "WordNet has no word 'muusic'" in caplog.text
