"""The client libraries that people use, with their defaults: a chat, a stream, a tool loop and structured output."""

import asyncio
import json
import re

import pytest
from pydantic import BaseModel

from ..conftest import needs
from .scripted import Scripted

CHAT, TOOL, TYPED = "Greet me.", "How warm is Oslo?", "Name a gift."
EXPECTED = "Hello, tea.", "Hello, tea.", "It is 7 degrees."


class Gift(BaseModel):
    kind: str
    count: int


def weather(city: str) -> str:
    """Give a city's temperature."""
    return {"Oslo": "7 degrees"}[city]


def saying(gift):
    def say(prompt):
        if TOOL in prompt:
            result = re.search(r"\d degrees", prompt)
            return (
                f"It is {result[0]}."
                if result
                else '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
            )
        own = {"kind": gift, "count": 4}
        typed = {"name": "final_result", "arguments": own} if "final_result" in prompt else own
        return json.dumps(typed) if TYPED in prompt else f"Hello, {gift}."

    return say


@pytest.fixture
def client(serve, monkeypatch):
    """The libraries find the server by the usual variables, and are kept from calling anything else."""
    model = Scripted("qwen", saying("dog"), saying("tea"))
    client = serve(-model.space.from_words(["dog"]), model)
    offline = {
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LANGSMITH_TRACING": "false",
    }
    for name, value in {"OPENAI_BASE_URL": str(client.base_url), "OPENAI_API_KEY": "none", **offline}.items():
        monkeypatch.setenv(name, value)
    return client


def user(text):
    return [{"role": "user", "content": text}]


def chat_completions(create):
    """For a function with the signature of OpenAI's."""
    whole = create(messages=user(CHAT)).choices[0].message.content
    stream = "".join(chunk.choices[0].delta.content or "" for chunk in create(messages=user(CHAT), stream=True))
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    message = create(messages=user(TOOL), tools=tools).choices[0].message
    (call,) = message.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": weather(**json.loads(call.function.arguments))}
    return whole, stream, create(messages=[*user(TOOL), message, result], tools=tools).choices[0].message.content


def test_openais_chat(client):
    assert chat_completions(lambda **options: client.chat.completions.create(model="scripted", **options)) == EXPECTED
    answer = client.chat.completions.parse(model="scripted", messages=user(TYPED), response_format=Gift)
    assert answer.choices[0].message.parsed == Gift(kind="tea", count=4)


def test_openais_responses(client):
    whole = client.responses.create(model="scripted", input=CHAT)
    with client.responses.stream(model="scripted", input=CHAT) as stream:
        deltas = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    tools = [{"type": "function", "name": "weather", "parameters": {"type": "object"}}]
    (call,) = client.responses.create(model="scripted", input=TOOL, tools=tools).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": weather(**json.loads(call.arguments))}
    looped = client.responses.create(model="scripted", input=[*user(TOOL), call, result], tools=tools)
    assert (whole.output_text, deltas, looped.output_text) == EXPECTED and whole.frh["outcome"] == "rewritten"
    assert client.responses.parse(model="scripted", input=TYPED, text_format=Gift).output_parsed == Gift(
        kind="tea", count=4
    )


def test_the_agents_sdk(client):
    agents = needs("agents")
    tools = [agents.function_tool(weather)]

    async def run(question, **options):
        agent = agents.Agent(name="Helper", instructions="Be brief.", model="scripted", **options)
        return (await agents.Runner.run(agent, question)).final_output

    async def streamed(question, **options):
        result = agents.Runner.run_streamed(agents.Agent(name="Helper", model="scripted", **options), question)
        events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
        return "".join(event.delta for event in events if event.type == "response.output_text.delta")

    async def main():
        assert (await run(CHAT), await streamed(CHAT), await run(TOOL, tools=tools)) == EXPECTED
        assert await streamed(TOOL, tools=tools) == EXPECTED[-1]
        assert await run(TYPED, output_type=Gift, tools=tools) == Gift(kind="tea", count=4)

    asyncio.run(main())


@pytest.mark.parametrize("api", ["openai", "openai-chat", "openai-responses"])
def test_pydantic_ai(client, api):
    agent = needs("pydantic_ai").Agent

    async def main():
        async with agent(f"{api}:scripted").run_stream(CHAT) as result:
            stream = "".join([piece async for piece in result.stream_text(delta=True)])
        whole, looped = (
            await agent(f"{api}:scripted").run(CHAT),
            await agent(f"{api}:scripted", tools=[weather]).run(TOOL),
        )
        assert (whole.output, stream, looped.output) == EXPECTED
        typed = await agent(f"{api}:scripted", output_type=Gift, tools=[weather]).run(TYPED)
        assert typed.output == Gift(kind="tea", count=4)

    asyncio.run(main())


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}])
def test_langchain(client, options):
    model = needs("langchain_openai").ChatOpenAI(model="scripted", base_url=str(client.base_url), **options)
    message = (bound := model.bind_tools([weather])).invoke(TOOL)
    (call,) = message.tool_calls
    result = {"role": "tool", "tool_call_id": call["id"], "content": weather(**call["args"])}
    stream, looped = "".join(chunk.text for chunk in model.stream(CHAT)), bound.invoke([*user(TOOL), message, result])
    assert (model.invoke(CHAT).text, stream, looped.text) == EXPECTED
    assert model.with_structured_output(Gift).invoke(TYPED) == Gift(kind="tea", count=4)


def test_litellm(client):
    def create(**options):
        return needs("litellm").completion(model="openai/scripted", api_base=str(client.base_url), **options)

    assert chat_completions(create) == EXPECTED
    content = create(messages=user(TYPED), response_format=Gift).choices[0].message.content
    assert Gift.model_validate_json(content) == Gift(kind="tea", count=4)
