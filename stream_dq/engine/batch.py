"""Decides one batch: from prepared records and the stored state to writes and events.

Each stage reads and writes through the transaction, and hands a value to the next.
"""

from collections.abc import Sequence

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.reference.pipeline import look_up_batch
from stream_dq.engine.relating.update import relate
from stream_dq.engine.stages.blocks import update_blocks
from stream_dq.engine.stages.changelog import log_changes
from stream_dq.engine.stages.clustering import recluster
from stream_dq.engine.stages.common import update_common_values
from stream_dq.engine.stages.entries import update_entries
from stream_dq.engine.stages.erased import without_erased
from stream_dq.engine.stages.linking import score_links
from stream_dq.engine.stages.mentions import NoteIndex, keep_mentions
from stream_dq.engine.stages.naming import NewIds
from stream_dq.engine.stages.outcomes import tell_outcomes
from stream_dq.engine.stages.placement import place_records
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.engine.stages.results import write_clusters
from stream_dq.engine.stewardship.reviews import update_reviews
from stream_dq.engine.stopwatch import Stopwatch


def decide_batch(
    plan: Plan,
    tx: Transaction,
    records: Sequence[PreparedRecord],
    new_ids: NewIds,
    notes: NoteIndex,
    stopwatch: Stopwatch,
) -> None:
    moves = update_entries(plan, tx, without_erased(plan, tx, records))
    keep_mentions(plan, tx, moves, notes)
    placement = place_records(plan, tx, moves)
    log_changes(plan, tx, moves, placement)
    stopwatch.lap("place")

    if plan.lookup:
        look_up_batch(plan, plan.lookup, tx, placement, new_ids, stopwatch)
        relate(plan.ties, tx, new_ids, stopwatch)
        return

    support = update_blocks(plan, tx, placement.born, placement.dead)
    rescored = update_common_values(plan, tx, placement)
    stopwatch.lap("block")

    links = score_links(plan, tx, support, rescored)
    stopwatch.lap("score")

    clustering = recluster(plan, tx, placement, links, rescored)
    stopwatch.lap("cluster")

    written = write_clusters(plan, tx, placement, clustering, new_ids)
    tell_outcomes(plan, tx, written.news, clustering.graph)
    update_reviews(plan, tx, clustering, written.crossing)
    stopwatch.lap("survive")

    relate(plan.ties, tx, new_ids, stopwatch)
