"""The spec's sources: where records come from."""

from collections.abc import Collection, Mapping
from typing import Annotated, Final, Literal

from msgspec import Meta, field

from stream_dq.errors import InputError, did_you_mean
from stream_dq.spec.base import Section
from stream_dq.spec.fields import DecimalMark, Field, NameOrder

DEFAULT_SOURCE = "records"
"""The one source of a spec that lists none."""

EXCEPT_REPEATS: Final = "except_repeats"

EpochUnit = Literal["days", "seconds", "milliseconds", "microseconds", "nanoseconds", "none"]
_Topic = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9._-]{0,249}$",
        description='up to 249 plain letters, digits, ".", "_" and "-"',
    ),
]


class Source(Section, frozen=True):
    topic: _Topic = ""
    duplicate_free: bool | Literal["except_repeats"] = False
    """With "except_repeats", records that are equal in all that is compared are still joined."""
    columns: dict[str, str] = field(default_factory=dict)
    """The source's own name for each of the spec's columns, where it differs."""
    id_field: str = ""
    """The field that holds the id. By default a message's key does, or a file's "id" column."""
    version_field: str | None = None
    """The column that holds its versions, if not the spec's version_field. Empty for none."""
    further_rows: tuple[str, ...] = ()
    """In a file, rows with one id are one record, and each adds its values in these columns."""
    golden: bool = False
    """The records are another spec's golden records: its golden.csv, or its `golden` topic."""
    epochs: dict[str, EpochUnit] = field(default_factory=dict)
    """On Kafka, fields whose numbers count from 1970, with their units."""
    unavailable: str = "__debezium_unavailable_value"
    """On Kafka, the value that means "this field has not changed"."""
    country: str = ""
    """That of its records which show no country themselves."""
    name_order: NameOrder | None = None
    day_first: bool | None = None
    """For all of its dates, whatever their fields say."""
    decimal_mark: DecimalMark | None = None
    """Likewise for all of its numbers."""
    deleted_when: dict[str, bool | str | tuple[str, ...]] = field(default_factory=dict)
    """Its own names of columns, each with what it holds in a row that is deleted."""
    relations: dict[str, str] = field(default_factory=dict)
    """Its own columns that hold another record's id, each with that record's source."""

    def date_columns(self, fields: Mapping[str, Field]) -> list[str]:
        """Its own names for the columns that hold a whole date."""
        dates = [each.column_names(name) for name, each in fields.items() if each.type == "date"]
        return [self.columns.get(columns[0], columns[0]) for columns in dates if not columns[1:]]


DuplicateFree = bool | Mapping[str, bool] | None
"""What a user says of all sources, or of some by name. Of the others it is learned."""


def stated_of(sources: Collection[str], duplicate_free: DuplicateFree) -> dict[str, bool]:
    if duplicate_free is None:
        return {}
    answers = duplicate_free.values() if isinstance(duplicate_free, Mapping) else [duplicate_free]
    for answer in answers:
        if isinstance(answer, str):  # Any text would otherwise count as True.
            raise InputError(
                f'duplicate_free= takes True, False or a dict of them by source, not "{answer}". '
                f'Only a spec can say "{EXCEPT_REPEATS}": write it there, or let it be learned.'
            )
    if not isinstance(duplicate_free, Mapping):
        return dict.fromkeys(sources, bool(duplicate_free))
    for name in duplicate_free:
        if name not in sources:
            raise InputError(
                f'"{name}" is not a source of these records. {did_you_mean(name, sources)}'
            )
    return dict(duplicate_free)
