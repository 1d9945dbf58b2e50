"""Judges what subscribers saw. It imports nothing of stream-dq, and knows only the contract."""

import csv
import json
from collections import Counter, defaultdict
from contextlib import closing
from itertools import groupby, pairwise
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

LOST, DOUBLED, REORDERED = "lost events", "doubled events", "reordered events"
ORPHANED, REUSED = "orphaned golden records", "reused cluster ids"
MISAPPLIED, DIFFERENT = "messages not applied once", "differences from the batch"
UNDONE = "published commits undone"
COUNTS = [LOST, DOUBLED, REORDERED, ORPHANED, REUSED, MISAPPLIED, DIFFERENT, UNDONE]

OUTPUTS = [
    *("golden", "membership", "matches", "residuals", "clerical"),
    *("changes", "decisions", "rejects", "quality", "changelog"),
]
"""An event on a topic that is missing here would leave a gap in the ids, and count as lost."""


class Message(NamedTuple):
    topic: str
    partition: int
    offset: int
    event_id: str
    key: str
    value: bytes | None


def read_topics(brokers, name, topics):
    """Every committed message, in order within each partition."""
    config = {
        "bootstrap.servers": brokers,
        "group.id": "checker",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
    }
    messages = []
    with closing(Consumer(config)) as consumer:
        known = consumer.list_topics(timeout=30).topics
        unread = {(f"{name}.{t}", n) for t in topics for n in known[f"{name}.{t}"].partitions}
        consumer.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in unread])
        while unread:
            each = consumer.poll(60)
            assert each is not None, f"no answer from {unread}"
            if each.error():
                assert each.error().code() == KafkaError._PARTITION_EOF, each.error()
                unread.discard((each.topic(), each.partition()))
                continue
            place = each.topic().removeprefix(f"{name}."), each.partition(), each.offset()
            event_id = dict(each.headers() or ()).get("event_id", b"").decode()
            messages.append(Message(*place, event_id, (each.key() or b"").decode(), each.value()))
    return messages


class Input:
    """What the input topic and the writes through the API ask for."""

    def __init__(self, messages):
        self.records, self.bad, self.outcomes = {}, set(), Counter()
        for message in messages:
            self.outcomes[self._apply(message)] += 1

    def _apply(self, message):
        held = message.key in self.records
        if message.value is None:
            self.records.pop(message.key, None)
            return "deleted" if held else "ignored"
        try:
            self.records[message.key] = json.loads(message.value)
        except ValueError:
            self.bad.add((message.partition, message.offset))
            return "rejected"
        return "updated" if held else "inserted"


