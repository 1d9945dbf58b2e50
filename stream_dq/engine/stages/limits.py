"""Limits on one record. They keep every event, however it is escaped, within a Kafka message."""

from collections.abc import Mapping

from stream_dq.errors import RecordError

MAX_FIELDS = 1_000
MAX_FIELD_LENGTH = 200_000
"""Above the 131,072 characters of the longest text that CRMs export."""
MAX_RECORD_LENGTH = 500_000
"""At six bytes a character, its event takes 3 MB."""
MAX_NAME_LENGTH = 500
"""Of an id, a source or a field's name."""
MAX_REJECT_BYTES = 1 << 20
"""How much of a rejected message's key, and of its value, the reject event carries: all of any
message that is small enough to be read."""


def check_record(source: str, id: str, fields: Mapping[str, str]) -> None:
    if not id or not source:
        raise RecordError(f"the record has no {'source' if id else 'id'}")
    if len(fields) > MAX_FIELDS:
        raise RecordError(f"the record has {len(fields):,} fields; the limit is {MAX_FIELDS:,}")
    text = "".join([source, id, *fields, *fields.values()])
    if len(text) > MAX_NAME_LENGTH:
        _check_lengths(source, id, fields, len(text))
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise RecordError("the record holds half of a Unicode surrogate pair") from None


def _check_lengths(source: str, id: str, fields: Mapping[str, str], total: int) -> None:
    if max(map(len, [source, id, *fields])) > MAX_NAME_LENGTH:
        raise RecordError(f"an id, source or field name is over {MAX_NAME_LENGTH:,} characters")
    for name, value in fields.items():
        if len(value) > MAX_FIELD_LENGTH:
            raise RecordError(
                f"the field {name!r} has {len(value):,} characters; "
                f"the limit is {MAX_FIELD_LENGTH:,}"
            )
    if total > MAX_RECORD_LENGTH:
        raise RecordError(
            f"the record has {total:,} characters; the limit is {MAX_RECORD_LENGTH:,}"
        )
