"""Running a fixed-shape step without Python in between its kernels."""

import math
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

Step = Callable[[Any], Any]  # from a tensor to a tensor, or to and from nested tuples of them
T = TypeVar("T")

_RECORDINGS = 64  # kept at most
_KEPT = 10  # places: one for the model, and an audit goes round three kinds of concept with several k

_recording = threading.Lock()  # CUDA records one graph at a time
_thread = threading.local()


def can_record(device: torch.device) -> bool:
    return device.type == "cuda"


class Capture:
    """Replays a step as a CUDA graph or, given a `CompileConfig`, runs it through `torch.compile`.

    A graph is the default because recording one costs a single eager pass, and takes any quantised kernel. It reads
    fixed addresses. So the step's tensors come from `zeros`, which gives each call the memory of the one before, and a
    later call of the same shape replays an earlier one's graph.
    """

    def __init__(self, compile_config: Any = None) -> None:
        self.compile_config = compile_config
        self.slots = 0  # the length that this call's cache is allocated for
        self._replays: dict[tuple, Step] = {}
        self._buffers: dict[Hashable, Tensor] = {}
        self._lent = 0
        self._kept: dict[Hashable, tuple[Hashable, Any]] = {}  # the longest unused first
        self._failed: set[str] = set()
        self._second: Capture | None = None
        self._length = self._spare = 0

    def begin(self, length: int, spare: int) -> None:
        """Start a call whose texts reach `length`, and whose passes need `spare` slots beyond them."""
        self._lent, self._length, self._spare = 0, length, spare
        self.extend(0)

    def extend(self, count: int) -> None:
        """Hold `count` tokens beside the texts, for a branch. Rounding up by at most a quarter leaves few shapes."""
        unit = max(64, 2 ** ((self._length + count).bit_length() - 3))
        self.slots = unit * math.ceil((self._length + count) / unit) + self._spare

    def second(self, longer: int) -> "Capture":
        """The capture of a second branch in this call, whose texts are `longer` tokens longer."""
        self._second = self._second or Capture(self.compile_config)
        self._second.begin(self._length + longer, self._spare)
        return self._second

    def end(self) -> None:
        """A compiled step holds its call's lookahead, and so its cache."""
        if self.compile_config:
            self.release()

    def forget(self) -> None:
        self._replays.clear()

    def release(self) -> None:
        """Free all memory. A step that failed for the lack of it may be captured again."""
        self._failed.clear()
        self.forget()
        self._buffers.clear()
        self._kept.clear()
        if self._second:
            self._second.release()

    def zeros(self, shape: Sequence[int], like: Tensor) -> Tensor:
        if self.compile_config:  # a compiler would have to follow each view back to its buffer
            return like.new_zeros(shape)
        key, size = (self._lent, like.dtype, like.device), math.prod(shape)
        self._lent += 1
        if key not in self._buffers or len(self._buffers[key]) < size:
            self.forget()
            self._buffers.pop(key, None)  # first, so that the old and the new never both exist
            self._buffers[key] = like.new_empty(size)
        return self._buffers[key][:size].view(tuple(shape)).zero_()

    def keep(self, place: Hashable, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for this key in an earlier call. A place holds one such value, which graphs may read."""
        if place in self._kept and self._kept[place][0] != key:
            self._drop(place)
        self._kept[place] = self._kept.pop(place) if place in self._kept else (key, build())
        if len(self._kept) > _KEPT:
            self._drop(next(iter(self._kept)))
        return self._kept[place][1]

    def _drop(self, place: Hashable) -> None:
        _, value = self._kept.pop(place)
        self._replays = {key: replay for key, replay in self._replays.items() if value not in key[0]}

    def takes(self, device: torch.device, kind: str) -> bool:
        """Whether steps of this kind are captured, and don't just run."""
        return kind not in self._failed and bool(self.compile_config or can_record(device))

    def run(self, step: Step, given: Any, reads: Sequence[Tensor], layout: tuple, kind: str = "pass") -> Any:
        """`step(given)`. Running it twice must be the same as running it once.

        `reads` has the other tensors that it reads, and `layout` the Python values and the kept ones that it
        depends on.
        """
        inputs = _tensors(given)
        if not self.takes(inputs[0].device, kind):
            return step(given)
        key = layout, *(tensor.shape for tensor in inputs), *((tensor.data_ptr(), tensor.shape) for tensor in reads)
        if key in self._replays:
            return _copied(self._replays[key](given))  # the next replay overwrites this one's output
        if len(self._replays) == _RECORDINGS:
            self.forget()
        result = step(given)  # kernels set themselves up on their first call, which can't be recorded
        try:
            self._replays[key] = self._compile(step, given) if self.compile_config else _record(step, given)
        except Exception as error:
            if not self._failed:
                reason = str(error).partition("\n")[0]
                warnings.warn(f"Couldn't capture the guided step, so it runs eagerly: {reason}", stacklevel=1)
            self._failed.add(kind)
        return result

    def _compile(self, step: Step, given: Any) -> Step:
        compiled = torch.compile(step, **self.compile_config.to_dict())

        def replay(given: Any) -> Any:
            return compiled(_copied(given))

        with torch._dynamo.config.patch(cache_size_limit=_RECORDINGS):  # all kinds of step count as one function
            replay(given)
        return replay


def _tensors(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if leaf is not None]


def _copied(values: T) -> T:
    return tree_map_only(Tensor, lambda tensor: tensor.clone(memory_format=torch.contiguous_format), values)


def _record(step: Step, given: Any) -> Step:
    graph, source = torch.cuda.CUDAGraph(), _copied(given)
    inputs = _tensors(source)
    device = inputs[0].device
    # Each new stream costs a BLAS workspace, and each new pool stays reserved. So a thread keeps its stream, and its
    # last graph, which keeps the pool of scratch memory open. Graphs can share it, since each one's output is read
    # before another is replayed.
    kept = vars(_thread)
    stream, last = kept.pop(str(device), None) or (torch.cuda.Stream(device), None)
    pool = last.pool() if last else torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream(device))
    with _recording, torch.cuda.stream(stream):
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            output = step(source)
        finally:
            _end_recording(graph, pool, inputs[0])
    kept[str(device)] = stream, graph

    def replay(given: Any) -> Any:
        for target, tensor in zip(inputs, _tensors(given), strict=True):
            target.copy_(tensor)
        graph.replay()
        return output

    return replay


def _leave_pool() -> Any:
    """torch 2.8 renamed this."""
    names = ("_cuda_endAllocateToPool", "_cuda_endAllocateCurrentStreamToPool")
    return next(getattr(torch._C, name) for name in names if hasattr(torch._C, name))


def _end_recording(graph: Any, pool: Any, scratch: Tensor) -> None:
    try:
        graph.capture_end()
    except RuntimeError:
        # After a failure torch leaves its allocator and its random generator in recording mode, and all later sampling
        # raises. Only a recording that succeeds resets the generator.
        with suppress(RuntimeError):
            _leave_pool()(scratch.device.index, pool)
        trivial = torch.cuda.CUDAGraph()
        trivial.capture_begin(capture_error_mode="thread_local")
        scratch.zero_()
        trivial.capture_end()
        raise
