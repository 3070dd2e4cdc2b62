"""A data set on the hub, streamed."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import ConceptError
from ..columns import Records


def records(source: str) -> Records:
    import datasets

    name, configuration, split = (*source.split(":"), "", "")[:3]
    try:
        splits: Mapping[str, Iterable[Any]] = datasets.load_dataset(name, configuration or None, streaming=True)
        split = split or ("train" if "train" in splits else next(iter(splits)))
        if split not in splits:
            raise ValueError(f"its splits are {', '.join(splits)}")
        yield from enumerate(splits[split], 1)
    except Exception as error:  # the hub's client has no common base for its errors
        reason = str(error).strip().partition("\n")[0]
        raise ConceptError(f"There is no file at {source}, and it can't be read as a hub data set: {reason}") from error
