"""Running a fixed-shape step without Python in between its kernels."""

import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

Step = Callable[[Tensor], Tensor]

_recording = threading.Lock()  # CUDA records one graph at a time
_thread = threading.local()


class Capture:
    """Replays a step as a CUDA graph or, given a `CompileConfig`, runs it through `torch.compile`.

    A graph is the default because recording one costs a single eager pass, and takes any quantised kernel.
    """

    def __init__(self, slots: int, compile_config: Any = None) -> None:
        self.slots = slots  # the length that the cache is allocated for
        self.compile_config = compile_config
        self._replay: Step | None = None
        self._failed = False

    def forget(self) -> None:
        """Drop the recording: the tensors that it reads have moved."""
        self._replay = None

    def run(self, step: Step, tokens: Tensor) -> Tensor:
        """`step(tokens)`. Running the step twice must be the same as running it once."""
        if self._failed or not (self.compile_config or tokens.is_cuda):
            return step(tokens)
        if self._replay is not None:
            return self._replay(tokens)
        result = step(tokens)  # kernels set themselves up on their first call, which can't be recorded
        try:
            self._replay = self._compile(step, tokens) if self.compile_config else _record(step, tokens)
        except Exception as error:
            self._failed = True
            reason = str(error).partition("\n")[0]
            warnings.warn(f"Couldn't capture the guided step, so it runs eagerly: {reason}", stacklevel=1)
        return result

    def _compile(self, step: Step, tokens: Tensor) -> Step:
        compiled = torch.compile(step, **self.compile_config.to_dict())

        def replay(tokens: Tensor) -> Tensor:
            return compiled(tokens.clone(memory_format=torch.contiguous_format)).clone()

        replay(tokens)
        return replay


def _record(step: Step, tokens: Tensor) -> Step:
    graph, source = torch.cuda.CUDAGraph(), tokens.clone(memory_format=torch.contiguous_format)
    # Each new stream costs a BLAS workspace, and each new pool stays reserved. So a thread keeps its stream, and its
    # last graph, which is never replayed but keeps the pool of scratch memory open.
    kept = vars(_thread)
    stream, last = kept.pop(str(tokens.device), None) or (torch.cuda.Stream(tokens.device), None)
    pool = last.pool() if last else torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream(tokens.device))
    with _recording, torch.cuda.stream(stream):
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            output = step(source)
        finally:
            _end_recording(graph, pool, source)
    kept[str(tokens.device)] = stream, graph

    def replay(tokens: Tensor) -> Tensor:
        source.copy_(tokens)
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
