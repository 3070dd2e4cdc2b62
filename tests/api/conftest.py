import socket
import threading
from contextlib import ExitStack, contextmanager

import openai
import pytest
import uvicorn

from frh_generate.serving.app import application
from frh_generate.serving.inputs import InputProcessor
from frh_generate.serving.models import InProcess
from frh_generate.serving.policy import Policy

from .. import tiny
from ..rig import Rig

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}<assistant>"


@contextmanager
def listening(app):
    """The address of a real server, in a thread."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server, port = uvicorn.Server(uvicorn.Config(app, log_level="critical")), listener.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        yield f"http://127.0.0.1:{port}"
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="session")
def chatty(private_cache):
    """A tiny model with a chat template."""
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = TEMPLATE
    return Rig(tiny.build(max_position_embeddings=512), tokenizer)


@pytest.fixture(scope="session")
def served(chatty):
    served = InProcess(chatty.model, chatty.tokenizer)
    served.names[:] = ["tiny"]
    return served


@pytest.fixture
def serve(served):
    """Starts a server, and gives its client."""
    with ExitStack() as stack:

        def serve(fixed=None, model=served, key=None, queue=16, fallback=None, most=200, origins=(), **options):
            only_reports, logs_text = options.pop("only_reports", False), options.pop("logs_text", False)
            inputs = InputProcessor(
                model,
                Policy(model, fixed, getattr(model, "takes_hints", True), fallback, only_reports),
                most,
                **options,
            )
            url = stack.enter_context(listening(application(inputs, key, 8, queue, logs_text, origins)))
            return openai.OpenAI(base_url=f"{url}/v1", api_key=key or "none", max_retries=0)

        yield serve


def ask(client, question="I like", frh=None, extra=None, **options):
    messages = [{"role": "user", "content": question}] if isinstance(question, str) else question
    options = {"model": None, "temperature": 0, "max_tokens": 12} | options
    return client.chat.completions.create(messages=messages, extra_body={"frh": frh, **(extra or {})}, **options)


def text(client, *arguments, **options):
    return ask(client, *arguments, **options).choices[0].message.content


def streamed(chunks, field="content"):
    return "".join(getattr(choice.delta, field, None) or "" for chunk in chunks for choice in chunk.choices)


def root(client):
    return str(client.base_url).removesuffix("v1/")
