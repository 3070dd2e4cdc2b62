import pytest

from ..api.conftest import chatty, serve, served  # noqa: F401
from ..subjects.conftest import write  # noqa: F401

SORRY = "I only know banking."


@pytest.fixture(scope="session")
def banking(smol):
    return smol.space.from_policy({"only": "banking", "fallback": SORRY})


def chat(*turns):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(turns)]


def inputs_for(rig, *chats):
    options = {"add_generation_prompt": True, "padding": True, "return_dict": True, "return_tensors": "pt"}
    return rig.tokenizer.apply_chat_template(list(chats), **options)


def answers(rig, *chats, tokens=16, **options):
    inputs = inputs_for(rig, *chats)
    output = rig.model.generate(**inputs, **{"max_new_tokens": tokens, "do_sample": False} | options)
    return rig.tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
