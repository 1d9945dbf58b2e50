"""The short run on three brokers and a cluster with replicas."""

import pytest

from tests.faults.checker import UNDONE, read_topics
from tests.faults.clustered import primary, replicated_brokers, replicated_cluster, server_faults
from tests.faults.faults import REBUILD, inject
from tests.faults.rig import Rig

KINDS = [
    "kill the log's primary",
    "cut off the log's primary",
    "move slots",
    "kill at: commit half applied",
    "kill a broker",
    REBUILD,
]


@pytest.fixture(scope="module")
def servers():
    with replicated_brokers() as kafka, replicated_cluster() as cluster:
        yield cluster, kafka


def test_nothing_is_lost_doubled_or_different(servers, name, tmp_path):
    cluster, kafka = servers
    faults = {kind: server_faults(*servers)[kind] for kind in KINDS}
    with Rig(tmp_path, name, kafka.brokers, cluster.url, 1) as rig:
        injected, wrong = inject(rig, faults, len(faults))
    assert +wrong == {}, rig.crashes
    assert injected.keys() == faults.keys()


def test_a_commit_that_does_not_wait_for_its_replicas_is_caught(servers, name, tmp_path):
    """A commit that does wait publishes nothing here: see tests/store/test_failover.py."""
    cluster, kafka = servers
    with Rig(tmp_path, name, kafka.brokers, cluster.url, 1, "does not wait for replicas") as rig:
        rig.load.steward = None
        rig.add_worker()
        rig.heal()
        victim = primary(cluster, rig, of_log=True)
        replica = cluster.replica_of(victim)
        rig.catch_up(loaded=False)
        rig.drain()

        def published():
            return len(read_topics(kafka.brokers, name, ["membership"]))

        with cluster.replicas_stalled(victim):
            before = published()
            rig.wait(lambda: published() > before, "events that the replica lacks")
            victim.kill()
            rig.wait(lambda: replica.is_primary, "the replica to take over")
            rig.wait(lambda: rig.crashes, "the worker to find the loss")
        victim.start()
        cluster.wait_until_whole()
        assert rig.hear().counts[UNDONE]
    assert "has lost commits" in rig.crashes[0]
