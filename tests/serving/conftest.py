import importlib
import sys
from functools import partial

import pytest

from . import contract
from .engine import Engine


@pytest.fixture(scope="module")
def vllm():
    """The interface's classes, and our processor on top of them."""
    interface = contract.interface()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FRH_CONCEPTS", raising=False)
        patch.setitem(sys.modules, contract.PACKAGE, interface)
        patch.delitem(sys.modules, "frh_generate.vllm", raising=False)
        interface.ConceptProcessor = importlib.import_module("frh_generate.vllm").ConceptProcessor
        yield interface
        del sys.modules["frh_generate.vllm"]


@pytest.fixture(scope="session")
def checkpoint(rig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    rig.model.save_pretrained(folder)
    rig.tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def start(vllm, rig, checkpoint):
    """Starts an engine on the tiny model."""
    return partial(Engine, vllm, rig.model, checkpoint)


@pytest.fixture
def folder(rig, tmp_path, monkeypatch):
    """The operator's folder, with one concept. Another lies outside it."""
    (tmp_path / "concepts").mkdir()
    (rig.concept - rig.space.concept("dog")).save(tmp_path / "concepts" / "house.safetensors")
    rig.concept.save(tmp_path / "outside.safetensors")
    monkeypatch.setenv("FRH_CONCEPTS", str(tmp_path / "concepts"))
    return tmp_path / "concepts"
