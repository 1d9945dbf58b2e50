"""Small states as a release stored them, each with what it must show when opened.

There is a set for each format and version of the standardizers, and `freezing.py` writes today's.
A set has a file for each kind of store that its release had. A state in memory outlives no release.
"""

import gzip
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import msgpack

from stream_dq import Resolver
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.records import Change, Origin, Reject
from stream_dq.reports.audit.report import last_audit
from stream_dq.spec.loading import load_spec
from stream_dq.standardize.record import VERSION
from stream_dq.store.base import FORMAT_VERSION
from tests.release.further_states import FILLERS
from tests.services import RedisServer
from tests.services.redis_groups import RedisCluster

STATES = Path(__file__).with_name("states")
CURRENT = f"format-{FORMAT_VERSION}-standardizers-{VERSION}"
FILES = {"sqlite": "state.db", "redis": "dump.rdb", "cluster": "cluster.msgpack"}

SPEC = """
version_field = "updated"
sources = { crm = {}, web = {} }
standardize.rules.text.replace = "titles.csv"

[fields]
first = { type = "given_name" }
last = { type = "surname" }
home = { type = "address", columns = ["street", "city", "state", "zip"] }
phone = { type = "phone" }
born = { type = "date" }
title = { type = "text" }

[match]
max_block = 3
clerical_cutoff = -8
"""
COLUMNS = ["first", "last", "street", "city", "state", "zip", "phone", "born", "title", "note"]
HOME = "12 Alder Street|Dayton|OH|45402"
RECORDS = {
    ("crm", "1"): f"William|Harlan|{HOME}|937-555-0141|1961-02-14|Mgr|first of two",
    ("web", "1"): f"BILL|HARLAN|{HOME}|9375550141|02/14/1961||",
    ("web", "2"): f"BILL|HARLAN|{HOME}|9375550141|02/14/1961||",
    ("crm", "2"): f"William|Harlan|{HOME}||1988-07-21||",
    ("crm", "3"): f"Otis|Harlan|{HOME}|937-555-0141|02/30/1990||",
    ("crm", "4"): "Zoë|Brandt|9 Quay Ln|Salem|OR|97301|503-555-0177|1984-03-09||",
    ("web", "4"): "Zoe|Vela|||||503-555-0102|1984-09-03||",
    ("crm", "5"): "Wen|Castell|40 Mill Rd|Peoria|IL|61602|309-555-0155|1975-11-30||",
    ("web", "5"): "Wen|Castel|40 Mill Rd|Peoria|IL|61602|309-555-0155|1975-11-30||",
    ("crm", "6"): "Edith|Okonski|||||918-555-0120|1950-07-04||",
}


def fields(source, id, updated="1"):
    return dict(zip(COLUMNS, RECORDS[source, id].split("|"), strict=True), updated=updated)


def fill(folder, state):
    """Something in every table that clustering uses, with offsets and events yet to publish."""
    (folder / "spec.toml").write_text(SPEC)
    (folder / "titles.csv").write_text("from,to\nMgr,Manager\n")
    with Engine.open(load_spec(folder / "spec.toml"), state) as engine:
        engine.start_publishing()
        items = [
            Change(*name, fields(*name), origin=Origin("dq.records", offset, 0))
            for offset, name in enumerate(RECORDS)
        ]
        items.append(Reject(Origin("dq.records", len(items), 0, b"7", b"{"), "it is not JSON"))
        engine.apply(items, {("dq.records", 0): (0, len(items))})
    with Resolver(state=state) as resolver:
        resolver.decide("merge", [("crm", "4"), ("web", "4")], who="test", note="she married")
        resolver.decide("choose", [("web", "4")], column="last", who="test")
        resolver.decide("keep_apart", [("crm", "5"), ("web", "5")], who="test")
        undone = resolver.decide("take_out", [("web", "2")], who="test")
        resolver.undo(undone.decision_id, who="test")
        resolver.delete("crm", "6", version=5)


def shown(state, name="dq"):
    with Resolver(state=state, name=name) as resolver:
        clusters = {each.cluster_id: each for each in resolver.clusters()}
        found = {
            "status": resolver.status(),
            "clusters": clusters,
            "ids": {
                f"c{n}": getattr(resolver.cluster(f"c{n}"), "cluster_id", None) for n in range(12)
            },
            "decisions": resolver.decisions(),
            "related": {id: resolver.related(id) for id in clusters},
            "audit": last_audit(resolver._engine.store),
        }
        asked = {frozenset((each.left_cluster, each.right_cluster)) for each in resolver.reviews()}
        # The queue shows one of the stored reviews for each pair of clusters.
        pages = Transaction(resolver._engine.store).reviews.scan()
        stored = [each for page in pages for each in page]
        found["reviews"] = sorted(stored, key=lambda each: (each.left, each.right))
        for each in stored:
            ends = (resolver.get(ref.source, ref.id) for ref in (each.left, each.right))
            assert frozenset(end.cluster_id for end in ends) in asked
    with Engine.open(None, state, name) as engine:
        events = [event for _, run in engine.store.read_outbox(0, 100) for event in run]
    found["outbox"] = [[topic, *(p and p.decode() for p in parts)] for topic, *parts in events]
    return json.loads(msgspec.json.encode(found))


@contextmanager
def opened(kind, folder):
    """The URL of the store whose file is in `folder`. The file gets what was written meanwhile."""
    file = folder / FILES[kind]
    if kind == "sqlite":
        yield str(file)
    elif kind == "redis":
        with RedisServer({"appendonly": "no", "dir": folder}) as server:
            yield f"{server.url}?durable=no"
            server.call("SAVE")
    else:
        # A node's own file would also need the other nodes at the ports that they had.
        with RedisCluster({"appendfsync": "no"}) as cluster:
            for key, dump in msgpack.decode(file.read_bytes()) if file.exists() else ():
                cluster.primary_of(key).call("RESTORE", key, 0, dump)
            yield cluster.url
            file.write_bytes(msgpack.encode(sorted(dumps(cluster))))


def dumps(cluster):
    """Each key that does not expire, with its value as Redis serializes it."""
    for node in cluster.nodes:
        for key in node.call("KEYS", "*"):
            if node.call("TTL", key) == -1:
                yield key.decode(), node.call("DUMP", key)


def unpack(packed, folder):
    (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


def pack(content, packed):
    packed.write_bytes(gzip.compress(content, mtime=0))


def expected_file(folder, kind, name):
    return folder / (f"{kind}.json.gz" if name == "dq" else f"{kind}-{name}.json.gz")


def write_states(target):
    target.mkdir()
    for kind, file in FILES.items():
        with tempfile.TemporaryDirectory() as temporary:
            with opened(kind, folder := Path(temporary)) as state:
                for name, fill_state in {"dq": fill, **FILLERS}.items():
                    fill_state(folder, state)
                    pack(json.dumps(shown(state, name)).encode(), expected_file(target, kind, name))
            pack((folder / file).read_bytes(), target / f"{file}.gz")
