"""A subscriber that keeps tables from events, and checks each event against the ones before."""

import json


def ref(value):
    return value["source"], value["id"]


class Subscriber:
    def __init__(self):
        self.golden, self.membership, self.outcomes = {}, {}, {}
        self.reviews, self.retired = set(), set()
        self.successors, self.versions, self.returns = {}, {}, 0
        self.position, self.events = 0, []

    def catch_up(self, store):
        while entries := store.read_outbox(self.position, 100):
            for self.position, events in entries:
                self.hear(events)
                self.check_whole()
        return self

    def hear(self, events):
        """An id that returns must hold some of the records that it led to until then."""
        ids = {key.decode() for topic, key, value in events if topic == "golden" and value}
        led_to = {id: self.clusters().get(self.follow(id), set()) for id in ids & self.retired}
        self.hear_each(events)
        for id in led_to.keys() & self.golden.keys():
            assert led_to[id] & self.clusters()[id], "an id came back for another entity"
            self.returns += 1

    def hear_each(self, events):
        for topic, key, value in events:
            key, value = key and key.decode(), value and json.loads(value)
            self.events.append((topic, key, value))
            if topic == "golden":
                self.hear_golden(key, value)
            elif topic == "membership":
                record = tuple(key.split(":", 1))
                previous = self.membership.pop(record, None)
                assert previous != (value and value["cluster_id"]), "a membership that says nothing"
                if value:
                    self.membership[record] = value["cluster_id"]
                else:
                    del self.outcomes[record]
            elif topic == "clerical":
                pair = frozenset((ref(value["left"]), ref(value["right"])))
                (self.reviews.add if value["status"] == "open" else self.reviews.remove)(pair)
            elif topic == "changes" and value["kind"] == "merge":
                self.successors[key] = value["new_ids"][0]
            elif topic in ("matches", "residuals"):
                self.outcomes[ref(value)] = value

    def hear_golden(self, key, value):
        previous = self.golden.pop(key, None)
        if value is None:
            assert previous, "a tombstone for an unknown cluster"
            self.retired.add(key)
            return
        assert value["version"] == self.versions.get(key, 0) + 1
        self.versions[key] = value["version"]
        self.retired.discard(key)
        assert {**value, "version": 0} != {**(previous or {}), "version": 0}, "nothing changed"
        self.golden[key] = value

    def check_whole(self):
        """After every commit, `golden` and `membership` agree."""
        sizes = {cluster_id: len(records) for cluster_id, records in self.clusters().items()}
        assert sizes == {cluster_id: each["size"] for cluster_id, each in self.golden.items()}

    def follow(self, cluster_id):
        """The live id that an id leads to, by `changes` alone."""
        while cluster_id and cluster_id not in self.golden:
            cluster_id = self.successors.get(cluster_id)
        return cluster_id or None

    def clusters(self):
        clusters = {}
        for record, cluster_id in self.membership.items():
            clusters.setdefault(cluster_id, set()).add(record)
        return clusters

    def golden_values(self, without=()):
        return {
            frozenset(records): {
                column: value
                for column, value in self.golden[cluster_id]["values"].items()
                if column not in without
            }
            for cluster_id, records in self.clusters().items()
        }

    def lookups(self, reference_source):
        return {
            record: [ref(each) for each in (event["partner"], *event["duplicates"])]
            for record, event in self.outcomes.items()
            if record[0] != reference_source and "partner" in event
        }

    def of(self, topic):
        return [value for each, _, value in self.events if each == topic]
