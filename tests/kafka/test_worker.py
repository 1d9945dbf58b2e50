"""Workers as processes, on a real broker and a real Redis."""

import base64
import json
import signal

import jsonschema
import msgpack
from confluent_kafka import ConsumerGroupTopicPartitions, Producer

from benchmarks.stream_equals_batch import compare
from stream_dq.demo.customers import write_workload
from stream_dq.events import EVENT_TYPES
from stream_dq.kafka.contract import contract_files
from stream_dq.learn.infer import train_spec
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.kafka.people import assert_each_event_once_and_in_order, clusters_of, pairs, person
from tests.services.pipeline import wait_for


def test_two_workers_give_what_dedupe_gives(make_pipeline, tmp_path):
    write_workload(1500, tmp_path, seed=3)
    pipeline = make_pipeline(create=False)

    sizes, differences = compare(pipeline, tmp_path / "records.csv", tmp_path / "out")

    assert not any(differences.values()), differences
    assert sizes["records"] == sum(sizes["records by worker"]) == 1500 > sizes["clusters"]
    assert all(sizes["records by worker"])
    for kind in ("matches", "residuals", "golden", "membership"):
        validator = jsonschema.Draft7Validator(json.loads(contract_files()[f"{kind}.schema.json"]))
        for event in list(pipeline.table(kind).values())[:50]:
            validator.validate(event)


def test_faust_rebalances_as_workers_join_pause_die_and_leave(pipeline):
    first = pipeline.start_worker("--session-timeout", 2).wait_until_ready()
    pipeline.send(pairs(range(20)))
    second = pipeline.start_worker("--session-timeout", 2)
    wait_for(lambda: len(first.partitions()) == len(second.partitions()) == 1, "a shared topic")

    second.process.send_signal(signal.SIGSTOP)
    pipeline.send(pairs(range(20, 40)))
    pipeline.settle()
    assert len(first.partitions()) == 2
    second.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(first.partitions()) == 1, "the paused worker to come back")

    pipeline.send(pairs(range(40, 60)))
    first.kill()
    pipeline.settle()
    assert second.stop() == 0

    assert pipeline.clusters() == clusters_of(range(60))
    assert len(pipeline.table("golden")) == 60
    assert_each_event_once_and_in_order(pipeline.read("membership"))
    counters = json.loads(pipeline.run("status", "--name", pipeline.spec.name, "--json").stdout)
    assert (counters["counters"]["inserted"], counters["counters"]["updated"]) == (120, 0)


def test_sigterm_finishes_the_batch_publishes_it_and_leaves_the_group(pipeline):
    worker = pipeline.start_worker("--session-timeout", 120, "--batch-size", 200)
    pipeline.send(pairs(range(2000)))
    wait_for(lambda: worker.metric("stream_dq_records_total"), "the first batch")

    assert worker.stop() == 0

    admin, group = pipeline.connection.admin(), pipeline.topic("workers")
    assert admin.describe_consumer_groups([group])[group].result().members == []
    answer = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
    applied = sum(each.offset for each in answer.result().topic_partitions)
    assert len(pipeline.table("membership")) == applied > 0


def test_compressed_and_transactional_input(pipeline):
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        config = {"compression.type": codec, "transactional.id": pipeline.topic("feed")}
        producer = Producer({"bootstrap.servers": pipeline.brokers, "retry.backoff.ms": 5} | config)
        producer.init_transactions(30)
        for numbers, end in (([number], "commit"), ([number + 100], "abort")):
            producer.begin_transaction()
            for key, fields in pairs(numbers):
                value = msgpack.packb(fields | {"padding": "x" * 500})
                producer.produce(pipeline.topic("records"), value, key)
            producer.flush()
            getattr(producer, f"{end}_transaction")(30)
    worker = pipeline.start_worker()

    pipeline.settle()

    assert pipeline.clusters() == clusters_of(range(4))
    assert worker.metric("stream_dq_lag") == 0


def test_each_source_has_its_topic_its_mapping_and_its_ids(make_pipeline):
    pipeline = make_pipeline("""
        [sources.crm]
        [sources.shop]
        id_field = "account.number"
        columns = { first_name = "name.given", last_name = "name.family" }
    """)
    ann, bob = person(1), person(2)
    name = {"given": ann["first_name"], "family": ann["last_name"]}
    order = {"account": {"number": 1}, "name": name, "dob": ann["dob"], "email": ann["email"]}
    pipeline.start_worker()

    pipeline.send([("1", ann), ("2", bob), ("3", person(3)), ("3", None)])
    pipeline.send([(None, order)], "records.shop")
    pipeline.settle()
    assert pipeline.clusters() == {frozenset({"crm:1", "shop:1"}), frozenset({"crm:2"})}

    after = bob | {"first_name": "Robert", "last_name": "__debezium_unavailable_value"}
    pipeline.send([("2", {"op": "u", "before": None, "after": after, "source": {}})])
    pipeline.settle()
    golden = pipeline.table("golden")[pipeline.table("membership")["crm:2"]["cluster_id"]]["values"]
    assert (golden["first_name"], golden["last_name"]) == ("Robert", bob["last_name"])


