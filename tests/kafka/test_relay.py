"""The relay and what it rests on, against a real broker."""

import random
import threading
import time
from contextlib import closing, contextmanager, suppress
from unittest.mock import Mock

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from stream_dq.errors import InputError, StateError, UnavailableError
from stream_dq.kafka.relay import publisher as publisher_module
from stream_dq.kafka.relay import relay as relay_module
from stream_dq.kafka.relay.position import Published, read_published, relay_id
from stream_dq.kafka.relay.publisher import Publisher
from stream_dq.kafka.relay.relay import Relay
from stream_dq.store.base import Commit
from stream_dq.store.opening import open_store
from tests.kafka.people import assert_each_event_once_and_in_order
from tests.services.pipeline import wait_for


def golden(value):
    return "golden", b"c1", value


def values(pipeline):
    return [message.value() for message in pipeline.read("golden")]


def position(pipeline):
    connection = pipeline.connection
    return read_published(connection, connection.admin(), pipeline.spec, settled=True)


def leave_open(publisher, pipeline, count):
    """Write events in a transaction, as a relay that is killed before its commit."""
    producer = publisher._producer
    producer.begin_transaction()
    for _ in range(count):
        headers = {"event_id": "0000000000000099-00000000"}
        producer.produce(pipeline.topic("golden"), b"aborted", b"c1", headers=headers)
    producer.send_offsets_to_transaction(
        Published(99, "s").as_offsets(pipeline.spec), publisher._group
    )
    producer.flush()
    return producer


@pytest.fixture
def store(pipeline):
    with closing(open_store(pipeline.state, pipeline.spec.name)) as store:
        yield store


def commit(store, *values):
    return store.commit(store.position(), Commit({}, [golden(value) for value in values]))


@contextmanager
def running_relay(pipeline):
    stop = threading.Event()
    with closing(open_store(pipeline.state, pipeline.spec.name)) as own_store:
        relay = Relay(pipeline.connection, pipeline.spec, own_store, "s")
        thread = threading.Thread(target=relay.run, args=[stop])
        thread.start()
        try:
            yield relay
        finally:
            stop.set()
            thread.join()


def wait_until_empty(store):
    wait_for(lambda: not store.outbox_length(), "the outbox to empty")


def test_a_transactional_id_fences_the_old_producer_and_the_position_reads_back(pipeline):
    assert position(pipeline) == Published(0, "")
    old = Publisher(pipeline.connection, pipeline.spec)
    old.publish([(5, [golden(b"kept")])], Published(5, "s"))
    zombie = leave_open(old, pipeline, 1)

    new = Publisher(pipeline.connection, pipeline.spec)
    with pytest.raises(KafkaException) as refusal:
        zombie.commit_transaction(10)

    assert refusal.value.args[0].code() == KafkaError._FENCED
    assert position(pipeline) == Published(5, "s")
    new.publish([(6, [golden(b"next")])], Published(6, "s"))
    assert position(pipeline) == Published(6, "s")
    wait_for(lambda: values(pipeline) == [b"kept", b"next"], "the committed events alone")


def test_being_fenced_while_waiting_for_room_is_a_kafka_error(pipeline, monkeypatch):
    successors = []

    class Cramped(Producer):
        def __init__(self, config):
            super().__init__(config | {"queue.buffering.max.messages": 20})

        def has_failed(self):
            try:
                with suppress(BufferError):
                    self.produce(pipeline.topic("golden"), b"refused")
            except KafkaException:
                return True

        def poll(self, timeout):
            if successors:
                # The fatal error and its log lines then wait together in the client's queue.
                wait_for(self.has_failed, "the fatal error")
            return super().poll(timeout)

    monkeypatch.setattr(publisher_module, "Producer", Cramped)
    old = Publisher(pipeline.connection, pipeline.spec)

    def events():
        yield from [golden(b"aborted")] * 21
        successors.append(Publisher(pipeline.connection, pipeline.spec))
        yield from [golden(b"refused")] * 100

    with pytest.raises(KafkaException):
        old.publish([(5, events())], Published(5, "s"))

    assert position(pipeline) == Published(0, "")


def test_a_failed_publisher_has_no_request_left_whose_answer_could_crash_it(pipeline):
    publisher = Publisher(pipeline.connection, pipeline.spec)

    def events():
        yield from [("golden", b"c%d" % number, b"value") for number in range(1000)]
        raise KafkaException(KafkaError(KafkaError._FENCED))

    with pytest.raises(KafkaException):
        publisher.publish([(5, events())], Published(5, "s"))

    assert len(publisher._producer) == 0


def test_entries_published_but_not_trimmed_are_not_published_again(pipeline, store):
    first = commit(store, b"1")
    entries = store.read_outbox(0, 10)
    Publisher(pipeline.connection, pipeline.spec).publish(entries, Published(first, "s"))
    commit(store, b"2", None)

    with running_relay(pipeline):
        wait_until_empty(store)

    assert values(pipeline) == [b"1", b"2", None]
    assert_each_event_once_and_in_order(pipeline.read("golden"))


def test_a_position_that_kafka_forgot_is_found_behind_aborted_events(pipeline, store):
    first = commit(store, b"1")
    old = Publisher(pipeline.connection, pipeline.spec)
    old.publish(store.read_outbox(0, 10), Published(first, "s"))
    leave_open(old, pipeline, 500).abort_transaction(10)
    assert position(pipeline) == Published(first, "s")
    admin = pipeline.connection.admin()
    admin.delete_consumer_groups([relay_id(pipeline.spec)])[relay_id(pipeline.spec)].result()
    assert position(pipeline) == Published(first, "")
    commit(store, b"2")

    with running_relay(pipeline):
        wait_until_empty(store)

    assert values(pipeline) == [b"1", b"2"]


