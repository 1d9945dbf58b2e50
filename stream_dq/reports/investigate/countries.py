"""Counts values by the reader that their own record's country gives them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from stream_dq.fields.base import FieldType
from stream_dq.records import fold_column
from stream_dq.reports.investigate.columns import Readings, field_for, likely_reader
from stream_dq.reports.investigate.request import Request
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

_PLACED_TYPES = ("address", "city", "state", "postcode", "phone", "country")
"""Those that tell a record's country, or depend on it."""

Record = Mapping[str, str]


class CountryCounts:
    """Without a spec, the first records show which columns tell the country."""

    def __init__(self, columns: Sequence[str], first: Sequence[Record], request: Request) -> None:
        self.readings: defaultdict[str, Readings] = defaultdict(Counter)
        """By column, the values that are not read as those of a record without a country."""
        self._source = request.source
        self._fields: dict[str, str] = {}
        """The field that each column is by itself."""
        if spec := request.spec:
            found = {fold_column(column): column for column in columns}
            names = ColumnReader(spec).names_in(request.source)
            self._columns = [found.get(fold_column(name), name) for name in names]
            for column in columns:
                if field := field_for(spec, column):
                    self._fields[column] = field
        else:
            fields: dict[str, Field] = {}
            for column in columns:
                values = Counter(record.get(column, "") for record in first)
                if (type := likely_reader(column, values, request).field.type) in _PLACED_TYPES:
                    self._fields[column] = f"field_{len(fields)}"
                    fields[self._fields[column]] = Field(type=type)
            spec, self._columns = Spec(fields=fields), list(self._fields)
        self._standardizer = Standardizer(spec, ()) if self._fields else None
        self._usual = self._readers({})

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            readers = self._readers(record)
            for column, field in self._fields.items():
                value = record.get(column, "")
                if readers[field] is not self._usual[field] and value.strip():
                    self.readings[column][readers[field], value] += 1

    def _readers(self, record: Record) -> Mapping[str, FieldType]:
        if self._standardizer is None:
            return {}
        values = [record.get(column, "") for column in self._columns]
        return self._standardizer.types_for(values, self._source)
