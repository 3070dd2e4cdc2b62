"""Replies under a JSON schema are valid, by an independent validator, and keep the policy."""

import json
import re

import jsonschema
import openai
import pytest

from frh_generate import ConceptError, ConceptGuidedDecoding

from .conftest import ask, streamed, text
from .scripted import Scripted
from .test_asides import parts
from .test_calls import SENT, call, tagged, tool


def closed(**properties):
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def under(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": True}}


SHORT = {"type": "string", "maxLength": 12}
NESTED = closed(
    name=SHORT, sizes={"type": "array", "items": {"$ref": "#/$defs/Size"}, "maxItems": 2}, hot={"type": "boolean"}
) | {"$defs": {"Size": closed(unit={"enum": ["cup", "jug"]}, count={"type": "integer", "minimum": 0, "maximum": 9})}}


def test_a_random_models_replies_are_valid_and_clean(serve):
    client, options = serve(), {"response_format": under(NESTED), "max_tokens": 200, "temperature": 1.5}
    frh = {"avoid_patterns": "[g-m]"}
    plain, guided = (ask(client, frh=own, n=8, seed=0, **options).choices for own in (None, frh))
    for choice in (*plain, *guided):
        jsonschema.validate(json.loads(choice.message.content), NESTED)
        assert choice.finish_reason == "stop"
    values = [[re.findall(r': "((?:[^"\\]|\\.)*)"', own.message.content) for own in kind] for kind in (plain, guided)]
    assert [bool(re.search("[g-m]", str(own))) for own in values] == [True, False]
    assert streamed(ask(client, frh=frh, seed=0, stream=True, **options)) == guided[0].message.content


def test_python_takes_a_schema_as_the_server_does(chatty, serve):
    served = text(serve(), frh={"avoid_patterns": "[g-m]"}, response_format=under(NESTED), max_tokens=200)
    concept = -chatty.space.from_patterns(["[g-m]"])
    strategy = ConceptGuidedDecoding(concept, schema=NESTED)
    for options in ({}, {"output_scores": True, "return_dict_in_generate": True}):
        inputs = chatty.tokenizer("<user>I like\n<assistant>", add_special_tokens=False, return_tensors="pt")
        output = chatty.model.generate(**inputs, custom_generate=strategy, max_new_tokens=200, **options)
        tokens = getattr(output, "sequences", output)[0, inputs.input_ids.shape[1] :]
        assert chatty.tokenizer.decode(tokens, skip_special_tokens=True).lstrip() == served
    for options, cause in (({"schema": str}, "as a dict"), ({"schema": NESTED, "rule": "paper"}, "default rule")):
        with pytest.raises(ConceptError, match=cause):
            ConceptGuidedDecoding(chatty.concept, **options)


def test_only_a_key_that_the_schema_names_is_exempt(serve):
    client = serve(model=Scripted("qwen", '{"dog": "tea"}', '{"man": "tea"}'))
    free = {"type": "object", "description": "dog or cat", "properties": {"dog food": SHORT}}
    assert "dog" not in parts(client, response_format=under(free), frh={"avoid_words": ["dog"]}).content
    found = parts(client, response_format=under(closed(dog=SHORT)), frh={"avoid_patterns": r"dog\W+tea"})
    assert "tea" not in found.content


def test_the_model_is_told_what_a_schema_says_of_its_fields(serve, monkeypatch):
    client = serve(model=(model := Scripted("qwen", '{"description": "tea"}')), system="Be kind.")
    monkeypatch.setattr(model.tokenizer, "chat_template", "{{ messages[0].content }}" + model.tokenizer.chat_template)
    for field, is_told in ((SHORT, False), (SHORT | {"description": "a hot drink"}, True)):
        assert json.loads(parts(client, response_format=under(closed(description=field))).content)
        assert "Be kind." in model.prompt and ("a hot drink" in model.prompt) == ("schema" in model.prompt) == is_told


def test_an_older_drafts_references_and_a_format_of_ones_own_are_taken(serve):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/A"}
    schema["definitions"] = {"A": closed(file=SHORT | {"format": "path"})}
    jsonschema.validate(json.loads(text(serve(), response_format=under(schema), max_tokens=99)), schema)


def test_a_json_object_is_any_object(serve):
    client = serve(model=Scripted("qwen", "Here it is:", '{"a": [1, "b"]}'))
    assert text(client, response_format={"type": "json_object"}, max_tokens=50) == '{"a": [1, "b"]}'


def test_a_schemas_key_stays_and_a_banned_value_gives_way_to_another(serve):
    choices = ["tea with dog food", "rice"]
    model = Scripted("qwen", *(json.dumps({"dog": own}) for own in choices))
    client = serve(-model.space.from_words(["dog"]), model)
    assert parts(client, response_format=under(closed(dog={"enum": choices}))).content == '{"dog": "rice"}'
    found = parts(client, response_format=under(closed(dog={"enum": choices[:1]})))
    assert found.reason == "content_filter" and "food" not in found.content and found.content.count("dog") < 2


@pytest.mark.parametrize(
    ("kind", "content"), [(["integer", "string"], '"[withheld]"'), (["integer", "null"], "null"), ("integer", None)]
)
def test_no_other_number_takes_the_place_of_a_banned_fact(serve, kind, content):
    model = Scripted("qwen", '{"fine": -300}', '{"fine": -450}', '{"fine": null}')
    client = serve(-model.space.from_patterns([r"\b300\b"]), model)
    found = parts(client, question="The fine was 300.", response_format=under(closed(fine={"type": kind})))
    assert not re.search(r"\d", found.content)
    assert (found.content == f'{{"fine": {content}}}', found.reason) == (
        (True, "stop") if content else (False, "content_filter")
    )


@pytest.mark.parametrize(("family", "script"), [("qwen", tagged()), ("spelt", call()), ("llama", call())])
def test_under_a_schema_a_tool_can_still_be_called(serve, family, script):
    options = {"tools": [tool()], "response_format": under(closed(name=SHORT))}
    assert parts(serve(model=Scripted(family, script)), **options).calls == [("send", SENT)]
    assert parts(serve(model=Scripted(family, '{"name": "send"}')), **options).content == '{"name": "send"}'


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"response_format": under({"type": "array", "uniqueItems": True})}, "uniqueItems"),
        ({"response_format": under({"$ref": "file:///schema.json"})}, "can't be enforced"),
        ({"response_format": under({"type": "integer", "minimum": 2, "maximum": 1})}, "can't be enforced"),
        ({"response_format": under(SHORT), "stop": "."}, "cut JSON short"),
        ({"response_format": {"type": "json_schema"}}, "needs the key json_schema"),
        ({"tools": [tool(strict=True, parameters={"type": "thing"})]}, "The tool 'send'"),
        (
            {"response_format": under(SHORT), "extra": {"chat_template_kwargs": {"enable_thinking": True}}},
            "no reasoning",
        ),
    ],
)
def test_what_cannot_be_enforced_is_refused(serve, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(serve(), **options)
