"""What each source's fields look like, in a few shares that hold no one's values."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress, filterfalse

from stream_dq.match.trained import FieldSummary, read_trained
from stream_dq.records import ITEM, Change, StoredRecord
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

RECORDS_PER_SOURCE = 2_000
_LAST_LATIN = "\u024f"


def summarize_sources(spec: Spec, records: Sequence[Change]) -> dict[str, dict[str, FieldSummary]]:
    """For training to store: by source, then by field."""
    columns, standardize = ColumnReader(spec), Standardizer(spec, []).standardize
    places, summaries = field_places(spec, spec.fields), {}
    sources: dict[str, list[Change]] = {}
    for record in records:
        sources.setdefault(record.source, []).append(record)
    for source, own in sorted(sources.items()):
        members = []
        for record in own[:: -(-len(own) // RECORDS_PER_SOURCE)]:
            with suppress(Exception):  # The engine rejects such a record, and says why.
                _, shown, invalid = standardize(columns.read(source, record.fields)[0], source)
                members.append(StoredRecord(source, record.id, (), shown, invalid))
        members = _without_repeats(members)
        summaries[source] = {name: _summarize(members, at) for name, at in places.items()}
    return summaries


def field_places(spec: Spec, fields: Collection[str]) -> dict[str, list[int]]:
    """Each field's columns. A field in parts is summarized part by part, as one can go missing."""
    places = {}
    for name in filter(fields.__contains__, spec.fields):
        columns = spec.fields[name].column_names(name)
        if spec.fields[name].several or len(columns) == 1:
            places[name] = [spec.columns.index(column) for column in columns]
        else:
            places |= {column: [spec.columns.index(column)] for column in columns}
    return places


def unfilled_columns(spec: Spec) -> dict[str, set[str]]:
    """By source, the columns that it did not fill in training, as the source names them."""
    columns, places, found = ColumnReader(spec), field_places(spec, spec.fields), {}
    for source, summaries in read_trained(spec).sources.items():
        names = list(columns.names_in(source))
        blank = (name for name, each in summaries.items() if not each.filled)
        found[source] = {names[at] for name in blank for at in places.get(name, ())}
    return found


def _without_repeats(members: Iterable[StoredRecord]) -> list[StoredRecord]:
    """A customer who is sent 5,000 times must not pass for a change in the data."""
    return list({member.shown: member for member in members}.values())


def _summarize(members: Sequence[StoredRecord], places: Sequence[int]) -> FieldSummary:
    mask = sum(1 << place for place in places)
    firsts = first_values(members, places)
    texts = list(filter(None, firsts))
    lengths = sorted(map(len, texts)) or [0]
    usual = lengths[len(lengths) // 20] // 2, 2 * lengths[-1 - len(lengths) // 20]
    counts = shape_counts(texts, usual)
    counts["invalid"] = sum(1 for member in compress(members, firsts) if member.invalid & mask)
    return FieldSummary(
        records=len(members),
        filled=round(len(texts) / max(len(members), 1), 4),
        lengths=usual,
        **{name: round(count / max(len(texts), 1), 4) for name, count in counts.items()},
    )


def shape_counts(texts: Sequence[str], usual_lengths: tuple[int, int] | None) -> dict[str, int]:
    """How many of the texts have each shape, which a column that has shifted would change."""
    counts = {
        "digits": sum(map(_is_mostly_digits, filterfalse(str.isalpha, texts))),
        "other_script": sum(map(_has_other_script, filterfalse(str.isascii, texts))),
    }
    if usual_lengths:
        low, high = usual_lengths
        counts["odd_length"] = sum(not low < length <= high for length in map(len, texts))
    return counts


def first_values(members: Sequence[StoredRecord], places: Sequence[int]) -> list[str]:
    """Each record's first value in these columns, or a blank."""
    texts = [""] * len(members)
    for at in reversed(places):
        own = [member.shown[at].lstrip(ITEM) for member in members]
        texts = [text or later for text, later in zip(own, texts, strict=True)]
    return [text.partition(ITEM)[0] for text in texts]


def _is_mostly_digits(text: str) -> bool:
    return 2 * sum(map(str.isdigit, text)) > len(text)


def _has_other_script(text: str) -> bool:
    return 2 * sum(c > _LAST_LATIN and c.isalpha() for c in text) > len(text)
