"""From the spec's `[survive]` section to what decides each column, with every check."""

from collections.abc import Iterator
from contextlib import contextmanager

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.registry import type_of
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import WrittenRule, WrittenRules, listed
from stream_dq.survive.contest import Contest, Deletions
from stream_dq.survive.defaults import Defaults, deletion_columns, update_column
from stream_dq.survive.derived import DERIVED, Derive, lineage
from stream_dq.survive.followers import FOLLOWERS, Follow
from stream_dq.survive.reading import RuleColumns
from stream_dq.survive.rules import RULES, Scope, Settings, check_sources
from stream_dq.survive.several import (
    WHOLE,
    Gathering,
    Repeats,
    Slot,
    field_gathering,
    list_gathering,
    one_list_holds_all,
    slots_of,
)
from stream_dq.survive.target import ColumnGroup, GroupWithWhole, Target

_RESERVED = ("cluster_id", "size")
"""Tables of golden records put these beside the values."""


class SurvivalPlan:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.readable = RuleColumns(spec)
        self._rules: dict[str, list[Settings]] = {}
        self.made: dict[str, Settings] = {}
        """The rule of each column whose value is made, not chosen."""
        with _at("primary"):
            if isinstance(spec.survive.primary, tuple):
                check_sources(spec.survive.primary, spec.sources)
        self._slots = {n: slots_of(spec, n) for n, each in spec.fields.items() if each.several}
        self._slot_groups: dict[str, str] = {}
        """For each group that a slot makes, its field."""
        self._groups = self._find_groups()
        for name, written in spec.survive.rules.items():
            with _at(f"rules.{name}"):
                self._read_rules(name, written)

        self.gatherings = list(self._gatherings())
        gathered = [column for each in self.gatherings for column in each.columns]
        self.columns = tuple(dict.fromkeys([*spec.columns, *gathered, *self.made]))
        slots = [slot for each in self._slots.values() for slot in each]
        self.lists = {*gathered, *(c for slot in slots if slot.is_list for c in slot.columns)}
        """The columns that hold a list of a field's values."""
        self.lists_beside_plain = list(filter(self._can_fill_from_lists, self._slots.values()))
        self.followers: list[tuple[str, Follow]] = []
        self.deletions = self._deletions()
        every = list(self._contests())
        self.groups = {c: each.target.columns for each in every for c in each.target.columns}
        self.contests = [each for each in every if each.target.columns[0] not in gathered]
        contests = {each.target.columns: each for each in self.contests}
        self.repeats = [Repeats(slots, contests) for slots in self._kinds() if len(slots) > 1]
        self.derived: dict[str, Derive] = {}
        """Each copy comes after its original."""
        self.history_columns: set[str] = set()
        for column in self.made:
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
            if name in groups:
                continue
            for group, columns in self._own_groups(name, each):
                free = tuple(column for column in columns if column not in owners)
                if len(free) > 1:
                    groups[group] = free
                    owners.update(dict.fromkeys(free, group))
        return {name: columns for name, columns in groups.items() if columns}

    def _own_groups(self, name: str, field: Field) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The columns of a field that make sense only together."""
        is_whole = type_of(field).survives_whole
        if field.several:
            for number, slot in enumerate(self._slots[name], 1):
                if is_whole or slot.is_list or WHOLE in slot.roles:
                    self._slot_groups[group := f"{name} {number}"] = name
                    yield group, slot.columns
        elif is_whole or WHOLE in field.positions(name)[0]:
            yield name, field.column_names(name)

    def _gatherings(self) -> Iterator[Gathering]:
        """Each list that has no rules, and a further column where no list has room for all."""
        ruled = {*self._rules, *self.made}
        for name, columns in self._groups.items():
            ruled.update(columns if name in ruled or name not in self._slot_groups else ())
        taken = {*map(fold_column, [*_RESERVED, *self._spec.columns, *self.made])}
        for name, slots in self._slots.items():
            lists = [slot for slot in slots if slot.is_list]
            yield from (list_gathering(s, slots) for s in lists if ruled.isdisjoint(s.columns))
            if not one_list_holds_all(slots):
                while fold_column(name) in taken:
                    name = f"all_{name}"
                taken.add(fold_column(name))
                yield field_gathering(name, slots)

    def _can_fill_from_lists(self, slots: list[Slot]) -> bool:
        """Whether there is a list, and a plain slot that nothing ties to other columns."""
        plain = [slot for slot in slots if not slot.is_list]
        if not plain or len(plain) == len(slots) or plain[0].borrowed:
            return False
        tied = (self._groups.get(name, ()) for name in self._spec.survive.groups)
        return all(set(plain[0].columns).isdisjoint(columns) for columns in tied)

    def _kinds(self) -> Iterator[list[Slot]]:
        """The sets of plain slots among which a value can land in the wrong one."""
        for slots in self._slots.values():
            yield [slot for slot in slots if not (slot.is_list or slot.borrowed)]
        by_type: dict[str, dict[tuple[str, ...], Slot]] = {}
        for name, field in self._spec.fields.items():
            if type_of(field).crosses_columns and not field.several:
                slot, *more = slots_of(self._spec, name)
                if not more:
                    by_type.setdefault(field.type, {})[slot.columns] = slot
        for own in by_type.values():
            yield list(own.values())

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
        own = [g for g, field in self._slot_groups.items() if field == name and g in self._groups]
        if own and made:
            raise SpecError(f'"{made.name}" makes one column, and "{name}" holds a group.')
        self._rules.update(dict.fromkeys(own, rules))
        settled = {column for group in own for column in self._groups[group]}
        is_new = made and name not in self._spec.columns and name not in self._spec.fields
        taken = [*_RESERVED, *self._spec.columns, *self.made]
        if is_new and fold_column(name) in map(fold_column, taken):
            raise SpecError("golden records already have a column of this name. Choose another.")
        for column in (name,) if is_new else self._expand(name):
            if column in settled:
                continue
            self._refuse_grouped(column)
            if column != name and column in self._spec.survive.rules:
                continue  # A column's own rules come before its field's.
            if made:
                self.made[column] = made
            else:
                self._rules[column] = rules

    def _refuse_grouped(self, column: str) -> None:
        for group, columns in self._groups.items():
            if column in columns:
                name = self._slot_groups.get(group, group)
                raise SpecError(
                    f'"{column}" survives with the group "{name}". Give the rules to "{name}", '
                    f"or undo the group with {name} = [] under [survive.groups]."
                )

    def _contests(self) -> Iterator[Contest]:
        with _at("default"):
            for each in _settings(self._spec.survive.default):
                if each.name in DERIVED or each.name in FOLLOWERS:
                    raise SpecError(f'"{each.name}" belongs to one column, under [survive.rules].')
        default = listed(self._spec.survive.default)
        usual = self._usual_rules()
        owners = {column: name for name, columns in self._groups.items() for column in columns}
        indexes = {column: index for index, column in enumerate(self._spec.columns)}
        for column in indexes:
            name = owners.get(column, column)
            columns = self._groups[name] if column in owners else (column,)
            if column != columns[0] or column in self.made:
                continue
            if name in self._rules:
                place, rules = f"rules.{self._slot_groups.get(name, name)}", self._rules[name]
            else:
                place, rules = "default", _settings((*usual.get(columns, ()), *default))
            with _at(place):
                target = self._target(columns, [indexes[each] for each in columns])
                contest = self._contest(rules, target)
            yield contest

    def _contest(self, rules: list[Settings], target: Target) -> Contest:
        choosing = [each for each in rules if each.name not in FOLLOWERS]
        contest = Contest(choosing, Scope(self._spec, self.readable, target), self.deletions)
        for each in rules:
            if each.name in FOLLOWERS:
                follow = FOLLOWERS[each.name](each, contest, self._spec)
                each.refuse_others()
                self.followers.append((target.columns[0], follow))
        return contest

    def _deletions(self) -> Deletions:
        spec = self._spec
        columns = spec.survive.deleted
        if columns is None:
            columns = tuple(deletion_columns(spec.fields))
        with _at("deleted"):
            columns = tuple(column for name in columns for column in self._expand(name))
        return Deletions({column: spec.columns.index(column) for column in columns})

    def _target(self, columns: tuple[str, ...], indexes: list[int]) -> Target:
        if len(columns) == 1:
            return Target(columns, indexes)
        places = (roles for n, each in self._spec.fields.items() for roles in each.positions(n))
        whole = next((roles[WHOLE] for roles in places if roles.get(WHOLE) in columns), None)
        return GroupWithWhole(columns, indexes, whole) if whole else ColumnGroup(columns, indexes)

    def _usual_rules(self) -> dict[tuple[str, ...], list[WrittenRule]]:
        """For the columns of each value of a field, the rules that it has if it is given none."""
        spec = self._spec
        updated = update_column(spec.fields)
        for rule in reversed(listed(spec.survive.default)):
            if isinstance(rule, dict) and "most_recent" in rule:
                updated = str(rule["most_recent"])
        usual: dict[tuple[str, ...], list[WrittenRule]] = {}
        for name, rules in Defaults(spec.fields, updated).rules.items():
            values = [slot.columns for slot in self._slots.get(name, ())]
            for columns in values or [spec.fields[name].column_names(name)]:
                usual.setdefault(columns, []).extend(rules)
        return usual

    def _derive(self, column: str) -> None:
        with _at(f"rules.{column}"):
            line = [each for each in lineage(column, self.made, self._spec) if each in self.made]
        if self.made[line[-1]].name == "sequence":
            self.history_columns.add(column)
        for each in reversed(line):
            with _at(f"rules.{each}"):
                settings = self.made[each]
                self.derived[each] = DERIVED[settings.name](settings, each, self._spec)
                settings.refuse_others()


def _settings(written: WrittenRules) -> list[Settings]:
    return [Settings(each, [*RULES, *DERIVED, *FOLLOWERS]) for each in listed(written)]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(f"survive.{place}: {error}") from None
