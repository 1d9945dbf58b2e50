"""How long one record takes: through the Python API, and from a producer to a subscriber."""

import json
import threading
import time
from contextlib import closing

import numpy as np
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from stream_dq import Resolver

WARM_UP_SHARE = 2 / 3
"""The broker takes most of a minute to compile its code for small requests."""


def percentiles(seconds):
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    return {"p50_ms": p50, "p99_ms": p99}


def through_the_api(state, changes):
    """Each record is searched for and then stored, as in check-before-create."""
    searches, upserts = [], []
    with Resolver(state=state) as resolver:
        for change in changes:
            start = time.perf_counter()
            resolver.search(change.fields, source=change.source)
            middle = time.perf_counter()
            resolver.upsert(change.source, change.id, change.fields)
            searches.append(middle - start)
            upserts.append(time.perf_counter() - middle)
    return {"search": percentiles(searches), "upsert": percentiles(upserts)}


def through_kafka(pipeline, changes, cpu, rate=1000):
    """From when each record was due to be sent until its membership can be read, committed.

    `cpu` gives the seconds that each process has used. The cores in use include the warm-up.
    """
    pipeline.settle()
    config = {
        "bootstrap.servers": pipeline.brokers,
        "group.id": "latency",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
    }
    with closing(Consumer(config)) as consumer:
        topic = pipeline.topic("membership")
        numbers = consumer.list_topics(topic, timeout=30).topics[topic].partitions
        consumer.assign([TopicPartition(topic, n, OFFSET_END) for n in numbers])
        consumer.poll(2)
        before = cpu() | {"clients": time.process_time()}
        start = time.monotonic() + 1
        due = {f"{c.source}:{c.id}".encode(): start + n / rate for n, c in enumerate(changes)}
        threading.Thread(target=send, args=(pipeline, changes, due.values()), daemon=True).start()
        waiting, delays = dict(due), []
        while waiting:
            message = consumer.poll(60)
            assert message is not None, f"{len(waiting)} records never arrived"
            if waiting.pop(message.key(), 0) > start + WARM_UP_SHARE * len(changes) / rate:
                delays.append(time.monotonic() - due[message.key()])
        seconds, after = time.monotonic() - start, cpu() | {"clients": time.process_time()}
    cores = {name: (after[name] - before[name]) / seconds for name in before}
    return percentiles(delays) | {"cores": cores}


def send(pipeline, changes, times):
    producer = Producer({"bootstrap.servers": pipeline.brokers, "partitioner": "murmur2_random"})
    for change, due in zip(changes, times, strict=True):
        time.sleep(max(due - time.monotonic(), 0))
        producer.produce(pipeline.topic("records"), json.dumps(change.fields), change.id)
        producer.poll(0)
    producer.flush()
