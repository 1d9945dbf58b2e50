"""Several workers on one state, cutting in on each other between any two calls to the store."""

import contextlib
from random import Random

import pytest
from msgspec import to_builtins

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import find_cluster, scan_clusters
from stream_dq.engine.stewardship import decisions
from stream_dq.errors import DecisionError, InputError, UnavailableError
from stream_dq.records import Change, Origin, Ref
from stream_dq.store.base import Store
from stream_dq.store.opening import open_store
from stream_dq.store.redis import RedisStore
from stream_dq.store.sharded import ShardedStore
from stream_dq.store.sqlite import SqliteStore
from tests.engine.oracle import Oracle
from tests.engine.subscriber import Subscriber
from tests.engine.worlds import random_fields

KINDS = [
    "merge",
    "merge",
    "keep_apart",
    "take_out",
    "dissolve",
    "accept",
    "reject",
    "choose",
    "undo",
]


def run_though_killed(job):
    """Start a job again and again, killing it at a commit each time. Give how often it died."""
    allowed, deaths = [0], 0

    def dying(commit):
        def wrapper(self, *arguments):
            if allowed[-1] == 0:
                raise KeyboardInterrupt
            allowed[-1] -= 1
            return commit(self, *arguments)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        for store in (SqliteStore, RedisStore, ShardedStore):
            patch.setattr(store, "commit", dying(store.commit))
        while True:
            try:
                job()
                return deaths
            except KeyboardInterrupt:
                deaths += 1
                allowed.append(1 + deaths)


class InterruptedStore:
    """Lets another worker run before a call, and now and then loses a commit or its reply."""

    def __init__(self, store, simulation):
        self._store, self._simulation, self._depth = store, simulation, 0

    def __getattr__(self, name):
        if name == "position" and not self._depth:
            self._simulation.maybe_cut_in()
        return getattr(self._store, name)

    def read(self, table, keys):
        """On a Redis Cluster, the rows of one read may be from before and after a commit."""
        rows, half = [], len(keys) // 2
        for some in filter(None, [keys[:half], keys[half:]]):
            if not self._depth:
                self._simulation.maybe_cut_in()
            rows += self._store.read(table, some)
        return rows

    read_from_position = Store.read_from_position

    @contextlib.contextmanager
    def exclusive(self):
        if not self._depth:
            self._simulation.maybe_cut_in()
        self._depth += 1
        try:
            with self._store.exclusive():
                yield
        finally:
            self._depth -= 1

    def commit(self, position, commit):
        if not self._depth:
            self._simulation.maybe_cut_in()
        self._simulation.maybe_fail()
        following = self._store.commit(position, commit)
        self._simulation.maybe_fail()
        return following


