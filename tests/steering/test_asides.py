"""Only the model's own reasoning and tool calls are exempt. The templates are small ones in each family's format."""

import pickle
import re
from contextlib import nullcontext
from functools import cache

import pytest
import torch

from frh_generate.concepts.builder import Builder
from frh_generate.head.head import Head
from frh_generate.steering.hinting import Hint

from .. import tiny
from .made_up import search


def template(user, assistant, call, tool, start):
    parts = dict(user=user, assistant=assistant, tool=tool)
    turns = "".join(
        f"{{% elif m.role == '{role}' %}}{text.replace('TEXT', '{{ m.content }}')}" for role, text in parts.items()
    )
    call = call.replace("CALL", "{{ m.tool_calls[0].function | tojson }}")
    offer = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    return offer + "{% for m in messages %}{% if m.tool_calls %}" + call + turns + "{% endif %}{% endfor %}" + start


# Each has its template, its special tokens, and its other added tokens.
CHATML = "<|im_start|>user:TEXT<|im_end|>", "<|im_start|>assistant:TEXT<|im_end|>"
FAMILIES = {
    "plain": (
        template(
            *CHATML, "<|im_start|>assistant:<|im_end|>", "<|im_start|>tool:TEXT<|im_end|>", "<|im_start|>assistant:"
        ),
        ["<|im_start|>", "<|im_end|>"],
        [],
    ),
    **{
        name: (
            template(
                *CHATML,
                "<|im_start|>assistant:<tool_call>CALL</tool_call><|im_end|>",
                f"<|im_start|>user:{result}<|im_end|>",
                "<|im_start|>assistant:{# </think> #}",
            ),
            ["<|im_start|>", "<|im_end|>"],
            added,
        )
        for name, result, added in [
            ("qwen", "<tool_response>TEXT</tool_response>", ["<think>", "</think>", "<tool_call>", "</tool_call>"]),
            ("spelt", "TEXT", []),
        ]
    },
    "llama": (
        template(
            "<h>user</h>TEXT<eos>",
            "<h>bot</h>TEXT<eos>",
            "<h>bot</h>CALL<eos>",
            "<h>ipython</h>TEXT<eos>",
            "<h>bot</h>",
        ),
        ["<h>", "</h>"],
        [],
    ),
    "deepseek": (
        template(
            "<｜User｜>TEXT",
            "<｜Assistant｜>TEXT<eos>",
            "<｜Assistant｜><｜tool▁calls▁begin｜>CALL<｜tool▁calls▁end｜><eos>",
            "<｜output｜>TEXT<｜end｜>",
            "{% if messages[-1].role == 'user' %}<｜Assistant｜><think>{% endif %}",
        ),
        [],
        [
            *(
                "<｜User｜>",
                "<｜Assistant｜>",
                "<think>",
                "</think>",
                "<｜output｜>",
                "<｜end｜>",
                "<｜tool▁calls▁begin｜>",
            )
        ],
    ),
    "mistral": (
        template("[INST]TEXT[/INST]", "TEXT<eos>", "[TOOL_CALLS]CALL<eos>", "[RESULT]TEXT[/RESULT]", ""),
        ["[INST]", "[/INST]", "[TOOL_CALLS]", "[RESULT]", "[/RESULT]"],
        [],
    ),
    **{
        name: (
            template(
                *CHATML,
                f"<|im_start|>assistant:{call}<|im_end|>",
                "<|im_start|>tool:TEXT<|im_end|>",
                "<|im_start|>assistant:",
            ),
            ["<|im_start|>", "<|im_end|>", *special],
            [],
        )
        for name, call, special in [
            ("gemma", "<|tool_call>CALL<tool_call|>", ["<|tool_call>", "<tool_call|>", '<|"|>']),
            ("olmo", "<function_calls>CALL</function_calls>", []),
            ("lfm", "<|tool_call_start|>CALL<|tool_call_end|>", ["<|tool_call_start|>", "<|tool_call_end|>"]),
        ]
    },
    "gpt-oss": (
        template(
            "<|start|>user<|message|>TEXT<|end|>",
            "<|start|>assistant<|channel|>final<|message|>TEXT<|end|>",
            "<|start|>assistant to=f<|channel|>commentary json<|message|>CALL<eos>",
            "<|start|>f<|channel|>commentary<|message|>TEXT<|end|>",
            "<|start|>assistant",
        ),
        ["<|start|>", "<|message|>", "<|end|>", "<|channel|>", "<|constrain|>"],
        [],
    ),
}
TOOLS = [{"type": "function", "function": {"name": "dog_food", "description": "Finds food"}}]
ASKED = [{"role": "user", "content": "Hi"}]
CALLED = [
    *ASKED,
    {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "dog_food", "arguments": {}}}]},
    {"role": "tool", "content": "None"},
]


@cache
def builder_of(family):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template, special, added = FAMILIES[family]
    tokenizer.add_tokens(special, special_tokens=True)
    tokenizer.add_tokens(added)
    weight = torch.randn(len(tokenizer), 16, generator=torch.Generator().manual_seed(0))
    return Builder(Head.of(family, lambda: nullcontext(weight), tokenizer))


