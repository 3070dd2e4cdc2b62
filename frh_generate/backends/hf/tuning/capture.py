"""Running a fixed-shape pass without Python in between its kernels."""

import gc
import math
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

Step = Callable[[Any], Tensor]  # from nested tuples and dicts of tensors
T = TypeVar("T")

_RECORDINGS = 64  # kept at most
_MOST_TOKENS = 256  # in a pass that is captured
_WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

_recording = threading.Lock()  # CUDA records one graph at a time
_thread = threading.local()
_failed_graphs: list[Any] = []  # up to torch 2.12, the pinned allocator goes on calling into one whose recording failed


def can_record(device: torch.device) -> bool:
    return device.type == "cuda"


class Capture:
    """Replays a pass as a CUDA graph or, given a `CompileConfig`, runs it through `torch.compile`.

    A graph is the default because recording one costs two eager passes, and takes any quantised kernel. It reads fixed
    addresses. So the cache's tensors come from `zeros`, which gives each call the memory of the one before, and a
    later call of the same shape replays an earlier one's graph.
    """

    def __init__(self, compile_config: Any = None) -> None:
        self.compile_config = compile_config
        self._replays: dict[tuple, Step] = {}
        self._seen: set[tuple] = set()
        self._buffers: dict[Hashable, Tensor] = {}
        self._split: tuple[Any, Any] = None, None
        self._has_failed = False

    def takes(self, tokens: int, is_usual: bool) -> bool:
        """Whether such a pass is worth a fixed shape. A long one outlasts its launches, and compiling takes minutes."""
        return tokens <= _MOST_TOKENS and (is_usual or not self.compile_config)

    @staticmethod
    def rounded(slots: int) -> int:
        """Up by at most a quarter, which leaves few shapes."""
        unit = max(64, 2 ** (slots.bit_length() - 3))
        return unit * math.ceil(slots / unit)

    def end(self) -> None:
        """A compiled pass holds its call's cache."""
        if self.compile_config:
            self.release()

    def release(self) -> None:
        """Free all memory. A pass that failed for the lack of it may be captured again."""
        self._replays, self._buffers, self._split, self._has_failed = {}, {}, (None, None), False

    def zeros(self, place: Hashable, shape: Sequence[int], like: Tensor) -> Tensor:
        if self.compile_config:  # a compiler's graphs would copy any input that has no fixed address, at each step
            torch._dynamo.mark_static_address(tensor := like.new_zeros(shape), guard=False)
            return tensor
        key, size = (place, like.dtype, like.device), math.prod(shape)
        if key not in self._buffers or len(self._buffers[key]) < size:
            self._replays.clear()
            self._buffers.pop(key, None)  # first, so that the old and the new never both exist
            self._buffers[key] = like.new_empty(size)
        return self._buffers[key][:size].view(tuple(shape)).zero_()

    def split_model(self, model: Any, build: Callable[[], T]) -> T:
        """What `build` gave for this model in an earlier call, since graphs read its buffers."""
        if self._split[0] is not model:
            self._replays, self._split = {}, (model, build())
        return self._split[1]

    def run(self, step: Step, given: Any, cache: Sequence[Tensor], is_usual: bool) -> Tensor:
        """`step(given)`, which also reads and writes the `cache`. Running it twice must be the same as once.

        A pass that isn't the usual kind may never come again, so it is recorded only when it does.
        """
        inputs = tree_leaves(given)
        if self._has_failed or not (self.compile_config or can_record(inputs[0].device)):
            return step(given)
        key = *(tensor.shape for tensor in inputs), *(tensor.data_ptr() for tensor in cache)
        if key in self._replays:
            return self._replays[key](given).clone()  # the next replay overwrites this one's output
        if not (is_usual or key in self._seen):
            self._seen.add(key)
            return step(given)
        if len(self._replays) == _RECORDINGS:
            self._replays, self._seen = {}, set()
        result = step(given)  # kernels set themselves up on their first call, which can't be recorded
        try:
            self._replays[key] = (
                self._compile(step, given) if self.compile_config else _rehearse_and_record(step, given)
            )
        except Exception as error:
            reason, self._has_failed = str(error).partition("\n")[0], True
            warnings.warn(f"Couldn't capture the guided step, so it runs eagerly: {reason}", stacklevel=1)
        return result

    def _compile(self, step: Step, given: Any) -> Step:
        compiled = torch.compile(step, **self.compile_config.to_dict())
        with torch._dynamo.config.patch(cache_size_limit=_RECORDINGS):  # passes of all shapes count as one function
            compiled(given)
        return compiled


class _NoWaits(TorchDispatchMode):
    """Raises at an operation whose result the host would wait for."""

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or a compiled function that ran under this mode would stay uncompiled ever after."""
        return True

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **(options or {}))
        given, made = ([t for t in tree_leaves(part) if isinstance(t, Tensor)] for part in (arguments, result))
        is_plain_index = function is torch.ops.aten.index.Tensor and all(t.dtype != torch.bool for t in given[1:])
        is_fetched = any(tensor.is_cuda for tensor in given) and any(tensor.is_cpu and tensor.ndim for tensor in made)
        if is_fetched or (_WAITING.intersection(function.tags) and not is_plain_index):
            raise RuntimeError(f"{function} waits for the device")
        return result


def _rehearse_and_record(step: Step, given: Any) -> Step:
    """A wait would break the recording, and torch can't undo all of a broken one. So none is begun that would."""
    with _NoWaits():
        step(given)
    with _recording, _without_collection():
        return _record(step, given)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Collecting another graph, or an event, would break the recording."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _record(step: Step, given: Any) -> Step:
    graph, source = torch.cuda.CUDAGraph(), tree_map_only(Tensor, torch.clone, given)
    inputs = tree_leaves(source)
    device = inputs[0].device
    # Each new stream costs a BLAS workspace, and each new pool stays reserved. So a thread keeps its stream, and its
    # last graph, which keeps the pool of scratch memory open. Graphs can share it, since each one's output is read
    # before another is replayed.
    kept = vars(_thread)
    stream, last = kept.pop(str(device), None) or (torch.cuda.Stream(device), None)
    pool = last.pool() if last else torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            output = step(source)
        finally:
            _end_recording(graph, pool, inputs[0])
    kept[str(device)] = stream, graph

    def replay(given: Any) -> Tensor:
        for target, tensor in zip(inputs, tree_leaves(given), strict=True):
            target.copy_(tensor)
        graph.replay()
        return output

    return replay


def _end_recording(graph: Any, pool: Any, scratch: Tensor) -> None:
    try:
        graph.capture_end()
    except RuntimeError:
        # After a failure torch leaves its allocators and its random generator in recording mode, and all later sampling
        # raises. Only a recording that succeeds resets the generator.
        _failed_graphs.append(graph)
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(scratch.device.index, pool)
        trivial = torch.cuda.CUDAGraph()
        trivial.capture_begin(capture_error_mode="thread_local")
        scratch.zero_()
        trivial.capture_end()
        raise