class Simulation:
    def __init__(self, spec, state, seed, workers):
        self.random, self.spec = Random(seed), spec
        self.records, self.sent = {}, 0
        self.logs = [[] for _ in range(workers)]
        self.fetched = [0] * workers
        self.busy, self.faulty = set(range(workers)), False
        self.store = open_store(state, spec.name)
        self.plan = Plan(spec)
        stores = [open_store(state, spec.name) if state else self.store for _ in range(workers)]
        self.workers = [Engine(self.plan, InterruptedStore(store, self)) for store in stores]
        self.steward = Engine(self.plan, self.store)
        self.steward.start_publishing()
        self.busy.clear()
        self.oracle, self.subscriber = Oracle(spec), Subscriber()

    def send(self, count, ids, deleting):
        for _ in range(count):
            number = self.random.randrange(ids)
            record = ("ab"[number % 2], str(number // 2))
            if self.random.random() < deleting:
                self.append(number, record, None)
            else:
                like = list(self.records.values())
                self.append(number, record, random_fields(self.random, like, self.spec.fields))

    def delete_all(self):
        for source, id in list(self.records):
            self.append(int(id) * 2 + "ab".index(source), (source, id), None)

    def append(self, number, record, fields):
        partition = number % len(self.logs)
        log = self.logs[partition]
        # Offsets have gaps, as on a compacted topic.
        origin = Origin("in", len(log) * 2 + 1, partition)
        log.append(Change(*record, fields or {}, fields is None, origin))
        self.records.pop(record, None)
        if fields is not None:
            self.records[record] = fields
        self.sent += 1

    def drain(self):
        while waiting := self.waiting():
            self.work(self.random.choice(waiting))

    def waiting(self):
        ready = (n for n, log in enumerate(self.logs) if self.fetched[n] < len(log))
        return [number for number in ready if number not in self.busy]

    def work(self, number):
        # A worker may start from further back, as after a crash.
        start = max(self.fetched[number] - self.random.choice([0, 0, 0, 5]), 0)
        batch = self.logs[number][start : start + self.random.choice([1, 2, 5, 12, 40])]
        end = start + len(batch)
        self.busy.add(number)
        faulty, self.faulty = self.faulty, True
        with contextlib.suppress(UnavailableError):
            self.workers[number].apply(batch, {("in", number): (start * 2, end * 2)})
            self.fetched[number] = max(self.fetched[number], end)
        self.faulty = faulty
        self.busy.remove(number)

    def maybe_cut_in(self):
        if self.faulty and self.random.random() < 0.12:
            if self.random.random() < 0.1:
                self.decide()
            elif waiting := self.waiting():
                self.work(self.random.choice(waiting))

    def maybe_fail(self):
        if self.faulty and self.random.random() < 0.02:
            raise UnavailableError("the connection dropped")

    def decide(self):
        kind, random = self.random.choice(KINDS), self.random
        count = 1 if kind in ("take_out", "dissolve", "choose") else 2 + (kind == "merge")
        refs = random.sample(sorted(self.records), min(count, len(self.records)))
        if kind in ("accept", "reject") and self.subscriber.reviews:
            refs = random.choice(sorted(map(sorted, self.subscriber.reviews)))
        column = random.choice(["first", "phone", "dob"]) if kind == "choose" else ""
        with contextlib.suppress(DecisionError, InputError):
            if kind == "undo":
                decisions.undo(self.steward, random.randint(1, 8), who="test")
            else:
                decisions.decide(
                    self.steward, kind, [Ref(*r) for r in refs], who="test", column=column
                )

    def check(self):
        standing = [each for each in decisions.all_decisions(self.steward) if not each.undone_when]
        expected = self.oracle.resolve(self.records, standing)
        heard = self.subscriber.catch_up(self.store)
        assert heard.golden_values(self.plan.survivor.history_columns) == expected.golden
        for cluster_id, records in heard.clusters().items():
            origins = to_builtins(self.oracle.origins[frozenset(records)])
            assert heard.golden[cluster_id]["origins"] == origins
        for column in self.plan.survivor.history_columns:
            numbers = {each["values"][column] for each in heard.golden.values()}
            assert len(numbers) == len(heard.golden), "a sequence number was given twice"
        assert heard.reviews == expected.reviews
        if not self.plan.lookup:
            assert self.stored_rivals() == self.oracle.rivals
        status = self.steward.status()
        assert (status.records, status.clusters) == (len(self.records), len(expected.golden))
        assert status.reviews == len(expected.reviews)
        assert {(each.field, each.value) for each in status.common_examples} == self.oracle.common
        assert sum(status.common_values.values()) == len(self.oracle.common)
        tx = Transaction(self.store)
        for old_id in heard.retired:
            assert getattr(find_cluster(tx, old_id), "id", None) == heard.follow(old_id)
        assert sum(status.counters.values()) == self.sent, "each message takes effect once"
        if self.plan.lookup:
            assert heard.lookups("b") == expected.lookups
            used = {record for found in expected.lookups.values() for record in found}
            assert used == {
                r for r, event in heard.outcomes.items() if r[0] == "b" and "partner" in event
            }
        return expected

    def stored_rivals(self):
        """As the oracle has them. A stale one would seldom show in the clusters at once."""
        rivals = {}
        for page in scan_clusters(self.store):
            for node in (node for cluster in page for node in cluster.nodes):
                own = rivals[node.id] = {}
                for each in node.rivalries:
                    own[each.first, each.second] = each.is_decided
                    own[each.second, each.first] = False
        return rivals

    def close(self):
        for engine in [*self.workers, self.steward]:
            engine.close()
