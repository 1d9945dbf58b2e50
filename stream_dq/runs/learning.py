"""The records that a spec is learned from or trained on."""

from collections.abc import Iterable, Iterator, Sequence

from stream_dq.files.changes import read_changes
from stream_dq.files.ids import IdColumns
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.table import Input
from stream_dq.records import Change, Reject
from stream_dq.reporting import Reporter
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.spec.unknown import UnknownNames


def training_changes(
    files: Sequence[Input],
    spec: Spec,
    ids: Sequence[str],
    reporter: Reporter,
    options: FileOptions = UNSTATED,
) -> Iterator[Change]:
    items = read_changes(
        files,
        sources=spec.sources,
        ids=IdColumns(ids),
        options=options,
        on_warning=reporter.warn,
        check=UnknownNames(ColumnReader(spec), reporter.warn).check,
    )
    return readable_changes(items, reporter)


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
