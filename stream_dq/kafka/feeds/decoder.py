"""One source's messages as changes. Whatever cannot be read becomes a reject."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from stream_dq.errors import RecordError
from stream_dq.kafka.feeds.connect import from_epoch, is_envelope, open_envelope, without_schema
from stream_dq.kafka.feeds.documents import MAX_MESSAGE_BYTES, as_text, flatten, parse
from stream_dq.kafka.feeds.keys import key_id, read_key
from stream_dq.kafka.feeds.registry import MAGIC, Registry
from stream_dq.records import DELETED_FIELD, Change, Origin, Ref, Reject, fold_column, is_true
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import EpochUnit, Source

_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,20}")
_MAX_EPOCH_DAYS = 1_000_000

_fold = lru_cache(maxsize=4096)(fold_column)


class Decoder:
    def __init__(
        self, name: str, source: Source, registry: Registry, dates: Iterable[str] = ()
    ) -> None:
        """`dates` names the source's fields that hold a whole date."""
        self._name = name
        self._source = source
        self._registry = registry
        self._dates = {_fold(each) for each in dates}
        self._epochs = {_fold(each): unit for each, unit in source.epochs.items()}
        # In a binary column the placeholder arrives in base64, and in an hstore as JSON.
        text = source.unavailable
        forms = {text, b64encode(text.encode()).decode(), f'{{"{text}":"{text}"}}'}
        self._placeholders = forms if text else set()

    @classmethod
    def for_source(cls, spec: Spec, name: str, registry: Registry) -> "Decoder":
        source = spec.sources.get(name, Source())
        dates = [each.column_names(key) for key, each in spec.fields.items() if each.type == "date"]
        whole = [source.columns.get(columns[0], columns[0]) for columns in dates if not columns[1:]]
        return cls(name, source, registry, whole)

    def decode(self, origin: Origin) -> Change | Reject:
        """Raises UnavailableError while the schema registry cannot be read."""
        try:
            return self._decode(origin)
        except RecordError as error:
            return Reject(origin, str(error))

    def fill_unavailable(
        self, items: Sequence[Change | Reject], stored: Callable[[Ref], Mapping[str, str]]
    ) -> None:
        """Replace each placeholder with the value that its record had before the change."""
        latest: dict[str, Change] = {}
        for change in items:
            if isinstance(change, Reject):
                continue
            if not change.deleted and not self._placeholders.isdisjoint(change.fields.values()):
                if earlier := latest.get(change.id):
                    self._fill(change.fields, {} if earlier.deleted else earlier.fields)
                else:
                    self._fill(change.fields, stored(Ref(change.source, change.id)))
            latest[change.id] = change

    def _fill(self, fields: dict[str, str], before: Mapping[str, str]) -> None:
        known = {fold_column(name): value for name, value in before.items()}
        for name in [name for name, value in fields.items() if value in self._placeholders]:
            parent, _, last = name.rpartition(".")
            if last != self._source.unavailable:
                fields[name] = known.get(fold_column(name), "")
            else:
                del fields[name]
            # A whole array or map comes as a placeholder that is its only item.
            if parent and last in ("0", self._source.unavailable) and f"{parent}.1" not in fields:
                inside = f"{parent}.".casefold()
                fields |= {k: v for k, v in before.items() if k.casefold().startswith(inside)}

    def _decode(self, origin: Origin) -> Change:
        if len(origin.key or b"") + len(origin.value or b"") > MAX_MESSAGE_BYTES:
            raise RecordError(f"the message is larger than {MAX_MESSAGE_BYTES:,} bytes")
        document = None if origin.value is None else self._parse(origin.value)
        if document is None:
            return Change(self._name, self._id(origin.key, {}), {}, True, origin)
        if type(document) is not dict:
            raise RecordError("the value is not an object of fields")
        if enveloped := is_envelope(document):
            before, document = open_envelope(document)
            if document is None:
                return Change(self._name, self._id(origin.key, before or {}), {}, True, origin)
        if self._source.golden:
            document = _golden_fields(document)
        fields = flatten(document)
        if fields is not document and (enveloped or (origin.key or b"").startswith(b"{")):
            self._read_epoch_days(document, fields)
        if self._epochs:
            self._read_epochs(fields)
        deleted = is_true(fields.pop(DELETED_FIELD, "")) or fields.get("__op") == "d"
        return Change(self._name, self._id(origin.key, fields), fields, deleted, origin)

    def _parse(self, value: bytes) -> Any:
        return without_schema(self._registry.read(value) if value[:1] == MAGIC else parse(value))

    def _id(self, key: bytes | None, row: dict[str, Any]) -> str:
        if wanted := self._source.id_field:
            # A tombstone has no row, but a struct key may hold the same field.
            found = row or (read_key(key, self._registry) if key else {})
            fields = flatten(found) if isinstance(found, dict) else {}
            if not (id := _find(fields, wanted).strip()):
                raise RecordError(f'the message has no "{wanted}", which the spec names as its id')
        elif not key:
            raise RecordError("the message has no key; send the id as its key, or set id_field")
        elif not (id := key_id(read_key(key, self._registry)).strip()):
            raise RecordError("the key is blank")
        return id

    def _read_epoch_days(self, row: dict[Any, Any], fields: dict[str, str]) -> None:
        """Without its schema, Debezium's date is a bare count of days."""
        for name, value in row.items():
            if type(value) is int and type(name) is str and abs(value) < _MAX_EPOCH_DAYS:
                folded = _fold(name)
                if folded in self._dates and folded not in self._epochs:
                    fields[name] = as_text(from_epoch(value, "days"))

    def _read_epochs(self, fields: dict[str, str]) -> None:
        for name, value in fields.items():
            if _WHOLE_NUMBER.fullmatch(value):
                unit: EpochUnit = self._epochs.get(fold_column(name), "none")
                if unit != "none":
                    fields[name] = as_text(from_epoch(int(value), unit))


def _golden_fields(event: dict[Any, Any]) -> dict[Any, Any]:
    """The same fields as a row of golden.csv has."""
    if type(values := event.get("values")) is not dict:
        raise RecordError('the source is golden, but the message has no "values"')
    return {"cluster_id": event.get("cluster_id"), "cluster_size": event.get("size"), **values}


def _find(fields: Mapping[str, str], wanted: str) -> str:
    if wanted in fields:
        return fields[wanted]
    return next((value for name, value in fields.items() if fold_column(name) == _fold(wanted)), "")
