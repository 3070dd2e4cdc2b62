"""The search over an engine: a stand-in for vLLM on a tiny model, and a real llama.cpp server on a small one."""

import ast
import json
import math
import os
import re
import shutil
import zipfile
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import openai
import pytest
import torch
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.serving.conversion import write_gguf
from benchmarks.serving.servers import frh_serve, llama_cpp, running
from frh_generate import ConceptError
from frh_generate.errors import EngineError
from frh_generate.serving.models import OnEngine

from .. import tiny
from ..conftest import SMOL
from ..serving.contract import WHEEL
from .conftest import ask, listening, root, streamed, text
from .test_schemas import closed, under


@torch.no_grad()
def completed(model, asked, cap=0):
    """As vLLM's /v1/completions answers, from whole passes."""
    ids, tops, generator = list(asked["prompt"]), [], torch.Generator().manual_seed(asked["seed"])
    while len(tops) < asked["max_tokens"] and not (tops and ids[-1] == 1):
        logits = model(torch.tensor([ids])).logits[0, -1]
        logprobs = ((logits / logits.std() / cap + 0.4).tanh() * cap if cap else logits).log_softmax(0)
        heat = asked["temperature"]
        ids.append(int((logprobs / heat).softmax(0).multinomial(1, generator=generator) if heat else logprobs.argmax()))
        listed = asked.get("logprob_token_ids") or logprobs.topk(asked["logprobs"]).indices.tolist()
        tops.append({f"token_id:{token}": float(logprobs[token]) for token in (ids[-1], *listed)})
    return {"choices": [{"token_ids": ids[-len(tops) :], "logprobs": {"top_logprobs": tops}}]}


@pytest.fixture
def vllm(chatty, tmp_path):
    """It has each request's `bodies`, and fails from the request `fails_from` on."""
    engine = SimpleNamespace(
        model=chatty.model, tokenizer=chatty.tokenizer, bodies=[], fails_from=math.inf, most=256, busy=0, cap=0
    )

    async def answer(request):
        engine.bodies.append(asked := await request.json())
        if len(engine.bodies) > engine.fails_from:
            return JSONResponse({"error": "EngineDeadError"}, 500)
        engine.busy -= 1
        if engine.busy >= 0:
            return JSONResponse({"error": "ServiceUnavailableError"}, 503)
        if len(asked.get("logprob_token_ids", ())) > engine.most:
            return JSONResponse({"error": "BadRequestError"}, 400)
        is_text = request.url.path == "/detokenize"
        return JSONResponse(
            {"prompt": engine.tokenizer.decode(asked["tokens"])}
            if is_text
            else completed(engine.model, asked, engine.cap)
        )

    routes = [Route(path, answer, methods=["POST"]) for path in ("/detokenize", "/v1/completions")]
    routes.append(Route("/v1/models", lambda _: JSONResponse({"data": [{"id": "theirs", "max_model_len": 512}]})))
    routes.append(Route("/health", lambda _: JSONResponse({}, 503 if len(engine.bodies) > engine.fails_from else 200)))
    chatty.model.save_pretrained(tmp_path)
    chatty.tokenizer.save_pretrained(tmp_path)
    with listening(Starlette(routes=routes)) as url:
        engine.connect = lambda: OnEngine(str(tmp_path), f"{url}/v1")
        yield engine


def test_an_engine_gives_the_same_text_in_few_requests(vllm, serve):
    near, far = serve(), serve(model=vllm.connect())
    vllm.bodies.clear()
    assert text(far, max_tokens=60) == text(near, max_tokens=60) and len(vllm.bodies) <= 4
    for frh in ({"avoid_patterns": "[a-h]"}, {"avoid_words": re.findall(r"\w+", text(near))[:1] or ["a"]}):
        assert text(far, frh=frh) == text(near, frh=frh)
    assert re.search("wom[ae]n", text(far, frh={"require": ["woman"]}), re.IGNORECASE)


def test_a_sample_is_the_engines_own_draw_unless_guidance_refuses_it(chatty, vllm, serve):
    client, options = serve(model=vllm.connect()), {"temperature": 0.3, "max_tokens": 1, "n": 8}
    vllm.bodies.clear()
    assert text(client, temperature=1, seed=3) == text(client, temperature=1, seed=3) and len(vllm.bodies) == 2
    drawn = Counter(c.message.content for seed in range(4) for c in ask(client, seed=seed, **options).choices)
    (likeliest, _), *_ = drawn.most_common()
    frh = {"avoid_patterns": f"^{re.escape(likeliest)}$"}
    others = {c.message.content for seed in range(4) for c in ask(client, frh=frh, seed=seed, **options).choices}
    assert likeliest not in others and len(others) > 2


@pytest.mark.parametrize(("most", "requests"), [(256, 1), (128, 2)])
def test_the_logits_of_chosen_tokens_give_the_feature_vector(chatty, vllm, most, requests):
    vllm.most = most
    served, ids = vllm.connect(), chatty.tokenizer.encode("The man said")
    (true,) = chatty.space.feature_frames("The man said")[-1:]
    assert torch.cosine_similarity(served._features.whole(ids), true, 0) > 0.999
    frame = torch.nn.functional.normalize(chatty.concept.frame[0] + true / true.norm(), dim=0)
    vllm.bodies.clear()
    assert served._features.along(ids, frame) == pytest.approx(float(true @ frame / true.norm()) * 32**0.5, rel=0.15)
    assert len(vllm.bodies) == requests


