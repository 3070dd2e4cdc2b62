"""/v1/responses says what a chat would, in the shapes that OpenAI's own types describe."""

import json

import httpx
import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from .conftest import text
from .scripted import Scripted
from .test_calls import PARAMETERS, SENT, tagged

TOOLS = [{"type": "function", "name": "send", "parameters": PARAMETERS, "strict": True}]


def events(client, **body):
    lines = httpx.post(f"{client.base_url}responses", json={"input": "Hi", "stream": True, **body}).text.split("\n\n")
    found = [json.loads(line.partition("data: ")[2]) for line in lines if line]
    assert [line.partition("\n")[0] for line in lines if line] == [f"event: {own['type']}" for own in found]
    assert [own["sequence_number"] for own in found] == list(range(len(found)))
    return list(map(TypeAdapter(ResponseStreamEvent).validate_python, found))


def test_it_writes_what_a_chat_does(serve):
    client, frh = serve(), {"avoid_patterns": "[a-f]"}
    options = {"instructions": "Be brief.", "temperature": 0, "max_output_tokens": 12, "extra_body": {"frh": frh}}
    raw = client.responses.with_raw_response.create(model="tiny", input="I like", **options)
    answer = Response.model_validate(raw.http_response.json())
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "I like"}]
    assert answer.output_text == text(client, chat, frh) != text(client, chat)
    assert (answer.status, answer.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert answer.usage.output_tokens == 12


def test_a_stream_has_reasoning_text_and_calls_as_items(serve):
    found = events(serve(model=Scripted("qwen", f"<think>Hm.</think>Tea.\n{tagged()}")), tools=TOOLS)
    reasoning, message, call = found[-1].response.output
    assert (reasoning.content[0].text, message.content[0].text, json.loads(call.arguments)) == ("Hm.", "Tea.\n", SENT)
    assert (found[0].type, found[0].response.output, found[-1].type) == ("response.created", [], "response.completed")
    assert [own.item for own in found if own.type == "response.output_item.done"] == [reasoning, message, call]
    assert "".join(own.delta for own in found if own.type == "response.output_text.delta") == "Tea.\n"


def test_an_empty_reply_and_a_failure_end_their_streams(serve):
    assert [own.type[9:] for own in events(serve(model=Scripted("qwen", "")))] == [
        "created",
        "in_progress",
        "completed",
    ]
    last = events(serve(model=Scripted("qwen", "Tea.\n<tool_call>{oops</tool_call>")), tools=TOOLS)[-1]
    assert last.type == "response.failed" and "can't be read" in last.response.error.message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"previous_response_id": "resp_1"}, "stores nothing"),
        ({"store": True}, "stores nothing"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "stores nothing"),
        ({"tools": [{"type": "web_search"}]}, "tools.0.type"),
        ({"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "a.png"}]}]}, "'text'"),
        ({"temperature": 9}, "temperature"),
    ],
)
def test_what_needs_more_than_text_and_functions_is_refused(serve, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        serve().responses.create(**{"model": "tiny", "input": "Hi", **options})
