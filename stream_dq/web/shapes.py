"""What the HTTP API takes and gives, beyond the engine's own views."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from stream_dq.engine import views
from stream_dq.engine.queries.related import MOST_REFERRERS, MOST_STEPS, REFERRERS, STEPS
from stream_dq.events import DecisionEvent, DecisionKind
from stream_dq.records import Ref

Limit = Annotated[int, Meta(ge=1, le=1000)]
PageNumber = Annotated[int, Meta(ge=1)]
Cursor = Annotated[str, Meta(max_length=200, description="The last page's next_cursor.")]
Who = Annotated[str, Meta(description="By default, the token's name.")]
DecisionId = Annotated[int, Meta(ge=1, lt=10**10)]
Warnings = Annotated[list[str], Meta(description="Of unknown fields, and of an unlisted source.")]
Fields = dict[str, Any]


class Strict(Struct, forbid_unknown_fields=True):
    """A misspelt name is an error, not a default."""


class RecordQuery(Strict):
    source: str
    id: str


class DeleteQuery(RecordQuery):
    version: Annotated[str, Meta(description="Upserts older than this stay ignored.")] = ""


class ClusterQuery(Strict):
    cluster_id: str
    cursor: Cursor = ""
    limit: Limit = 100


class HouseholdQuery(Strict):
    household_id: str


class RelatedQuery(Strict):
    cluster_id: str
    limit: Annotated[
        int, Meta(ge=1, le=MOST_REFERRERS, description="Of the clusters that refer to this one.")
    ] = REFERRERS


class PathQuery(Strict):
    cluster_id: str
    other_id: str
    max_steps: Annotated[int, Meta(ge=1, le=MOST_STEPS)] = STEPS


class PairQuery(Strict):
    left_source: str
    left_id: str
    right_source: str
    right_id: str

    @property
    def refs(self) -> tuple[Ref, Ref]:
        return Ref(self.left_source, self.left_id), Ref(self.right_source, self.right_id)


class PageQuery(Strict):
    cursor: Cursor = ""
    limit: Limit = 100


class ReviewQuery(PageQuery):
    source: Annotated[str, Meta(description="Only items with a record of this source.")] = ""
    kind: Literal["", views.ReviewKind] = ""
    who: Annotated[str, Meta(max_length=200, description="The steward to hold them for.")] = ""


class DecisionQuery(Strict):
    decision_id: DecisionId


class UndoRequest(Strict):
    who: Who = ""


class SearchQuery(Strict):
    source: Annotated[str, Meta(description="Whose column names the fields have.")] = ""
    limit: Limit = 20


class CheckQuery(SearchQuery):
    limit: Limit = 10


class DecisionRequest(Strict):
    kind: DecisionKind
    records: list[Ref]
    who: Who = ""
    note: str = ""
    column: Annotated[str, Meta(description='For "choose".')] = ""
    whole_clusters: Annotated[
        bool, Meta(description='For "merge": also bind the records that are with these now.')
    ] = False
    revisions: Annotated[
        dict[str, str], Meta(description="By cluster id, the revisions that must still hold.")
    ] = {}


class ForgetRequest(Strict):
    record: Ref | None = None
    whole_cluster: Annotated[bool, Meta(description="Also the records that are with it.")] = False
    cluster_id: Annotated[str, Meta(description="In place of a record.")] = ""
    dry_run: bool = False


class ClusterPage(views.Cluster, frozen=True):
    """A cluster with one page of its records, and the links that lead to those."""

    next_cursor: str


class Upserted(ClusterPage, frozen=True, omit_defaults=True):
    """The cluster of a record that was just written."""

    warnings: Warnings = field(default_factory=list)


class Deletion(Struct, omit_defaults=True):
    deleted: bool
    cluster: ClusterPage | None
    """What remains of the record's cluster."""
    warnings: Warnings = []


class Matches(Struct, omit_defaults=True):
    items: list[views.Match]
    more: Annotated[bool, Meta(description="There are more matches than the limit.")] = False
    warnings: Warnings = []


class Checked(views.Check, frozen=True, omit_defaults=True):
    """What a record that is not stored would become, and who it may be."""

    warnings: Warnings = field(default_factory=list)


class ReviewPage(Struct):
    items: list[views.Review]
    next_cursor: str


class DecisionPage(Struct):
    items: list[DecisionEvent]
    next_cursor: str


class Problem(Struct):
    error: str
