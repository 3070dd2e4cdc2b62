"""Tool calls: each family's format, arguments by their schema, strict tools, and the rules that cover a call."""

import json

import openai
import pytest

from frh_generate.serving.calls import UnreadableCall, tool_calls

from .conftest import ask
from .scripted import Scripted
from .test_asides import parts

PARAMETERS = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "text": {"type": "string"}, "times": {"type": "integer"}},
    "required": ["to", "text", "times"],
    "additionalProperties": False,
}
SENT = {"to": "Ann", "text": "Hi, <think> a: b", "times": 2}
PLAIN = {"text": "Hi"}  # a schema lets no control token into a string


def tool(name="send", **options):
    return {"type": "function", "function": {"name": name, "parameters": PARAMETERS, **options}}


def call(name="send", **changes):
    return json.dumps({"name": name, "arguments": SENT | changes})


def tagged(**changes):
    return f"<tool_call>{call(**changes)}</tool_call>"


@pytest.mark.parametrize(
    ("family", "script", "count"),
    [
        ("qwen", tagged(), 1),
        ("qwen", f"<tool_call><function=send><parameter=to>\nAnn\n</parameter><parameter=text>{SENT['text']}</parameter><parameter=times>2</parameter></function></tool_call>", 1),  # noqa: E501
        ("qwen", "<tool_call>send\n" + "".join(f"<arg_key>{k}</arg_key>\n<arg_value>{v}</arg_value>" for k, v in SENT.items()) + "</tool_call>", 1),  # noqa: E501
        ("gemma", '<|tool_call>call:send{to:<|"|>Ann<|"|>,text:<|"|>Hi, <think> a: b<|"|>,times:2}<tool_call|>' * 2, 2),
        ("olmo", "<function_calls>" + "send(to='Ann', text=\"Hi, <think> a: b\", times=2)\n" * 2 + "</function_calls>", 2),  # noqa: E501
        ("lfm", '<|tool_call_start|>[send(to="Ann", text="Hi, <think> a: b", times=2)]<|tool_call_end|>', 1),
        ("llama", f"{call()}; {call()}", 2),
        ("llama", f"{call()}\n{call()}", 2),
        ("mistral", f"[TOOL_CALLS]send[ARGS]{json.dumps(SENT)}" * 2, 2),
        ("mistral", f"[TOOL_CALLS][{call()}, {call()}]", 2),
        ("deepseek", f"</think><｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>send\n```json\n{json.dumps(SENT)}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>", 1),  # noqa: E501
    ],
)  # fmt: skip
def test_each_familys_calls_come_whole(serve, family, script, count):
    found = parts(serve(model=Scripted(family, script), most=400), tools=[tool(strict=True)], max_tokens=400)
    assert (found.content, found.calls, found.reason) == (None, [("send", SENT)] * count, "tool_calls")


def test_a_call_may_follow_a_sentence_and_its_space(serve):
    found = parts(serve(model=Scripted("mistral", f"Let me check. [TOOL_CALLS][{call()}]")), tools=[tool()])
    assert (found.content, found.calls, found.reason) == ("Let me check. ", [("send", SENT)], "tool_calls")


def test_a_tokenizers_own_parser_reads_a_format_that_we_lack(serve, monkeypatch):
    model = Scripted("qwen", "<tool_call>send!to:Ann;times:2</tool_call>")
    calls = {"open_pattern": r"<tool_call>(?P<name>\w+)!", "close": "</tool_call>", "repeats": True}
    calls |= {"content": "kv-lines", "content_args": {"line_sep": ";"}}
    calls["transform"] = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
    template = {"defaults": {"role": "assistant"}, "start_anchor": "assistant:", "fields": {"tool_calls": calls}}
    monkeypatch.setattr(model.tokenizer, "response_template", template, raising=False)
    assert parts(serve(model=model), tools=[tool()]).calls == [("send", {"to": "Ann", "times": 2})]


