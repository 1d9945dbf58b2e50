"""Decides one batch: from arrivals and the stored state to a draft of writes and events."""

from collections.abc import Sequence

from stream_dq.engine.arrivals import Arrival
from stream_dq.engine.blocks import update_blocks
from stream_dq.engine.draft import Draft
from stream_dq.engine.entries import update_entries
from stream_dq.engine.linking import score_links, update_links
from stream_dq.engine.lookups import update_lookups
from stream_dq.engine.neighbourhood import Neighbourhood
from stream_dq.engine.placement import place_records
from stream_dq.engine.plan import Plan
from stream_dq.engine.results import NewIds, Results
from stream_dq.engine.reviews import update_reviews
from stream_dq.engine.stopwatch import Stopwatch


def decide_batch(
    plan: Plan,
    draft: Draft,
    arrivals: Sequence[Arrival],
    position: int,
    new_ids: NewIds,
    stopwatch: Stopwatch,
) -> None:
    around = Neighbourhood(plan, draft)
    placement = place_records(plan, draft, around, update_entries(draft, arrivals))
    stopwatch.lap("place")

    support = {} if plan.lookup else update_blocks(plan, draft, placement.born, placement.dead)
    stopwatch.lap("block")

    links = score_links(plan, draft, support)
    stopwatch.lap("score")

    update_links(draft, around, links)
    grouping = around.recluster()
    stopwatch.lap("cluster")

    results = Results(plan, draft, around, placement, position)
    results.write(grouping.groups(), new_ids)
    update_reviews(plan, draft, around, grouping, results.crossing)
    stopwatch.lap("survive")

    if plan.lookup:
        update_lookups(plan, plan.lookup, draft, placement)
        stopwatch.lap("look up")
