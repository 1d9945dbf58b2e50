"""Records' versions, by which a late message is told from a newer one."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal

from stream_dq.errors import RecordError
from stream_dq.records import fold_column

_NUMBER = re.compile(r"-?\d{1,40}(\.\d{1,20})?", re.ASCII)


def read_version(name: str, fields: Mapping[str, str], *, required: bool) -> str:
    """The version as a decimal number, a time counting in seconds. Empty if there is none."""
    text = fields.get(name)
    if text is None:
        wanted = fold_column(name)
        text = next((value for key, value in fields.items() if fold_column(key) == wanted), "")
    text = text.strip()
    if not text and required:
        raise RecordError(f'the version field "{name}" is missing')
    if not text or _NUMBER.fullmatch(text):
        return text
    try:
        moment = datetime.fromisoformat(text)
        return f"{moment.replace(tzinfo=moment.tzinfo or UTC).timestamp():.6f}"
    except (ValueError, OverflowError):
        raise RecordError(
            f'the version field "{name}" is neither a number nor an ISO 8601 date or time'
        ) from None


def is_older(version: str, stored: str) -> bool:
    return bool(version and stored) and Decimal(version) < Decimal(stored)
