"""When a gap in a compacted input counts as a missed delete. `test_own_broker.py` compacts one."""

from types import SimpleNamespace

import pytest

from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.kafka.worker import tombstones
from stream_dq.kafka.worker.batch import Batch
from stream_dq.spec.loading import parse_spec
from tests.kafka.people import FIELDS

DAY = 86_400
PARTITION = ("t", 0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(day=1000, time=lambda: clock.day * DAY)
    monkeypatch.setattr(tombstones, "time", clock)
    return clock


@pytest.fixture
def start(clock):
    """Starts a worker's watch on a partition that was read to offset 5 on day 1000."""
    with Engine.open(parse_spec(FIELDS), None) as engine:

        def start(retention_days=30):
            watch = tombstones.TombstoneWatch(engine, {"t": "t"})
            watch.retention = {"t": retention_days * DAY}
            watch.resume({PARTITION: engine.offset(*PARTITION)})
            return watch

        start()
        engine.apply([], {PARTITION: (0, 5)})
        yield start


def batch(days_by_offset, end):
    messages = [SimpleNamespace(offset=n, timestamp=day * DAY * 1000) for n, day in days_by_offset]
    return Batch({PARTITION: messages}, {PARTITION: (5, end)})


@pytest.mark.parametrize(
    ("day", "messages", "end", "is_refused"),
    [
        (1029, [(7, 1)], 8, False),
        (1031, [(5, 1000), (6, 1000)], 7, False),
        (1031, [(5, 1030), (7, 1030)], 9, False),
        (1031, [(5, 1000), (7, 1030)], 8, True),
        (1031, [(6, 1030)], 7, True),
        (1031, [], 6, True),
    ],
)
def test_a_gap_counts_only_if_it_may_be_older_than_the_retention(
    start, clock, day, messages, end, is_refused
):
    clock.day = day
    if is_refused:
        with pytest.raises(StateError, match=r"delete\.retention\.ms"):
            start().check(batch(messages, end))
    else:
        assert PARTITION in start().check(batch(messages, end))


@pytest.mark.parametrize(("end", "is_idle"), [(5, True), (6, False)])
def test_an_idle_partition_does_not_fall_behind(start, clock, end, is_idle):
    watch = start()
    clock.day = 1100
    watch.expect({PARTITION: range(end)}, clock.time())
    watch.note_progress({PARTITION: 5})
    clock.day = 1101
    if is_idle:
        assert PARTITION in start().check(batch([], 7))
    else:
        with pytest.raises(StateError):
            start().check(batch([], 7))


@pytest.mark.parametrize(("day", "retention"), [(1002, 1), (1031, 90)])
def test_the_shorter_of_the_old_and_the_new_retention_counts(start, clock, day, retention):
    clock.day = day
    with pytest.raises(StateError):
        start(retention).check(batch([], 6))
