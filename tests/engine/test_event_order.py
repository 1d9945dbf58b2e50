"""Equal runs publish the same events in the same order, though each process orders sets anew."""

import os
import subprocess
import sys

from stream_dq import Resolver
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.writer import write_alone
from tests.engine.test_households_and_relations import FIELDS, GIVEN, SOURCES, SURNAMES, place


def print_events():
    with Resolver({"fields": FIELDS, "sources": SOURCES, "households": True}) as resolver:
        store = resolver._engine.store
        write_alone(store, lambda tx: tx.meta.write(PUBLISHING, b"1"))
        people = []
        for n, first in enumerate(GIVEN):
            home = {"last": SURNAMES[n % 5], **place(f"{n % 5 + 1} Alder St")}
            people.append(("people", first, {"first": first, "AccountId": "q", **home}))
        resolver.upsert_many(people)
        resolver.upsert("firms", "q", {"firm": "Quillon Inc"})
        resolver.delete("firms", "q")
        for _, events in store.read_outbox(0, 100):
            for topic, key, _ in events:
                print(topic, key)


def test_equal_runs_publish_in_one_order():
    script = "from tests.engine.test_event_order import print_events; print_events()"
    runs = []
    for seed in "123":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        runs.append(output.splitlines())
    topics = [line.split()[0] for line in runs[0]]
    assert (topics.count("households"), topics.count("relations")) == (14, 2 * 14)
    assert runs[0] == runs[1] == runs[2]
