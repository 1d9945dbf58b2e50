"""Builds a cluster's golden record. The result depends on nothing but the arguments."""

from collections.abc import Mapping, Sequence

from stream_dq.events import ValueOrigin
from stream_dq.records import Member
from stream_dq.spec.model import Spec
from stream_dq.survive.contest import ONLY_VALUE, Contest, decide_usual
from stream_dq.survive.derived import Progress
from stream_dq.survive.plan import Plan
from stream_dq.survive.rules import places_of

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
        self._groups = {
            c: each.target.columns for each in plan.contests for c in each.target.columns
        }
        self._primary = spec.survive.primary
        self._places = places_of(self._primary if isinstance(self._primary, tuple) else ())
        by_index = {index: each for each in plan.contests for index in each.target.indexes}
        self._layout = [
            (column, 1 << index, contest, self._has_shortcut(contest))
            for index, column in enumerate(spec.columns)
            for contest in [by_index.get(index)]
        ]

    def survive(
        self,
        members: Sequence[Member],
        master: Member,
        choices: Mapping[str, Member],
        sequence: int,
    ) -> Golden:
        """Each column's value and its origin. Columns without a value are left out.

        `members` are sorted by source and id; `choices` are the records that stewards chose.
        """
        if len(members) == 1:
            only = members[0]
            values = {c: value for c, value in zip(self._stored, only.shown) if value}  # noqa: B905
            origins = dict.fromkeys(values, ValueOrigin(only.source, only.id, ONLY_VALUE))
        else:
            values, origins = self._decide(members, master)
        if not choices and not self._derived:
            return values, origins
        return self._finish(Progress(members, master, sequence, values, origins), choices)

    def group_of(self, column: str) -> tuple[str, ...]:
        """The columns that a steward's choice of `column` takes from the chosen record."""
        return self._groups.get(column, (column,))

    def _has_shortcut(self, contest: Contest | None) -> bool:
        alone = contest is not None and len(contest.target.columns) == 1
        return bool(contest and alone and contest.is_usual and not self._primary)

    def _decide(self, members: Sequence[Member], master: Member) -> Golden:
        values: dict[str, str] = {}
        origins: dict[str, ValueOrigin] = {}
        size, invalid, rows = len(members), 0, []
        for member in members:
            invalid |= member.invalid
            rows.append(member.shown)
        primary = self._find_primary(members, master) if self._primary else None
        agreed = ValueOrigin(members[0].source, members[0].id, ONLY_VALUE)
        decided: dict[Contest, tuple[Member, str]] = {}
        for (column, bit, contest, shortcut), offered in zip(self._layout, zip(*rows)):  # noqa: B905
            if contest is None:
                continue
            value = offered[0]
            if offered.count(value) == size and contest.target.mask == bit:
                if value:
                    values[column], origins[column] = value, agreed
                continue
            if shortcut and size <= _FEW and not invalid & bit:
                value, rule = decide_usual(offered)
                winner = members[offered.index(value)]
            else:
                if contest not in decided:
                    decided[contest] = contest.decide(members, master, primary)
                winner, rule = decided[contest]
                value = winner.shown[bit.bit_length() - 1]
            if value:
                values[column], origins[column] = value, ValueOrigin(winner.source, winner.id, rule)
        return values, origins

    def _find_primary(self, members: Sequence[Member], master: Member) -> Member | None:
        if self._primary == "master":
            return master
        listed = [member for member in (master, *members) if member.source in self._places]
        return min(listed, key=lambda member: self._places[member.source], default=None)

    def _finish(self, golden: Progress, choices: Mapping[str, Member]) -> Golden:
        """Apply stewards' choices and then derive, so that a copy follows a choice."""
        values, origins = golden.values, golden.origins
        chosen = self._chosen(choices) if choices else {}
        for column, member in chosen.items():
            values[column] = member.shown[self._stored.index(column)]
            origins[column] = ValueOrigin(member.source, member.id, STEWARD)
            if not values[column]:
                del values[column], origins[column]
        for column, derive in self._derived.items():
            if column in chosen:
                continue
            if made := derive(golden):
                values[column], origins[column] = made
            elif column in values:
                del values[column], origins[column]
        present = [column for column in self.columns if column in values]
        return {c: values[c] for c in present}, {c: origins[c] for c in present}

    def _chosen(self, choices: Mapping[str, Member]) -> dict[str, Member]:
        """A choice brings its whole group, and waits while its record has nothing to give."""
        chosen: dict[str, Member] = {}
        for column in self._stored:
            if (member := choices.get(column)) is not None:
                group = self.group_of(column)
                if any(member.shown[self._stored.index(each)] for each in group):
                    chosen = dict.fromkeys(group, member) | chosen | {column: member}
        return chosen