@pytest.mark.parametrize(
    ("written", "schema", "value"),
    [
        ("True", {"type": "boolean"}, True),
        ("True", {"type": "string"}, "True"),
        ("75001", {"anyOf": [{"type": "string"}, {"type": "null"}]}, "75001"),
        ("75001", {"type": ["string", "null"]}, "75001"),
        ("None", {"type": ["string", "null"]}, None),
        ("1", {"$ref": "#/$defs/Size"}, "1"),
        ("1.10", {"const": "1.10"}, "1.10"),
        ("none", {"anyOf": [{"enum": ["none", "all"]}, {"type": "null"}]}, "none"),
        ("007", {"type": "string"}, "007"),
        ("  a\n b", {"type": "string"}, "  a\n b"),
        ("3", {"type": "number"}, 3),
        ("NaN", {"type": "number"}, "NaN"),
        ("['a', True]", {"type": "array"}, ["a", True]),
        ("many", {"type": "integer"}, "many"),
        ("[1]", {}, [1]),
    ],
)
def test_a_bare_argument_is_what_its_schema_says(written, schema, value):
    tools = {"f": {"properties": {"x": schema}, "$defs": {"Size": {"enum": ["1", "2"]}}}}
    (found,) = tool_calls(f"<function=f><parameter=x>\n{written}\n</parameter></function>", tools)
    assert found.arguments == json.dumps({"x": value})


@pytest.mark.parametrize("text", ["f(1)", "f(x=open('a'))", "f(**{'x': 1})", "f(x=y)", "f(x={1})"])
def test_a_call_in_python_has_only_named_constants(text):
    assert tool_calls("f(x=[true, None])", {"f": {}}) == [("f", '{"x": [true, null]}')]
    with pytest.raises(UnreadableCall):
        tool_calls(text, {"f": {}})


def test_a_strict_tools_call_is_written_again_only_if_it_breaks_the_schema(serve):
    client = serve(model=(model := Scripted("qwen", tagged(times="often"), call(**PLAIN, times=7))))
    assert parts(client, tools=[tool()]).calls == [("send", SENT | {"times": "often"})]
    assert parts(client, tools=[tool(strict=True)]).calls == [("send", SENT | PLAIN | {"times": 7})]
    assert ask(client, tools=[tool(strict=True)], max_tokens=150).frh["outcome"] == "rewritten"
    backwards = dict(reversed(SENT.items()))
    model = Scripted("qwen", f"<tool_call>{json.dumps({'name': 'send', 'arguments': backwards})}</tool_call>")
    (own,) = ask(serve(model=model), tools=[tool(strict=True)], max_tokens=150).choices[0].message.tool_calls
    assert own.function.arguments == json.dumps(backwards) and len(model.orders) == 1


@pytest.mark.parametrize("family", ["qwen", "gemma", "plain"])
def test_a_call_can_be_required_or_named(serve, family, monkeypatch):
    model, tools = Scripted(family, "No.", call(**PLAIN), call("post", **PLAIN)), [tool(), tool("post")]
    if family == "plain":  # a template that takes no tools
        template = model.tokenizer.chat_template.replace("tools or []", "[]")
        monkeypatch.setattr(
            model.tokenizer, "chat_template", template.replace("{% for m", "{{ messages[0].content }}{% for m")
        )
    client = serve(model=model)
    assert parts(client, tools=tools).content == "No."
    assert (
        parts(client, tools=tools, tool_choice="required").calls == [("send", SENT | PLAIN)]
        and '"post"' in model.prompt
    )
    assert parts(client, tools=tools, tool_choice=tool("post")).calls == [("post", SENT | PLAIN)]
    with pytest.raises(openai.BadRequestError, match="isn't under tools"):
        ask(client, tools=tools, tool_choice=tool("mail"))


@pytest.mark.parametrize(
    ("rule", "text", "outcome"),
    [
        ({}, "a dog", "unchanged"),
        ({"tool_calls": True}, "a man", "rewritten"),
        ({"tool_calls": True, "action": "mask", "mask": "pet"}, "a pet", "masked"),
        ({"tool_calls": True, "action": "report"}, "a dog", "unchanged"),
        ({"tool_calls": True, "action": "decline", "fallback": "Not that."}, None, "declined"),
    ],
)
@pytest.mark.parametrize("is_servers", [True, False])
def test_a_rule_may_cover_the_strings_of_a_call(serve, rule, text, outcome, is_servers):
    model = Scripted("qwen", tagged(text="a dog"), call(text="a dog"), call(text="a man"))
    policy = {"avoid": [{"words": ["dog"], **rule}, {"words": ["Ann"]}]}
    client = serve(model.space.from_policy(policy) if is_servers else None, model, reveals=True)
    options = {"tools": [tool()], "frh": None if is_servers else {"policy": policy}}
    found, report = parts(client, **options), ask(client, max_tokens=150, **options).frh
    assert found.calls == [("send", SENT | {"text": text})] * bool(text)
    assert (found.content, found.reason) == ((None, "tool_calls") if text else ("Not that.", "content_filter"))
    assert (report["outcome"], len(report["rules"])) == (outcome, bool(rule))


