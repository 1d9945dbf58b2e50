"""What goes out: the events that subscribers read."""

from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from stream_dq.records import Kind, Problem, Ref, record_key

SCHEMA_VERSION = 1

Event = tuple[str, bytes | None, bytes | None]
"""An encoded event: its topic (without the spec's prefix), key and value. No value: a tombstone."""

encode = msgspec.json.Encoder().encode


class Duplicate(Struct, gc=False):
    """A further reference record that a data record matches."""

    source: str
    id: str
    weight: float


class MatchEvent(Struct, gc=False):
    """A record joined others."""

    source: str
    id: str
    cluster_id: str
    partner: Ref
    pass_name: str = field(name="pass")
    weight: float
    weights: dict[str, float]
    duplicates: list[Duplicate] | UnsetType = UNSET
    schema_version: int = SCHEMA_VERSION


class ResidualEvent(Struct, gc=False):
    """A record stands alone, for now."""

    source: str
    id: str
    cluster_id: str
    schema_version: int = SCHEMA_VERSION


class ClericalEvent(Struct, gc=False):
    """A pair needs review ("open"), or no longer does ("closed")."""

    left: Ref
    right: Ref
    status: Literal["open", "closed"]
    reason: str
    pass_name: str = field(name="pass")
    weight: float
    weights: dict[str, float]
    schema_version: int = SCHEMA_VERSION


class ValueOrigin(Struct, frozen=True, gc=False):
    """The record that gave a golden value, and the rule that chose it."""

    source: str
    id: str
    rule: str


class GoldenEvent(Struct, gc=False):
    """A cluster's golden record. Columns without a value are left out."""

    cluster_id: str
    version: int
    size: int
    values: dict[str, str]
    origins: dict[str, ValueOrigin]
    schema_version: int = SCHEMA_VERSION
    cluster_kind: Kind = ""
    invalid_columns: list[str] | UnsetType = UNSET
    """Those whose values are invalid, if any are."""


class MembershipEvent(Struct, gc=False):
    """The cluster that a record is in now."""

    source: str
    id: str
    cluster_id: str
    schema_version: int = SCHEMA_VERSION


class QualityEvent(Struct, gc=False):
    """All the problems that a record has now."""

    source: str
    id: str
    problems: list[Problem]
    schema_version: int = SCHEMA_VERSION


class HouseholdEvent(Struct, gc=False):
    """The household that a person's cluster is in now."""

    cluster_id: str
    household_id: str
    schema_version: int = SCHEMA_VERSION


class RelationEvent(Struct, gc=False):
    """A record of the left cluster holds the id of a record of the right one."""

    left_cluster_id: str
    right_cluster_id: str
    relation: str
    evidence: str
    schema_version: int = SCHEMA_VERSION


class GoldenColumn(Struct, frozen=True, gc=False):
    """A name in golden records' `values`, and what its text stands for when it is valid."""

    name: str
    type: Literal["text", "integer", "decimal", "boolean", "date", "list"]
    opt_out: bool | None = None
    """For a boolean: which value words such as "STOP" mean, if any."""


class TablesEvent(Struct, gc=False):
    """The topics that a sink keeps as tables under the present spec, and the golden columns."""

    tables: list[str]
    golden_columns: list[GoldenColumn]
    schema_version: int = SCHEMA_VERSION


class ChangeEvent(Struct, gc=False):
    """A cluster was merged into another, or split into several.

    A merge with `previous_id` says that a retired id, which led there, now leads elsewhere. A merge
    into "" says that an id which had returned has lost all its records, and leads nowhere.
    """

    kind: Literal["merge", "split"]
    old_ids: list[str]
    new_ids: list[str]
    previous_id: str | UnsetType = UNSET
    schema_version: int = SCHEMA_VERSION


DecisionKind = Literal["merge", "keep_apart", "take_out", "dissolve", "accept", "reject", "choose"]


class DecisionEvent(Struct, gc=False):
    """A steward's decision. One that was undone says by whom and when."""

    decision_id: int
    kind: DecisionKind
    records: list[Ref]
    who: str
    when: str
    note: str = ""
    column: str = ""
    undone_by: str = ""
    undone_when: str = ""
    schema_version: int = SCHEMA_VERSION
    companions: list[Ref] = []
    """The other records that it binds: for "accept" those of the two clusters, and for a "reject"
    that splits a cluster those of its two sides."""
    question: str = ""
    surroundings: float = 0.0
    """Only decisions that 0.2.0 stored have these two. They are kept, and nothing reads them."""
    evidence: float | UnsetType = UNSET
    """If it clears a watch list's hit: the hit's weight then, without the prior. Should that grow,
    the hit opens again."""
    left_companions: int | UnsetType = UNSET
    """If a "reject" has companions: how many, from the first, are on its first record's side."""

    @property
    def bound(self) -> list[Ref]:
        return [*self.records, *self.companions]

    def binding(self, bound: list[Ref]) -> "DecisionEvent":
        """The same decision, with these in the places of the records that it binds."""
        count = len(self.records)
        return msgspec.structs.replace(self, records=bound[:count], companions=bound[count:])


class RejectEvent(Struct, gc=False):
    """Input that was not accepted. Its key, value and headers' values are in base64."""

    reason: str
    origin: str
    partition: int | None
    offset: int
    key: bytes | None
    value: bytes | None
    truncated: bool = False
    schema_version: int = SCHEMA_VERSION
    headers: list[tuple[str, bytes | None]] = []

    def without_input(self) -> "RejectEvent":
        """As the state keeps it."""
        return msgspec.structs.replace(self, key=None, value=None, headers=[])


class ChangelogEvent(Struct, gc=False):
    """A record as it was last accepted. A deleted one has no field but its version.

    Under a key that starts with ":" there is instead a `row` of the state's own, such as an offset.
    """

    fields: dict[str, str]
    deleted: bool = False
    row: bytes | UnsetType = UNSET
    schema_version: int = SCHEMA_VERSION


EVENT_TYPES: dict[str, type[Struct]] = {
    "matches": MatchEvent,
    "clerical": ClericalEvent,
    "residuals": ResidualEvent,
    "golden": GoldenEvent,
    "membership": MembershipEvent,
    "quality": QualityEvent,
    "households": HouseholdEvent,
    "relations": RelationEvent,
    "tables": TablesEvent,
    "changes": ChangeEvent,
    "decisions": DecisionEvent,
    "rejects": RejectEvent,
    "changelog": ChangelogEvent,
}


def pair_key(left: Ref, right: Ref) -> bytes:
    """A JSON array of the two records' keys."""
    return encode([record_key(each.source, each.id).decode() for each in (left, right)])


def relation_key(left_cluster_id: str, right_cluster_id: str, relation: str) -> bytes:
    """A JSON array of the three."""
    return encode([left_cluster_id, right_cluster_id, relation])


def event_id(position: int, index: int) -> str:
    """Unique within a state, and in commit order when sorted as text."""
    return f"{position:016d}-{index:08d}"