def test_an_engine_with_another_tokenizer_or_model_is_refused_at_the_start(vllm):
    vllm.model = tiny.build(seed=5)
    with pytest.raises(ConceptError, match="other weights"):
        vllm.connect()
    vllm.tokenizer = tiny.tokenizer("sentencepiece")
    with pytest.raises(ConceptError, match="another tokenizer"):
        vllm.connect()
    vllm.fails_from = 0
    with pytest.raises(EngineError, match="500"):
        vllm.connect()


def test_an_engine_that_fails_gives_an_error_also_within_a_stream(vllm, serve):
    client = serve(model=vllm.connect())
    vllm.fails_from = len(vllm.bodies) + 1
    with pytest.raises(openai.APIError, match="The engine failed"):
        streamed(ask(client, max_tokens=60, stream=True))
    with pytest.raises(openai.InternalServerError, match="The engine failed"):
        ask(client, stream=True)
    assert httpx.get(f"{root(client)}health").status_code == 503
    vllm.fails_from, vllm.busy = math.inf, 2
    assert text(client) and httpx.get(f"{root(client)}health").status_code == 200


def test_a_soft_cap_is_not_taken_for_other_weights(vllm):
    vllm.cap = 3  # deviations of the logits
    assert vllm.connect().names[-1] == "theirs"
    vllm.model = tiny.build(seed=5)
    with pytest.raises(ConceptError, match="other weights"):
        vllm.connect()


def test_a_schema_holds_over_an_engine_which_is_asked_about_the_choices(vllm, serve):
    schema = closed(**{key: {"enum": ["x", "q", "z", "j", "v"]} for key in "abcd"})
    options = {"response_format": under(schema), "max_tokens": 80}
    far = json.loads(text(serve(model=vllm.connect()), **options))
    assert far.keys() == set("abcd") and any("logprob_token_ids" in body for body in vllm.bodies[-40:])
    assert far == json.loads(text(serve(), **options))


@pytest.mark.skipif(not WHEEL, reason="FRH_VLLM_WHEEL isn't set")
def test_each_field_is_one_of_vllms_own_protocol(chatty, vllm, serve):
    with zipfile.ZipFile(WHEEL) as wheel:
        sources = [
            wheel.read(f"vllm/entrypoints/{name}/protocol.py") for name in ("openai/completion", "serve/tokenize")
        ]
    classes = [node for source in sources for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    fields = {own.name: {line.target.id for line in own.body if isinstance(line, ast.AnnAssign)} for own in classes}
    text(serve(model=vllm.connect()), temperature=1)
    for body in vllm.bodies:
        assert body.keys() <= fields["DetokenizeRequest" if "tokens" in body else "CompletionRequest"]
    answer = completed(chatty.model, vllm.bodies[-1])
    assert answer.keys() <= fields["CompletionResponse"] and "prompt" in fields["DetokenizeResponse"]
    assert answer["choices"][0].keys() <= fields["CompletionResponseChoice"]
    assert answer["choices"][0]["logprobs"].keys() <= fields["CompletionLogProbs"]


def test_a_real_llama_cpp_reads_and_rewrites(smol, tmp_path):
    if not shutil.which("llama-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs llama-server on the PATH")
    command = llama_cpp(write_gguf(SMOL, tmp_path / "a.gguf"), 4, 1)
    with ExitStack() as stack:
        engine = stack.enter_context(running([*command, "--kv-unified", "-c", 1280], is_quiet=True))
        front = stack.enter_context(running(frh_serve(SMOL, "--engine", engine.url, "--avoid", "nut", "--reveal")))
        client = openai.OpenAI(base_url=f"{front.url}/v1", api_key="none", max_retries=0)
        answer = ask(client, "Suggest a healthy snack. Answer in one sentence.", max_tokens=32)
        reply, taken = answer.choices[0].message.content, answer.frh["taken_back"]
        assert (
            re.search("snack", reply)
            and not re.search(r"nuts?\b|almond", reply)
            and re.search("nut|almond", taken[0]["text"])
        )
        listing = {
            "model": SMOL,
            "prompt": "Oat milk, almond milk. " * 3 + "Oat milk,",
            "max_tokens": 3,
            "temperature": 0,
        }
        assert (
            client.completions.create(**listing).frh["taken_back"][0]["reason"] == "member"
        )  # which only the reader knows
        answer = ask(client, "Who wrote Hamlet?", {"avoid_words": ["Shakespeare"]}, max_tokens=16)
        reply = answer.choices[0].message.content
        assert "[withheld]" in reply and "William" not in reply and answer.frh["outcome"] == "masked"
        for copied in ("a😀é" * 6, "Repeat this: 猫 🙂 猫 🙂 猫 🙂 猫"):
            completion = client.completions.create(model=SMOL, prompt=copied, max_tokens=42, temperature=0)
            assert completion.choices[0].text == smol.tokenizer.decode(smol.generate([copied], 42)[0])
        options = {
            "max_tokens": 12,
            "temperature": 0,
            "extra_body": {"frh": {"avoid_patterns": "\\p{Emoji_Presentation}"}},
        }
        completion = client.completions.create(model=SMOL, prompt="Smile: " + "😀 " * 5 + "😀", **options)
        assert completion.choices[0].finish_reason != "content_filter" and "😀" not in completion.choices[0].text
        long = [f"{number} " + "tea and cake, " * 150 for number in range(4)]  # together, they overfill the context
        assert len(client.completions.create(model=SMOL, prompt=long, max_tokens=2, temperature=0).choices) == 4
        engine.stop()
        with pytest.raises(openai.InternalServerError, match="The engine failed"):
            ask(client)
