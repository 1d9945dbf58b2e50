"""The records that a spec is learned from or trained on."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from stream_dq.files.changes import check_ids, read_changes
from stream_dq.files.columns import field_check
from stream_dq.files.ids import IdColumns
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.table import Input
from stream_dq.records import Change, Reject
from stream_dq.reporting import Reporter
from stream_dq.runs.feeding import check_files, rereadable
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.standardize.deleted import DeletedMarks


def training_changes(
    files: Sequence[Input],
    spec: Spec,
    ids: Sequence[str],
    reporter: Reporter,
    options: FileOptions = UNSTATED,
) -> Iterator[Change]:
    named = IdColumns(ids)
    read = partial(read_changes, sources=spec.sources, ids=named, options=options)
    with rereadable(files) as paths:
        check_ids(paths, named, options)
        check_files(spec, paths, read, reporter.warn)
        check = field_check(ColumnReader(spec), reporter.warn)
        changes = readable_changes(read(paths, on_warning=reporter.warn, check=check), reporter)
        marks = DeletedMarks(spec)
        yield from marks.applied(changes) if marks.sources else changes


def readable_changes(items: Iterable[Change | Reject], reporter: Reporter) -> Iterator[Change]:
    rejected = 0
    with reporter.progress("Reading", None) as advance:
        for number, item in enumerate(items, 1):
            if isinstance(item, Reject):
                rejected += 1
            else:
                yield item
            if number % 10_000 == 0:
                advance(10_000)
    if rejected:
        reporter.warn(f"{rejected:,} unreadable records were left out.")
