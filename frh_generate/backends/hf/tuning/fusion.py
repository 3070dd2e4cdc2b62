"""Fewer, larger kernels for a twin. In a 70B model, norms and rotary embeddings are half of a step's launches."""

import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType, MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..model.twin import is_unmodified

_PLAIN_RMS_NORMS = {f"{family}RMSNorm" for family in ("Llama", "Mistral", "Mixtral", "Phi3", "Qwen2", "Qwen3")}
_ROTARY = "apply_rotary_pos_emb"


def fuse_for_eager(module: Any) -> None:
    """Use torch's own fused norm, which needs no compiler."""
    if type(module).__name__ in _PLAIN_RMS_NORMS and is_unmodified(module):
        module.forward = MethodType(_rms_norm, module)


def fuse_for_capture(module: Any) -> None:
    """Compile the model's own norm and rotary code. That takes seconds, where the whole model would take minutes."""
    name = type(module).__name__
    if name.endswith("RMSNorm") and is_unmodified(module):
        module.forward = MethodType(_compiled(type(module).forward), module)
    elif name.endswith("Attention") and is_unmodified(module):
        module.forward = MethodType(_with_compiled_rotary(type(module).forward), module)


def _rms_norm(norm: Any, states: Tensor) -> Tensor:
    return F.rms_norm(states, norm.weight.shape, norm.weight.to(states.dtype), norm.variance_epsilon)


@cache
def _with_compiled_rotary(method: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of an attention's `forward` that finds a compiled function under the rotary function's global name."""
    function = inspect.unwrap(method)
    if _ROTARY not in function.__code__.co_names:
        return method
    names = function.__globals__ | {_ROTARY: _compiled(function.__globals__[_ROTARY])}
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` compiled or, on a machine with no working compiler, as it is."""
    current = torch.compile(function)

    def run(*arguments: Any, **options: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments, **options)
        except torch._dynamo.exc.TorchDynamoException:
            current = function
            return function(*arguments, **options)

    return run
