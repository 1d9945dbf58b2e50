"""What a rebuild must join between the state in use and the one that it builds, kept on disk.

Clusters are noted as they were read. So naming does not read a state that workers are changing,
nor rely on its indexes, which may be the very damage that the rebuild mends.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, Literal

from msgspec import msgpack
from msgspec.structs import replace

from stream_dq.cluster.graph import Owner, StoredCluster
from stream_dq.cluster.owners import Provenance, provenance_of
from stream_dq.engine.commit.rows import CLUSTERS, LOOKUPS, REJECTS, REVIEWS, ReferenceHit
from stream_dq.errors import StateError
from stream_dq.events import ClericalEvent, RejectEvent, pair_key
from stream_dq.records import Problem, Ref
from stream_dq.store.base import pack
from stream_dq.store.scratch import SCRATCH, scratch_database

Side = Literal["old", "new"]
Rows = Iterable[tuple[bytes, bytes | None]]
Kind = Literal["merge", "split"]

_SCHEMA = """
create table clusters (id text primary key, row blob) without rowid;
create table records (
    source, id, cluster, owner, is_guest, problems, primary key (source, id)
) without rowid;
create index members on records (cluster);
create table owners (cluster, piece, row, primary key (cluster, piece)) without rowid;
create table rejects (source, id, row, primary key (source, id)) without rowid;
create table reviews (side, key, pair, row, primary key (side, key));
create index pairs on reviews (pair);
create table hits (side, node, source, id, place, row);
create index hits_of_node on hits (side, node);
create index hits_of_record on hits (side, source, id, place);
create table waiting (kind, key, primary key (kind, key)) without rowid;
create table regroupings (id, kind, old_ids, primary key (id, kind)) without rowid;
begin;
"""
_decode_problems = msgpack.Decoder(tuple[Problem, ...]).decode
_decode_hit = msgpack.Decoder(ReferenceHit).decode


@contextmanager
def open_mirror() -> Iterator["Mirror"]:
    try:
        with closing(scratch_database()) as connection:
            connection.executescript(_SCHEMA)
            yield Mirror(connection)
    except sqlite3.OperationalError as error:
        raise StateError(f"cannot write to {SCRATCH}: {error}.") from None


class Mirror:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def take_clusters(self, clusters: Mapping[str, StoredCluster | None]) -> list[Ref]:
        """None is one that has gone. Give the records that these held and no longer hold."""
        before = [ref for id in clusters for ref in self.members(id)]
        self._run_many("delete from records where cluster = ?", _singly(clusters if before else ()))
        self._run_many("delete from clusters where id = ?", _singly(clusters))
        live = list(filter(None, clusters.values()))
        heads = [(each.id, pack(replace(each, nodes=[], links=[]))) for each in live]
        self._run_many("insert into clusters values (?, ?)", heads)
        self._run_many("replace into records values (?, ?, ?, ?, ?, ?)", _record_rows(live))
        self._run_many("delete from owners where cluster = ?", _singly(clusters if before else ()))
        return [ref for ref in before if self.home(ref) is None]

    def take_logged_owners(self, cluster_id: str, piece: int, row: bytes) -> None:
        self._run("replace into owners values (?, ?, ?)", (cluster_id, piece, row))

    def logged_owners(self, cluster_id: str) -> bytes:
        """The cluster's row in the changelog (see ownership.py)."""
        rows = self._run("select row from owners where cluster = ? order by piece", (cluster_id,))
        return b"".join(row for (row,) in rows)

    def clusters_with_logged_owners(self) -> Iterator[str]:
        return (id for (id,) in self._run("select distinct cluster from owners"))

    def take_owners(self, cluster_id: str, owners: Mapping[Ref, Owner]) -> None:
        """Only for those of the records that are in this cluster."""
        query = (
            "update records set owner = ?, is_guest = ? where source = ? and id = ? and cluster = ?"
        )
        for ref, owner in owners.items():
            self._run(
                query, (owner.id or cluster_id, owner.is_guest, ref.source, ref.id, cluster_id)
            )

    def take_head(self, cluster: StoredCluster) -> None:
        """A recovery learns of clusters, their records and their partners one at a time."""
        self._run("replace into clusters values (?, ?)", (cluster.id, pack(cluster)))

    def take_home(self, ref: Ref, cluster_id: str) -> None:
        cells = (ref.source, ref.id, cluster_id, cluster_id, False, None)
        self._run("replace into records values (?, ?, ?, ?, ?, ?)", cells)

    def take_problems(self, ref: Ref, problems: Sequence[Problem]) -> None:
        """After the record's home."""
        query = "update records set problems = ? where source = ? and id = ?"
        self._run(query, (pack(problems), ref.source, ref.id))

    def take_partners(self, ref: Ref, partners: Iterable[Ref]) -> None:
        for place, partner in enumerate(partners):
            hit = pack(ReferenceHit(b"", ref, partner, "match", 0, 0, b""))
            cells = ("old", b"", ref.source, ref.id, place, hit)
            self._run("insert into hits values (?, ?, ?, ?, ?, ?)", cells)

    def unknown_homes(self, after: str, limit: int) -> list[str]:
        """The clusters that only their records tell of, in order."""
        query = (
            "select distinct cluster from records where cluster > ? "
            "and cluster not in (select id from clusters) order by 1 limit ?"
        )
        return [id for (id,) in self._run(query, (after, limit))]

    def cluster(self, cluster_id: str) -> StoredCluster | None:
        """Without its nodes and links."""
        row = self._one("select row from clusters where id = ?", cluster_id)
        return CLUSTERS.decode(row) if row else None

    def members(self, cluster_id: str) -> dict[Ref, Provenance]:
        query = "select source, id, owner, is_guest from records where cluster = ?"
        return {
            Ref(source, id): Provenance(cluster_id, Owner(owner, bool(is_guest)))
            for source, id, owner, is_guest in self._run(query, (cluster_id,))
        }

    def problems(self, cluster_id: str) -> dict[Ref, tuple[Problem, ...]]:
        """Of those of the cluster's records that have any."""
        query = "select source, id, problems from records where cluster = ? and problems not null"
        rows = self._run(query, (cluster_id,))
        return {Ref(source, id): _decode_problems(row) for source, id, row in rows}

    def home(self, ref: Ref) -> str | None:
        query = "select cluster from records where source = ? and id = ?"
        found: str | None = self._one(query, ref.source, ref.id)
        return found

    def take_rejects(self, refs: Iterable[Ref], rejects: Iterable[RejectEvent]) -> None:
        """Of these records, the new spec rejects only those."""
        if self._one("select 1 from rejects"):
            query = "delete from rejects where source = ? and id = ?"
            self._run_many(query, [(ref.source, ref.id) for ref in refs])
        rows = [(e.origin, (e.key or b"").decode(), REJECTS.encode(e)) for e in rejects]
        self._run_many("replace into rejects values (?, ?, ?)", rows)

    def reject(self, ref: Ref) -> RejectEvent | None:
        row = self._one("select row from rejects where source = ? and id = ?", ref.source, ref.id)
        return REJECTS.decode(row) if row else None

    def first_rejects(self, limit: int) -> list[RejectEvent]:
        rows = self._run("select row from rejects order by source, id limit ?", (limit,))
        return [REJECTS.decode(row) for (row,) in rows]

    def take_reviews(self, side: Side, rows: Rows) -> set[bytes]:
        """Give the pairs of records that changed."""
        pairs = set()
        for key, row in rows:
            if pair := self._one("select pair from reviews where side = ? and key = ?", side, key):
                pairs.add(pair)
                self._run("delete from reviews where side = ? and key = ?", (side, key))
            if row:
                review = REVIEWS.decode(row)
                pairs.add(pair := pair_key(review.left, review.right))
                self._run("insert into reviews values (?, ?, ?, ?)", (side, key, pair, row))
        return pairs

    def reviews(self, pair: bytes) -> dict[Side, ClericalEvent]:
        rows = self._run("select side, row from reviews where pair = ?", (pair,))
        return {side: REVIEWS.decode(row) for side, row in rows}

    def take_lookups(self, side: Side, rows: Rows) -> set[Ref]:
        """Give the records whose matches changed."""
        refs = set()
        for node, row in rows:
            where = "from hits where side = ? and node = ?"
            if before := [Ref(*r) for r in self._run(f"select source, id {where}", (side, node))]:
                refs.update(before)
                self._run(f"delete {where}", (side, node))
            for place, hit in enumerate(LOOKUPS.decode(row).hits if row else ()):
                if hit.role != "clerical":
                    refs.update((hit.data, hit.reference))
                    for ref, order in ((hit.data, place), (hit.reference, hit.data.id)):
                        cells = (side, node, ref.source, ref.id, order, pack(hit))
                        self._run("insert into hits values (?, ?, ?, ?, ?, ?)", cells)
        return refs

    def hits(self, side: Side, ref: Ref) -> list[ReferenceHit]:
        """A data record's hits, or the lowest of those that a reference record is in."""
        query = "select row from hits where side = ? and source = ? and id = ? order by place"
        found = []
        for (row,) in self._run(query, (side, ref.source, ref.id)):
            found.append(_decode_hit(row))
            if found[0].reference == ref:
                break
        return found

    def add_waiting(self, kind: str, keys: Iterable[str | bytes]) -> None:
        self._run_many("insert or ignore into waiting values (?, ?)", [(kind, k) for k in keys])

    def drop_waiting(self, kind: str, keys: Iterable[str | bytes]) -> None:
        self._run_many("delete from waiting where kind = ? and key = ?", [(kind, k) for k in keys])

    def waiting(self, kind: str, limit: int) -> list[Any]:
        rows = self._run("select key from waiting where kind = ? limit ?", (kind, limit))
        return [key for (key,) in rows]

    def take_regroupings(
        self, ids: Collection[str], found: Iterable[tuple[str, Kind, Sequence[str]]]
    ) -> None:
        """They take the place of any that were noted under these ids."""
        self._run_many("delete from regroupings where id = ?", _singly(ids))
        rows = [(id, kind, " ".join(old_ids)) for id, kind, old_ids in found]
        self._run_many("replace into regroupings values (?, ?, ?)", rows)

    def regroupings(self, kind: Kind, limit: int) -> tuple[int, list[list[str]]]:
        """How many there are, and the old ids in the first few."""
        query = "select old_ids from regroupings where kind = ? order by 1 limit ?"
        first = [old_ids.split() for (old_ids,) in self._run(query, (kind, limit))]
        return self._one("select count(*) from regroupings where kind = ?", kind), first

    def count(self, table: Literal["clusters", "rejects"]) -> int:
        return int(self._one(f"select count(*) from {table}"))

    def _one(self, query: str, *values: object) -> Any:
        row = self._run(query, values).fetchone()
        return row[0] if row else None


def _singly(values: Iterable[str]) -> list[tuple[str]]:
    return [(each,) for each in values]


def _record_rows(clusters: Iterable[StoredCluster]) -> Iterator[tuple[object, ...]]:
    for cluster in clusters:
        for node in cluster.nodes:
            for member in node.members:
                owner = provenance_of(member.id, node, cluster.id).owner
                problems = pack(member.problems) if member.problems else None
                yield member.source, member.id, cluster.id, owner.id, owner.is_guest, problems
