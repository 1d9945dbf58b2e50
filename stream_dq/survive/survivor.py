"""Builds a cluster's golden record. The result depends on nothing but the arguments."""

from collections.abc import Mapping, Sequence
from functools import partial

from stream_dq.events import ValueOrigin
from stream_dq.records import StoredRecord, readable
from stream_dq.spec.model import Spec
from stream_dq.survive.contest import BY_VALUE, ONLY_VALUE, decide_usual
from stream_dq.survive.derived import Progress
from stream_dq.survive.lists import fill_from_lists
from stream_dq.survive.plan import Plan
from stream_dq.survive.rules import places_of
from stream_dq.survive.settings import Settings
from stream_dq.survive.size import cut_to_fit
from stream_dq.survive.swaps import NameColumns, name_columns

STEWARD = "steward"
_FEW = 16
"""`decide_usual` is quadratic, so it serves clusters up to this size."""

Golden = tuple[dict[str, str], dict[str, ValueOrigin]]


class Survivor:
    def __init__(self, spec: Spec) -> None:
        plan = Plan(spec)
        self.columns = plan.columns
        """The golden record's columns: the spec's, then any new ones that rules make."""
        self.history_columns = frozenset(plan.history_columns)
        """Those that hold the sequence number, which like a cluster's id depends on history."""
        self._stored = spec.columns
        self._derived = plan.derived
        self._contests = plan.contests
        self._groups = plan.groups
        self._gatherings, self._repeats = plan.gatherings, plan.repeats
        self._lists_beside_plain = plan.lists_beside_plain
        self._names = list(name_columns(spec))
        self._has_several = any(each.several for each in spec.fields.values())
        self._primary = spec.survive.primary
        self._places = places_of(self._primary if isinstance(self._primary, tuple) else ())
        self._layout = [
            (contest, target.blank, target.indexes[0], target.columns[0], bool(target.columns[1:]))
            for contest in plan.contests
            for target in [contest.target]
        ]

    def survive(
        self,
        members: Sequence[StoredRecord],
        master: StoredRecord,
        choices: Mapping[str, StoredRecord],
        sequence: int,
    ) -> Golden:
        """Each column's value and its origin. Columns without a value are left out.

        `members` are sorted by source and id; `choices` are the records that stewards chose,
        with the latest choice last.
        """
        primary = self._find_primary(members, master) if self._primary else None
        if len(members) == 1:
            only = members[0]
            values = {c: value for c, value in zip(self._stored, only.shown) if value}  # noqa: B905
            origins = dict.fromkeys(values, ValueOrigin(only.source, only.id, ONLY_VALUE))
        else:
            for names in self._names:
                trusted = partial(self._trusted, names, members, master, primary, choices)
                members = names.put_right(members, trusted)
            values, origins = self._decide(members, master, primary)
        if choices or self._derived or self._has_several or (self._repeats and members[1:]):
            golden = Progress(members, master, sequence, values, origins)
            values, origins = self._finish(golden, primary, choices)
        cut_to_fit(values, origins)
        return values, origins

    def group_of(self, column: str) -> tuple[str, ...]:
        """The columns that a steward's choice of `column` takes from the chosen record."""
        return self._groups.get(column, (column,))

    def _trusted(
        self,
        names: NameColumns,
        members: Sequence[StoredRecord],
        master: StoredRecord,
        primary: StoredRecord | None,
        choices: Mapping[str, StoredRecord],
    ) -> StoredRecord | None:
        """The record that a steward or a rule prefers for the name. Its order of names holds."""
        for column, member in reversed(self._chosen(choices).items()):
            if column in names.columns:
                return member
        for contest in self._contests:
            if not set(names.columns).isdisjoint(contest.target.columns):
                winner, rule = contest.decide(members, master, primary)
                if rule.split()[0] not in BY_VALUE and names.is_full(winner):
                    return winner
        return None

    def _decide(
        self, members: Sequence[StoredRecord], master: StoredRecord, primary: StoredRecord | None
    ) -> Golden:
        """What each contest would decide, with shortcuts for the commonest cases."""
        values: dict[str, str] = {}
        origins: dict[str, ValueOrigin] = {}
        invalid, rows = 0, []
        for member in members:
            invalid |= member.invalid
            rows.append(member.shown)
        columns = list(zip(*rows))  # noqa: B905
        leaders: dict[Settings, list[int]] = {}
        for contest, blank, index, column, is_group in self._layout:
            offered = tuple(map(contest.target.value, rows)) if is_group else columns[index]
            distinct = set(offered)
            if blank in distinct and not contest.counts_blanks:
                distinct.remove(blank)
                if not distinct:
                    continue
            winner = None
            if len(distinct) == 1:
                winner, rule = members[offered.index(distinct.pop())], ONLY_VALUE
            elif primary or invalid & contest.target.mask or contest.counts_blanks:
                pass
            elif contest.ranking:
                written, ranking = contest.ranking
                if written not in leaders:
                    leaders[written] = ranking.leaders(members)
                for at in leaders[written]:
                    if offered[at] != blank:
                        winner, rule = members[at], written.name
                        break
            elif contest.is_usual and not is_group and len(rows) <= _FEW:
                value, rule = decide_usual(offered)
                winner = members[offered.index(value)]
            if winner is None:
                winner, rule = contest.decide(members, master, primary)
            origin, shown = ValueOrigin(winner.source, winner.id, rule), winner.shown
            if is_group:
                for column, index in zip(contest.target.columns, contest.target.indexes):  # noqa: B905
                    if value := shown[index]:
                        values[column], origins[column] = value, origin
            elif value := shown[index]:
                values[column], origins[column] = value, origin
        return values, origins

    def _find_primary(
        self, members: Sequence[StoredRecord], master: StoredRecord
    ) -> StoredRecord | None:
        if self._primary == "master":
            return master
        listed = [member for member in (master, *members) if member.source in self._places]
        return min(listed, key=lambda member: self._places[member.source], default=None)

    def _finish(
        self, golden: Progress, primary: StoredRecord | None, choices: Mapping[str, StoredRecord]
    ) -> Golden:
        """Apply stewards' choices and then derive, so that a copy follows a choice."""
        values, origins = golden.values, golden.origins
        for gathering in self._gatherings:
            for column, value, origin in gathering.gather(golden.members):
                values[column], origins[column] = value, origin
        for slots in self._lists_beside_plain:
            fill_from_lists(slots, golden)
        chosen = self._chosen(choices) if choices else {}
        for column, member in chosen.items():
            golden.put(column, member.shown[self._stored.index(column)], member, STEWARD)
        for repeats in self._repeats if golden.members[1:] else ():
            repeats.mend(golden, primary, chosen)
        if self._has_several:
            values.update({column: readable(value) for column, value in values.items()})
        for column, derive in self._derived.items():
            if column in chosen:
                continue
            if made := derive(golden):
                values[column], origins[column] = made
            elif column in values:
                del values[column], origins[column]
        present = [column for column in self.columns if column in values]
        return {c: values[c] for c in present}, {c: origins[c] for c in present}

    def _chosen(self, choices: Mapping[str, StoredRecord]) -> dict[str, StoredRecord]:
        """A choice brings its whole group, and waits while its record has nothing to give."""
        chosen: dict[str, StoredRecord] = {}
        for column, member in choices.items():
            group = self.group_of(column)
            places = [self._stored.index(each) for each in group if each in self._stored]
            if any(member.shown[place] for place in places):
                chosen = {c: m for c, m in chosen.items() if c not in group}
                chosen |= dict.fromkeys(group, member)
        return chosen