def test_every_rule_covers_a_call_that_stands_for_the_answer(serve):
    model = Scripted("qwen", call("final_result", text="a dog"), call("final_result", text="a man"))
    client = serve(-model.space.from_words(["dog", "times"]), model)
    for tools in ([tool("final_result")], [tool("final_result"), tool()]):
        assert parts(client, tools=tools, tool_choice="required").calls == [("final_result", SENT | {"text": "a man"})]


def test_a_call_whose_mended_string_breaks_its_schema_is_withheld(serve):
    model = Scripted("qwen", tagged(text="dog"), call(text="dog"), call(text="man"))
    narrow = PARAMETERS | {"properties": PARAMETERS["properties"] | {"text": {"enum": ["dog"]}}}
    client = serve(model.space.from_policy({"avoid": [{"words": ["dog"], "tool_calls": True}]}), model)
    found = parts(client, tools=[tool(strict=True, parameters=narrow)])
    assert (found.calls, found.reason) == ([], "content_filter")


def covered(serve, rule, *scripts, **parameters):
    """What comes of the first script's arguments under a rule. The others are what the model would write next."""
    first, *later = (json.dumps({"name": "send", "arguments": own}) for own in scripts)
    client = serve(model=Scripted("qwen", f"<tool_call>{first}</tool_call>", *later))
    frh = {"policy": {"avoid": [rule | {"tool_calls": True}]}}
    found = parts(client, tools=[tool(parameters={"type": "object", "properties": parameters})], frh=frh)
    return found.calls[0][1] if found.calls else found.reason


def test_a_rules_action_holds_whatever_the_model_would_write_next(serve):
    scripts, dog = [{"x": f"pay {own}"} for own in ("10 to a dog", "99 to a man", "10 to a man")], {"words": ["dog"]}
    assert covered(serve, dog, *scripts, x={}) == {"x": "pay 10 to a man"}
    assert covered(serve, dog | {"action": "mask"}, *scripts, x={}) == {"x": "pay 10 to a [withheld]"}
    assert covered(serve, dog | {"action": "decline"}, *scripts, x={}) == "content_filter"
    assert covered(serve, dog, {"x": "dog"}, {"x": "man"}, x={"enum": ["dog", "cat"]}) == {"x": "cat"}


def test_a_covered_call_has_no_banned_number_and_no_banned_key_of_the_models_own(serve):
    assert covered(serve, {"pattern": "300"}, {"x": "300"}, x={"type": "integer"}) == "content_filter"
    assert covered(serve, {"words": ["dog"]}, {"x": {"dog": 2}}, x={}) == "content_filter"
    assert covered(serve, {"words": ["dog"]}, {"dog": 2}, dog={}) == {"dog": 2}


def test_valid_arguments_of_a_strict_tool_stay(serve):
    owner = {"properties": {"id": {"type": "integer"}, "name": {"type": "string", "pattern": "^B"}}}
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "owner": owner, "rate": {"maximum": 1}}}
    arguments = {"rate": 1e-05, "owner": {"name": "Bo", "id": 2.0}, "name": "a\nb"}
    script = json.dumps({"name": "send", "arguments": arguments}).replace("\\n", "\n")
    client = serve(model=Scripted("qwen", f"<tool_call>{script}</tool_call>"))
    assert parts(client, tools=[tool(strict=True, parameters=schema)]).calls == [("send", arguments)]


def test_a_required_call_goes_with_a_pattern(serve):
    options = {"tools": [tool()], "tool_choice": "required", "frh": {"avoid_patterns": r"\d{3}"}}
    assert parts(serve(model=Scripted("qwen", call(**PLAIN))), **options).calls == [("send", SENT | PLAIN)]


def test_an_earlier_call_reaches_a_model_whose_template_drops_it(serve):
    made = {"id": "1", "function": {"name": "send", "arguments": '{"to": "Ann"}'}}
    turns = [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": "1", "content": "Sent"}]
    ask(serve(model=(model := Scripted("plain", "Done."))), [{"role": "user", "content": "Hi"}, *turns])
    assert 'assistant:{"name": "send", "arguments": {"to": "Ann"}}<|im_end|>' in model.prompt