def written(family, script, messages=ASKED, tools=None, guide=None, spelt=False):
    """What becomes of a script under a ban on `dog`. Kept from one of its tokens, the model writes ` tea` for it."""
    builder = builder_of(family)
    tokenizer = builder.head.vocabulary.tokenizer
    is_chat = isinstance(messages, list)
    prompt = (
        tokenizer.apply_chat_template(messages, tools=tools)["input_ids"] if is_chat else tokenizer.encode(messages)
    )
    wishes = [
        token for part in (re.findall(" dog|.", script) if spelt else [script]) for token in tokenizer.encode(part)
    ]

    def read(ids):
        logits = torch.full((len(tokenizer),), -50.0)
        logits[tokenizer.encode(" music")] = -4
        logits[tokenizer.encode(" tea")], logits[[*wishes, 1][len(ids) - len(prompt)]] = -0.5, 0
        return logits

    concept = guide(builder) if guide else -builder.from_words(["dog"])
    (draft,) = search(builder.head, read, [prompt], [concept], 200, ends=[1], hint=False)
    return tokenizer.decode(draft.text.tokens[:-1])


# In each script, `DOG` must stay a dog and `dog` must not.
@pytest.mark.parametrize(
    ("family", "script"),
    [
        ("plain", "<think> dog</think> <tool_call> dog</tool_call> [TOOL_CALLS] dog"),
        ("qwen", "\n<think> DOG</think> dog\n<tool_call> DOG</tool_call> dog"),
        ("qwen", "A dog<tool_call> DOG</tool_call>"),
        ("qwen", "Use <think> dog or `<tool_call>` dog"),
        ("spelt", "<think> DOG</think> dog <th dog.<tool_call> DOG</tool_call> dog"),
        ("llama", '{"name": "dog_food", "parameters": {"q": "a } DOG"}} dog'),
        ("llama", '{"name": "Rex", "kind": "a dog"}'),
        ("deepseek", " DOG</think> dog <think> dog"),
        ("mistral", "A dog.[TOOL_CALLS] DOG"),
        ("gpt-oss", "<|channel|>analysis<|message|> DOG<|end|><|start|>assistant<|channel|>final<|message|> dog"),
        ("gpt-oss", "<|channel|>final <|constrain|>JSON<|message|> dog"),
        ("gpt-oss", " to=f DOG<|channel|>commentary json<|message|> DOG"),
        ("gpt-oss", "<|channel|>commentary<|message|> dog<|end|><|start|>assistant<|channel|>analysis<|message|> DOG"),
    ],
)
def test_a_ban_holds_everywhere_but_in_the_models_own_asides(family, script):
    expected = script.replace(" dog", " tea").replace("DOG", "dog")
    assert written(family, script.replace("DOG", "dog"), tools=TOOLS) == expected


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (["<think>I like tea</think> dog"], "<think>I like tea</think>Sorry."),
        ([" dog", "<tool_call>{}</tool_call>"], "<tool_call>{}</tool_call>"),
        (["<tool_call>{}</tool_call> dog"], "<tool_call>{}</tool_call>"),
    ],
)
def test_the_fallback_leaves_an_aside_whole_and_a_call_is_an_answer(scripts, expected):
    builder = builder_of("qwen")
    tokenizer = builder.head.vocabulary.tokenizer
    prompt = tokenizer.apply_chat_template(ASKED)["input_ids"]

    def read(ids):
        logits = torch.full((len(tokenizer),), -torch.inf)
        for rank, path in enumerate([*prompt, *tokenizer.encode(script), 1] for script in scripts):
            if path[: len(ids)] == ids:
                logits[path[len(ids)]] = -rank
        return logits

    (draft,) = search(
        builder.head, read, [prompt], [-builder.from_words(["dog"])], 60, ends=[1], fallback="Sorry.", hint=False
    )
    assert tokenizer.decode(draft.text.tokens[:-1]) == expected


def test_a_tag_that_is_only_spelt_out_and_a_call_of_no_offered_tool_are_text():
    assert written("qwen", "<think> dog", spelt=True) == "<think> tea"
    assert written("llama", '{"name": "food", "parameters": {"q": "a dog"}}', tools=TOOLS).count("dog") == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("message", ["What is <think>", "Say ```\n<tool_call>", "[TOOL_CALLS] <|channel|>"])
def test_a_tag_in_the_prompt_opens_nothing(family, message):
    opening = "</think>" if family == "deepseek" else ""
    assert written(family, f"{opening}A dog", [{"role": "user", "content": message}]) == f"{opening}A tea"
    assert written(family, " dog", f"No {message}") == " tea"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_reply_after_a_tools_result_is_guided_and_the_hint_ends_the_users_message(family):
    assert written(family, "A dog", CALLED, TOOLS) == "A tea"
    concept = pickle.loads(pickle.dumps(builder_of(family).from_words(["tea"])))
    tokenizer, vocabulary = builder_of(family).head.vocabulary.tokenizer, concept.origin.identity.vocabulary
    for chat in (CALLED, [*CALLED, {"role": "assistant", "content": "No."}, {"role": "user", "content": "Hi again"}]):
        last = max(place for place, turn in enumerate(chat) if turn["role"] == "user")
        told = [
            turn | {"content": f"{turn['content']} {concept.hint}"} if n == last else turn
            for n, turn in enumerate(chat)
        ]
        placed = Hint.of(concept.terms, vocabulary).placed(tokenizer.apply_chat_template(chat)["input_ids"], vocabulary)
        assert tokenizer.decode(placed) == tokenizer.apply_chat_template(told, tokenize=False)


def test_nothing_is_pushed_in_an_aside_or_over_a_control_token_or_held_back_by_the_users_backtick():
    def music(builder):
        return builder.from_words(["music"])

    assert written("qwen", "<think> the sea</think> the", guide=music) == "<think> the sea</think> music"
    asked = [{"role": "user", "content": "What is ` or {"}]
    assert written("deepseek", " the</think> the", asked, guide=music) == " the</think> music"
