import json

from confluent_kafka import Producer

from stream_dq import Resolver
from tests.faults.checker import read_topics
from tests.faults.rig import Rig

STRICTER = "\n[match]\nmatch_cutoff = 30\n"
TWO_SOURCES = "\n[sources.records]\n[sources.shop]\n"


def rebuild_under_load(rig, spec):
    rebuild = rig.start("rebuild", "--spec", spec, "--state", rig.state, "--json")
    rig.wait(lambda: not rebuild.process.is_alive(), "the rebuild")
    assert rebuild.wait() == 0, rebuild.log
    rig.wait(lambda: all("was rebuilt" in each.log for each in rig.workers), "the new spec")
    return json.loads(rebuild.log)


def follow_the_state(rig):
    rig.steward.close()
    rig.steward = rig.load.steward = Resolver(state=rig.state, name=rig.name)


def test_workers_take_up_the_new_spec_and_no_event_is_lost_or_doubled(
    tmp_path, name, brokers, redis_url
):
    with Rig(tmp_path, name, brokers, redis_url, seed=2) as rig:
        follow_the_state(rig)
        for _ in range(20):
            rig.load.burst()
        rig.add_worker()
        rig.add_worker()
        rig.heal()
        new_spec = tmp_path / "new.toml"
        new_spec.write_text(rig.spec.read_text() + STRICTER)
        assert rebuild_under_load(rig, new_spec)["splits"]
        stale = rig.start("worker", *rig.topic_options, "--state", redis_url)
        assert stale.wait() == 1 and "has been rebuilt with one. Give --spec" in stale.log

        options = ["--brokers", brokers, "--state", redis_url, "--name", name]
        rig.workers.append(rig.start("worker", *options))
        rig.spec.write_text(new_spec.read_text())
        rig.heal()
        rig.settle()
        assert +rig.judge().counts == {}


def test_a_running_worker_subscribes_to_a_new_source_with_a_new_column(
    tmp_path, name, brokers, redis_url
):
    with Rig(tmp_path, name, brokers, redis_url, seed=3) as rig:
        follow_the_state(rig)
        rig.add_worker()
        rig.heal()
        (worker,) = rig.workers
        wider = rig.spec.read_text().replace("[fields]\n", '[fields]\nclub = { type = "text" }\n')
        rig.spec.write_text(wider + TWO_SOURCES)
        rebuild_under_load(rig, rig.spec)
        rig.wait(lambda: "topics create" in worker.log, "word of the missing topic")
        rig.catch_up()

        rig.run("topics", "create", *rig.topic_options)
        producer = Producer({"bootstrap.servers": brokers})
        producer.produce(f"{name}.records.shop", json.dumps({"club": "Rowing"}), "1")
        assert producer.flush(30) == 0
        cluster = rig.wait(lambda: rig.steward.cluster_of("shop", "1"), "the new source")
        assert cluster.values["club"] == "Rowing" and rig.workers == [worker]
        rig.settle()
        assert +rig.hear().counts == {}
        keys = [each.key for each in read_topics(brokers, name, ["membership"])]
        assert keys.count("shop:1") == 1
