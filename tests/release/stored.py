"""Small states as a release stored them, each with what it must show when opened.

`python -m tests.release.stored NAME` writes the set for today's format and standardizers. Add one
whenever either version changes. It may be written again until it is released, and never after.
"""

import gzip
import json
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
import redis

from stream_dq import Resolver
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.records import Change, Origin, Reject
from stream_dq.spec.loading import load_spec
from stream_dq.standardize.record import VERSION
from stream_dq.store.base import FORMAT_VERSION
from tests.services import RedisServer

STATES = Path(__file__).with_name("states")
CURRENT = f"format-{FORMAT_VERSION}-standardizers-{VERSION}"
FILES = {"sqlite": "state.db", "redis": "dump.rdb"}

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


def fill(spec, state):
    """Something in every table that clustering uses, with offsets and events yet to publish."""
    with Engine.open(load_spec(spec), state) as engine:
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


def shown(state):
    with Resolver(state=state) as resolver:
        found = {
            "status": resolver.status(),
            "clusters": {each.cluster_id: each for each in resolver.clusters()},
            "ids": {
                f"c{n}": getattr(resolver.cluster(f"c{n}"), "cluster_id", None) for n in range(12)
            },
            "decisions": resolver.decisions(),
        }
        asked = {frozenset((each.left_cluster, each.right_cluster)) for each in resolver.reviews()}
        # The queue shows one of the stored reviews for each pair of clusters.
        pages = Transaction(resolver._engine.store).reviews.scan()
        stored = [each for page in pages for each in page]
        found["reviews"] = sorted(stored, key=lambda each: (each.left, each.right))
        for each in stored:
            ends = (resolver.get(ref.source, ref.id) for ref in (each.left, each.right))
            assert frozenset(end.cluster_id for end in ends) in asked
    with Engine.open(None, state) as engine:
        events = [event for _, run in engine.store.read_outbox(0, 100) for event in run]
    found["outbox"] = [[topic, *(p and p.decode() for p in parts)] for topic, *parts in events]
    return json.loads(msgspec.json.encode(found))


@contextmanager
def opened(kind, folder):
    """The URL of the state whose file is in `folder`."""
    if kind == "sqlite":
        yield str(folder / FILES[kind])
    else:
        with RedisServer({"appendonly": "no", "dir": folder}) as server:
            yield f"{server.url}?durable=no"


def unpack(packed, folder):
    (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


def main(name):
    if name != CURRENT:
        sys.exit(f"This code writes {CURRENT}, not {name}.")
    target = STATES / name
    target.mkdir(exist_ok=True)
    for kind, file in FILES.items():
        folder = Path(tempfile.mkdtemp())
        (folder / "spec.toml").write_text(SPEC)
        (folder / "titles.csv").write_text("from,to\nMgr,Manager\n")
        with opened(kind, folder) as state:
            fill(folder / "spec.toml", state)
            expected = json.dumps(shown(state)).encode()
            if kind == "redis":
                redis.from_url(state.partition("?")[0]).save()
        (target / f"{file}.gz").write_bytes(gzip.compress((folder / file).read_bytes(), mtime=0))
        (target / f"{kind}.json.gz").write_bytes(gzip.compress(expected, mtime=0))
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
