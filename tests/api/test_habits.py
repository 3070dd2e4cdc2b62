"""What clients send by habit, what checkpoints leave out, and how the server stops."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from frh_generate.serving.app import Server, application
from frh_generate.serving.inputs import InputProcessor
from frh_generate.serving.policy import Policy

from .conftest import ask, streamed, text
from .scripted import Scripted
from .test_asides import parts
from .test_calls import tool


def test_a_limit_is_capped_by_the_servers_and_by_the_context(serve):
    for client, question in ((serve(most=5), "Hi"), (serve(), "Hi " * 165)):
        answer = ask(client, question, max_tokens=4096, logit_bias={1: -100})
        assert answer.choices[0].finish_reason == "length"
        assert answer.usage.completion_tokens == 5 or answer.usage.total_tokens == 512
    with pytest.raises(openai.BadRequestError) as caught:
        ask(client, "Hi " * 600)
    assert caught.value.code == "context_length_exceeded"


def test_a_clients_own_notes_and_tools_that_the_template_lacks_change_nothing(serve):
    part = {"type": "text", "text": "I like", "cache_control": {"type": "ephemeral"}}
    noted = [{"role": "user", "content": [part], "id": "m1", "cache_control": {}}]
    assert text(client := serve(), noted, tools=[tool(strict=True)]) == text(client)


@pytest.mark.parametrize(
    ("others", "prompt"),
    [
        ("{{ m.role }}:{{ m.content }};", "system:A;user:Q;system:B;user:R;"),
        (
            "{% if m.role != 'system' or loop.first %}{{ m.role }}:{{ m.content }};{% endif %}",
            "system:A\n\nB;user:Q;user:R;",
        ),
        ("{{ raise_exception('No') if m.role == 'system' and not loop.first else m.content }};", "A\n\nB;Q;R;"),
    ],
)
def test_a_later_system_message_is_kept(serve, monkeypatch, others, prompt):
    model = Scripted("plain", "Tea.")
    monkeypatch.setattr(model.tokenizer, "chat_template", f"{{% for m in messages %}}{others}{{% endfor %}}")
    roles = "system", "user", "developer", "user"
    ask(serve(model=model), [{"role": role, "content": own} for role, own in zip(roles, "AQBR", strict=True)])
    assert model.prompt == prompt


def test_reasoning_can_be_turned_on_where_the_template_leaves_it_off(serve, monkeypatch):
    model = Scripted("plain", "Tea.")
    monkeypatch.setattr(model.tokenizer, "chat_template", "{{ 'on' if enable_thinking else 'off' }}")
    for flag, prompt in ((True, "on"), (None, "off")):
        ask(serve(model=model), extra={"chat_template_kwargs": {"enable_thinking": flag}})
        assert model.prompt == prompt


def test_the_tokenizers_end_token_ends_a_reply_whatever_the_checkpoint_says(serve):
    answer = ask(serve(model=Scripted("plain", "Tea.<eos>user: More", ends=2)), max_tokens=40).choices[0]
    assert (answer.message.content, answer.finish_reason) == ("Tea.", "stop")


def test_a_block_that_the_template_does_not_know_is_shown_as_reasoning_and_is_guided(serve):
    model = Scripted("plain", "<think>a dog</think>Tea.", "<think>a man</think>Tea.")
    found = parts(serve(model=model), frh={"avoid_words": ["dog"]})
    assert (found.reasoning, found.content) == ("a man", "Tea.")


def test_only_a_named_sites_pages_may_call(serve):
    site = "http://localhost:3000"

    def allowed(client, origin):
        asked = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        url = f"{client.base_url}chat/completions"
        answers = httpx.options(url, headers=asked), httpx.post(url, json={}, headers={"Origin": origin})
        return [answer.headers.get("access-control-allow-origin") for answer in answers]

    assert allowed(client := serve(key="k", origins=[site]), site) == [site, site]
    assert allowed(client, "http://localhost:3001") == allowed(serve(), site) == [None, None]


def test_replies_that_outlast_a_shutdown_get_an_error_in_the_apis_form():
    model, held = Scripted("plain", "Tea " * 50), threading.Event()
    read = model._read
    model._read = lambda ids: (len(ids) > len(model.orders[0].prompt) + 6 and held.wait(30), read(ids))[1]
    app = application(InputProcessor(model, Policy(model, None, False, None), 200), None, 1, 8)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        running = pool.submit((server := Server(app, 0.2, "critical")).run, [listener])
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1", api_key="-", max_retries=0)
        stream, queued = ask(client, stream=True, max_tokens=100), pool.submit(ask, client)
        while len(app.state.gateway._waiting) < 2 and not queued.done():
            held.wait(0.01)
        server.should_exit = True
        with pytest.raises(openai.APIError, match="shutting down"):
            streamed(stream)
        assert queued.exception().status_code == 503 and queued.exception().type == "server_error"
        held.set()
        running.result()
