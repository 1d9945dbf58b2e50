"""Which new cluster each old id leads to.

Every record has an *owner*: the id that it was first known under. A merge retires ids but changes
no owners, and the merged cluster lists the retired ids as its `former` ones. In a split each id,
live or former, goes with most of the records that it owns. Each part keeps the oldest id that
comes to it, so undoing a merge returns every id to the records that it stood for.

A record that comes over from another cluster without its id is a *guest* of its new one. Guests
count only in a tie, so they cannot carry that id away when they leave again. An id that has lost
all of its own records takes its guests for its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from stream_dq.cluster.graph import LIVE_ID, Owner, Retirement, StoredCluster, id_number

Share = tuple[int, int]
"""Of a new cluster's records, how many are an id's own, and how many did not ask to leave it."""


class Lineage(NamedTuple):
    """New clusters are named by their index."""

    heirs: dict[str, int]
    """Where each id goes, live or former, if any record is left to follow."""
    kept: dict[int, str]
    """The old id, live or former, that a new cluster keeps. The others need fresh ids."""
    parts: dict[str, list[int]]
    """The new clusters that hold an old cluster's records, its heir first."""
    sources: list[list[str]]
    """The old clusters that each new one has records of."""
    parents: dict[str, str]
    """For each former id, the id that it was merged into."""
    own_records: dict[str, int]
    """How many go with each id that still has any records, guests or its own."""
    retirements: dict[str, Retirement]
    """For each live id as if it were retired now, and for each former id as it was."""
    returned: dict[str, Retirement]
    """The earlier retirement of each id that is live again, since now or since before."""


class Inheritance(NamedTuple):
    """What one new cluster takes over."""

    owners: dict[Owner, Owner]
    """The new form of each owner that comes to it."""
    former: dict[str, str]
    redirected: list[tuple[str, str]]
    """Former ids that now lead here, each with the live id that it led to before."""
    retirements: dict[str, Retirement]


def trace_lineage(
    shares: Sequence[Mapping[str, Share]], old: Mapping[str, StoredCluster]
) -> Lineage:
    """`shares` has each new cluster's records by owner. An heir of several keeps the oldest id."""
    parents = {id: parent for each in old.values() for id, parent in each.former.items()}
    claims: dict[str, dict[int, Share]] = {}
    parts: dict[str, list[int]] = {}
    sources = []
    for index, owned in enumerate(shares):
        for owner, share in owned.items():
            claims.setdefault(owner, {})[index] = share
        sources.append(list({_live_id(o, parents): None for o in owned} if parents else owned))
        for source in sources[-1]:
            parts.setdefault(source, []).append(index)
    best = {id: max([(s, -index) for index, s in claim.items()]) for id, claim in claims.items()}
    own_records = {id: own for id, ((own, _), _) in best.items()}
    # An id whose own records are gone goes with the best claim of those merged into it.
    for merged in filter(claims.__contains__, parents):
        for id in takewhile(lambda id: id not in claims, _ancestors(merged, parents)):
            best[id] = max(best.get(id, best[merged]), best[merged])
    heirs = {id: -negated for id, (_, negated) in best.items()}
    for old_id, indexes in parts.items():
        if heirs[old_id] != indexes[0]:
            indexes.insert(0, indexes.pop(indexes.index(heirs[old_id])))
    retirements, returned = _retirements(old)
    # A former id that leaves the one it was merged into counts as if it had never been retired.
    parted = [id for id in parents.keys() & heirs if heirs[id] != heirs[parents[id]]]
    kept: dict[int, str] = {}
    for id in sorted([*parts, *parted], key=lambda id: (retirements[id].born, id_number(id))):
        if kept.setdefault(heirs[id], id) == id and id in parents:
            returned[id] = retirements[id]
    return Lineage(heirs, kept, parts, sources, parents, own_records, retirements, returned)


def _retirements(
    old: Mapping[str, StoredCluster],
) -> tuple[dict[str, Retirement], dict[str, Retirement]]:
    retirements, returned = {}, {}
    for id, cluster in old.items():
        if id in cluster.retirements:
            returned[id] = cluster.retirements[id]
        for former in cluster.former:
            # If its age is lost, all that is known is that it gave way to the live id.
            retirements[former] = cluster.retirements.get(former) or Retirement(cluster.born + 1, 0)
        retirements[id] = Retirement(cluster.born, cluster.version)
    return retirements, returned


def inheritances(lineage: Lineage, ids: Sequence[str]) -> dict[int, Inheritance]:
    """Given the new clusters' ids. One that inherits no id is left out."""
    others: dict[int, list[str]] = {index: [] for index in lineage.kept}
    for old_id, index in lineage.heirs.items():
        if old_id != ids[index]:
            others.setdefault(index, []).append(old_id)
    return {index: _inherit(lineage, index, ids[index], old) for index, old in others.items()}


def _inherit(lineage: Lineage, index: int, live_id: str, old_ids: list[str]) -> Inheritance:
    former, redirected = {}, []
    for old_id in sorted(old_ids, key=id_number):
        parent = lineage.parents.get(old_id)
        former[old_id] = parent if parent and lineage.heirs[parent] == index else live_id
        if parent and lineage.heirs[parent] != index:
            redirected.append((old_id, _live_id(old_id, lineage.parents)))
    # An id with no records left takes the place of one that was merged into it.
    aliases = [live_id]
    while aliases[-1] not in lineage.own_records:
        aliases.append(next(id for id in former if lineage.parents.get(id) == aliases[-1]))
    former = {
        id: live_id if parent in aliases else parent
        for id, parent in former.items()
        if id not in aliases
    }
    owners: dict[Owner, Owner] = {}
    for old_id, owner in [(aliases[-1], LIVE_ID), *((id, Owner(id)) for id in former)]:
        owners[Owner(old_id)] = owner
        owners[Owner(old_id, True)] = Owner(owner.id, bool(lineage.own_records.get(old_id)))
    retirements = {id: lineage.retirements[id] for id in former}
    if live_id in lineage.returned:
        retirements[live_id] = lineage.returned[live_id]
    return Inheritance(owners, former, redirected, retirements)


def _ancestors(id: str, parents: Mapping[str, str]) -> Iterator[str]:
    while id in parents:
        yield (id := parents[id])


def _live_id(id: str, parents: Mapping[str, str]) -> str:
    return [id, *_ancestors(id, parents)][-1]
