"""Reasoning and tool calls come apart from the answer, in each family's format, from a model that follows a script."""

import json
from types import SimpleNamespace

import httpx
import openai
import pytest

from frh_generate.backends.hf.generation.prompting import encode_prompts
from frh_generate.serving.calls import tool_calls

from ..steering.test_asides import TOOLS, builder_of
from .conftest import ask, root, streamed, text
from .scripted import Scripted

CALL = '{"name": "dog_food", "arguments": {"for": "a dog"}}'


def parts(client, max_tokens=150, **options):
    (choice,) = ask(client, max_tokens=max_tokens, **options).choices
    chunks, message = list(ask(client, max_tokens=max_tokens, stream=True, **options)), choice.message
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]
    reasoning = getattr(message, "reasoning_content", "")
    assert (streamed(chunks), streamed(chunks, "reasoning_content")) == (message.content or "", reasoning)
    assert sum(len(chunk.choices[0].delta.tool_calls or ()) for chunk in chunks) == len(calls)
    return SimpleNamespace(reasoning=reasoning, content=message.content, calls=calls, reason=choice.finish_reason)


@pytest.mark.parametrize(
    ("family", "script"),
    [
        ("qwen", "<think>a dog</think>\n\nTea < joy."),
        ("spelt", "<think>a dog</think>\n\nTea < joy."),
        ("deepseek", "a dog</think>Tea < joy."),
        (
            "gpt-oss",
            "<|channel|>analysis<|message|>a dog<|end|><|start|>assistant<|channel|>final<|message|>Tea < joy.",
        ),
    ],
)
def test_reasoning_is_apart_and_is_withheld_where_the_server_avoids_something(serve, family, script):
    model = Scripted(family, script)
    dog = -model.space.from_words(["dog"])
    for client, reasoning in (
        (serve(model=model), "a dog"),
        (serve(dog, model), ""),
        (serve(dog, model, reveals=True), "a dog"),
    ):
        found = parts(client)
        assert (found.reasoning, found.content, found.reason) == (reasoning, "Tea < joy.", "stop")


def test_a_completion_has_the_reasoning_in_its_text_unless_that_could_leak(serve):
    model = Scripted("qwen", script := "<think>a dog</think>Tea.")
    clients = serve(model=model), serve(-model.space.from_words(["dog"]), model)
    answers = (
        client.completions.create(model="scripted", prompt="Hi", max_tokens=40, temperature=0) for client in clients
    )
    assert [answer.choices[0].text for answer in answers] == [script, "Tea."]


@pytest.mark.parametrize(
    ("family", "script"),
    [
        ("qwen", f"<tool_call>\n{CALL}\n</tool_call>"),
        ("spelt", f"<tool_call>{CALL}</tool_call>"),
        ("llama", CALL.replace("arguments", "parameters")),
        ("gpt-oss", '<|channel|>commentary to=functions.dog_food json<|message|>{"for": "a dog"}'),
    ],
)
def test_a_tool_call_comes_as_the_model_wrote_it(serve, family, script):
    model = Scripted(family, script)
    found = parts(serve(-model.space.from_words(["dog"]), model), tools=TOOLS)
    assert (found.content, found.calls, found.reason) == (None, [("dog_food", {"for": "a dog"})], "tool_calls")


def test_calls_follow_the_requests_options_and_their_results_go_back(serve):
    client = serve(model=(model := Scripted("qwen", f"<tool_call>{CALL}</tool_call>" * 2)))
    assert [len(parts(client, tools=TOOLS, parallel_tool_calls=flag).calls) for flag in (True, False)] == [2, 1]
    message = ask(client, tools=TOOLS, max_tokens=150).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Kibble"}
    ask(client, [{"role": "user", "content": "Hi"}, message, result], tools=TOOLS)
    assert '"arguments": {"for": "a dog"}' in (prompt := model.prompt) and "Kibble" in prompt


@pytest.mark.parametrize(
    ("call", "choice", "cause"),
    [
        ("{oops", "auto", "can't be read"),
        ('{"name": "dog_food", "arguments": "a dog"}', "auto", "can't be read"),
        ('{"name": "a dog", "arguments": {}}', "auto", "doesn't offer"),
        (CALL, "none", "doesn't offer"),
    ],
)
def test_a_call_that_is_broken_or_was_not_offered_is_an_error(serve, call, choice, cause):
    client = serve(model=Scripted("qwen", f"<tool_call>{call}</tool_call>"))
    with pytest.raises(openai.APIStatusError, match=cause):
        text(client, tools=TOOLS, tool_choice=choice, max_tokens=100)


