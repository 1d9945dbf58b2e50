"""The tables of households and relations."""

from collections.abc import Iterator

from stream_dq.engine.relating.ties import Ties
from stream_dq.files.schema import Column, Row
from stream_dq.runs.results import Page, Result

_RELATION_KEY = ("left_cluster_id", "right_cluster_id", "relation")


def _ties(page: Page) -> dict[str, Ties]:
    return page.tx.ties.read([cluster.id for cluster in page.clusters])


def _household_rows(page: Page) -> Iterator[Row]:
    for id, ties in page.once(_ties).items():
        if ties.household:
            yield id, ties.household.id


def _relation_rows(page: Page) -> Iterator[Row]:
    for id, ties in page.once(_ties).items():
        for relation in ties.relations:
            yield id, relation.right_id, relation.name, relation.evidence


RELATION_RESULTS = [
    Result(
        "households",
        [Column("cluster_id"), Column("household_id")],
        of_page=_household_rows,
        key=("cluster_id",),
        when=lambda spec: spec.households,
    ),
    Result(
        "relations",
        [*map(Column, _RELATION_KEY), Column("evidence")],
        of_page=_relation_rows,
        key=_RELATION_KEY,
        when=lambda spec: spec.has_relations,
    ),
]
