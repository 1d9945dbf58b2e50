"""How a new decision stands to earlier ones: it may contradict one, or repeat one.

No set of standing decisions may ask for two records to be both together and apart.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from stream_dq.cluster.graph import members_of
from stream_dq.cluster.roles import APART, CHOSEN, LEFT, REST, RIGHT, TOGETHER
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.finding import FoundRecord
from stream_dq.engine.stewardship.refusals import BlockedError, in_words
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref, Tag, record_key

MOST_NAMED = 5
"""Of the merges that tie two records together. More would bury the message."""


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
        for tag in tags:
            if _is_broken(tag, tags):
                merges = sorted({each.decision for each in tags if each.role == TOGETHER})
                blamed = merges[:MOST_NAMED] if tag.decision == new.decision else [tag.decision]
                earlier = " and ".join(map(in_words, tx.decisions.read(blamed).values()))
                raise BlockedError(f"this contradicts {earlier}. Undo that first.", blamed)


def repeated_decision(
    tx: Transaction, new_tags: Mapping[Ref, Tag], first: FoundRecord, group: Collection[str]
) -> DecisionEvent | None:
    """The standing decision that gives just the same records the same roles.

    `first` is one of those records. A choice is no repeat if a later one overruled it in `group`.
    """
    keys = {record_key(ref.source, ref.id): ref for ref in new_tags}
    entries = tx.records.read(keys)
    wanted = {ref: replace(tag, decision=0) for ref, tag in new_tags.items()}
    for earlier in reversed(first.member.tags):
        if earlier.role == CHOSEN and _is_overruled(earlier, first, group):
            continue
        held = {
            keys[key]: replace(tag, decision=0)
            for key, entry in entries.items()
            for tag in entry.tags
            if tag.decision == earlier.decision
        }
        if held == wanted:
            decision = tx.decisions.get(earlier.decision)
            if decision and len(decision.bound) == len(new_tags):
                return decision
    return None


def _is_overruled(choice: Tag, place: FoundRecord, group: Collection[str]) -> bool:
    tags = [tag for member in members_of(place.cluster.nodes) for tag in member.tags]
    return any(
        t.role == CHOSEN and t.column in group and t.decision > choice.decision for t in tags
    )


def _is_broken(tag: Tag, tags: Counter[Tag]) -> bool:
    """Whether records with these tags cannot be in one cluster, for that tag's decision."""
    if tag.role == LEFT:
        return Tag(tag.decision, RIGHT) in tags
    return tag.role == APART and tags[tag] + tags[Tag(tag.decision, REST)] > 1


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
        refs = [ref for each in decisions.values() for ref in each.bound if ref not in found]
    return found
