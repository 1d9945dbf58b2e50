"""What the tests of a recovery share."""

from contextlib import closing

from stream_dq.engine.engine import Engine
from stream_dq.kafka.admin.recovery import recover
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.store.opening import open_store


def lose_state(pipeline):
    with closing(open_store(pipeline.state, pipeline.spec.name)) as store:
        store.destroy()


def recovered(pipeline, **options):
    return recover(pipeline.connection, pipeline.spec, pipeline.state, Registry(), **options)


def waiting(pipeline):
    """The topic of each event in the outbox, but for the changelog's."""
    with Engine.open(None, pipeline.state, pipeline.spec.name, any_release=True) as engine:
        commits = engine.store.read_outbox(0, 1000)
    return [topic for _, events in commits for topic, _, _ in events if topic != "changelog"]


def publish(pipeline, messages):
    pipeline.send(messages)
    worker = pipeline.start_worker().wait_until_ready()
    pipeline.settle()
    assert worker.stop() == 0
