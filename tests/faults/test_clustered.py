"""The short run on three brokers and a cluster with replicas."""

import pytest

from tests.faults.checker import UNDONE
from tests.faults.clustered import primary, replicated_cluster, server_faults
from tests.faults.faults import inject
from tests.faults.rig import Rig
from tests.services import KafkaCluster

KINDS = [
    "kill the log's primary",
    "cut off the log's primary",
    "move slots",
    "kill at: commit half applied",
    "kill a broker",
]


@pytest.fixture(scope="module")
def servers():
    with KafkaCluster() as kafka, replicated_cluster() as cluster:
        yield cluster, kafka


def test_nothing_is_lost_doubled_or_different(servers, name, tmp_path):
    cluster, kafka = servers
    faults = {kind: server_faults(*servers)[kind] for kind in KINDS}
    with Rig(tmp_path, name, kafka.brokers, cluster.url, 1) as rig:
        injected, wrong = inject(rig, faults, len(faults))
    assert +wrong == {}, rig.crashes
    assert injected.keys() == faults.keys()


def test_a_commit_that_does_not_wait_for_its_replicas_is_caught(servers, name, tmp_path):
    cluster, kafka = servers
    with Rig(tmp_path, name, kafka.brokers, cluster.url, 1, "does not wait for replicas") as rig:
        rig.load.steward = None
        rig.add_worker()
        rig.heal()
        victim = primary(cluster, rig, of_log=True)
        replica = cluster.replica_of(victim)
        with cluster.cut_off(victim):
            rig.wait(lambda: replica.is_primary, "the replica to take over")
            rig.wait(lambda: rig.crashes, "the worker to find the loss")
        cluster.wait_until_whole()
        assert rig.hear().counts[UNDONE]
    assert "has lost commits" in rig.crashes[0]
