import gc
import importlib
import os

import pytest
from hypothesis import settings

os.environ.setdefault("GPTQMODEL_OFFLINE", "1")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # each worker has one core

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.browser", "tests.command"]

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the imports made


def needs(module):
    """A missing package skips its tests on a user's machine, and fails them in CI."""
    return importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """It is new in each run, and the workers share it."""
    folder = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRH_CACHE", str((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache"))
        yield


@pytest.fixture(scope="session")
def rig(private_cache):
    """A tiny Llama that no test may change."""
    from . import tiny
    from .rig import Rig

    return Rig(tiny.build())


def real_rig(name):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from .rig import Rig

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return Rig(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), tokenizer)


@pytest.fixture(scope="session")
def smol(private_cache):
    return real_rig(SMOL)


@pytest.fixture(scope="session")
def gpt2(private_cache):
    return real_rig(GPT2)


@pytest.fixture
def watching_hooks(monkeypatch):
    """The tests' own hooks leave a model on the one-pass lookahead."""
    from frh_generate.backends.hf.model import changes

    monkeypatch.setattr(changes, "_KNOWN_LIBRARIES", changes._KNOWN_LIBRARIES | {"tests"})


@pytest.fixture
def graphs(monkeypatch):
    """Steps are recorded as they would be on CUDA. It has each graph."""
    from frh_generate.backends.hf.entry import strategy
    from frh_generate.backends.hf.tuning import capture
    from frh_generate.serving import models

    from .simulated import Graph

    recorded = []
    monkeypatch.setattr(capture, "_record", lambda *step: recorded.append(Graph(*step)) or recorded[-1])
    for module in (capture, strategy, models):
        monkeypatch.setattr(module, "can_record", lambda _: True)
    return recorded


@pytest.fixture(params=["strategy", "processor"])
def entry(request):
    return request.param


@pytest.fixture(scope="session")
def bank(smol):
    """No test may add to it."""
    return smol.space.bank()
