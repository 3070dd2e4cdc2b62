"""A real vLLM, served and offline. Set FRH_TEST_VLLM=1 to run these, and FRH_TEST_VLLM_ARGS for more server flags."""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.serving.servers import NO_STATISTICS, PROCESSOR, running, vllm

from ..conftest import SMOL

pytestmark = pytest.mark.skipif(not os.environ.get("FRH_TEST_VLLM"), reason="FRH_TEST_VLLM isn't set")

PAGES = {name: (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text("utf-8") for name in ("vllm",)}
EXAMPLES = {name: re.findall(r"```py\n(.*?)```", page, re.DOTALL) for name, page in PAGES.items()}
STEPS = 32
# Prompts come in chunks, and the cache is too small for all the requests, so some are preempted.
CRAMPED = (
    "--max-model-len 128 --max-num-seqs 8 --max-num-batched-tokens 32 --block-size 32 --num-gpu-blocks-override 12"
)


@pytest.fixture(scope="class")
def server(smol, tmp_path_factory):
    folder = tmp_path_factory.mktemp("concepts")
    smol.space.from_description("life at sea").save(folder / "sea.safetensors")
    flags = f"--dtype float32 --enforce-eager {CRAMPED} {os.environ.get('FRH_TEST_VLLM_ARGS', '')}"
    with running(vllm(SMOL, "--logits-processors", PROCESSOR, *shlex.split(flags)), FRH_CONCEPTS=str(folder)) as server:
        yield server


@pytest.fixture
def ask(server):
    import openai

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)

    def ask(question, options, body=None, **settings):
        return client.chat.completions.create(
            model=SMOL,
            messages=[{"role": "user", "content": question}],
            extra_body={"vllm_xargs": options, "return_token_ids": True, **(body or {})},
            **{"max_tokens": STEPS, "temperature": 0, **settings},
        )

    return ask


def in_transformers(smol, question, concept, strength=1, **settings):
    chat = [{"role": "user", "content": question}]
    prompt = smol.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    guidance = smol.argument("strategy", concept, k=1, hint=False, strength=strength) if concept else {}
    return smol.generate([prompt], STEPS, **guidance, **settings)[0]


class TestServed:
    def test_requests_at_once_get_the_tokens_of_transformers(self, server, ask, smol):
        space, weekend, pet = smol.space, "What should I do this weekend?", "Which pet is best for a family?"
        drinks = ["espresso", "flat white"]
        cases = [
            (weekend, {}, None),
            (weekend, {"frh_concept": "music"}, space.concept("music")),
            (weekend, {"frh_concept": "music", "frh_strength": 2}, space.concept("music"), 2),
            (weekend, {"frh_words": drinks}, space.from_words(drinks)),
            (weekend, {"frh_saved": "sea"}, space.from_description("life at sea")),
            (pet, {}, None),
            (pet, {"frh_concept": "horse - dog"}, space.concept("horse - dog")),
            (pet, {"frh_avoid_words": ["pet", "family"]}, -space.from_words(["pet", "family"])),
        ]
        with ThreadPoolExecutor(len(cases)) as pool:
            replies = [reply.choices[0] for reply in pool.map(lambda case: ask(*case[:2]), cases)]
        for (_, options, *_), reply in zip(cases, replies, strict=True):
            print(options, repr(reply.message.content))
        expected = [in_transformers(smol, question, *guide) for question, _, *guide in cases]
        assert [reply.token_ids for reply in replies] == expected
        assert len(set(map(tuple, expected))) == len(cases)
        assert float(re.search(r"^vllm:num_preemptions_total\S* (\S+)", server.read("/metrics"), re.M)[1]) > 0

    def test_guidance_comes_after_penalties(self, ask, smol):
        reply = ask("Describe a park.", {"frh_concept": "music"}, {"repetition_penalty": 1.3}).choices[0]
        concept = smol.space.concept("music")
        assert reply.token_ids == in_transformers(smol, "Describe a park.", concept, repetition_penalty=1.3)

    def test_each_of_several_samples_avoids_the_word(self, ask):
        def samples(options):
            reply = ask("What is the capital of France?", options, n=3, temperature=0.7, seed=0, max_tokens=12)
            return [bool(re.search(r"\bparis\b", choice.message.content, re.I)) for choice in reply.choices]

        assert any(samples({})) and samples({"frh_avoid_words": ["Paris"]}) == [False] * 3

    def test_a_bad_option_gets_a_400_and_the_server_goes_on(self, ask):
        import openai

        for options, cause in [
            ({"frh_concept": "muusic"}, "WordNet has no word 'muusic'"),
            ({"frh_concept": "car - automobile"}, "cancels out"),
            ({"frh_words": ["tea"] * 100_000}, "at most 1,000 words"),
            ({"frh_concept": "music", "frh_strength": 1000}, "from 0 to 100"),
            ({"frh_saved": "../sea"}, "no saved concept named"),
            ({"frh_conceptt": "music"}, "Unknown option"),
        ]:
            with pytest.raises(openai.BadRequestError, match=cause):
                ask("Hello", options)
        with pytest.raises(openai.APIError, match="no word 'muusic'") as caught:
            list(ask("Hello", {"frh_concept": "muusic"}, stream=True))
        print(type(caught.value), caught.value.body)
        assert ask("Hello", {"frh_concept": "music"}, max_tokens=2).usage.completion_tokens == 2

    @pytest.mark.parametrize("page", PAGES)
    def test_the_manuals_clients_are_guided(self, server, capsys, page):
        clients = "\n".join(example for example in EXAMPLES[page] if "from vllm" not in example)
        exec(clients.replace("http://127.0.0.1:8000", server.url), {})
        output = capsys.readouterr().out
        print(output)
        assert "music" in output.lower()


def test_the_manuals_offline_example_is_guided(tmp_path):
    (script := tmp_path / "offline.py").write_text(
        next(example for example in EXAMPLES["vllm"] if "from vllm" in example)
    )
    done = subprocess.run([sys.executable, script], env=os.environ | NO_STATISTICS, stdout=subprocess.PIPE, text=True)
    plain, guided = re.findall(r"^I like.*", done.stdout, re.M)
    print(plain, guided, sep="\n")
    assert done.returncode == 0 and "coffee" in guided and "coffee" not in plain
