"""The Python and the HTTP request that write a guided reply of the playground's again."""

import json
import shlex
from typing import Any

from ..space import builder_of
from .models import Served
from .options import KEY

FILE = "policy.yaml"
_PYTHON = """\
# What the server's own flags add, such as its rules or a system message, isn't in this.
from transformers import AutoModelForCausalLM, AutoTokenizer
from frh_generate import ConceptGuidedDecoding, ConceptSpace

name = {name!r}
model = AutoModelForCausalLM.from_pretrained(name, dtype={dtype!r}, device_map={device!r})
tokenizer = AutoTokenizer.from_pretrained(name)
space = ConceptSpace(model, tokenizer, languages={languages!r})
guidance = ConceptGuidedDecoding(space.from_policy({file!r}), k={k})

question = {question!r}
inputs = {inputs}.to(model.device)
output = model.generate(**inputs, max_new_tokens={limit}, do_sample=False, custom_generate=guidance)
print(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
"""
_PLAIN = 'tokenizer(question, return_tensors="pt")'
_CHAT = """tokenizer.apply_chat_template(
    [{"role": "user", "content": question}],
    add_generation_prompt=True, enable_thinking=False, return_dict=True, return_tensors="pt",
)"""


def python(served: Served, question: str, limit: int, is_chat: bool) -> str:
    device = served.setting.device.type
    return _PYTHON.format(
        name=served.tokenizer.name_or_path,
        dtype="float32" if device == "cpu" else "auto",
        device=device,
        languages=list(builder_of(served.space).origin.languages),
        file=FILE,
        k=served.setting.k,
        question=question,
        inputs=_CHAT if is_chat else _PLAIN,
        limit=limit,
    )


def curl(url: str, needs_key: bool, question: str, policy: dict[str, Any], limit: int, is_chat: bool) -> str:
    chat = {"messages": [{"role": "user", "content": question}], "chat_template_kwargs": {"enable_thinking": False}}
    body: dict[str, Any] = {**(chat if is_chat else {"prompt": question}), "temperature": 0, "max_tokens": limit}
    if policy:
        body["frh"] = {"policy": policy}
    lines = [f"curl {shlex.quote(url + ('v1/chat/completions' if is_chat else 'v1/completions'))}"]
    lines += ['-H "Content-Type: application/json"', *[f'-H "Authorization: Bearer ${KEY}"'] * needs_key]
    return " \\\n  ".join([*lines, f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}"])
