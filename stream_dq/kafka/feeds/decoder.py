"""One source's messages as changes. Whatever cannot be read becomes a reject."""

import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.engine.isolation import every_record_fails
from stream_dq.errors import RecordError, StreamDQError, describe_failure
from stream_dq.kafka.feeds.connect import (
    LogPosition,
    from_epoch,
    is_envelope,
    log_position,
    open_envelope,
    without_schema,
)
from stream_dq.kafka.feeds.documents import MAX_MESSAGE_BYTES, as_text, flatten, parse
from stream_dq.kafka.feeds.keys import STRUCTURED, key_id, read_key
from stream_dq.kafka.feeds.registry import Registry, framing
from stream_dq.kafka.feeds.wrapped import (
    WHOLE_NUMBER,
    mongo_id,
    open_decimals,
    open_json,
    open_mongo_types,
)
from stream_dq.records import (
    DELETED_FIELD,
    Change,
    Origin,
    Reject,
    Vacated,
    fold_column,
    is_deleted,
)
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import EpochUnit, Source

MAX_EPOCH_DAYS = 1_000_000
PADDED_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,4}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=")
DECIMALS_ADVICE = "Set the connector's decimal.handling.mode=string, or send schemas."

_KEY_CHANGES = ("__debezium.oldkey", "__debezium.newkey")
_ZERO = re.compile(r"0|1970-01-01(?:T00:00:00(?:\.0+)?Z?)?")

_fold = lru_cache(maxsize=4096)(fold_column)

log = logging.getLogger(__name__)


class DecodedRow(Struct, gc=False):
    """A message's value, out of its schema and its envelope."""

    values: dict[Any, Any]
    deleted: bool
    has_schema: bool
    from_debezium: bool
    from_connect: bool
    """It is from Debezium, or has a key such as Kafka Connect writes."""
    before: dict[Any, Any] | None = None
    """The row before an update, where an envelope has it."""


