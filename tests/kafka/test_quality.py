"""Data quality on the stream: the `quality` topic, and the alarm when a feed goes bad."""

from stream_dq import Resolver
from tests.kafka.people import person
from tests.kafka.recovering import lose_state, publish, recovered, waiting
from tests.services.pipeline import wait_for


def people(numbers, phone):
    return [(str(n), person(n) | {"phone": phone.format(n)}) for n in numbers]


def test_300_bad_phones_raise_an_alarm_and_the_topic_follows_each_record(pipeline):
    worker = pipeline.start_worker().wait_until_ready()
    pipeline.send(people(range(500), "202 456 {:04}"))
    pipeline.settle()
    assert pipeline.read("quality") == []

    pipeline.send(people(range(500, 800), "555-12"))
    worker.wait_for_log(r'latest records of "phone" in "records" have gone bad')
    phones = {"source": "records", "field": "phone", "measure": "invalid"}
    wait_for(lambda: worker.metric("stream_dq_recent_rate", **phones) >= 0.75, "all to be counted")
    assert worker.metric("stream_dq_alarm") == worker.metric("stream_dq_alarm", **phones) == 1
    assert worker.metric("stream_dq_usual_rate", **phones) == 0

    pipeline.send([*people([500], "202 456 {:04}"), ("501", None)])
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        resolver.forget("records", "502")
    pipeline.settle()
    flagged = pipeline.table("quality")
    assert set(flagged) == {f"records:{n}" for n in range(503, 800)}
    assert flagged["records:503"]["problems"] == [
        {"field": "phone", "rule": "valid", "action": "flag"}
    ]
    assert worker.log.count("have gone bad") == 1


def test_a_recovery_mends_the_topic_and_repeats_nothing(pipeline):
    publish(pipeline, [*people([1, 2], "555-12"), *people([3], "202 456 {:04}")])
    right = pipeline.table("quality")
    wrong = [("records:1", None), ("records:3", right["records:2"] | {"id": "3"})]
    pipeline.send(wrong, "quality", headers=pipeline.read("quality")[-1].headers())
    lose_state(pipeline)

    recovered(pipeline)

    assert waiting(pipeline) == ["quality", "quality"]
    publish(pipeline, [])
    assert pipeline.table("quality") == right
