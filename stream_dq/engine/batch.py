"""Decides one batch: from arrivals and the stored state to a draft of writes and events."""

from collections.abc import Sequence

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.reference.lookups import update_lookups
from stream_dq.engine.stages.blocks import update_blocks
from stream_dq.engine.stages.entries import update_entries
from stream_dq.engine.stages.linking import score_links, update_links
from stream_dq.engine.stages.neighbourhood import Neighbourhood
from stream_dq.engine.stages.placement import place_records
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.engine.stages.results import NewIds, Results
from stream_dq.engine.stewardship.reviews import update_reviews
from stream_dq.engine.stopwatch import Stopwatch


def decide_batch(
    plan: Plan,
    tx: Transaction,
    arrivals: Sequence[PreparedRecord],
    position: int,
    new_ids: NewIds,
    stopwatch: Stopwatch,
) -> None:
    around = Neighbourhood(plan, tx)
    placement = place_records(plan, tx, around, update_entries(tx, arrivals))
    stopwatch.lap("place")

    support = {} if plan.lookup else update_blocks(plan, tx, placement.born, placement.dead)
    stopwatch.lap("block")

    links = score_links(plan, tx, support)
    stopwatch.lap("score")

    update_links(tx, around, links)
    grouping = around.recluster()
    stopwatch.lap("cluster")

    results = Results(plan, tx, around, placement, position)
    results.write(grouping.groups(), new_ids)
    update_reviews(plan, tx, around, grouping, results.crossing)
    stopwatch.lap("survive")

    if plan.lookup:
        update_lookups(plan, plan.lookup, tx, placement)
        stopwatch.lap("look up")