def test_an_idle_relay_keeps_its_position_fresh(pipeline, store, monkeypatch):
    monkeypatch.setattr(relay_module, "REFRESH_SECONDS", 0)
    last = commit(store, b"1")
    with running_relay(pipeline):
        wait_until_empty(store)
        admin = pipeline.connection.admin()
        admin.delete_consumer_groups([relay_id(pipeline.spec)])[relay_id(pipeline.spec)].result()
        wait_for(lambda: position(pipeline)[:2] == (last, "s"), "a new commit")


def test_a_fenced_relay_starts_again_and_a_standby_takes_over(pipeline, store):
    with running_relay(pipeline) as first:
        wait_for(lambda: first.active, "the first relay")
        Publisher(pipeline.connection, pipeline.spec)
        commit(store, b"1")
        wait_until_empty(store)
        with running_relay(pipeline) as standby:
            commit(store, b"2")
            wait_until_empty(store)
        assert (first.events_published, standby.events_published) == (2, 0)
    commit(store, b"3")
    with running_relay(pipeline):
        wait_until_empty(store)

    assert values(pipeline) == [b"1", b"2", b"3"]


def test_two_relays_do_not_fence_each_other_for_ever_if_kafka_is_slow(pipeline, store, monkeypatch):
    """Each transaction lasts longer than a usual lease, and not as long as a stretched one."""
    hold_lease, leases, publishers, transactions = type(store).hold_lease, {}, [], []

    def noting(store, name, holder, seconds):
        leases[threading.current_thread()] = seconds
        return hold_lease(store, name, holder, seconds)

    class Slow(Publisher):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            publishers.append(self)

        def publish(self, *arguments):
            transactions.append(self)
            if leases[threading.current_thread()] == 1:
                wait_for(lambda: publishers[-1] is not self, "the other relay to take over")
            super().publish(*arguments)

    clock = Mock(wraps=time, monotonic=lambda: time.monotonic() + 1.5 * len(transactions))
    monkeypatch.setattr(relay_module, "time", clock)
    monkeypatch.setattr(relay_module, "LEASE_SECONDS", 1)
    monkeypatch.setattr(relay_module, "Publisher", Slow)
    monkeypatch.setattr(type(store), "hold_lease", noting)
    commit(store, b"1")
    with running_relay(pipeline), running_relay(pipeline):
        wait_until_empty(store)

    assert len(publishers) >= 3
    wait_for(lambda: values(pipeline) == [b"1"], "the event, once")


def test_a_call_that_never_returns_is_given_up(monkeypatch):
    monkeypatch.setattr(publisher_module, "TIMEOUT", 0.1)
    released = threading.Event()
    with pytest.raises(KafkaException, match="_TIMED_OUT"):
        publisher_module._within_timeout(released.wait)
    released.set()


@pytest.mark.parametrize(
    ("published", "message"),
    [(Published(1, "other"), "another state"), (Published(1000, "s"), "rolled back")],
)
def test_the_relay_refuses_a_state_that_lost_published_commits(pipeline, store, published, message):
    Publisher(pipeline.connection, pipeline.spec).publish([], published)
    commit(store, b"1")

    with pytest.raises(StateError, match=message):
        Relay(pipeline.connection, pipeline.spec, store, "s").run(threading.Event())

    assert (values(pipeline), store.outbox_length()) == ([], 1)


def test_an_event_too_large_for_its_topic_stops_the_relay_and_is_kept(pipeline, store):
    limit = ConfigEntry("max.message.bytes", "1000", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", pipeline.topic("golden"), incremental_configs=[limit])
    admin = pipeline.connection.admin()
    admin.incremental_alter_configs([topic])[topic].result()
    commit(store, random.Random(1).randbytes(5000))

    with pytest.raises(InputError, match=r"max\.message\.bytes"):
        Relay(pipeline.connection, pipeline.spec, store, "s").run(threading.Event())

    assert store.outbox_length() == 1


def test_an_event_too_large_for_any_topic_is_not_blamed_on_a_setting(pipeline, store):
    commit(store, bytes(17 << 20))

    with pytest.raises(InputError, match="No topic setting helps"):
        Relay(pipeline.connection, pipeline.spec, store, "s").run(threading.Event())

    assert store.outbox_length() == 1


def test_a_transaction_that_hangs_on_the_position_is_named(pipeline, monkeypatch):
    """Fencing does not end it. Here that is because it has another transactional id."""
    connection, spec = pipeline.connection, pipeline.spec
    Publisher(connection, spec).publish([], Published(5, "state"))
    stray = Producer(connection.producer_config() | {"transactional.id": f"{spec.name}.stray"})
    stray.init_transactions(30)
    stray.begin_transaction()
    with closing(Consumer(connection.client_config() | {"group.id": relay_id(spec)})) as group:
        offsets = Published(9, "state").as_offsets(spec)
        stray.send_offsets_to_transaction(offsets, group.consumer_group_metadata(), 30)
    monkeypatch.setattr("stream_dq.kafka.relay.position.TIMEOUT", 0.7)

    with pytest.raises(UnavailableError, match="hanging"):
        read_published(connection, connection.admin(), spec, settled=True)