def test_bad_messages_are_rejected_once_and_show_in_metrics_but_not_in_logs(pipeline):
    worker = pipeline.start_worker("--log-format", "json")
    bad = {b"cut": b'{"last_name": "Secretsson', b"list": b"[1]", b"\xff": b"{}"}
    bad[b"long"] = json.dumps({"last_name": "Secretsson" * 21_000}).encode()
    pipeline.send([*bad.items(), *pairs([1]), ("c", person(2) | {"dob": "1999-02-31"})])
    pipeline.settle()

    rejects = [json.loads(message.value()) for message in pipeline.read("rejects")]
    decode = base64.b64decode
    assert sorted((decode(each["key"]), decode(each["value"])) for each in rejects) == sorted(
        bad.items()
    )
    for event in rejects:
        jsonschema.validate(event, json.loads(contract_files()["rejects.schema.json"]))
    assert len(pipeline.table("membership")) == 3
    assert worker.get("/health") == worker.get("/ready") == (200, "ok\n")
    assert worker.metric("stream_dq_records_total", outcome="rejected") == 4
    assert worker.metric("stream_dq_records_total", outcome="inserted") == 3
    assert worker.metric("stream_dq_field_problems_total", problem="missing", field="phone") == 3
    assert worker.metric("stream_dq_field_problems_total", problem="invalid", field="dob") == 1
    assert worker.metric("stream_dq_stage_seconds_total", stage="commit") > 0
    kinds = EVENT_TYPES.keys() - {"households", "relations"}
    published = sum(len(pipeline.read(kind)) for kind in kinds)
    assert worker.metric("stream_dq_events_published_total") == published
    wait_for(lambda: worker.metric("stream_dq_clusters") == 2, "the state's counts")
    assert worker.stop() == 0
    assert {json.loads(line)["level"] for line in worker.log.splitlines()} == {"info"}
    assert "Secretsson" not in worker.log


def test_status_shows_the_lag_and_what_workers_counted(pipeline):
    pipeline.send([("1", person(1) | {"email": "no at sign"}), ("2", person(2))], partition=0)
    worker = pipeline.start_worker()
    pipeline.settle()
    assert worker.stop() == 0
    pipeline.send(pairs([3, 4]), partition=1)

    status = json.loads(pipeline.run("status", "--name", pipeline.spec.name, "--json").stdout)

    assert list(status["lag"].values()) == [0, 4]
    assert (status["workers"]["missing"]["phone"], status["workers"]["invalid"]) == (
        2,
        {"email": 1},
    )
    assert status["workers"]["stage_seconds"]


def test_a_worker_says_when_the_spec_no_longer_fits(make_pipeline, tmp_path):
    (tmp_path / "numbers.json").write_text("{}")
    pipeline = make_pipeline('[match]\ntrained = "numbers.json"\nexpected_records = 20')
    sample = [Change("sample", key, fields) for key, fields in pairs(range(100))]
    train_spec(sample, tmp_path / "spec.toml")
    pipeline.spec = load_spec(tmp_path / "spec.toml")
    worker = pipeline.start_worker().wait_until_ready()
    assert worker.metric("stream_dq_outgrown") == worker.metric("stream_dq_drift") == 0

    rows = [json.dumps(fields | {"email": "", "key": key}) for key, fields in pairs(range(150))]
    (tmp_path / "feed.jsonl").write_text("\n".join(rows))
    pipeline.run("load", tmp_path / "feed.jsonl", "--id", "key")

    worker.wait_for_log(r"trained for 20\. Raise")
    worker.wait_for_log(r"have drifted.*email")
    assert worker.metric("stream_dq_outgrown") == 1
    assert worker.metric("stream_dq_drift", field="email", measure="filled") == 1
    pipeline.settle()
    assert "records:b149" in pipeline.table("membership")
    assert worker.stop() == 0
    pipeline.start_worker().wait_for_log(r"holds 300 records")


def test_the_metrics_count_common_values_and_name_none(make_pipeline, tmp_path):
    pipeline, shop = make_pipeline(), "desk@larkspur-hardware.com"
    rows = [json.dumps(fields | {"email": shop, "key": key}) for key, fields in pairs(range(40))]
    (tmp_path / "feed.jsonl").write_text("\n".join(rows))
    pipeline.run("load", tmp_path / "feed.jsonl", "--id", "key")
    first = pipeline.start_worker()
    pipeline.settle()
    assert first.stop() == 0
    worker = pipeline.start_worker().wait_until_ready()
    assert worker.metric("stream_dq_common_values", field="email") == 1
    assert "larkspur" not in worker.get("/metrics")[1]
