"""Finding the column by which a source marks its deleted rows.

It is only ever proposed, in a comment. Acting on a wrong guess would delete people, and "archived"
may mean no more than "not seen lately". Such rows lose to live ones in a golden record anyway.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from stream_dq.records import Change, fold_column
from stream_dq.spec.flags import DELETED, affirms, says, says_only
from stream_dq.spec.writing import inline
from stream_dq.standardize.deleted import read_mark

_Mark = bool | list[str]


class Proposal(Struct, frozen=True):
    """A source's `deleted_when`, and how many of the sampled rows it would delete."""

    source: str
    deleted_when: dict[str, _Mark]
    marked: int
    rows: int

    @property
    def setting(self) -> str:
        return f"deleted_when = {inline(self.deleted_when)}"

    @property
    def hint(self) -> str:
        return (
            f'"{self.source}" seems to mark rows as deleted ({self.marked:,} of {self.rows:,}). '
            f'They are kept. To delete them, remove the "#" before `{self.setting}` in the spec.'
        )


def propose_marks(records: Sequence[Change]) -> list[Proposal]:
    by_source: defaultdict[str, list[Change]] = defaultdict(list)
    for record in records:
        by_source[record.source].append(record)
    proposals = [_proposal(source, own) for source, own in sorted(by_source.items())]
    return list(filter(None, proposals))


def _proposal(source: str, records: Sequence[Change]) -> Proposal | None:
    """Of several such columns, one that says "deleted" outright, or else that marks the fewest."""
    found = []
    for column in sorted(set[str]().union(*[record.fields for record in records])):
        if says_only(["deleted"], column):
            mark, marked = _as_flag(column, _texts(records, column))
        elif says("status", column) and "." not in column:
            mark, marked = _as_status(_texts(records, column))
        else:
            continue
        if mark is not None and marked < len(records):
            found.append(("delet" not in fold_column(column), marked, column, mark))
    if not found:
        return None
    _, marked, column, mark = min(found, key=lambda each: each[:3])
    return Proposal(source, {column: mark}, marked, len(records))


def _texts(records: Sequence[Change], column: str) -> Counter[str]:
    return Counter([record.fields.get(column, "") for record in records])


def _as_flag(column: str, texts: Counter[str]) -> tuple[_Mark | None, int]:
    mark = affirms(*DELETED, column)
    try:
        return mark, sum(count for text, count in texts.items() if read_mark(text) == mark)
    except ValueError:
        return None, 0


def _as_status(texts: Counter[str]) -> tuple[_Mark | None, int]:
    """An inactive customer is still a customer, so only a status that says "deleted" counts."""
    deleted = [text for text in texts if text.strip().casefold() == "deleted"]
    return deleted[:1] or None, sum(texts[text] for text in deleted)
