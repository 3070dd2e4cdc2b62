"""The OpenAI API over a tiny model in process, through the `openai` client."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import httpx
import openai
import pytest
import torch

from frh_generate import ConceptGuidedDecoding
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts
from frh_generate.serving.batch import Batch
from frh_generate.serving.models import InProcess
from frh_generate.serving.outputs import OutputProcessor
from frh_generate.steering.scheduler import run
from frh_generate.steering.scoring import Scorer

from ..rig import all_but
from .conftest import ask, root, streamed, text


def expected(rig, question, concept, count=12, chat=True, **options):
    guide = {"custom_generate": ConceptGuidedDecoding(concept)} if concept else {}
    (tokens,) = continue_greedily(rig.model, encode_prompts(rig.tokenizer, [question], chat), count, **guide, **options)
    tokens = takewhile(rig.tokenizer.eos_token_id.__ne__, tokens)  # which the tiny checkpoint doesn't name
    return rig.tokenizer.decode(list(tokens), skip_special_tokens=True)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def inside(client):
    return httpx.get(f"{root(client)}health").json()["replies"]


@pytest.fixture
def gate(monkeypatch):
    """No pass is made until it is set. It has the number of requests in each."""
    gate, step = threading.Event(), Batch._step
    gate.sizes = []
    monkeypatch.setattr(
        Batch, "_step", lambda batch: [gate.sizes.append(len(batch._replies)), gate.wait(), step(batch)][2]
    )
    yield gate
    gate.set()


def test_a_short_request_joins_a_long_one_at_the_next_pass_and_ends_first(chatty, serve, gate):
    client = serve()
    with ThreadPoolExecutor(2) as pool:
        long = pool.submit(text, client, max_tokens=60, logit_bias={1: -100})
        wait_for(lambda: gate.sizes)
        short = pool.submit(text, client, "The man said", max_tokens=4)
        wait_for(lambda: inside(client) == 2)
        time.sleep(0.5)
        gate.set()
        assert short.result() == expected(chatty, "The man said", None, 4) and long.result()
    assert gate.sizes == [1] + [2] * 4 + [1] * 55


def test_requests_that_wait_share_a_batch_and_each_gets_the_strategys_text(chatty, serve, gate):
    space, client = chatty.space, serve()
    cases = [
        ("I like", None, None, 9),
        ("The man said", {"words": ["music"], "strength": 2}, 2 * space.from_words(["music"]), 12),
        ("Yesterday the old dog", {"avoid_patterns": "[a-m]"}, -space.from_patterns(["[a-m]"]), 16),
        ("A song", {"require": ["woman"], "tone": "sad"}, space.from_description("sad") + space.require(["woman"]), 10),
    ]
    with ThreadPoolExecutor(5) as pool:
        pool.submit(text, client)
        wait_for(lambda: gate.sizes)
        replies = pool.map(lambda case: text(client, case[0], case[1], max_tokens=case[3]), cases)
        wait_for(lambda: inside(client) == 5)
        time.sleep(0.5)
        gate.set()
        assert list(replies) == [expected(chatty, question, concept, count) for question, _, concept, count in cases]
    assert max(gate.sizes) > 1


def test_the_server_replays_its_passes_for_later_requests_and_for_the_reader(chatty, serve, graphs):
    served = InProcess(chatty.model, chatty.tokenizer)
    client, music = serve(model=served), chatty.space.from_words(["music"])
    counts = []
    for question in ("I like", "The man said") * 3:
        assert text(client, question, {"words": ["music"]}) == expected(chatty, question, music)
        counts.append(recorded := len(graphs))
    assert counts[0] > 0 and counts[3] == counts[5]  # a prompt's pass is recorded when its shape comes again
    lanes = served.lanes(8)
    cues, answers = served.cues(lanes, lanes.roots[0]), []
    for _ in range(4):
        answers.append(run(cues.answers([(cues.shown("I like tea."), "tea")]), lanes))
    assert len(graphs) > recorded and torch.allclose(answers[0], answers[-1], atol=1e-4)


def test_a_stream_has_the_same_text_and_counts(chatty, serve):
    client, frh = serve(), {"avoid_patterns": ["[a-m]"]}
    whole, chunks = (
        ask(client, frh=frh),
        list(ask(client, frh=frh, stream=True, stream_options={"include_usage": True})),
    )
    assert streamed(chunks) == whole.choices[0].message.content and chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == whole.choices[0].finish_reason == "length"
    assert chunks[-1].usage == whole.usage and chunks[-2].frh == whole.frh
    prompt = len(encode_prompts(chatty.tokenizer, ["I like"], True)[0])
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (prompt, 12)


def test_completions_and_models(chatty, serve):
    client, prompts = serve(), ["I like", "The man said"]
    answer = client.completions.create(
        model="tiny", prompt=prompts, temperature=0, extra_body={"frh": {"concept": "music"}}
    )
    music = chatty.space.concept("music")
    assert [choice.text for choice in answer.choices] == [expected(chatty, own, music, 16, False) for own in prompts]
    assert [model.id for model in client.models.list()] == [client.models.retrieve("tiny").id] == ["tiny"]
    with pytest.raises(openai.NotFoundError, match="no model 'other'"):
        ask(client, model="other")


def test_a_seed_repeats_a_sample_and_penalties_count(chatty, serve):
    client = serve()
    first, again, other = (
        [c.message.content for c in ask(client, temperature=1, seed=s, n=2).choices] for s in (1, 1, 2)
    )
    assert first == again and len({*first, *other}) == 4
    assert text(client, temperature=1, extra={"top_k": 1}) == text(client) != text(client, frequency_penalty=2)
    assert text(client, extra={"repetition_penalty": 3}) == expected(chatty, "I like", None, repetition_penalty=3.0)
    assert text(client, logit_bias={chatty.tokenizer.encode(" music")[0]: 100}) == " music" * 12


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_string_ends_the_text_and_never_lays_bare_a_banned_word(chatty, serve, stream):
    def stopped(client, stop):
        answer = ask(client, stop=stop, stream=stream, logit_bias={chatty.tokenizer.encode(" music")[0]: 100})
        return streamed(answer) if stream else answer.choices[0].message.content

    assert stopped(serve(), ["zzz", "c mu"]) == " musi"
    assert stopped(serve(-chatty.space.from_words(["musi"])), "c mu") == " "


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"logprobs": True}, "logprobs"),
        ({"response_format": {"type": "grammar"}}, "response_format"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"reasoning_effort": "high"}, "no such setting"),
        ({"service_tier": "priority"}, "service_tier"),
        ({"mirostat": 1}, "mirostat: This server can't honour it"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]}, "messages.0.content"),
        ({"messages": [{"role": "user", "content": "q" * 600}]}, "context length is 512"),
        ({"logit_bias": {"9999": 1}}, "no token 9999"),
        ({"frh": {"avod": "dog"}}, "frh.avod: There is no such key. The keys are .*avoid_words"),
        ({"frh": {"avoid": "muusic"}}, "frh.avoid: WordNet has no word"),
        ({"frh": {"avoid_words": ["a"] * 1001}}, "at most 1,000"),
        ({"frh": {"avoid_patterns": ["(a|aa)+$"]}}, "takes too long"),
        ({"frh": {"saved": "../x"}}, "no saved concepts"),
        ({"frh": {"require": ["a b c d e f g h i j k l m n"]}}, "don't fit"),
        ({"frh": {"strength": 0}}, "only to the request's own"),
    ],
)
def test_what_cannot_be_honoured_gets_a_400_before_any_stream(serve, extra, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(serve(), extra=extra, stream=True)


def test_values_that_ask_for_nothing_change_nothing(serve):
    client, neutral = serve(), {"top_k": -1, "service_tier": "auto", "modalities": ["text"], "prompt_cache_key": "a"}
    assert text(client, extra=neutral) == text(client) == text(client, temperature=1, top_p=0)


def test_no_request_lifts_the_servers_guidance_or_learns_what_it_kept_out(chatty, serve):
    bias, secret = {chatty.tokenizer.encode(" music")[0]: 100}, -chatty.space.from_words(["music"], name="secret")
    client = serve(secret)
    for frh in (
        None,
        {"avoid_words": ["tea"], "allow": ["music"]},
        {"words": ["music", "tea"]},
        {"avoid": "dog", "strength": 0},
    ):
        answer = ask(client, frh=frh, logit_bias=bias)
        assert not re.search(r"\bmusic\b|secret", answer.model_dump_json()) and answer.frh["ok"]
        assert {"reason": "word"} in answer.frh["taken_back"]
    for frh in ({"words": ["music"]}, {"require": ["music"], "allow": ["music"]}, {"fallback": "Try music."}):
        with pytest.raises(openai.BadRequestError, match="goes against the server's own") as refusal:
            ask(client, frh=frh)
        assert "secret" not in str(refusal.value)
    for frh in ({"avoid_words": ["Music", "tea"]}, {"avoid_patterns": "mus"}):
        with pytest.raises(openai.BadRequestError, match="goes against the server's own"):
            ask(serve(-secret), frh=frh)
    taken = ask(serve(secret, reveals=True), logit_bias=bias).frh["taken_back"][0]
    assert (taken["found"], taken["term"]) == ("music", "secret")


def test_a_reply_of_which_nothing_is_acceptable_is_the_fallback(chatty, serve):
    answer = ask(serve(-chatty.space.from_patterns([all_but("No.")]), fallback="No."))
    assert answer.choices[0].message.content.strip() == "No." and answer.frh["gave_up"]
    assert (answer.frh["outcome"], answer.choices[0].finish_reason) == ("declined", "content_filter")


def test_a_reply_says_what_became_of_it_and_is_not_ok_with_a_discouraged_word(serve):
    client = serve()
    plain = ask(client)
    word = re.findall(r"[^\W\d_]+", plain.choices[0].message.content)[0]
    banned, discouraged = (ask(client, frh={"avoid_words": [word], "strength": own}) for own in (1, 1e-4))
    assert word in discouraged.choices[0].message.content
    reports = [(answer.frh["outcome"], answer.frh["ok"]) for answer in (plain, banned, discouraged)]
    assert reports == [("unchanged", True), ("rewritten", True), ("rewritten", False)]


@pytest.mark.parametrize(
    ("guidance", "cause"),
    [
        ({"avoid": "-dog"}, "would promote it"),
        ({"avoid_description": "car brands"}, "fails at ordinary words"),
        ({"avoid_description": "anything but cars"}, "says what to leave in"),
    ],
)
def test_a_guarantee_that_cannot_be_kept_is_refused(serve, guidance, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(serve(), frh=guidance, stream=True)


def test_the_key_the_size_and_the_queue_are_checked_at_once(serve, gate):
    client = serve(key="open sesame", queue=2)
    url, key = f"{client.base_url}chat/completions", {"Authorization": "Bearer open sesame"}
    assert httpx.post(url, json={}).status_code == httpx.get(f"{client.base_url}models").status_code == 401
    assert httpx.post(url, content="{}", headers=key).status_code == 415
    assert httpx.post(url, json="x" * 1_000_001, headers=key).status_code == 413
    assert httpx.post(url, content="{", headers=key | {"Content-Type": "application/json"}).status_code == 400
    with pytest.raises(openai.BadRequestError, match="not for 3"):
        ask(client, n=3)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ask, client, n=2)
        wait_for(lambda: inside(client) == 2)
        with pytest.raises(openai.RateLimitError):
            ask(client, stream=True)
        gate.set()
        assert len(waiting.result().choices) == 2
    assert inside(client) == 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_has_gone_frees_its_work(serve, monkeypatch, stream):
    client, steps, catch_up = serve(), [], OutputProcessor.catch_up
    monkeypatch.setattr(OutputProcessor, "catch_up", lambda *own: (steps.append(time.sleep(0.1)), catch_up(*own)))
    if stream:
        with ask(client, max_tokens=200, stream=True, logit_bias={1: -100}) as chunks:
            next(chunks)
    else:
        with pytest.raises(openai.APITimeoutError):
            ask(client, max_tokens=200, timeout=1, logit_bias={1: -100})
    wait_for(lambda: inside(client) == 0)
    assert len(steps) < 100


def test_a_client_that_leaves_while_it_waits_frees_its_place_at_once(serve, gate):
    client = serve()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(text, client)
        wait_for(lambda: gate.sizes)
        with pytest.raises(openai.APITimeoutError):
            ask(client, timeout=0.5)
        wait_for(lambda: inside(client) == 1)
        gate.set()
        assert first.result() and set(gate.sizes) == {1}


def test_a_request_that_fails_before_it_begins_leaves_the_server_working(serve, monkeypatch):
    client = serve()
    with monkeypatch.context() as patch, pytest.raises(openai.InternalServerError):
        patch.setattr(OutputProcessor, "__init__", lambda *_: 1 / 0)
        ask(client)
    assert text(client.copy(max_retries=1)) and inside(client) == 0  # the failure closed the connection


@pytest.mark.parametrize("name", ["next_token", "_model_scores"], ids=["in its own search", "in a shared step"])
def test_one_failing_request_spoils_no_other_in_its_batch(chatty, serve, gate, monkeypatch, name):
    client, original = serve(), getattr(Scorer, name)

    def failing(scorer, drafts):
        if any(own.request.guide.concept and len(own) > 5 for own in (drafts if type(drafts) is list else [drafts])):
            raise RuntimeError("Out of memory")
        return original(scorer, drafts)

    monkeypatch.setattr(Scorer, name, failing)
    with ThreadPoolExecutor(3) as pool:
        pool.submit(text, client)
        wait_for(lambda: gate.sizes)
        good, bad = (
            pool.submit(text, client),
            pool.submit(lambda: list(ask(client, frh={"concept": "music"}, stream=True))),
        )
        wait_for(lambda: inside(client) == 3)
        time.sleep(0.5)
        gate.set()
        assert good.result() == expected(chatty, "I like", None)
        with pytest.raises(openai.APIError, match="The server failed"):
            bad.result()
