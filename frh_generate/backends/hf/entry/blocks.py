"""Which `guided` block a call follows. It is its context's own, and never one that may be another's."""

import asyncio
import inspect
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from types import FrameType
from typing import Any

from ....errors import ConceptError

_REQUEST_POOLS = ("anyio", "concurrent")  # their tasks take their blocks along, so one that has none is unguided
# These libraries' threads are pools' workers and monitors, which outlive the work that started them.
_POOLS = (*_REQUEST_POOLS, "huggingface_hub", "multiprocessing", "torch", "tqdm")
_WRAPPERS = ("frh_generate.", "contextlib")


def is_pools(thread: threading.Thread, pools: Sequence[str] = _POOLS) -> bool:
    home = getattr(vars(thread).get("_target"), "__module__", None) or type(thread).__module__
    return home.partition(".")[0] in pools


def running_task() -> asyncio.Task[Any] | None:
    with suppress(RuntimeError):  # no loop is running
        return asyncio.current_task()
    return None


def _owner() -> object:
    return running_task() or threading.current_thread()


def _is_request() -> bool:
    """Whether this is one of many pieces of work that share their threads, or was started by one."""
    is_pools_task = is_pools(threading.current_thread(), _REQUEST_POOLS)
    return _scope.get().is_request or running_task() is not None or is_pools_task


def _opener() -> FrameType:
    """The innermost frame that is neither ours nor part of a context manager."""
    frames = (frame for frame in _frames() if not str(frame.f_globals.get("__name__")).startswith(_WRAPPERS))
    return next(frame for frame in frames if not (_is_generator(frame) and _is_contextlibs(frame.f_back)))


@dataclass(eq=False)
class GuidedBlock:
    model: Any
    strategy: Any
    tokenizer: Any  # the concept's, unless that was unpickled
    frame: FrameType | None = field(default_factory=_opener)  # the one with the `with` statement, while it is open
    owner: object = field(default_factory=_owner)
    is_requests: bool = field(default_factory=_is_request)  # so no other request follows it
    number: int = field(default_factory=count().__next__)


@dataclass
class Scope:
    """What a context knows of blocks."""

    opened: tuple[GuidedBlock, ...] = ()  # in it, or in the context that it is a copy of
    carried: tuple[GuidedBlock, ...] = ()  # those in which its thread, pool's task or iterator was started
    is_request: bool = False
    may_be_worker: bool = False  # it is a thread, which may take jobs from later blocks
    has_called: bool = False


_scope: ContextVar[Scope] = ContextVar("frh_generate.guided", default=Scope())  # noqa: B039
_open: list[GuidedBlock] = []  # of all contexts


@contextmanager
def inside(block: GuidedBlock) -> Iterator[None]:
    """A generator may be closed in another context, so the end resets no token."""
    _scope.set(replace(_scope.get(), opened=(*_scope.get().opened, block)))
    _open.append(block)
    try:
        yield
    finally:
        _open.remove(block)
        block.frame = None
        _scope.set(replace(_scope.get(), opened=tuple(other for other in _scope.get().opened if other is not block)))


def scope_to_carry(is_thread: bool) -> Scope:
    return Scope((), tuple(_own_blocks()), _is_request(), is_thread)


@contextmanager
def carrying(scope: Scope) -> Iterator[None]:
    token = _scope.set(replace(scope))
    try:
        yield
    finally:
        _scope.reset(token)


def block_of_call(model: Any, others: Sequence[GuidedBlock]) -> GuidedBlock | None:
    """`others` are the model's open blocks, oldest first."""
    scope, blocks = _scope.get(), [block for block in _own_blocks() if block.model is model]
    if not blocks:
        is_request = _is_request()
        return _only_one([block for block in others if not (block.is_requests and is_request)])
    block = max(blocks, key=lambda block: block.number)
    if not (scope.may_be_worker and block in scope.carried):
        return block
    newer = [other for other in others if other.number > block.number and scope.has_called and not block.frame]
    scope.has_called = True
    if any(other.owner is not block.owner for other in newer):
        raise _in_doubt()
    return (newer or [block])[-1]


def _own_blocks() -> list[GuidedBlock]:
    """One that has ended still holds for the work that it started.

    A generator may go on in any context, so the running one's blocks count, and then no other generator's do.
    """
    scope, owner, stack = _scope.get(), _owner(), set(_frames())
    opened = [block for block in scope.opened if block.frame or block.owner is not owner]
    if running := [block for block in _open[:] if block.frame in stack and _is_generator(block.frame)]:
        opened = [block for block in opened if not _is_generator(block.frame)]
    return [*scope.carried, *opened, *running]


def _only_one(blocks: list[GuidedBlock]) -> GuidedBlock | None:
    """For a call that has none of its own, as in a thread that streams for others."""
    owners = {block.owner for block in blocks}
    if len(owners) > 1 or any(isinstance(owner, asyncio.Task) for owner in owners):
        raise _in_doubt()
    return blocks[-1] if blocks else None


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


def _is_generator(frame: FrameType | None) -> bool:
    return frame is not None and bool(frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR))


def _is_contextlibs(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") == "contextlib"


def _in_doubt() -> ConceptError:
    return ConceptError(
        "This call of generate may belong to a guided() block that other code has opened, and there is no telling. "
        "Start its thread inside its own block, or pass custom_generate=ConceptGuidedDecoding(...) and use no block."
    )
