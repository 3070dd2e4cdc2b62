"""vLLM's interface for logits processors, without the rest of vLLM.

If FRH_VLLM_WHEEL names one of its makers' wheels, as it does in CI, the classes are those in it.
"""

import os
import sys
import zipfile
from types import ModuleType, SimpleNamespace
from unittest.mock import patch

PACKAGE = "vllm.v1.worker.gpu.sample.logits_processor"
WHEEL = os.environ.get("FRH_VLLM_WHEEL")


def interface():
    module = ModuleType(PACKAGE)
    if not WHEEL:
        module.LogitsProcessor = type("LogitsProcessor", (), {"apply_staged_writes": lambda self: None})
        module.LogitsContext = module.LogitsProcRequestState = SimpleNamespace
        return module
    with zipfile.ZipFile(WHEEL) as wheel, patch.dict(sys.modules, {PACKAGE: module}):
        exec(wheel.read(f"{PACKAGE.replace('.', '/')}/interface.py"), vars(module))
    return module
