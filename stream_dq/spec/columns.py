"""Finding the spec's columns among a record's fields."""

from collections.abc import Mapping
from functools import lru_cache

from stream_dq.errors import RecordError
from stream_dq.records import Change, Member, fold_column
from stream_dq.spec.model import Spec


class ColumnReader:
    """Matches names whatever their letter case or spacing, through each source's own mapping."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._columns = spec.columns
        self._layout = lru_cache(maxsize=1024)(self._find_layout)

    def read(
        self, source: str, fields: Mapping[str, str]
    ) -> tuple[tuple[str, ...], dict[str, str] | None]:
        """The values of the spec's columns, in its order, and any other fields."""
        names, other_names = self._layout(source, tuple(fields))
        values = tuple([fields[name] if name is not None else "" for name in names])
        return values, {name: fields[name] for name in other_names} if other_names else None

    def raw_fields(
        self, source: str, values: tuple[str, ...], others: Mapping[str, str] | None
    ) -> dict[str, str]:
        """The inverse of `read`."""
        return {**dict(zip(self.names_in(source), values, strict=True)), **(others or {})}

    def change_of(self, member: Member) -> Change:
        """The upsert that would store this record."""
        fields = self.raw_fields(member.source, member.values, member.others)
        return Change(member.source, member.id, fields)

    def names_in(self, source: str) -> list[str]:
        """What `source` calls each of the spec's columns."""
        renamed = self.spec.sources[source].columns if source in self.spec.sources else {}
        return [renamed.get(column, column) for column in self._columns]

    def _find_layout(
        self, source: str, present: tuple[str, ...]
    ) -> tuple[list[str | None], list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in present:
            spellings.setdefault(fold_column(name), []).append(name)
        names: list[str | None] = []
        for wanted in self.names_in(source):
            found = [wanted] if wanted in present else spellings.get(fold_column(wanted), [])
            if len(found) > 1:
                raise RecordError(f'both "{found[0]}" and "{found[1]}" could be "{wanted}"')
            names.append(found[0] if found else None)
        return names, [name for name in present if name not in names]
