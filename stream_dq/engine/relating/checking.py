"""For `verify`: where a state's households and relations differ from those worked out afresh."""

from collections.abc import Iterator, Mapping

from stream_dq.engine.commit.rows import HOLDERS, TIES
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.relating.households import household_keys
from stream_dq.engine.relating.index import all_holders
from stream_dq.engine.relating.ties import KEY_BYTES, NO_TIES, Ties, index_key
from stream_dq.engine.relating.update import index_keys
from stream_dq.store.base import Store


def tie_differences(stored: Store, fresh: Store, twins: Mapping[str, str]) -> Iterator[str]:
    """`twins` has some stored clusters' ids, each with that of the same cluster in `fresh`."""
    ours, theirs = Transaction(stored), Transaction(fresh)
    have, want = ours.ties.read(twins), theirs.ties.read(list(twins.values()))
    for id, twin in twins.items():
        row, due = have.get(id, NO_TIES), want.get(twin, NO_TIES)
        if _household_of(ours, row) != _household_of(theirs, due):
            yield f"cluster {id} is in another household than the records give"
        elif _relations_of(ours, row) != _relations_of(theirs, due):
            yield f"cluster {id} has other relations than the records give"
        elif _grounds(row) != _grounds(due):
            yield f"cluster {id} has other addresses or references noted than its records give"


def is_index_whole(store: Store) -> bool:
    """Whether it lists each cluster under the keys of its row, and under no others."""
    checksum = listed = 0
    for rows in store.scan("ties"):
        for id, row in rows:
            ties = TIES.decode(row)
            for key in index_keys(ties) | household_keys(ties.household):
                checksum += hash((key, id.decode()))
                listed += 1
    for rows in store.scan("holders"):
        for key, row in rows:
            holders = HOLDERS.decode(row)
            checksum -= sum(hash((key[:KEY_BYTES], id)) for id in holders.ids)
            listed -= holders.size
    return checksum == listed == 0


def _household_of(tx: Transaction, row: Ties) -> list[bytes | None]:
    """Each member's home, which two states can compare though their ids differ."""
    members = all_holders(tx, {b"": list(household_keys(row.household))})
    rows = tx.ties.read([id for ids in members.values() for id in ids])
    return [each.household.home if each.household else None for each in [row, *rows.values()]]


def _relations_of(tx: Transaction, row: Ties) -> list[tuple[str, str, bool]]:
    """Each with whether it leads to a cluster that has one of the records that are named."""
    owners = all_holders(tx, {b"": [index_key("has", each.target) for each in row.references]})
    ids = {id for own in owners.values() for id in own}
    return [(each.name, each.evidence, each.right_id in ids) for each in row.relations]


def _grounds(row: Ties) -> tuple[object, ...]:
    return row.residence, row.references, row.targets, row.unresolved
