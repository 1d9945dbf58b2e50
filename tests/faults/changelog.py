"""The faults that a state made from the input topics would not survive."""

from contextlib import closing

from confluent_kafka.admin import AdminClient, NewPartitions

from stream_dq.store.opening import open_store


def write_directly(rig):
    """Among the workers' commits, and then to records that they wrote. The relay dies meanwhile."""
    for _ in range(10):
        rig.load.burst()
        rig.load.write_directly(own=True)
    # An id's order is defined only once its messages are applied.
    rig.catch_up(loaded=False)
    for _ in range(10):
        rig.load.write_directly(own=False)
    rig.replace(rig.relay())


def add_partitions(rig):
    """While lag is zero, as the manual asks. Ids leave old messages on their old partitions."""
    rig.catch_up(loaded=False)
    admin = AdminClient({"bootstrap.servers": rig.brokers})
    for topic in (f"{rig.name}.records", f"{rig.name}.changelog"):
        total = len(admin.list_topics(topic, timeout=30).topics[topic].partitions) + 1
        admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        rig.wait(lambda t=topic, n=total: rig.load.partitions(t) == n, "Kafka", loaded=False)
    # Running workers would take 30 seconds to notice.
    rig.stop_workers()
    for _ in range(2):
        rig.add_worker()


def lose_and_recover(rig):
    """After the other two, with commits that were not published and input that was not read."""
    for fault in (add_partitions, write_directly):
        fault(rig)
        rig.heal()
    rig.load.steward = None
    rig.heal()
    rig.traps.set("outbox read", "kill")
    rig.wait(rig.traps.victim, "the relay to die")
    while rig.workers:
        rig.workers.pop().kill()
    rig.load.burst()
    with closing(open_store(rig.state, rig.name)) as store:
        store.destroy()
    rig.run("recover", *rig.topic_options, "--state", rig.state)
    rig.reopen()
    for _ in range(2):
        rig.add_worker()


CHANGELOG_FAULTS = {
    "write through the API": write_directly,
    "add partitions": add_partitions,
    "lose the state and recover": lose_and_recover,
}
