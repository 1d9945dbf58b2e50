"""Full exports: finding the records that a source no longer has, and refusing to delete too many.

The whole input is read once before anything changes, so a refusal changes nothing. The deletes then
follow the upserts, so that a cluster whose record only changed its id keeps its own. A run that is
killed has deleted none but records that the input lacks, and is simply run again.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache, partial
from itertools import chain, islice
from typing import NamedTuple

from stream_dq.engine.commit.rows import RECORDS
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.errors import InputError
from stream_dq.events import RejectEvent
from stream_dq.records import Change, Origin, Ref, Reject, parse_record_key
from stream_dq.reporting import RowsInDoubt, Warn
from stream_dq.store.base import Store
from stream_dq.store.scratch import scratch_database

MAX_DELETED = 10.0
"""In percent. A source loses far less in a night, and an export that was cut short far more."""
_WORD = re.compile(r"\w+")
_LETTERS = re.compile(r"[^\W\d_]+")
_SCHEMA = "create table ids (source, id, primary key (source, id)) without rowid; begin"
_NOTED_AT_ONCE = 10_000

Item = Change | Reject


class Limits(NamedTuple):
    max_deleted: float = MAX_DELETED
    """The percentage of a source's records that may go. Only 100 lets an input be empty."""
    despite_rejects: bool = False
    """Whether to delete even if a rejected row shows no id, or is the last of its file."""


class Replaced(NamedTuple):
    """What `Resolver.replace` did, beside its upserts."""

    deleted: list[Ref]
    rejects: list[RejectEvent]


class Export(NamedTuple):
    """One file, table or frame."""

    name: str
    source: str
    """The one that it stands for if it has no rows. Empty if only rows could tell."""
    items: Iterable[Item]
    is_file: bool = False
    """Only a file can be cut short without an error."""


class RecordSet:
    """On disk, since a source may have more ids than fit in memory."""

    def __init__(self) -> None:
        self._database = scratch_database()
        self._database.executescript(_SCHEMA)

    def update(self, refs: Iterable[Ref]) -> None:
        self._database.executemany("insert or ignore into ids values (?, ?)", map(_cells, refs))

    def __contains__(self, ref: Ref) -> bool:
        query = "select 1 from ids where source = ? and id = ?"
        return self._database.execute(query, _cells(ref)).fetchone() is not None

    def __iter__(self) -> Iterator[Ref]:
        for cells in self._database.execute("select source, id from ids"):
            yield Ref(*[cell.decode(errors="surrogatepass") for cell in cells])

    def close(self) -> None:
        self._database.close()


def stored_pages(plan: Plan, store: Store) -> Iterator[list[Ref]]:
    """The live records, by the ids that they were sent with. A joint name's people share one."""
    for rows in store.scan("records"):
        refs = [parse_record_key(key.decode()) for key, row in rows if RECORDS.decode(row).node]
        yield [ref for ref in refs if ref.id == sent_id(plan, ref.id)]


def stored_records(plan: Plan, store: Store) -> Iterator[Ref]:
    return chain.from_iterable(stored_pages(plan, store))


def refuse_doubts(warning: str) -> None:
    """The `Warn` of the first reading. The second gives the user the other warnings."""
    if isinstance(warning, RowsInDoubt):
        raise InputError(f"{warning} Nothing was changed, since their records would be deleted.")


def lacking_records(
    exports: Iterable[Export], stored: Iterable[Ref], limits: Limits, warn: Warn
) -> set[Ref]:
    """Those of the exports' sources that none of them has. Raises InputError beyond the limits."""
    if not 0 <= limits.max_deleted <= 100:
        raise InputError(f"max_deleted is a percentage, and cannot be {limits.max_deleted}.")
    sources, rejects, broken_ends = set[str](), list[Reject](), list[Reject]()
    held, lacking = Counter[str](), set[Ref]()
    from_files, repeated = set[str](), Counter[tuple[str, str]]()
    with closing(RecordSet()) as sent:
        for export in exports:
            own = _read(export, sent, rejects, broken_ends, limits)
            sources |= own
            if export.is_file:
                from_files |= own & {export.source}
        namesakes = cache(partial(_namesakes, from_files))
        for ref in stored:
            held[ref.source] += 1
            if ref.source not in sources:
                for source in namesakes(ref.source):
                    repeated[source, ref.source] += Ref(source, ref.id) in sent
            elif ref not in sent:
                lacking.add(ref)
    _refuse_renamed(repeated, held)
    if lacking and rejects:
        lacking -= _rejected_among(lacking, rejects, limits, warn)
    if lacking and broken_ends and not limits.despite_rejects:
        raise _may_hide(broken_ends[0], "The file may be cut short there, before", lacking)
    for source, count in Counter(ref.source for ref in lacking).items():
        if 100 * count > limits.max_deleted * held[source]:
            raise InputError(
                f'the input lacks {count:,} of the {held[source]:,} records of "{source}" '
                f"({count / held[source]:.0%}), and at most {limits.max_deleted:g}% may be "
                "deleted, so nothing was changed. If the export is whole, raise --max-deleted."
            )
    return lacking


