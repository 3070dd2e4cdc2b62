"""Parquet and Arrow files, and the folders that `datasets` saves. They are streamed a batch at a time."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from ...errors import ConceptError
from ..columns import Records, check_header, listed

_BATCH = 1024
_FILE_FORMAT = b"ARROW1"  # a stream, which is what `datasets` writes, has no such start


def parquet_records(path: str) -> Records:
    return _records(_parquet_batches(path), path, "Parquet")


def arrow_records(path: str) -> Records:
    return _records(_arrow_batches(path), path, "Arrow")


def saved_records(folder: str) -> Records:
    return _records(_saved_batches(folder), folder, "a saved data set")


def _records(batches: Iterable[Any], path: str, kind: str) -> Records:
    number = 0
    try:
        for batch in batches:
            check_header(batch.schema.names, path)
            batch.validate(full=True)  # Arrow trusts a file's offsets, and a damaged one would crash the process
            for start in range(0, len(batch), _BATCH):
                for row in batch.slice(start, _BATCH).to_pylist():
                    yield (number := number + 1), row
    except ConceptError:
        raise
    except (OSError, ValueError, LookupError, TypeError, OverflowError, pa.ArrowException) as error:
        raise ConceptError(f"Can't read {path} as {kind}: {error}") from error


def _parquet_batches(path: str) -> Iterator[Any]:
    with ParquetFile(path) as file:
        yield from file.iter_batches(_BATCH)


def _arrow_batches(path: str) -> Iterator[Any]:
    with pa.OSFile(path) as file:
        if file.read_at(len(_FILE_FORMAT), 0) == _FILE_FORMAT:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            yield from pa.ipc.open_stream(file)


def _saved_batches(folder: str) -> Iterator[Any]:
    import datasets

    data = datasets.load_from_disk(os.path.abspath(folder))
    if isinstance(data, Mapping):
        split = "train" if "train" in data else list(data)[0]
        if others := [name for name in data if name != split]:
            warnings.warn(
                f"Only the split {split!r} of {folder} is read, and not {listed(others)}. "
                f"To read another, name its folder, as in {os.path.join(folder, others[0])}.",
                stacklevel=1,
            )
        data = data[split]
    yield from data.with_format("arrow").iter(_BATCH)
