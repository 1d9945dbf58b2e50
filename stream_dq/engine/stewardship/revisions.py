"""Refuses a decision about a cluster that is no longer as it was seen, and says what happened."""

from collections.abc import Mapping

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.answers import records_digest
from stream_dq.engine.queries.finding import find_cluster
from stream_dq.engine.queries.history import full_history, records_by_hash
from stream_dq.engine.stewardship.refusals import BlockedError, in_words
from stream_dq.engine.views import HistoryEntry
from stream_dq.records import Ref

MOST_TOLD = 3
"""Of the changes since, the latest. More would bury the message."""
_MIGRATIONS = {
    "rebuilt": "when the state was rebuilt, as it is for a new model or spec",
    "recovered": "when the state was recovered",
}


def check_revisions(tx: Transaction, revisions: Mapping[str, str]) -> None:
    for named, revision in revisions.items():
        cluster_id = named.lower()
        version, _, digest = revision.rpartition("-")
        lead = f"cluster {cluster_id} has changed since you saw it"
        cluster = find_cluster(tx, cluster_id)
        if cluster is None:
            raise BlockedError(f"{lead}: all of its records were deleted.")
        if records_digest(cluster) == digest:
            continue
        story = _Story(tx)
        if cluster.id != cluster_id:
            story.tell_merge(cluster_id, cluster)
        elif version.isdecimal() and len(version) < 20:
            story.tell_changes_since(int(version), cluster)
        happened = "; ".join(story.sentences) or "its records are not those of that revision"
        raise BlockedError(f"{lead}: {happened}.", story.decision_ids, story.records)


class _Story:
    """What happened to a cluster, with the decisions and records that it names."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.sentences: list[str] = []
        self.decision_ids: list[int] = []
        self.records: list[Ref] = []

    def tell_merge(self, retired_id: str, successor: StoredCluster) -> None:
        sentence = f"it became part of {successor.id}"
        for entry in reversed(full_history(self._tx, successor)):
            if retired_id in entry.cluster_ids or entry.kind in _MIGRATIONS:
                sentence += f", {self._cause(entry)}"
                break
        self.sentences.append(sentence)

    def tell_changes_since(self, version: int, cluster: StoredCluster) -> None:
        """Each version has one entry in the history."""
        count = min(cluster.version - version, MOST_TOLD)
        entries = full_history(self._tx, cluster)[-count:] if count > 0 else []
        for entry in entries:
            self.sentences.append(_change(entry) + self._cause(entry))
        if edited := records_by_hash([cluster]).get(cluster.last_edit):
            self.sentences.append(f"{self._named(edited)} was updated")

    def _cause(self, entry: HistoryEntry) -> str:
        if entry.decision_id and (decision := self._tx.decisions.get(entry.decision_id)):
            self.decision_ids.append(entry.decision_id)
            if entry.is_undo:
                return f"when {decision.undone_by} undid {in_words(decision)}"
            return f"through {in_words(decision)}"
        if entry.kind in _MIGRATIONS:
            return _MIGRATIONS[entry.kind]
        if entry.record:
            further = f" and {entry.record_count - 1:,} more" if entry.record_count > 1 else ""
            return f"when {self._named(entry.record)}{further} arrived or changed"
        if entry.record_count:
            return "through a record that was deleted, or is now elsewhere"
        return "through a change to a record of another cluster"

    def _named(self, record: Ref) -> str:
        self.records.append(record)
        return f"the record {record.source}:{record.id}"


def _change(entry: HistoryEntry) -> str:
    others = " and ".join(entry.cluster_ids)
    changes = {
        "merged_with": f"it was merged with {others}, ",
        "split_into": f"some of its records went to {others}, ",
        "split_from": f"it was split from {others}, ",
    }
    return changes.get(entry.kind, "it changed ")