class Decoder:
    def __init__(
        self,
        name: str,
        source: Source,
        registry: Registry,
        dates: Iterable[str] = (),
        paths: Iterable[str] = (),
        version_field: str = "",
    ) -> None:
        """`paths` names the fields that are read, and `dates` those that hold a whole date."""
        self.name, self.source = name, source
        self._registry = registry
        self._dates = {_fold(each) for each in dates}
        self._epochs = {_fold(each): unit for each, unit in source.epochs.items()}
        self._version_field = version_field
        paths = [each for each in (*paths, source.id_field, version_field) if each]
        self._read = {_fold(each) for each in paths if "*" not in each}
        self._parents = {_fold(p[: dot.start()]) for p in paths for dot in re.finditer(r"\.", p)}
        self._unwarned = set(self._read)

    @classmethod
    def for_source(cls, spec: Spec, name: str, registry: Registry) -> "Decoder":
        source = spec.sources.get(name, Source())
        dates, paths = source.date_columns(spec.fields), ColumnReader(spec).names_in(name)
        return cls(name, source, registry, dates, paths, spec.version_field)

    def decode(self, origin: Origin) -> Change | Reject:
        """Raises UnavailableError while the schema registry cannot be read."""
        try:
            return self._decode(origin)
        except RecordError as error:
            return Reject(origin, str(error))
        except StreamDQError:
            raise
        except Exception as error:
            self._require_plain_message_passes(error)
            return Reject(origin, describe_failure(error), failed=True)

    def read_row(self, origin: Origin) -> DecodedRow:
        key, headers, before = origin.key or b"", origin.headers, None
        whole, is_framed = self._read_value(origin)
        document = without_schema(whole)
        has_schema = document is not whole
        deleted = document is None
        if not deleted and type(document) is not dict:
            raise RecordError("the value is not an object of fields")
        from_debezium = bool(headers) and any(h[0].startswith("__debezium.") for h in headers)
        if not deleted and is_envelope(document):
            before, after = open_envelope(document)
            deleted, from_debezium = after is None, True
            document = before if deleted else after
        elif not deleted:
            from_debezium |= "__op" in document or (has_schema and DELETED_FIELD in document)
        from_connect = from_debezium or key.startswith(STRUCTURED)
        if headers and framing(key, "key", origin):
            from_connect = True
        return DecodedRow(
            document or {}, deleted, has_schema or is_framed, from_debezium, from_connect, before
        )

    def log_position(self, origin: Origin) -> LogPosition:
        """Of any message, even one that cannot be read."""
        document = None
        with suppress(RecordError):
            document = without_schema(self._read_value(origin)[0])
        return log_position(document, origin.timestamp)

    def id_in_key(self, origin: Origin) -> str:
        """Empty if the key alone does not tell."""
        try:
            return self._id(origin, {})
        except Exception as error:
            if isinstance(error, StreamDQError) and not isinstance(error, RecordError):
                raise
            return ""

    def other_id(self, origin: Origin) -> str:
        """Where a row's primary key changed, the id that it came from or went to."""
        for name, key in origin.headers:
            if name in _KEY_CHANGES:
                return self.id_in_key(Origin(origin.place, 0, key=key))
        return ""

    def _read_value(self, origin: Origin) -> tuple[Any, bool]:
        """Also whether a schema registry framed it."""
        value = origin.value
        if len(origin.key or b"") + len(value or b"") > MAX_MESSAGE_BYTES:
            raise RecordError(f"the message is larger than {MAX_MESSAGE_BYTES:,} bytes")
        if value is None:
            return None, False
        if framed := framing(value, "value", origin):
            return self._registry.read(framed), True
        return parse(value), False

    def _require_plain_message_passes(self, failure: Exception) -> None:
        try:
            with suppress(RecordError):
                self._decode(Origin("", 0, 0, b"1", b'{"a": "1"}'))
        except Exception:
            raise every_record_fails(failure) from failure

    def _decode(self, origin: Origin) -> Change:
        row = self.read_row(origin)
        is_needed = not row.deleted or self.source.id_field
        fields = self._fields(row, b"$" in (origin.value or b"")) if is_needed else {}
        flagged = is_deleted(fields.pop(DELETED_FIELD, "")) or fields.get("__op") == "d"
        id = self._id(origin, fields)
        if not (row.deleted or flagged):
            in_commit_order = row.from_debezium and origin.replays is None
            vacated = self._former_id(id, row, origin) if row.before else None
            return Change(self.name, id, fields, False, origin, in_commit_order, vacated)
        vacated = None
        if row.from_debezium and not self.id_in_key(origin):
            self._check_delete(id, origin)
            vacated = Vacated(id, self._primary_key(fields, origin))
        if row.deleted or not self._has_own_version(row, fields):
            fields = {}
        return Change(self.name, id, fields, True, origin, vacated=vacated)

    def _former_id(self, id: str, row: DecodedRow, origin: Origin) -> Vacated | None:
        if not self.source.id_field:
            return None
        before = self._fields(replace(row, values=row.before or {}), b"$" in (origin.value or b""))
        former = _find(before, self.source.id_field).strip()
        if former in ("", id):
            return None
        whole = {name: value for name, value in before.items() if value != self.source.unavailable}
        return Vacated(former, self._primary_key(before, origin) or whole)

    def _primary_key(self, fields: Mapping[str, str], origin: Origin) -> dict[str, str]:
        """Empty if the message's key does not name its columns."""
        key = read_key(origin, self._registry) if origin.key else ""
        if isinstance(key, dict) and key.keys() <= fields.keys():
            return {name: fields[name] for name in key}
        return {}

    def _fields(self, row: DecodedRow, has_dollar: bool) -> dict[str, str]:
        is_golden = self.source.golden and not row.deleted
        fields = flatten(_golden_fields(row.values) if is_golden else row.values)
        if row.from_connect and fields is not row.values:
            self._read_epoch_days(row.values, fields)
        if row.from_connect and not row.has_schema:
            open_decimals(fields, self._read)
            self._notice_base64(fields)
        if self._parents:
            for name in [name for name in fields if _fold(name) in self._parents]:
                if fields[name]:
                    open_json(fields, name, self._read)
                elif _fold(name) not in self._read:
                    del fields[name]  # A null in place of an object or array is no column.
        if has_dollar:
            open_mongo_types(fields, self._read)
        if self._epochs:
            self._read_epochs(fields)
        return fields

    def _id(self, origin: Origin, fields: Mapping[str, str]) -> str:
        if wanted := self.source.id_field:
            # A tombstone has no row, so its key is the id, or a struct that holds the field.
            if not (id := _find(fields or self._key_fields(origin), wanted).strip()):
                raise RecordError(f'the message has no "{wanted}", which the spec names as its id')
        elif not origin.key:
            raise RecordError("the message has no key; send the id as its key, or set id_field")
        elif not (id := key_id(read_key(origin, self._registry)).strip()):
            raise RecordError("the key is blank")
        return id

    def _key_fields(self, origin: Origin) -> Mapping[str, str]:
        if not origin.key:
            return {}
        if isinstance(found := read_key(origin, self._registry), str):
            return {self.source.id_field: found}
        if self.source.id_field == "_id" and found.keys() == {"id"}:
            return {"_id": mongo_id(found["id"])}
        return found

    def _has_own_version(self, row: DecodedRow, fields: Mapping[str, str]) -> bool:
        """In Debezium's delete a column is the old row's, or else its default or a zero.

        What `add.fields` adds, such as `__lsn`, does belong to the delete.
        """
        if not row.from_connect or not self._version_field or self._version_field.startswith("__"):
            return True
        return not (row.from_debezium or _ZERO.fullmatch(_find(fields, self._version_field)))

    def _check_delete(self, id: str, origin: Origin) -> None:
        """For a delete whose id is not the row's primary key."""
        if any(name in _KEY_CHANGES for name, _ in origin.headers):
            raise RecordError("the row only changed its primary key, so its record is not deleted")
        if id == "0":
            raise RecordError(
                f'the delete has Debezium\'s filler for "{self.source.id_field}"; set the '
                "table's REPLICA IDENTITY to FULL"
            )

    def _read_epoch_days(self, row: dict[Any, Any], fields: dict[str, str]) -> None:
        """Without its schema, Debezium's date is a bare count of days."""
        for name, value in row.items():
            if type(value) is int and type(name) is str and abs(value) < MAX_EPOCH_DAYS:
                folded = _fold(name)
                if folded in self._dates and folded not in self._epochs:
                    fields[name] = as_text(from_epoch(value, "days"))

    def _read_epochs(self, fields: dict[str, str]) -> None:
        for name, value in fields.items():
            if WHOLE_NUMBER.fullmatch(value):
                unit: EpochUnit = self._epochs.get(_fold(name), "none")
                if unit != "none":
                    fields[name] = as_text(from_epoch(int(value), unit))

    def _notice_base64(self, fields: Mapping[str, str]) -> None:
        for name, value in fields.items():
            is_new = value[-1:] == "=" and _fold(name) in self._unwarned
            if is_new and PADDED_BASE64.fullmatch(value):
                self._unwarned.remove(_fold(name))
                log.warning(
                    '"%s" of the source "%s" seems to hold decimals in base64. %s',
                    *(name, self.name, DECIMALS_ADVICE),
                )


def _golden_fields(event: dict[Any, Any]) -> dict[Any, Any]:
    """The same fields as a row of golden.csv has."""
    if type(values := event.get("values")) is not dict:
        raise RecordError('the source is golden, but the message has no "values"')
    return {
        "cluster_id": event.get("cluster_id"),
        "cluster_size": event.get("size"),
        "cluster_kind": event.get("cluster_kind"),
        **values,
    }


def _find(fields: Mapping[str, str], wanted: str) -> str:
    if wanted in fields:
        return fields[wanted]
    return next((value for name, value in fields.items() if _fold(name) == _fold(wanted)), "")
