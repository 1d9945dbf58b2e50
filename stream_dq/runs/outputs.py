"""Where a result's tables go. An output knows their schemas, and nothing of what they mean."""

import csv
import pickle
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self

from stream_dq.errors import InputError
from stream_dq.files.reading import open_table
from stream_dq.files.schema import Row, Schema
from stream_dq.files.writing import open_csv, open_text, refuse_overwriting
from stream_dq.records import CHUNK_SIZE
from stream_dq.reporting import ignore

Write = Callable[[str, Iterable[Row]], None]
"""Adds a page of rows to the table of this name."""
Append = Callable[[Path], None]
"""Adds all that one part of a run wrote to this folder."""

EVENT_LOG = "events.jsonl"
_PAGES = "pages.pickle"


class Paginator:
    """Gathers each table's rows into pages. The end of its `with` block writes the last ones."""

    def __init__(self, write: Write, size: int) -> None:
        self._write, self._size = write, size
        self._waiting: defaultdict[str, list[Row]] = defaultdict(list)

    def add(self, table: str, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while True:
            page = self._waiting[table]
            page += islice(remaining, self._size - len(page))
            if len(page) < self._size:
                return
            self._write(table, self._waiting.pop(table))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for table, page in self._waiting.items():
            if page and not failure:
                self._write(table, page)


class Output(ABC):
    folder: Path | None = None
    """That of its files, if it writes any."""
    event_log: Path | None = None
    """Where a run writes its events, if it does."""
    page_rows = 2_000
    """Enough that a writer's cost for each page is small, and few enough to hold in memory."""

    def takes(self, table: str) -> bool:
        return table != "membership"  # `clusters` has its columns, and more.

    def place(self, spec_name: str, table: str) -> str:
        """Where the user finds a table, for messages."""
        return f"the result's {table}"

    def check(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:  # noqa: B027
        """Refuse, before the work is done, to replace an input or anything else that must stay."""

    def remove(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:  # noqa: B027
        """Take away these tables of an earlier run, unless `writing` has seen to that."""

    @abstractmethod
    def writing(self, schemas: Sequence[Schema]) -> AbstractContextManager[Write]:
        """The tables replace earlier ones only if the block ends without an error."""

    def for_part(self, folder: Path, schemas: Sequence[Schema]) -> "Output":
        """What another process writes its part of the result to, for `joining` to take up."""
        return _PageFile(folder, {schema.name for schema in schemas}, bool(self.event_log))

    @contextmanager
    def joining(self, schemas: Sequence[Schema]) -> Iterator[Append]:
        with self.writing(schemas) as write:

            def append(folder: Path) -> None:
                with (folder / _PAGES).open("rb") as stream:
                    while stream.peek(1):
                        write(*pickle.load(stream))

            yield append


class _PageFile(Output):
    """Pages of rows on their way from one of a run's processes to the first."""

    def __init__(self, folder: Path, tables: Collection[str], has_event_log: bool) -> None:
        self._folder, self._tables = folder, tables
        self.event_log = folder / EVENT_LOG if has_event_log else None

    def takes(self, table: str) -> bool:
        return table in self._tables

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        with open_text(self._folder / _PAGES) as stream:
            yield lambda table, rows: pickle.dump((table, list(rows)), stream.buffer)


class Folder(Output):
    """A file for each table."""

    folder: Path
    suffix: ClassVar[str]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.event_log = folder / EVENT_LOG

    def __str__(self) -> str:
        return str(self.folder)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}{self.suffix}"

    def place(self, spec_name: str, table: str) -> str:
        return str(self.path(table))

    def check(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:
        refuse_overwriting(inputs, [self.path(schema.name) for schema in schemas])

    def remove(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:
        """A file with other columns is the user's own, and stays. So does an input."""
        for schema in schemas:
            path = self.path(schema.name)
            if not path.is_file():
                continue
            with suppress(InputError):
                refuse_overwriting(inputs, [path])
                with open_table(path, on_warning=ignore) as table:
                    is_ours = list(table.columns) == list(schema.header)
                if is_ours:
                    path.unlink()


class CsvFolder(Folder):
    """Each part of a run formats its own CSV, so the process that joins them only copies bytes."""

    suffix = ".csv"
    page_rows = 2 * CHUNK_SIZE

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        with ExitStack() as stack:
            files = {}
            for schema in schemas:
                path = self.path(schema.name)
                files[schema.name] = stack.enter_context(open_csv(path, schema.header))
            yield lambda table, rows: files[table].write_rows(rows)

    def for_part(self, folder: Path, schemas: Sequence[Schema]) -> Output:
        return CsvFolder(folder)

    @contextmanager
    def joining(self, schemas: Sequence[Schema]) -> Iterator[Append]:
        with ExitStack() as stack:
            files = {}
            for schema in schemas:
                path = self.path(schema.name)
                files[path.name] = stack.enter_context(open_text(path)).buffer
            has_headers = False

            def append(folder: Path) -> None:
                nonlocal has_headers
                for name, file in files.items():
                    with (folder / name).open("rb") as stream:
                        if has_headers:
                            next(csv.reader(map(bytes.decode, stream)))
                        shutil.copyfileobj(stream, file)
                has_headers = True

            yield append