class Checker:
    """A subscriber that checks each event against those before it."""

    def __init__(self):
        self.counts = Counter(dict.fromkeys(COUNTS, 0))
        self.losses = []
        self.golden, self.membership, self.decisions = {}, {}, {}
        self._sizes, self._retired, self._reviews, self._rejects = Counter(), {}, set(), set()
        self._touched, self._orphans, self._problems = set(), set(), {}

    def hear_topics(self, messages, *, each_commit=True):
        """Event ids are `commit-index`. `golden` and `membership` must agree after each commit.

        A recovery takes several commits, so there they agree only at the end.
        """
        partitions = defaultdict(list)
        for message in messages:
            partitions[message.topic, message.partition].append(message.event_id)
        self.counts[REORDERED] += sum(
            b < a for ids in partitions.values() for a, b in pairwise(ids)
        )
        once = {message.event_id: message for message in messages}
        self.counts[DOUBLED] += len(messages) - len(once)
        for _, group in groupby(sorted(once), lambda id: id.partition("-")[0]):
            ids = list(group)
            self._lose(int(ids[-1].partition("-")[2]) + 1 - len(ids), f"before event {ids[-1]}")
            self._hear(
                (m.topic, m.key, m.value and json.loads(m.value)) for m in map(once.get, ids)
            )
            if each_commit:
                self._find_orphans()
        self._find_orphans()
        return self

    def hear_file(self, path):
        with path.open() as lines:
            self._hear((e["topic"], e["key"], e["value"]) for e in map(json.loads, lines))
        self._find_orphans()
        return self

    def forget_retired_versions(self):
        """As an upgrade does. An id that an earlier release retired returns with version 1."""
        self._retired = dict.fromkeys(self._retired, 0)

    def expect_kept(self, messages, position):
        """The state, which ends at `position`, must hold every commit that subscribers saw."""
        commits = {int(message.event_id.partition("-")[0]) for message in messages}
        self.counts[UNDONE] += sum(commit > position for commit in commits)

    def expect_input(self, asked, outcomes):
        for partition, offset in asked.bad - self._rejects:
            self._lose(1, f"the reject of offset {offset} in partition {partition}")
        names = {*asked.outcomes, *outcomes}
        self.counts[MISAPPLIED] += sum(abs(asked.outcomes[n] - outcomes.get(n, 0)) for n in names)

    def expect_decisions(self, confirmed):
        for id, undone in confirmed:
            heard = self.decisions.get(id)
            if not heard:
                self._lose(1, f"decision {id}")
            elif undone and not heard["undone_when"]:
                self._lose(1, f"the undoing of decision {id}")

    def expect_batch(self, folder, columns):
        """`folder` holds the files of a run without faults."""
        members = defaultdict(set)
        for record, cluster_id in self.membership.items():
            members[cluster_id].add(record)
        heard = {
            frozenset(records): self.golden.get(id, {}).get("values")
            for id, records in members.items()
        }
        self.counts[DIFFERENT] += count_differences(heard, read_clusters(folder, columns))
        pairs = _rows(folder / "clerical.csv")
        due = {frozenset((row["left_id"], row["right_id"])) for row in pairs}
        self.counts[DIFFERENT] += len(due ^ self._reviews)

    def expect_problems(self, folder):
        """Only for topics, since a file run's events have no `quality`."""
        flawed = {f"{row['source']}:{row['id']}" for row in _rows(folder / "quality.csv")}
        self.counts[DIFFERENT] += len(flawed ^ self._problems.keys())

    def _lose(self, events, what):
        """Several tests find lost events, so the count alone does not lead to the cause."""
        if events > 0:
            self.counts[LOST] += events
            self.losses.append(f"{events} lost: {what}")

    def _hear(self, events):
        for topic, key, value in events:
            if hear := getattr(self, f"_hear_{topic}", None):
                hear(key, value)

    def _find_orphans(self):
        self._orphans |= {
            id
            for id in self._touched
            if self.golden.get(id, {"size": 0})["size"] != self._sizes[id]
        }
        self.counts[ORPHANED] = len(self._orphans)
        self._touched.clear()

    def _hear_golden(self, id, value):
        self._touched.add(id)
        before = self.golden.pop(id, None)
        if value is None:
            if before is None and id in self._retired:
                self.counts[DOUBLED] += 1
            elif before is None:
                self._lose(1, f"golden record {id}, of which only a tombstone came")
            self._retired[id] = before["version"] if before else self._retired.get(id, 0)
            return
        self.golden[id] = value
        # An id that returns to its own records goes on counting. One given twice starts again.
        last = self._retired.pop(id, 0)
        if value["version"] <= last:
            self.counts[REUSED] += 1
            return
        step = value["version"] - (before["version"] if before else last)
        says_nothing = before and value | {"version": 0} == before | {"version": 0}
        self.counts[DOUBLED] += bool(step < 1 or says_nothing)
        self._lose(step - 1, f"golden record {id} before version {value['version']}")

    def _hear_membership(self, record, value):
        before, after = self.membership.pop(record, None), value and value["cluster_id"]
        self.counts[DOUBLED] += before == after
        if after:
            self.membership[record] = after
        self._sizes[before] -= 1
        self._sizes[after] += 1
        self._touched |= {before, after} - {None}

    def _hear_clerical(self, _, value):
        pair = frozenset((value["left"]["id"], value["right"]["id"]))
        if value["status"] == "open":
            self._reviews.add(pair)
        else:
            self.counts[DOUBLED] += pair not in self._reviews
            self._reviews.discard(pair)

    def _hear_quality(self, record, value):
        self.counts[DOUBLED] += self._problems.pop(record, None) == value
        if value:
            self._problems[record] = value

    def _hear_decisions(self, key, value):
        self.counts[DOUBLED] += self.decisions.get(int(key)) == value
        self.decisions[int(key)] = value

    def _hear_rejects(self, _, value):
        self.counts[DOUBLED] += (value["partition"], value["offset"]) in self._rejects
        self._rejects.add((value["partition"], value["offset"]))


def read_clusters(folder, columns):
    """Each cluster, as its records' keys, with its golden values."""
    members = defaultdict(set)
    for row in _rows(folder / "clusters.csv"):
        members[row["cluster_id"]].add(f"{row['source']}:{row['id']}")
    return {
        frozenset(members[row["cluster_id"]]): {name: row[name] for name in columns if row[name]}
        for row in _rows(folder / "golden.csv")
    }


def count_differences(ours, theirs):
    return sum(ours.get(each, ()) != theirs.get(each, ()) for each in ours.keys() | theirs.keys())


def _rows(path):
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))