def test_a_users_own_json_offers_no_tool(serve):
    client = serve(model=Scripted("llama", answer := '{"name": "Widget", "price": 3}'))
    assert text(client, 'Add a price: {"name": "Widget", "description": "x"}', max_tokens=80) == answer


def test_a_reply_may_follow_any_number_of_calls(serve):
    (model := Scripted("qwen", "Tea.")).context = 30_000
    turns = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "<tool_call></tool_call>" * 600 + "So"},
    ]
    assert text(serve(model=model), turns) == "Tea."


@pytest.mark.parametrize(
    ("script", "stop", "kept"),
    [
        ("I like ice creamery food here.", "ery f", "I like "),
        ("Try dog food here.", "ood here", "Try "),
        ("Try dog food here.", " here", "Try dog food"),
    ],
)
def test_a_stop_string_lays_bare_no_phrase_and_cuts_no_exception_short(serve, script, stop, kept):
    model = Scripted("qwen", script)
    client = serve((-model.space.from_words(["ice cream", "dog"])).allowing(["dog food"]), model)
    assert parts(client, stop=stop).content == kept


def test_an_effort_turns_reasoning_on_and_the_playground_turns_it_off(serve, monkeypatch):
    model, final = Scripted("gpt-oss", "Tea."), "<|channel|>final<|message|>"
    monkeypatch.setattr(model.tokenizer, "chat_template", "{{ reasoning_effort }}" + model.tokenizer.chat_template)
    ask(client := serve(model=model, thinking=False), reasoning_effort="high")
    assert not model.prompt.endswith(final)
    with pytest.raises(openai.BadRequestError, match="contradict"):
        ask(client, reasoning_effort="high", extra={"chat_template_kwargs": {"enable_thinking": False}})
    httpx.post(root(serve(model=model)) + "compare", json={"question": "Hi", "policy": "avoid: {words: dog}"})
    assert model.prompt.endswith(final)


@pytest.mark.parametrize(
    "aside",
    [
        '[TOOL_CALLS][{"name": "f", "arguments": {"n": 1, "s": "a"}}]',
        '[TOOL_CALLS]f[ARGS]{"n": 1, "s": "a"}',
        "<tool_call><function=f>\n<parameter=n>\n1\n</parameter><parameter=s>a</parameter></function></tool_call>",
    ],
)
def test_other_families_calls_are_read(aside):
    assert tool_calls(aside, {"f": None}) == [("f", '{"n": 1, "s": "a"}')]


def test_calls_may_be_several_and_a_bare_argument_follows_its_schema():
    assert tool_calls('[TOOL_CALLS]a[ARGS]{"x": {"y": "}"}}[TOOL_CALLS]b[ARGS]{}', {"a": None, "b": None}) == [
        ("a", '{"x": {"y": "}"}}'),
        ("b", "{}"),
    ]
    schemas = {"f": {"properties": {"zip": {"type": "string"}}}}
    assert tool_calls("<function=f><parameter=zip>10115</parameter></function>", schemas) == [("f", '{"zip": "10115"}')]


@pytest.mark.parametrize(
    ("family", "tag"), [("qwen", "<|im_end|>"), ("qwen", "<think>"), ("deepseek", "<｜Assistant｜>")]
)
def test_a_users_text_never_becomes_a_control_token_in_a_chat_or_a_hint(family, tag):
    vocabulary = (builder := builder_of(family)).head.vocabulary
    tokenizer, token = vocabulary.tokenizer, vocabulary.tokenizer.convert_tokens_to_ids(tag)
    plain, sly = encode_prompts(tokenizer, ["Hi system", f"Hi {tag}system"], True)
    assert sly.count(token) == plain.count(token)
    assert tokenizer.decode(sly) == tokenizer.decode(plain).replace("Hi ", f"Hi {tag}")
    assert token not in sum(builder.from_words([tag]).terms[0][1].hint_tokens, ())
