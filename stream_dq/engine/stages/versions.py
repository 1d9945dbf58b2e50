"""Records' versions, by which a late message is told from a newer one.

A version is a decimal number, and a time counts in seconds from 1970. An empty one is unknown: it
is neither older nor newer than any other.
"""

import re
import time
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache

from stream_dq.errors import RecordError, SpecError, did_you_mean
from stream_dq.records import Change, fold_column
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import Source
from stream_dq.standardize.record import Standardizer
from stream_dq.survive.reading import order_of

EPOCH_COUNT = re.compile(r"[1-9]\d{8,18}(\.\d{1,9})?", re.ASCII)
"""Seconds, or finer units, from 1970. A shorter number among dates is a filler such as -1."""

_NUMBER = re.compile(r"-?\d{1,40}(\.\d{1,20})?", re.ASCII)
_EPOCH_SECONDS = date(1970, 1, 1).toordinal() * 86400
_YEARS = range(1971, 2200)
"""Any other year is a database's word for "never", or a typo."""
_LEAST_MILLISECONDS = 10**10
"""As seconds this lies past those years, so such a count is in a finer unit."""
_DAY_SECONDS = 86_400
"""No time zone is so far ahead of UTC."""
_REMEMBERED_DAYS = 4096
"""Eleven years. Many records were changed on one day."""
_UNLISTED = Source()


class VersionReader:
    """A version field outside [fields] must hold a version. One of the spec's own columns is data
    like any other, so it may be blank or wrong, and its dates may have any form."""

    def __init__(self, spec: Spec, standardizer: Standardizer) -> None:
        self._spec, self._standardizer = spec, standardizer
        self._columns = spec.columns
        self._date_fields = {
            field.column_names(name)[0]: name
            for name, field in spec.fields.items()
            if field.type == "date" and len(field.column_names(name)) == 1 and not field.several
        }
        for name, source in spec.sources.items():
            if source.version_field:
                self._check_own_field(name, source.version_field)

    def read(self, change: Change) -> str:
        source = self._spec.sources.get(change.source, _UNLISTED)
        column = self._column_of(source)
        text = _find(change.fields, source.columns.get(column, column)) if column else ""
        if change.deleted and not text:
            # The deletes that we make ourselves name the spec's field, whatever their source.
            text = _find(change.fields, self._spec.version_field)
        if column in self._date_fields:
            version = self._of_date(text, self._date_fields[column], change.source)
            # Stored seconds can pass for a bad date or a filler, as all before March 1973 do.
            return version or (text if change.has_stored_version else "")
        version = text if _NUMBER.fullmatch(text) else _seconds(_iso_time(text))
        if version or not column or column in self._columns:
            return version
        if text:
            raise RecordError(
                f'the version field "{column}" is neither a number nor an ISO 8601 date or time'
            )
        if not change.deleted:
            raise RecordError(f'the version field "{column}" is missing')
        return ""

    def name_in(self, source: str) -> str:
        """What the source calls the field with its versions. Empty if it has none."""
        settings = self._spec.sources.get(source, _UNLISTED)
        column = self._column_of(settings)
        return settings.columns.get(column, column)

    def is_required(self, source: str) -> bool:
        """Whether a record without a version is rejected. A field's column may be blank."""
        column = self._column_of(self._spec.sources.get(source, _UNLISTED))
        return bool(column) and column not in self._columns

    def are_dates(self, source: str) -> bool:
        return self._column_of(self._spec.sources.get(source, _UNLISTED)) in self._date_fields

    def _column_of(self, source: Source) -> str:
        return self._spec.version_field if source.version_field is None else source.version_field

    def _of_date(self, text: str, field: str, source: str) -> str:
        if not text:
            return ""
        # The usual form needs no parser. Digits alone may be a count, which it would misread.
        if text[4:5] == "-" and (version := _of_iso_date(text)) is not None:
            return version
        # An export writes all its dates alike, so the record's own country plays no part.
        types = self._standardizer.types_for([""] * len(self._columns), source)
        standard = types[field].read([text])
        if not standard.reason and standard.parts["day"] and int(standard.parts["year"]) in _YEARS:
            _, seconds = order_of(standard.value, True, text)
            return _as_version(Decimal(seconds) - _EPOCH_SECONDS)
        if standard.reason == "bad_format" and EPOCH_COUNT.fullmatch(text):
            return _count_in_seconds(text)
        return ""

    def _check_own_field(self, source: str, column: str) -> None:
        if not self._spec.version_field:
            raise SpecError(f'source "{source}" has a version_field, so the spec needs one too.')
        if column not in self._columns:
            raise SpecError(
                f'the version_field "{column}" of source "{source}" is not a column of any field. '
                + did_you_mean(column, self._columns)
            )


def _find(fields: Mapping[str, str], name: str) -> str:
    text = fields.get(name) if fields else ""  # Most deletes have no fields.
    if text is None:
        wanted = fold_column(name)
        text = next((value for key, value in fields.items() if fold_column(key) == wanted), "")
    return text.strip()


@lru_cache(maxsize=_REMEMBERED_DAYS)
def _of_iso_date(text: str) -> str | None:
    """None if the text has another form."""
    moment = _iso_time(text)
    if moment is None:
        return None
    return _seconds(moment) if moment.year in _YEARS else ""


def _iso_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _seconds(moment: datetime | None) -> str:
    return _as_version(moment.timestamp()) if moment else ""


def _as_version(seconds: float | Decimal) -> str:
    """Every record stores one, so it has no more digits than it needs."""
    return f"{seconds:.6f}".removesuffix(".000000")


def _count_in_seconds(text: str) -> str:
    """So that a feed's milliseconds can be compared with an export's dates."""
    count = Decimal(text)
    while count >= _LEAST_MILLISECONDS:
        count /= 1000
    return _as_version(count)


def is_in_future(version: str) -> bool:
    return Decimal(version) > int(time.time()) + _DAY_SECONDS


def is_older(version: str, stored: str) -> bool:
    return bool(version and stored) and Decimal(version) < Decimal(stored)


def is_same(one: str, other: str) -> bool:
    """Earlier releases wrote a whole second with six decimal places."""
    return one == other or (bool(one and other) and Decimal(one) == Decimal(other))
