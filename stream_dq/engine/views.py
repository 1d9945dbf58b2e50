"""What queries answer with. Weights are in bits: log2 odds that two records are one entity."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from stream_dq.engine.commit.rows import CommonValue
from stream_dq.events import ClericalEvent, ValueOrigin
from stream_dq.records import Kind, Problem, Ref

ReviewKind = Literal["clerical", "refused", "weak_link", "near_miss"]


class Record(Struct, frozen=True):
    """A stored record: its fields as received, and each column as standardized."""

    source: str
    id: str
    cluster_id: str
    fields: dict[str, str]
    """As received."""
    standardized: dict[str, str]
    """The display form of each of the spec's columns."""
    invalid: list[str]
    """The columns whose values failed validation."""
    problems: list[Problem] = []


class Link(Struct, frozen=True):
    """How two records compare."""

    left: Ref
    right: Ref
    pass_name: str = field(name="pass")
    weight: float
    weights: dict[str, float]
    verdict: str
    """"match", "clerical" or "none"."""


class HistoryEntry(Struct, frozen=True):
    """A change to a cluster's golden record."""

    when: datetime
    kind: str
    """created, changed, merged_with, split_from, split_into, rebuilt or recovered."""
    size: int
    cluster_ids: list[str]
    """The other clusters that had a part in it."""
    columns: list[str] = []
    """The golden columns whose values changed. A first version and a rebuild name none."""
    record: Ref | None = None
    """The record whose arrival or update caused it, if that is still in the cluster."""
    record_count: int = 0
    """How many records caused it together, named or not."""
    decision_id: int | None = None
    """The steward's decision that caused it, by being made or by being undone."""
    is_undo: bool = False


class Cluster(Struct, frozen=True):
    """The records of one entity, with their golden record in `values`."""

    cluster_id: str
    version: int
    """Of the golden record."""
    revision: str
    """A decision that names the revision that it saw is refused if the records have changed."""
    size: int
    values: dict[str, str]
    """The golden record."""
    origins: dict[str, ValueOrigin]
    master: Ref
    records: list[Record]
    links: list[Link]
    history: list[HistoryEntry]
    """The latest changes, oldest first."""
    cluster_kind: Kind
    """"person", "firm", or blank where the records do not say."""
    invalid_columns: list[str]
    """Those whose golden values are invalid."""


class Copy(Struct, frozen=True):
    """A place where something of a forgotten record may remain."""

    place: str
    holds: str
    until: str
    expires: datetime | None = None
    """The latest that it goes by itself, if that is known."""


class Erasure(Struct, frozen=True):
    """What `forget` removed, and what it could not."""

    records: list[Ref]
    """Those that were live."""
    removed_clusters: list[str]
    changed_clusters: list[str]
    """They keep other records."""
    decisions: list[int]
    """Those that lost a record's id, or text of their note."""
    copies: list[Copy]
    dry_run: bool


class Match(Struct, frozen=True):
    """A stored record that a searched one resembles."""

    source: str
    id: str
    cluster_id: str
    pass_name: str = field(name="pass")
    weight: float
    weights: dict[str, float]
    verdict: str


class Candidate(Struct, frozen=True):
    """A cluster that a checked record may belong to."""

    cluster_id: str
    values: dict[str, str]
    """Its golden record."""
    chance: float
    """From 0 to 1, as the weight gives it."""
    reason: str
    verdict: str
    """"match", "clerical", or "none" for a weak candidate."""
    record: Ref
    """Its record that is most like the checked one. The weights are that pair's."""
    weight: float
    weights: dict[str, float]


class Check(Struct, frozen=True):
    """What a record that is not stored would become, and who it may be."""

    values: dict[str, str]
    """The display form of each of the spec's columns that it fills."""
    problems: list[Problem]
    candidates: list[Candidate]
    """The likeliest first."""


class Explanation(Struct, frozen=True):
    """Why two records are in one cluster, or why they are not."""

    together: bool
    reason: str
    """One word for scripts, such as "linked", "low_weight" or "overflowed_key"."""
    summary: str
    pair: Link
    """The two records against each other, whether or not they are candidates."""
    chain: list[Link]
    """The links that lead from one to the other, if they are together."""
    shared_keys: list[str]
    records: list[Record]
    """The two records and those on the chain."""
    common_values: list[CommonValue] = []
    """Values of the two that so many entities hold that they were taken for blank."""


class Review(ClericalEvent, kw_only=True, gc=False):
    """Whether two clusters, or two parts of one, are one entity.

    `left` and `right` are the strongest pair of records between them.
    """

    kind: ReviewKind
    left_cluster: str
    right_cluster: str
    """The same as `left_cluster` for a weak link."""
    left_size: int
    right_size: int
    sources: list[str]
    value: float
    """How many pairs of records the answer is expected to put right."""
