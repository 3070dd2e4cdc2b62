"""Stand-ins for CUDA, so that a machine without it can catch what would go wrong there."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

CUDA = torch.device("cuda", 0)
_READS = {
    "tolist",
    "item",
    "equal",
    "nonzero",
    "unique",
    "masked_select",
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
}


class Graph(TorchDispatchMode):
    """Replays operations on the very tensors that they had, with no Python in between, as a CUDA graph does."""

    def __init__(self, step, given):
        super().__init__()
        self.operations, self.source = [], tree_map_only(torch.Tensor, torch.clone, given)
        with self:
            self.output = step(self.source)
        self.shapes = [leaf.shape for leaf in tree_leaves((self.source, self.output)) if leaf is not None]

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function.overloadpacket in (torch.ops.aten._local_scalar_dense, torch.ops.aten.nonzero):
            raise RuntimeError(f"{function} waits for the device")
        result = function(*arguments, **(options or {}))
        self.operations.append((function, arguments, options or {}, result))
        return result

    def __call__(self, given):
        for old, new in zip(tree_leaves(self.source), tree_leaves(given), strict=True):
            if old is not None:
                old.copy_(new)
        for function, arguments, options, result in self.operations:
            for old, new in zip(tree_leaves(result), tree_leaves(function(*arguments, **options)), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        return self.output


class TwoDevices(TorchFunctionMode):
    """Tensors that are sent to CUDA stay on the CPU, but say that they are there, and can't meet the others.

    `waits` has the name of each operation for which the host would wait until the device is idle.
    """

    def __init__(self, model):
        super().__init__()
        self.waits = []
        self.far = WeakIdKeyDictionary({tensor: True for tensor in (*model.parameters(), *model.buffers())})

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, function.__name__
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        far = [tensor in self.far for tensor in tensors]
        if name == "__get__" and (field := function.__self__.__name__) in ("device", "is_cuda", "is_cpu") and far[0]:
            return {"device": CUDA, "is_cuda": True, "is_cpu": False}[field]
        is_far = self._goes_far(name, arguments, options, tensors, far)
        if _waits(name, arguments, options, far, is_far):
            self.waits.append(name)
        result = function(*tree_map(_here, arguments), **tree_map(_here, options))
        if name in ("to", "cpu") and result is arguments[0] and is_far != far[0]:
            result = result.clone()
        for leaf in tree_leaves(result) if is_far else ():
            if isinstance(leaf, torch.Tensor):
                self.far[leaf] = True
        return result

    def watching(self, device):
        """A subclass's own `device` property, which no mode would see being read."""
        is_outside = torch._C._is_torch_function_mode_enabled
        return property(lambda tensor: CUDA if is_outside() and tensor in self.far else device.fget(tensor))

    def _goes_far(self, name, arguments, options, tensors, far):
        named = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.device)]
        if name == "cpu" or named or "cpu" in [leaf for leaf in (*arguments, *options.values()) if type(leaf) is str]:
            return bool(named) and named[0].type == "cuda"
        if name in ("to", "type_as"):
            return far[-1]
        if name in ("copy_", "expand_as", "view_as"):
            return far[0]
        checked = [(tensor, is_far) for tensor, is_far in zip(tensors, far, strict=True) if is_far or tensor.ndim]
        checked = [pair for pair in checked if pair[0].shape != (0,)]  # `cat` skips these
        if name in ("__getitem__", "__setitem__") and far[0]:  # indices may come from the host
            indices = tree_leaves(arguments[1])
            checked = [pair for pair in checked if not any(pair[0] is index for index in indices)]
        if name == "numpy" and far[0] or len({is_far for _, is_far in checked}) > 1:
            raise AssertionError(f"{name} got a tensor on the wrong device")
        return any(far)


def _waits(name, arguments, options, far, is_far):
    if name in ("to", "cpu"):
        return is_far != far[0] and not options.get("non_blocking")
    if name in ("__getitem__", "__setitem__") and far[0]:
        indices = arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]]
        is_mask = any(isinstance(index, torch.Tensor) and index.dtype == torch.bool for index in indices)
        return is_mask or not all(far) or any(isinstance(index, list) for index in indices)
    return (name in _READS and any(far)) or (name in ("tensor", "as_tensor") and is_far)


def _here(value):
    return torch.device("cpu") if isinstance(value, torch.device) else value
