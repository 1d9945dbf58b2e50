"""The wide timings that are no single command, for the version that PYTHONPATH names.

    python -P benchmarks/calls.py CALL INPUTS_DIR OUT_DIR [ARGUMENT]

This file measures the release too, so it uses only what that has. It prints the seconds of the
work itself as JSON, without those for reading its input and opening its state. Each call
imports what it alone needs, which would otherwise count in the memory of the others.
"""

import csv
import json
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import stream_dq

CHANGED_SHARE = 4
"""One record in so many is updated, or deleted."""
HTTP_ROUNDS = 100


def seconds_of(function, *arguments):
    start = time.monotonic()
    function(*arguments)
    return time.monotonic() - start


def frame(file):
    import pandas

    return pandas.read_csv(file, dtype=str)


def people(inputs):
    """Each record's fields, by id."""
    with (inputs / "people.csv").open(newline="", encoding="utf-8") as file:
        return {row.pop("id"): row for row in csv.DictReader(file)}


def copy_of_state(out, scratch):
    return shutil.copy(out / "people.db", str(scratch))


def frame_dedupe(inputs, out, _):
    return seconds_of(stream_dq.dedupe, frame(inputs / "people.csv"), out / "people/spec.toml")


def frame_link(inputs, *_):
    return seconds_of(stream_dq.link, frame(inputs / "donors.csv"), frame(inputs / "members.csv"))


def frame_standardize(inputs, out, _):
    data, spec = frame(inputs / "people.csv"), out / "people/spec.toml"
    return seconds_of(stream_dq.standardize_records, data, spec)


def updates(inputs, out, scratch):
    """Each of these people moves in with the next."""
    moving = list(people(inputs).items())[::CHANGED_SHARE]
    records = []
    for (id, fields), (_, host) in zip(moving, moving[1:] + moving[:1], strict=True):
        home = {column: host[column] for column in ("address", "town", "postcode")}
        records.append(("people", id, fields | home))
    with stream_dq.Resolver(state=copy_of_state(out, scratch)) as resolver:
        before = resolver.status().records
        seconds = seconds_of(resolver.upsert_many, records)
        assert resolver.status().records == before
    return seconds


def deletes(inputs, out, scratch):
    """In one batch, as a worker or `dedupe --state` applies them."""
    from stream_dq.engine.engine import Engine
    from stream_dq.files.changes import read_changes

    ids = list(people(inputs))[::CHANGED_SHARE]
    file = scratch / "people.csv"
    file.write_text("id,__deleted\n" + "".join(f"{id},true\n" for id in ids))
    changes = list(read_changes([file]))
    with Engine.open(None, copy_of_state(out, scratch)) as engine:
        before = engine.status().records
        seconds = seconds_of(engine.apply, changes)
        assert engine.status().records == before - len(ids)
    return seconds


def first_reviews(_, out, __, state):
    with stream_dq.Resolver(state=str(out / state)) as resolver:
        return seconds_of(lambda: list(resolver.reviews()))


def http(inputs, out, scratch):
    """The time for the search index is included, since a user of a new server waits for it too."""
    from tests.services.pipeline import wait_for
    from tests.web.support import record_path, serve_command

    def requests():
        wait_for(lambda: client.get("/api/golden", limit=1)["indexed"] == 1, "the index", 3600)
        for id, fields in some:
            client.ok("POST", "/api/search", fields)
            client.ok("PUT", record_path("people", f"new-{id}"), fields)
            client.get(f"/api/clusters/{client.cluster_id('people', id)}")
            client.get("/api/golden", q=fields["name"])

    some = [each for each in people(inputs).items() if each[1]["name"]][:HTTP_ROUNDS]
    state = copy_of_state(out, scratch)
    with serve_command("--state", state, "--index-file", scratch / "index") as client:
        return seconds_of(requests)


def publish(inputs, out, scratch, brokers):
    """Fill the topics that `recover` reads."""
    from tests.services.pipeline import Pipeline

    with Pipeline(out / "people/spec.toml", brokers, str(scratch / "state.db")) as pipeline:
        pipeline.create_topics()
        pipeline.run("load", inputs / "people.csv")
        worker = pipeline.start_worker().wait_until_ready()
        seconds = pipeline.settle(timeout=36_000)
        worker.stop()
    return seconds


CALLS = [
    frame_dedupe,
    frame_link,
    frame_standardize,
    updates,
    deletes,
    first_reviews,
    http,
    publish,
]

if __name__ == "__main__":
    name, inputs, out, *arguments = sys.argv[1:]
    (call,) = (each for each in CALLS if each.__name__ == name)
    with TemporaryDirectory(dir=out) as scratch:
        print(json.dumps({"seconds": call(Path(inputs), Path(out), Path(scratch), *arguments)}))
