"""Faults of three Kafka brokers, and of a Redis Cluster with a replica for each primary."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stream_dq.store.buckets import bucket_prefixes
from tests.faults.faults import (
    REBUILD,
    fill_redis,
    kill_at,
    kill_dedupe,
    kill_redis,
    pause_at,
    process_faults,
    rebuild,
)
from tests.faults.traps import CLUSTER_STEPS
from tests.services import KafkaCluster
from tests.services.redis_groups import RedisCluster


def replicated_cluster():
    return RedisCluster(replicas=1, cuttable=True, timeout=3)


def replicated_brokers():
    return KafkaCluster({"min.insync.replicas": 2})


def once_whole(cluster, fault, rig):
    """For commands, which end if a server is unavailable."""
    rig.wait(cluster.is_whole, "the cluster to be whole")
    return fault(rig)


def primary(cluster, rig, of_log=None):
    """Only one fault at a time is survived, so the cluster must first be whole."""
    rig.wait(cluster.is_whole, "the cluster to be whole")
    holder = cluster.primary_of(f"{{{rig.name}}}")
    fitting = [each for each in cluster.primaries() if of_log in (None, each is holder)]
    return rig.draw.choice(fitting)


def kill_primary(cluster, of_log, rig):
    """The workers must go on with its replica before it comes back."""
    victim = primary(cluster, rig, of_log)
    replica = cluster.replica_of(victim)
    victim.kill()
    rig.wait(lambda: replica.is_primary, "the replica to take over")
    rig.heal()
    victim.start()


def cut_primary(cluster, of_log, rig):
    """Until it notices, it takes the workers' writes, none of which reach its replica."""
    victim = primary(cluster, rig, of_log)
    replica = cluster.replica_of(victim)
    with cluster.cut_off(victim):
        rig.wait(lambda: replica.is_primary, "the replica to take over")
        rig.heal()


def move_slots(cluster, rig):
    """The log's and some buckets'."""
    target = primary(cluster, rig)
    prefixes = [f"{{{rig.name}}}", *rig.draw.sample(bucket_prefixes(rig.name), 4)]
    with ThreadPoolExecutor(1) as pool:
        moves = [pool.submit(cluster.move_slot, prefix, target) for prefix in prefixes]
        rig.wait(moves[-1].done, "the slots to move")
    for move in moves:
        move.result()


def kill_a_broker(kafka, rig):
    """The other two must carry the load before it comes back."""
    victim = rig.draw.choice(kafka.nodes)
    victim.kill()
    rig.heal()
    victim.start()


def server_faults(cluster, kafka):
    return {
        "kill the log's primary": partial(kill_primary, cluster, True),
        "kill another primary": partial(kill_primary, cluster, False),
        "cut off the log's primary": partial(cut_primary, cluster, True),
        "cut off another primary": partial(cut_primary, cluster, False),
        "restart a primary at once": lambda rig: kill_redis(primary(cluster, rig), rig),
        "fill a primary": lambda rig: fill_redis(primary(cluster, rig), rig),
        "move slots": partial(move_slots, cluster),
        "kill a broker": partial(kill_a_broker, kafka),
        REBUILD: partial(once_whole, cluster, rebuild),
        "kill dedupe on Redis": partial(once_whole, cluster, partial(kill_dedupe, True)),
        **{f"kill at: {step}": partial(kill_at, step) for step in CLUSTER_STEPS},
        "pause at: commit half applied": partial(pause_at, "commit half applied"),
    }


def cluster_faults(cluster, kafka):
    return process_faults() | server_faults(cluster, kafka)
