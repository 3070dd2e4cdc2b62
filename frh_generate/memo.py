"""Keeping what is worked out from an object with that object, so that both go together."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class _Memo(dict[Hashable, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy of its owner starts afresh."""
        return _Memo, ()


def remembered(owner: object, key: Hashable, build: Callable[[], T]) -> T:
    """What `build` gave the first time. The key and the result live as long as the owner, so neither holds a model."""
    memo = vars(owner).setdefault("_memo", _Memo())
    if key not in memo:
        memo[key] = build()
    return memo[key]
