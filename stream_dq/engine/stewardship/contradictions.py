"""No set of standing decisions may ask for two records to be both together and apart."""

from collections import Counter
from collections.abc import Mapping

from stream_dq.cluster.roles import APART, REST, TOGETHER
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import DecisionError
from stream_dq.records import Ref, Tag, record_key


def check_contradictions(tx: Transaction, new_tags: Mapping[Ref, Tag]) -> None:
    """Deleted records count, since they may return."""
    new = next(iter(new_tags.values()))
    seen: set[Ref] = set()
    for start in [list(new_tags)] if new.role == TOGETHER else [[ref] for ref in new_tags]:
        if seen.issuperset(start):
            continue
        merged = _merged_with(tx, start)
        seen.update(merged)
        tags = Counter(tag for stored in merged.values() for tag in stored)
        tags.update(new_tags[ref] for ref in merged if ref in new_tags)
        for tag, count in tags.items():
            if tag.role == APART and count + tags[Tag(tag.decision, REST)] > 1:
                merges = sorted({each.decision for each in tags if each.role == TOGETHER})
                raise DecisionError(_message(tx, merges if tag == new else [tag.decision]))


def _merged_with(tx: Transaction, refs: list[Ref]) -> dict[Ref, tuple[Tag, ...]]:
    """These records and all that standing merges tie to them, each with its tags."""
    found: dict[Ref, tuple[Tag, ...]] = {}
    followed: set[int] = set()
    while refs:
        keys = {record_key(ref.source, ref.id): ref for ref in refs}
        entries = tx.records.read(keys)
        found.update(
            {ref: entries[key].tags if key in entries else () for key, ref in keys.items()}
        )
        merges = {t.decision for ref in refs for t in found[ref] if t.role == TOGETHER}
        decisions = tx.decisions.read(merges - followed)
        followed |= merges
        refs = [ref for each in decisions.values() for ref in each.records if ref not in found]
    return found


def _message(tx: Transaction, decision_ids: list[int]) -> str:
    earlier = [
        f"decision {each.decision_id} ({each.kind.replace('_', ' ')}, by {each.who})"
        for each in tx.decisions.read(decision_ids[:5]).values()
    ]
    return f"this contradicts {' and '.join(earlier)}. Undo that first."
