"""Who shares an address, a phone or an e-mail with a cluster. Nothing is stored for this.

The holders of a value are in the blocks of the keys that the value makes by itself. A spec with
households or relations also has an index of addresses, which needs no such key.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stream_dq.cluster.graph import StoredCluster, id_number
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.relating.index import few_holders
from stream_dq.engine.relating.reading import TieReader
from stream_dq.records import ITEM, Profile
from stream_dq.spec.matching import Matching

MOST_VALUES = 100
"""Of one cluster. A reseller may have thousands, and each costs some reads."""


class Shared(NamedTuple):
    type: str
    value: str
    cluster_ids: list[str]


class _Value(NamedTuple):
    type: str
    identity: str | bytes
    """What is equal wherever the value is."""
    text: str


def shared_values(plan: Plan, tx: Transaction, cluster: StoredCluster) -> Iterator[Shared]:
    """Each value that others hold too, unless it is common."""
    limit = plan.spec.match.common_limit or Matching().common_limit
    profiles = tx.profiles([node.id for node in cluster.nodes])
    own = [profiles[node.id] for node in cluster.nodes]
    holders = _in_blocks(plan, tx, own)
    if plan.ties:
        addresses = addresses_of(plan.ties, tx, cluster)
        keys = list(addresses)[:MOST_VALUES]
        for key, ids in few_holders(tx, {b"": keys}, limit).items():
            holders[_Value("address", key, addresses[key])] = set(ids)
    for value, cluster_ids in holders.items():
        if len(cluster_ids) <= limit and (others := cluster_ids - {cluster.id}):
            yield Shared(value.type, value.text, sorted(others, key=id_number))


def addresses_of(reader: TieReader, tx: Transaction, cluster: StoredCluster) -> dict[bytes, str]:
    """Each as text, by its key."""
    profiles = tx.profiles([node.id for node in cluster.nodes])
    found = {}
    for node in cluster.nodes:
        for address in reader.addresses(profiles[node.id], node.members[0]):
            found[address.key] = address.text
    return found


def _in_blocks(plan: Plan, tx: Transaction, own: Sequence[Profile]) -> dict[_Value, set[str]]:
    reader = _value_reader(plan)
    alone: dict[tuple[str, str | bytes], tuple[_Value, Profile]] = {}
    for profile in own:
        for value, masked in reader.each_alone(profile):
            if len(alone) < MOST_VALUES:
                alone.setdefault((value.type, value.identity), (value, masked))
    masks = [masked for _, masked in alone.values()]
    watched = [list(plan.watched.values(masked)) for masked in masks]
    common = tx.common.read([key for keys in watched for key in keys])
    keys_of = {}
    for (value, _), keys, more in zip(
        alone.values(), plan.matcher.keys(masks) if masks else [], watched, strict=True
    ):
        if common.keys().isdisjoint(more):
            keys_of[value] = [*keys, *more]
    # An overflowed block has too many holders for its value to relate anybody.
    blocks = tx.blocks.read([key for keys in keys_of.values() for key in keys])
    lists = {key: block for key, block in blocks.items() if isinstance(block, list)}
    nodes = tx.nodes.read([node for block in lists.values() for node in block])
    held = {node: reader.identities(row.profile) for node, row in nodes.items()}
    holders: dict[_Value, set[str]] = {}
    for value, keys in keys_of.items():
        met = {node for key in keys for node in lists.get(key, ())}
        holders[value] = {nodes[node].cluster_id for node in met if value.identity in held[node]}
    return holders


class _ValueReader:
    """Finds in a profile the values whose holders must be sought in blocks."""

    def __init__(self, plan: Plan) -> None:
        fields, parts = plan.spec.fields, plan.matcher.parts
        self._width = len(parts)
        self._fields: list[tuple[str, int, list[int]]] = []
        """Each one's type, the place of its value, and the places of all its parts."""
        self._addresses = TieReader(plan.spec, plan.columns, parts)
        has_addresses = plan.ties is None and self._addresses.reads_profiles
        areas = [name for name, field in fields.items() if field.type in ("postcode", "city")]
        for name, field in fields.items():
            if field.type in ("phone", "email"):
                main, owners = name, [name]
            elif field.type == "address" and has_addresses:
                main, owners = f"{name}.line", [name, *areas]
            else:
                continue
            if main in parts:
                own = [n for n, p in enumerate(parts) if {p, p.rpartition(".")[0]} & {*owners}]
                self._fields.append((field.type, parts.index(main), own))

    def each_alone(self, profile: Profile) -> Iterator[tuple[_Value, Profile]]:
        """Each value, with a profile that has nothing else."""
        for type, main, places in self._fields:
            for number, text in enumerate(profile[main].split(ITEM)):
                if not text:
                    continue
                cells = [""] * self._width
                for place in places:
                    items = profile[place].split(ITEM)
                    cells[place] = items[number] if number < len(items) else ""
                masked = tuple(cells)
                if type != "address":
                    yield _Value(type, text, text), masked
                for address in self._addresses.addresses_in(masked) if type == "address" else ():
                    yield _Value(type, address.key, address.text), masked

    def identities(self, profile: Profile) -> set[str | bytes]:
        return {value.identity for value, _ in self.each_alone(profile)}


_value_reader = lru_cache(maxsize=4)(_ValueReader)
