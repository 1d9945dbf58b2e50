"""The short run, and the proof that the checker can fail."""

import ast
import json
import signal
import sys
from pathlib import Path

import pytest

from tests.faults import checker
from tests.faults.checker import (
    DIFFERENT,
    DOUBLED,
    LOST,
    MISAPPLIED,
    ORPHANED,
    REORDERED,
    REUSED,
    Checker,
    Message,
)
from tests.faults.faults import all_faults, inject
from tests.faults.rig import Rig
from tests.services import LoneBroker, RedisServer


@pytest.fixture(scope="module")
def servers():
    with RedisServer() as redis, LoneBroker() as kafka:
        yield redis, kafka


@pytest.fixture
def make_rig(servers, name, tmp_path):
    redis, kafka = servers
    return lambda breakage=None: Rig(tmp_path, name, kafka.brokers, redis.url, 1, breakage)


def test_nothing_is_lost_doubled_or_different_after_each_kind_of_fault(servers, make_rig):
    faults = all_faults(*servers)
    with make_rig() as rig:
        injected, wrong = inject(rig, faults, len(faults))

    assert +wrong == {}, rig.crashes
    assert injected.keys() == faults.keys()
    assert {event.topic for event in rig.events} == set(checker.OUTPUTS)


def test_a_commit_that_ignores_the_position_is_caught(make_rig):
    """A worker is paused with a batch decided. Another applies it, and then the first does too."""
    with make_rig("ignores the position") as rig:
        rig.load.steward = None
        rig.add_worker()
        rig.heal()
        rig.traps.set("batch decided", "pause")
        rig.wait(rig.traps.victim, "a worker to pause")
        zombie = rig.workers.pop()
        rig.add_worker()
        rig.catch_up(loaded=False)
        rig.workers.append(zombie)
        before = rig.steward.status().counters
        zombie.signal(signal.SIGCONT)
        rig.wait(lambda: rig.steward.status().counters != before, "its commit", loaded=False)
        rig.settle()
        counts = rig.judge().counts
    assert counts[MISAPPLIED]


def test_a_commit_that_forgets_events_is_caught(make_rig):
    with make_rig("forgets events") as rig:
        rig.add_worker()
        for _ in range(8):
            rig.heal()
        rig.settle()
        counts = rig.judge().counts
    assert counts[LOST] and counts[DIFFERENT] and not counts[MISAPPLIED]


def golden(event_id, version, id="c1"):
    value = version and json.dumps({"version": version, "size": 1, "values": event_id}).encode()
    return Message("golden", 0, 0, event_id, id, value)


def member(event_id, id="c1"):
    value = id and json.dumps({"cluster_id": id}).encode()
    return Message("membership", 0, 0, event_id, "records:1", value)


BORN = [golden("1-0", 1), member("1-1")]
RETIRED = [*BORN, golden("2-0", None), member("2-1", None)]


@pytest.mark.parametrize(
    ("messages", "wrong"),
    [
        (RETIRED, {}),
        ([*BORN, BORN[1]], {DOUBLED: 1}),
        ([*BORN, golden("2-0", 1)], {DOUBLED: 1}),
        ([*BORN, member("2-0")], {DOUBLED: 1}),
        ([*BORN, golden("2-0", 4)], {LOST: 2}),
        ([*BORN, golden("2-1", 2)], {LOST: 1}),
        ([golden("2-0", 2), *BORN], {REORDERED: 1}),
        ([*BORN, member("2-0", None)], {ORPHANED: 1}),
        ([*RETIRED, golden("3-0", 1), member("3-1")], {REUSED: 1}),
        ([*RETIRED, golden("3-0", 2), member("3-1")], {}),
    ],
)
def test_the_checker_tells_each_kind_of_wrong_event(messages, wrong):
    assert +Checker().hear_topics(messages).counts == wrong


def test_the_checker_shares_no_code_with_the_product():
    tree = list(ast.walk(ast.parse(Path(checker.__file__).read_text())))
    modules = [each.module for each in tree if isinstance(each, ast.ImportFrom)]
    modules += [name.name for each in tree if isinstance(each, ast.Import) for name in each.names]
    assert set(modules) - sys.stdlib_module_names == {"confluent_kafka"}
