"""The vocabulary: records, changes to them, and their standardized forms."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from stream_dq.errors import RecordError

Profile = tuple[str, ...]
"""The standardized values that matching reads. A missing value is the empty string."""

Kind = Literal["person", "firm", ""]
"""What a record or a cluster is about. It is blank where no name says."""

OnInvalid = Literal["flag", "blank", "reject"]
"""What an invalid value gets: it is kept and flagged, it is blanked, or its record is rejected."""
VALID = "valid"
"""The name of the rule that a value must be one of its field's type."""

ITEM = "\x1e"
"""Stands between the values of a field that has several. Standardizing removes it from text."""
BETWEEN_ITEMS = "; "
"""What people see in its place."""

DELETED_FIELD = "__deleted"
_FALSE = frozenset({"", "false", "f", "no", "n", "0", "null", "none"})
CHUNK_SIZE = 100
"""The objects of so many records, or pairs, stay in the processor's cache from one step to the
next. That saves more than the fixed cost of a batch does."""
BIT = 100
"""Weights are log2 odds in hundredths, so that their sums are exact in any order."""


class Ref(Struct, frozen=True, order=True, gc=False, forbid_unknown_fields=True):
    """Names one record."""

    source: str
    id: str


Headers = Sequence[tuple[str, bytes | None]]


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """Where input came from: a topic's partition and offset, or a file and its line."""

    place: str
    offset: int
    partition: int | None = None
    key: bytes | None = None
    value: bytes | None = None
    timestamp: int = 0
    """A Kafka message's, in milliseconds."""
    replays: int | None = None
    """Of a rejected message that was sent again, the offset that it had."""
    headers: Headers = ()


class Vacated(Struct, frozen=True, array_like=True, gc=False):
    """An id that a table's row no longer has, and that another row may have taken since."""

    id: str
    row: dict[str, str]
    """Fields that tell the row from the others. A record that differs in one is another row's."""


class Change(Struct, tag=0, array_like=True, gc=False):
    """Replaces a record's fields, or deletes the record."""

    source: str
    id: str
    fields: dict[str, str]
    deleted: bool = False
    origin: Origin | None = None
    in_commit_order: bool = False
    """Whether it comes straight from a database's log, and so is later than those before it."""
    vacated: Vacated | None = None
    """Of a delete, its own id. Of an upsert, the id that it had before, which is deleted."""
    has_stored_version: bool = False
    """Of a delete that is copied from a state: its version is a number, even if it was a date."""


class Reject(Struct, tag=1, array_like=True, gc=False):
    """Input that cannot be accepted, and why."""

    origin: Origin
    reason: str
    failed: bool = False
    """No check refused it: some code raised an error on it, and might on any record."""
    source: str = ""
    id: str = ""
    """Those of the record, as far as they could be read."""


class Tag(Struct, frozen=True, order=True, array_like=True, gc=False, omit_defaults=True):
    """The part that a record plays in a steward's decision."""

    decision: int
    role: str
    column: str = ""
    evidence: int | None = None
    """That of a watch list's hit when the decision cleared it, times BIT."""


class Problem(Struct, frozen=True, gc=False):
    """A rule that a record breaks, and what is done about it."""

    field: str
    """Empty for a rule about the whole record."""
    rule: str
    """"valid" for the check of the field's own type, or else the name of a rule in the spec."""
    action: OnInvalid


class WideMask(Struct, frozen=True, array_like=True, gc=False):
    """A bit mask that reads as a number, but is stored as bytes: msgpack's end at 64 bits."""

    bits: bytes

    @classmethod
    def if_needed(cls, mask: int) -> "int | WideMask":
        return cls(mask.to_bytes((mask.bit_length() + 7) // 8)) if mask >> 64 else mask

    def __index__(self) -> int:
        return int.from_bytes(self.bits)

    def __and__(self, other: int) -> int:
        return int(self) & other

    def __ror__(self, other: int) -> int:
        return int(self) | other

    def __rshift__(self, places: int) -> int:
        return int(self) >> places


class StoredRecord(Struct, array_like=True, gc=False, omit_defaults=True):
    """A stored record. `values` (raw) and `shown` (for display) follow the spec's columns."""

    source: str
    id: str
    values: tuple[str, ...]
    shown: tuple[str, ...]
    invalid: int | WideMask = 0
    """Bit n is set when column n holds a value that failed validation."""
    others: dict[str, str] | None = None
    """Raw fields that the spec does not name."""
    tags: tuple[Tag, ...] = ()
    copies: int = 1
    """For survivorship only: how many records of its variant this one stands for."""
    kind: Kind = ""
    problems: tuple[Problem, ...] = ()

    @property
    def ref(self) -> Ref:
        return Ref(self.source, self.id)


def record_key(source: str, id: str) -> bytes:
    """`source:id` as UTF-8, with any "%" and ":" in the source percent-encoded."""
    return (_key_prefix(source) + id).encode()


def parse_record_key(key: str) -> Ref:
    source, _, id = key.partition(":")
    return Ref(unquote(source), id)


@lru_cache(maxsize=1024)
def _key_prefix(source: str) -> str:
    return source.replace("%", "%25").replace(":", "%3A") + ":"


def fold_column(name: str) -> str:
    """The form in which column names are compared: "First Name " equals "first_name"."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_") or name.strip()


def readable(text: str) -> str:
    """A stored text as people see it, should it hold several values."""
    return text.replace(ITEM, BETWEEN_ITEMS)


def listed(text: str) -> str:
    """A stored text as a golden list. Typed tables cut it apart, so no item holds the separator."""
    return readable(text.replace(BETWEEN_ITEMS, ", "))


def change_of(source: str, id: str, fields: dict[str, str]) -> Change:
    """An upsert, or a delete if the fields hold a true `__deleted`. That field is taken out."""
    return Change(source, id, fields, is_deleted(fields.pop(DELETED_FIELD, "")))


def is_deleted(text: str) -> bool:
    """What a value of `__deleted` says. Raises RecordError if that is unclear."""
    if text.strip().lower() in _FALSE:
        return False
    if not is_true(text):
        raise RecordError(f'"{DELETED_FIELD}" is neither true nor false')
    return True


def is_true(text: str) -> bool:
    return text.strip().lower() in {"true", "t", "yes", "y", "1"}
