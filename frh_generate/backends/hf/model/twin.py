"""A second set of module objects over a model's own weights.

The lookahead swaps parts of a twin, so the user's model is never changed, even while other threads are using it.
"""

import inspect
from functools import partial
from types import MethodType
from typing import Any

from torch import nn


def twin(module: nn.Module) -> Any:
    """A copy of the module tree that shares its parameters, buffers and hooks."""
    clone = shallow_copy(module)
    clone._modules.update((name, twin(child)) for name, child in module._modules.items() if child is not None)
    if "inv_freq" in module._buffers or "full_attention_inv_freq" in module._buffers:
        # Longrope and dynamic rope rewrite their frequencies as the text grows.
        clone._buffers = {name: None if b is None else b.clone() for name, b in module._buffers.items()}
    return clone


def shallow_copy(module: nn.Module) -> Any:
    """A copy of one module whose children can be replaced."""
    clone = object.__new__(type(module))
    state = vars(clone)
    state.update(vars(module), _modules=dict(module._modules))
    state.pop("_compiled_call_impl", None)
    for name in ("forward", "_old_forward"):  # Accelerate's device hooks bind both to the original
        if name in state:
            state[name] = _rebound(state[name], module, clone) or state[name]
    return clone


def has_opaque_forward(module: nn.Module) -> bool:
    """Whether `forward` was replaced by a closure, which would run the original module in place of its twin."""
    return "forward" in vars(module) and _rebound(module.forward, module, module) is None


def is_unmodified(module: nn.Module) -> bool:
    """Whether it has its class's `forward`. Hooks, which transformers leaves behind, run around any other too."""
    return "forward" not in vars(module)


def _rebound(function: Any, original: nn.Module, clone: nn.Module) -> Any:
    if hasattr(function, "_torchdynamo_orig_callable"):
        function = inspect.unwrap(function, stop=inspect.ismethod)
    if isinstance(function, MethodType) and function.__self__ is original:
        return MethodType(function.__func__, clone)
    if isinstance(function, partial) and function.args and function.args[0] is original:
        return partial(function.func, clone, *function.args[1:], **function.keywords)
    return None