def _namesakes(sources: set[str], other: str) -> list[str]:
    """Those that share a word with it, as "crm (1)" and "crm_0103" do with "crm_0102"."""
    words = set(_LETTERS.findall(other.casefold()))
    return [each for each in sources if words & set(_LETTERS.findall(each.casefold()))]


def _refuse_renamed(repeated: Counter[tuple[str, str]], held: Counter[str]) -> None:
    """An export under a new file name would be added as a second source, and replace nothing.

    `repeated` counts, for a file's source and a stored namesake, the ids that both have.
    """
    for (source, other), count in repeated.most_common():
        if not held[source] and 2 * count > held[other]:
            raise InputError(
                f'"{source}" would be a new source, but it has {count:,} of the {held[other]:,} '
                f'ids of "{other}", so nothing was changed. To replace that source, name the file '
                f'"{other}", with any ending. To add a new one, leave out --replace this once.'
            )


def with_deletes(items: Iterable[Item], lacking: set[Ref]) -> Iterator[Item]:
    """A table is read twice, so a record that was lacking may be there by now."""
    for item in items:
        if lacking and isinstance(item, Change):
            lacking.discard(Ref(item.source, item.id))
        yield item
    for ref in sorted(lacking):
        yield Change(ref.source, ref.id, {}, deleted=True)


def _read(
    export: Export,
    sent: RecordSet,
    rejects: list[Reject],
    broken_ends: list[Reject],
    limits: Limits,
) -> set[str]:
    """Note its records, its rejects and its last row if that is one, and give its sources."""
    sources, items, earlier = set[str](), iter(export.items), len(rejects)
    while page := list(map(_with_id, islice(items, _NOTED_AT_ONCE))):
        refs = [Ref(item.source, item.id) for item in page if isinstance(item, Change)]
        rejects += [item for item in page if isinstance(item, Reject)]
        sources.update(ref.source for ref in refs)
        sent.update(refs)
        last = page[-1]
    if sources:
        if export.is_file and isinstance(last, Reject):
            broken_ends.append(last)
        return sources
    if len(rejects) > earlier:
        raise InputError(
            f"no row of {export.name} can be read, so nothing was changed. The first: "
            f"{rejects[earlier].reason}."
        )
    if not export.source:
        raise InputError(f"{export.name} has no records, and so names no source.")
    if limits.max_deleted < 100:
        raise InputError(
            f"{export.name} has no records, so nothing was changed. To delete all of "
            f'"{export.source}", give --max-deleted 100.'
        )
    return {export.source}


def _with_id(item: Item) -> Item:
    """Python can give a record without one. The engine will reject that."""
    if isinstance(item, Change) and not item.id:
        return Reject(item.origin or Origin(item.source, 0), "the id is empty")
    return item


def _rejected_among(
    lacking: set[Ref], rejects: list[Reject], limits: Limits, warn: Warn
) -> set[Ref]:
    """The records that are in the input after all, in rows that cannot be read.

    Where a row's id is not plainly one of theirs, each whose id stands anywhere in it is kept.
    """
    by_id: dict[str, list[Ref]] = {}
    by_word: dict[str, list[Ref]] = {}
    for ref in lacking:
        by_id.setdefault(ref.id, []).append(ref)
        by_word.setdefault(max(_WORD.findall(ref.id), key=len, default=""), []).append(ref)
    kept = set[Ref]()
    for reject in rejects:
        text = (reject.origin.value or b"").decode(errors="replace")
        named = by_id.get(reject.id, [])
        if not named:
            near = [ref for word in {"", *_WORD.findall(text)} for ref in by_word.get(word, ())]
            named = [ref for ref in near if ref.id in text]
        if not named and not reject.id and not limits.despite_rejects:
            raise _may_hide(reject, "It may be one of", lacking)
        kept.update(named)
    if kept:
        first = min(kept)
        warn(
            f"{len(kept):,} records were not deleted, since rejected rows seem to be about them. "
            f"One is {first.source}:{first.id}."
        )
    return kept


def _may_hide(reject: Reject, how: str, lacking: set[Ref]) -> InputError:
    return InputError(
        f"{reject.origin.place}, line {reject.origin.offset}: {reject.reason}. {how} the "
        f"{len(lacking):,} records that the input lacks, so nothing was changed. Mend it, or give "
        "--despite-rejects to delete them all the same."
    )


def _cells(ref: Ref) -> tuple[bytes, bytes]:
    """As bytes, since SQLite takes no text that is broken."""
    return ref.source.encode(errors="surrogatepass"), ref.id.encode(errors="surrogatepass")
