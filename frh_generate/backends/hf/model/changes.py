"""What a user may have done to a model: hooks, wrapped layers, adapters and training mode."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.modules import module as global_hooks

from ....errors import ConceptError
from ....io import storage
from .twin import has_opaque_forward, twin
from .unwrapping import Model

# Their layers and hooks treat each position alike, so they can't tell candidates side by side from a text.
_KNOWN_LIBRARIES = frozenset(
    {
        *("accelerate", "aqlm", "awq", "bitsandbytes", "compressed_tensors", "gptqmodel", "hqq", "liger_kernel"),
        *("kernels", "optimum", "peft", "torch", "torchao", "transformers"),
    }
)


def foreign_code(model: Model) -> str | None:
    """Code that might treat the last position specially, as activation steering does, in words."""
    if any(map(_is_foreign, _hooks(global_hooks, "_global"))):
        return "there is a hook on all modules"
    head = model.get_output_embeddings()  # it reads one position at a time on every path
    for name, module in model.named_modules():
        if module is head or isinstance(module, nn.ModuleList | nn.ModuleDict):
            continue
        # The one-pass lookahead never calls the model as a whole, so none of its own hooks would run.
        if any(module is model or _is_foreign(hook) for hook in _hooks(module)):
            return f"{name or 'the model'} has a hook"
        if _is_foreign(type(module).forward):
            return f"{name or type(module).__name__} is custom code"
        own = vars(module).get("_old_forward") or vars(module).get("forward")  # Accelerate keeps the first
        is_hub_kernel = hasattr(module, "kernel_layer_name") and not has_opaque_forward(module)
        if own and not is_hub_kernel and (_is_foreign(own) or has_opaque_forward(module)):
            return f"the forward method of {name or 'the model'} has been replaced"
    return None


def _hooks(owner: object, prefix: str = "") -> list[Any]:
    return [hook for kind in ("_forward_hooks", "_forward_pre_hooks") for hook in vars(owner)[prefix + kind].values()]


def _is_foreign(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    # `functools.wraps` gives a function another's module, but never another's globals.
    homes = getattr(function, "__module__", ""), getattr(function, "__globals__", {}).get("__name__", "torch")
    return any(str(home).partition(".")[0] not in _KNOWN_LIBRARIES for home in homes)


def sampled_weights(model: Model) -> dict[str, Tensor]:
    """A few values of each parameter, whose hash notices other weights under the same name."""
    weights = (own.detach() for own in model.parameters() if own.is_floating_point() and not own.is_meta)
    return {str(index): weight.flatten()[:: max(1, weight.numel() // 16)] for index, weight in enumerate(weights)}


def fingerprint(model: Model, head: str) -> str | None:
    """A hash of what the model computes, unless offloaded weights or a user's own code keep that from us."""
    if foreign_code(model) or any(own.is_meta for own in model.parameters()):
        return None
    modules = list(model.modules())
    adapters = [
        (own.disable_adapters, own.active_adapters, vars(own).get("scaling")) for own in modules if _is_adapter(own)
    ]
    packed = (own.qweight.flatten()[:16] for own in modules if isinstance(getattr(own, "qweight", None), Tensor))
    samples = sampled_weights(model) | {f"packed {index}": own for index, own in enumerate(packed)}
    return storage.digest(samples, f"{head} {model.config.to_json_string()} {adapters}")


def _is_adapter(module: nn.Module) -> bool:
    return hasattr(module, "base_layer") and hasattr(module, "disable_adapters")


def without_dropout(model: Model) -> Model:
    """The model as it would be after `eval()`, which also turns gradient checkpointing off."""
    return twin(model).eval() if any(module.training for module in model.modules()) else model


def refuse_lost_cache(model: Model) -> None:
    """For a loop that runs the user's own model, and not the one from `without_dropout`."""
    if any(module.training and getattr(module, "gradient_checkpointing", False) for module in model.modules()):
        raise ConceptError("In training mode, gradient checkpointing drops the model's cache. Call model.eval() first.")
