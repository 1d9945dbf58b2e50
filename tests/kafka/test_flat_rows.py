"""`flat_rows = true`. test_debezium.py gives the rows to a real JDBC sink."""

import json
from datetime import date

from stream_dq import Resolver
from stream_dq.kafka.topics import existing_topics
from tests.kafka.people import assert_each_event_once_and_in_order, pairs, person
from tests.kafka.sinking import add_pairs, change_spec, relaying, wait_until_equal

FLAT = "flat_rows = true"


def rows(pipeline, kind):
    return [each["payload"] for each in pipeline.table(f"flat_{kind}").values()]


def members(pipeline):
    return sorted(row["id"] for row in rows(pipeline, "membership"))


def test_each_event_gets_one_row_with_its_schema(make_pipeline):
    pipeline = make_pipeline(top=FLAT)
    with relaying(pipeline) as resolver:
        add_pairs(resolver, [1, 2])
    with relaying(pipeline) as resolver:
        resolver.forget("records", "a2", whole_cluster=True)

    wait_until_equal(lambda: members(pipeline), ["a1", "b1"])
    wait_until_equal(lambda: len(rows(pipeline, "golden")), 1)
    for kind in ("golden", "membership"):
        flat, events = pipeline.read(f"flat_{kind}"), pipeline.read(kind)
        assert_each_event_once_and_in_order(flat)
        assert [each.headers() for each in flat] == [each.headers() for each in events]
    ((key, value),) = pipeline.table("flat_golden").items()
    assert json.loads(key)["payload"] == {"cluster_id": "c1"}
    fields = {each["field"]: each for each in value["schema"]["fields"]}
    assert list(fields) == list(value["payload"])
    assert fields["dob"]["name"] == "org.apache.kafka.connect.data.Date"
    assert value["payload"]["dob"] == (date.fromisoformat(person(1)["dob"]) - date(1970, 1, 1)).days


def test_running_workers_publish_all_rows_once_a_rebuild_asks_for_them(pipeline):
    pipeline.send(pairs(range(3)))
    pipeline.start_worker()
    pipeline.settle()
    assert not existing_topics(pipeline.connection.admin(), [pipeline.topic("flat_golden")])
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        resolver.forget("records", "a0", whole_cluster=True)

        change_spec(pipeline, top=FLAT)

        wait_until_equal(lambda: members(pipeline), ["a1", "a2", "b1", "b2"])
        written = b"".join(each.value() or b"" for each in pipeline.read("flat_golden"))
        assert person(1)["last_name"].encode() in written
        assert person(0)["last_name"].encode() not in written
        report = resolver.forget("records", "a1")
        assert pipeline.topic("flat_golden") in str(report.copies)
        wait_until_equal(lambda: members(pipeline), ["a2", "b1", "b2"])


def test_rows_are_mended_after_a_time_without_them(make_pipeline):
    pipeline = make_pipeline(top=FLAT)
    with relaying(pipeline) as resolver:
        add_pairs(resolver, [1])
    with relaying(pipeline) as resolver:
        change_spec(pipeline)
        resolver.delete("records", "a1")
        add_pairs(resolver, [2])
    # This stands for a row whose event's tombstone was compacted away.
    left = {"payload": {"id": "gone"}}
    pipeline.send([("gone", left)], "flat_membership", headers=[("event_id", "0")])
    wait_until_equal(lambda: members(pipeline), ["a1", "b1", "gone"])

    change_spec(pipeline, top=FLAT)
    with relaying(pipeline):
        wait_until_equal(lambda: members(pipeline), ["a2", "b1", "b2"])
