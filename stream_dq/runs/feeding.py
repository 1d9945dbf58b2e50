"""Turns files into batches that are ready for the engine."""

import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import msgpack

from stream_dq.engine.plan import Plan
from stream_dq.engine.processes import Processes
from stream_dq.engine.queries.summaries import unfilled_columns
from stream_dq.engine.stages.prepare import Prepared, prepare
from stream_dq.files.columns import check_columns
from stream_dq.files.reading import open_table
from stream_dq.files.table import DatabaseTable, Input, MemoryTable, Row
from stream_dq.records import Change, Reject
from stream_dq.reporting import Warn, ignore
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.store.base import pack

BATCH_SIZE = 20_000
LEAST_FOR_A_TASK = 1_000
"""A smaller batch takes longer to send to another process than to prepare."""
LARGE_BYTES = 2_000_000
"""For files smaller than this, starting further processes costs more than it saves."""

Thing = TypeVar("Thing")
Item = Change | Reject
Packed = bytes | list[Item]
"""A batch on its way to another process."""

_unpack = msgpack.Decoder(Prepared).decode
_unpack_items = msgpack.Decoder(list[Item]).decode


@contextmanager
def rereadable(paths: Sequence[Input]) -> Iterator[list[Input]]:
    """The same files, with standard input and pipes copied, since they can be read only once."""
    with TemporaryDirectory() as scratch:
        copies = list(paths)
        for index, path in enumerate(paths):
            if isinstance(path, Path) and (path == Path("-") or path.is_fifo()):
                piped = sys.stdin.buffer if path == Path("-") else path.open("rb")
                target = Path(scratch, str(index), "stdin" if path == Path("-") else path.name)
                target.parent.mkdir()
                with piped, target.open("wb") as copy:
                    shutil.copyfileobj(piped, copy)
                copies[index] = target
        yield copies


def check_files(
    spec: Spec, paths: Sequence[Input], read: Callable[..., Iterator[Item]], warn: Warn
) -> None:
    """Refuse what a look at each file's first rows can, before anything is stored."""
    columns = ColumnReader(spec)
    unfilled = unfilled_columns(spec) if spec.files.get(spec.match.trained) else {}
    for path in paths:
        head = islice(read([path], on_warning=ignore), 1000)
        check_columns(columns, path.name, head, warn, unfilled)


def is_large(paths: Sequence[Input]) -> bool:
    return sum(map(_size, paths)) >= LARGE_BYTES


def _size(path: Input) -> int:
    if isinstance(path, MemoryTable):
        return path.size
    if isinstance(path, DatabaseTable):
        return _size_until_large(path)
    return path.stat().st_size if path.is_file() else 0


def _size_until_large(place: DatabaseTable) -> int:
    """Counting all the rows might take as long as reading them."""
    size = 0
    with open_table(place, on_warning=ignore) as table:
        for row in table:
            if isinstance(row, Row):
                size += len(",".join(row.fields.values()))
            if size >= LARGE_BYTES:
                break
    return size


def in_batches(items: Iterator[Thing], size: int) -> Iterator[list[Thing]]:
    while batch := list(islice(items, size)):
        yield batch


def packed(batch: list[Item]) -> Packed:
    try:
        return pack(batch)
    except UnicodeEncodeError:
        return batch  # Pickle is slower, but carries the broken text to where it is rejected.


def unpacked(batch: Packed) -> list[Item]:
    return _unpack_items(batch) if isinstance(batch, bytes) else batch


def keeping(batches: Iterator[list[Item]], kept: list[Packed]) -> Iterator[Item]:
    """The items, which are kept as they pass so that their files are read only once."""
    for batch in batches:
        kept.append(packed(batch))
        yield from batch


def prepared_batches(
    plan: Plan, batches: Iterator[list[Item]], in_parallel: bool
) -> Generator[Prepared, None, None]:
    if in_parallel:
        with Processes(plan.spec) as processes:
            yield from map(_unpack, processes.map(_prepare, map(packed, batches), ahead=1))
    else:
        yield from (prepare(plan, batch) for batch in batches)


def _prepare(plan: Plan, batch: Packed) -> bytes:
    return pack(prepare(plan, unpacked(batch)))
