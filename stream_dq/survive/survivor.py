"""Builds a cluster's golden record. The result depends on nothing but the arguments."""

from collections.abc import Mapping, Sequence
from itertools import compress

from msgspec import msgpack
from xxhash import xxh3_128_digest

from stream_dq.events import ValueOrigin
from stream_dq.records import StoredRecord, listed, readable
from stream_dq.spec.model import Spec
from stream_dq.survive.contest import BY_VALUE, ONLY_VALUE
from stream_dq.survive.derived import GoldenSoFar
from stream_dq.survive.plan import SurvivalPlan
from stream_dq.survive.rules import places_of
from stream_dq.survive.several import fill_from_lists
from stream_dq.survive.swaps import NameColumns, name_columns
from stream_dq.survive.target import shown_of

STEWARD = "steward"
MAX_GOLDEN_LENGTH = 1_000_000
"""Twice a record's limit. At six bytes a character, it fits the 8 MiB of a managed Kafka."""

Golden = tuple[dict[str, str], dict[str, ValueOrigin]]


class Survivor:
    def __init__(self, spec: Spec) -> None:
        plan = SurvivalPlan(spec)
        self.columns = plan.columns
        """The golden record's columns: the spec's, then any new ones that rules make."""
        self.history_columns = frozenset(plan.history_columns)
        """Those that hold the sequence number, which like a cluster's id depends on history."""
        self._stored = spec.columns
        self._derived = plan.derived
        self._contests = plan.contests
        self._groups = plan.groups
        self._gatherings, self._repeats = plan.gatherings, plan.repeats
        self._deletions = plan.deletions
        self._followers = plan.followers
        self._lists_beside_plain = plan.lists_beside_plain
        self._lists = plan.lists
        self._names = list(name_columns(spec))
        self._has_several = any(each.several for each in spec.fields.values())
        self._always_finishes = bool(self._derived or self._has_several or self._followers)
        self._primary = spec.survive.primary
        self._places = places_of(self._primary if isinstance(self._primary, tuple) else ())
        self._unshown = plan.readable.unshown
        contested = {index for each in plan.contests for index in each.target.indexes}
        self._uncontested = [at for at in range(len(self._stored)) if at not in contested]

    def variant(self, member: StoredRecord) -> bytes:
        """Equal for records that the rules cannot tell apart, so that one can stand for all."""
        read = member.source, member.shown, hex(member.invalid), self._unshown(member), member.kind
        return xxh3_128_digest(msgpack.encode(read))

    def survive(
        self,
        members: Sequence[StoredRecord],
        master: StoredRecord,
        choices: Mapping[str, StoredRecord],
        sequence: int,
    ) -> Golden:
        """Each column's value and its origin. Columns without a value are left out.

        `members` are sorted by source and id; `choices` are the records that stewards chose,
        with the latest choice last. The first record of a variant may stand for the others, with
        their number in its `copies`, as long as the master and the chosen records are listed.
        """
        primary = self._find_primary(members, master) if self._primary else None
        is_alone = len(members) == 1 == members[0].copies
        if is_alone:
            only = members[0]
            values = dict(compress(zip(self._stored, only.shown), only.shown))  # noqa: B905
            origins = dict.fromkeys(values, ValueOrigin(only.source, only.id, ONLY_VALUE))
        else:
            for names in self._names:
                if names.may_be_crossed(members):
                    trusted = self._trusted(names, members, master, primary, choices)
                    members = names.put_right(members, trusted)
            values, origins = self._decide(members, master, primary)
        if choices or self._always_finishes or (self._repeats and not is_alone):
            golden = GoldenSoFar(members, master, sequence, values, origins)
            values, origins = self._finish(golden, primary, choices)
        if len("".join(values.values())) > MAX_GOLDEN_LENGTH:
            _cut_to_fit(values, origins)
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
                winner, rule = contest.decide(
                    members, contest.target.values(members), master, primary
                )
                if rule.split()[0] not in BY_VALUE and names.is_full(winner):
                    return winner
        return None

    def _decide(
        self, members: Sequence[StoredRecord], master: StoredRecord, primary: StoredRecord | None
    ) -> Golden:
        """It starts from the first record, which is right wherever all records agree."""
        first, rows = members[0], list(map(shown_of, members))
        cells = list(first.shown)
        origins = [ValueOrigin(first.source, first.id, ONLY_VALUE)] * len(cells)
        for contest in self._contests:
            offered = list(map(contest.target.value, rows))
            if offered.count(offered[0]) < len(offered):
                winner, rule = contest.decide(members, offered, master, primary)
                origin = ValueOrigin(winner.source, winner.id, rule)
                for index in contest.target.indexes:
                    cells[index], origins[index] = winner.shown[index], origin
        for index in self._uncontested:
            cells[index] = ""
        columns = list(compress(self._stored, cells))
        values = dict(zip(columns, filter(None, cells)))  # noqa: B905
        return values, dict(zip(columns, compress(origins, cells)))  # noqa: B905

    def _find_primary(
        self, members: Sequence[StoredRecord], master: StoredRecord
    ) -> StoredRecord | None:
        if self._primary == "master":
            return master
        listed = [member for member in (master, *members) if member.source in self._places]
        return min(listed, key=lambda member: self._places[member.source], default=None)

    def _finish(
        self, golden: GoldenSoFar, primary: StoredRecord | None, choices: Mapping[str, StoredRecord]
    ) -> Golden:
        """Apply stewards' choices and then derive, so that a copy follows a choice."""
        values, origins = golden.values, golden.origins
        live = golden
        if self._deletions.indexes:
            live = golden._replace(members=self._deletions.live(golden.members))
        for gathering in self._gatherings:
            for column, value, origin in gathering.gather(live.members):
                values[column], origins[column] = value, origin
        for slots in self._lists_beside_plain:
            fill_from_lists(slots, live)
        chosen = self._chosen(choices) if choices else {}
        for column, member in chosen.items():
            golden.put(column, member.shown[self._stored.index(column)], member, STEWARD)
        if len(golden.members) > 1 or golden.members[0].copies > 1:
            for repeats in self._repeats:
                repeats.mend(live, primary, chosen)
        for column, follow in self._followers:
            if column not in chosen:
                follow(golden, primary)
        if self._has_several:
            for column, value in values.items():
                values[column] = listed(value) if column in self._lists else readable(value)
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


def _cut_to_fit(values: dict[str, str], origins: dict[str, ValueOrigin]) -> None:
    """Cut the longest values, and no more than is needed."""
    share = _longest_kept(sorted(map(len, values.values())))
    for column, value in values.items():
        if len(value) > share:
            origin = origins[column]
            rule = f"{origin.rule} (first {share} of {len(value)} characters)"
            values[column] = value[:share]
            origins[column] = ValueOrigin(origin.source, origin.id, rule)


def _longest_kept(lengths: list[int]) -> int:
    """Short values stay whole, and the others share the room that is left. `lengths` ascend."""
    room, waiting = MAX_GOLDEN_LENGTH, len(lengths)
    for length in lengths:
        if length * waiting > room:
            break
        room -= length
        waiting -= 1
    return room // waiting
