"""Turns files into batches that are ready for the engine."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import msgpack

from stream_dq.engine.arrivals import Prepared, prepare
from stream_dq.engine.plan import Plan
from stream_dq.files.changes import read_changes
from stream_dq.files.columns import check_columns
from stream_dq.files.table import Warn
from stream_dq.runs.background import in_background
from stream_dq.spec.model import Spec
from stream_dq.store.base import pack

BACKGROUND_BYTES = 2_000_000
"""For files smaller than this, starting a second process costs more than it saves."""

_unpack = msgpack.Decoder(Prepared).decode


@contextmanager
def rereadable(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The same files, with standard input and pipes copied, since they can be read only once."""
    with TemporaryDirectory() as scratch:
        copies = list(paths)
        for index, path in enumerate(paths):
            if path == Path("-") or path.is_fifo():
                piped = sys.stdin.buffer if path == Path("-") else path.open("rb")
                copies[index] = Path(
                    scratch, str(index), "stdin" if path == Path("-") else path.name
                )
                copies[index].parent.mkdir()
                with piped, copies[index].open("wb") as copy:
                    shutil.copyfileobj(piped, copy)
        yield copies


def check_files(plan: Plan, paths: Sequence[Path], need_ids: bool, warn: Warn) -> None:
    """Refuse what a look at each file's first rows can, before anything is stored."""
    read = partial(read_changes, need_ids=need_ids, sources=plan.spec.sources)
    for path in paths:
        head = islice(read([path], on_warning=lambda _: None), 1000)
        check_columns(plan.columns, path.name, head, warn)


def prepared_batches(
    plan: Plan, paths: Sequence[Path], batch_size: int, need_ids: bool, warn: Warn
) -> Iterator[Prepared]:
    if sum(path.stat().st_size for path in paths if path.is_file()) < BACKGROUND_BYTES:
        yield from _batches(plan, paths, batch_size, need_ids, warn)
        return
    for item in in_background(_packed_batches, plan.spec, paths, batch_size, need_ids):
        if isinstance(item, str):
            warn(item)
        else:
            yield _unpack(item)


def _packed_batches(
    spec: Spec, paths: Sequence[Path], batch_size: int, need_ids: bool
) -> Iterator[bytes | str]:
    warnings: list[str] = []
    yield from map(pack, _batches(Plan(spec), paths, batch_size, need_ids, warnings.append))
    yield from warnings


def _batches(
    plan: Plan, paths: Sequence[Path], batch_size: int, need_ids: bool, warn: Warn
) -> Iterator[Prepared]:
    items = read_changes(paths, need_ids=need_ids, sources=plan.spec.sources, on_warning=warn)
    while batch := list(islice(items, batch_size)):
        yield prepare(plan, batch)
