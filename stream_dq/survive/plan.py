"""From the spec's `[survive]` section to what decides each column, with every check."""

from collections.abc import Iterator
from contextlib import contextmanager

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.records import fold_column
from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import WrittenRules, listed
from stream_dq.survive.contest import Contest
from stream_dq.survive.derived import DERIVED, Derive, lineage
from stream_dq.survive.reading import Columns
from stream_dq.survive.rules import RULES, Scope
from stream_dq.survive.settings import Settings, check_sources
from stream_dq.survive.target import Group, Target

_GROUPED_TYPES = ("address", "date")
_RESERVED = ("cluster_id", "size")
"""Tables of golden records put these beside the values."""


class Plan:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._columns = Columns(spec)
        self._rules: dict[str, list[Settings]] = {}
        self._made: dict[str, Settings] = {}
        with _at("primary"):
            if isinstance(spec.survive.primary, tuple):
                check_sources(spec.survive.primary, spec.sources)
        self._groups = self._find_groups()
        for name, written in spec.survive.rules.items():
            with _at(f"rules.{name}"):
                self._read_rules(name, written)

        self.columns = tuple(dict.fromkeys([*spec.columns, *self._made]))
        self.contests = list(self._contests())
        self.derived: dict[str, Derive] = {}
        """Each copy comes after its original."""
        self.history_columns: set[str] = set()
        for column in self._made:
            self._derive(column)

    def _find_groups(self) -> dict[str, tuple[str, ...]]:
        groups: dict[str, tuple[str, ...]] = {}
        owners: dict[str, str] = {}
        for name, written in self._spec.survive.groups.items():
            with _at(f"groups.{name}"):
                groups[name] = tuple(dict.fromkeys(c for n in written for c in self._expand(n)))
                for column in groups[name]:
                    if owners.setdefault(column, name) != name:
                        raise SpecError(f'"{column}" is already in the group "{owners[column]}".')
                if name in self._spec.columns and written and name not in groups[name]:
                    raise SpecError("a column outside the group has this name. Choose another.")
        for name, each in self._spec.fields.items():
            free = tuple(column for column in each.column_names(name) if column not in owners)
            if each.type in _GROUPED_TYPES and name not in groups and len(free) > 1:
                groups[name] = free
                owners.update(dict.fromkeys(free, name))
        return {name: columns for name, columns in groups.items() if columns}

    def _expand(self, name: str) -> tuple[str, ...]:
        """The columns that a column's or a field's name stands for."""
        if name in self._spec.columns:
            return (name,)
        if name in self._spec.fields:
            return self._spec.fields[name].column_names(name)
        known = dict.fromkeys([*self._spec.columns, *self._spec.fields, *self._spec.survive.groups])
        raise SpecError(f'"{name}" is not a column, field or group. {did_you_mean(name, known)}')

    def _read_rules(self, name: str, written: WrittenRules) -> None:
        rules = _settings(written)
        made = next((each for each in rules if each.name in DERIVED), None)
        if made and len(rules) > 1:
            raise SpecError(f'"{made.name}" makes the value itself, so it must be the only rule.')
        if name in self._groups:
            if made:
                raise SpecError(f'"{made.name}" makes one column, and "{name}" is a group.')
            self._rules[name] = rules
            return
        is_new = made and name not in self._spec.columns and name not in self._spec.fields
        taken = [*_RESERVED, *self._spec.columns, *self._made]
        if is_new and fold_column(name) in map(fold_column, taken):
            raise SpecError("golden records already have a column of this name. Choose another.")
        for column in (name,) if is_new else self._expand(name):
            self._refuse_grouped(column)
            if column != name and column in self._spec.survive.rules:
                continue  # A column's own rules come before its field's.
            if made:
                self._made[column] = made
            else:
                self._rules[column] = rules

    def _refuse_grouped(self, column: str) -> None:
        for name, columns in self._groups.items():
            if column in columns:
                raise SpecError(
                    f'"{column}" survives with the group "{name}". Give the rules to "{name}", '
                    f"or undo the group with {name} = [] under [survive.groups]."
                )

    def _contests(self) -> Iterator[Contest]:
        with _at("default"):
            default = _settings(self._spec.survive.default)
            for each in default:
                if each.name in DERIVED:
                    raise SpecError(f'"{each.name}" belongs to one column, under [survive.rules].')
        owners = {column: name for name, columns in self._groups.items() for column in columns}
        indexes = {column: index for index, column in enumerate(self._spec.columns)}
        for column in indexes:
            name = owners.get(column, column)
            columns = self._groups[name] if column in owners else (column,)
            if column == columns[0] and column not in self._made:
                kind = Group if len(columns) > 1 else Target
                target = kind(columns, [indexes[each] for each in columns])
                with _at(f"rules.{name}" if name in self._rules else "default"):
                    scope = Scope(self._spec, self._columns, target)
                    contest = Contest(self._rules.get(name, default), scope)
                yield contest

    def _derive(self, column: str) -> None:
        with _at(f"rules.{column}"):
            line = [each for each in lineage(column, self._made, self._spec) if each in self._made]
        if self._made[line[-1]].name == "sequence":
            self.history_columns.add(column)
        for each in reversed(line):
            with _at(f"rules.{each}"):
                settings = self._made[each]
                self.derived[each] = DERIVED[settings.name](settings, each, self._spec)
                settings.refuse_others()


def _settings(written: WrittenRules) -> list[Settings]:
    return [Settings(each, [*RULES, *DERIVED]) for each in listed(written)]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(f"survive.{place}: {error}") from None
