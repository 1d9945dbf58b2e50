"""Records a second from Kafka to Kafka, with Redis syncing every commit to disk.

    python -m benchmarks.kafka_throughput [RECORDS [WORKERS]] [--spec SPEC]

The reference workload waits in the input topic while the workers are paused. The clock runs from
their release until the last event is committed. It starts its own servers.
"""

import argparse
import json
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from redis import Redis

from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from stream_dq.learn.sample import write_workload
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import Pipeline, wait_for

PARTITIONS = 4
STAGES = ("decode", "standardize", "place", "block", "score", "cluster", "survive", "commit")


@contextmanager
def deployment(spec):
    """A pipeline with its topics, and its servers by name."""
    with (
        RedisServer() as redis,
        KafkaServer() as kafka,
        Pipeline(spec, kafka.brokers, redis.url) as pipeline,
    ):
        pipeline.create_topics(partitions=PARTITIONS, output_partitions=3)
        yield pipeline, {"redis": redis, "kafka": kafka}


@contextmanager
def running_workers(pipeline, count):
    # A long session keeps them in the group while they are paused.
    workers = pipeline.start_workers(count, "--session-timeout", 600)
    wait_for(lambda: total(workers, "relay_active"), "the relay")
    yield workers
    for worker in workers:
        worker.stop()


def total(workers, metric, **labels):
    return sum(worker.metric(f"stream_dq_{metric}", **labels) for worker in workers)


def cpu_seconds(process):
    """With children that have ended, such as Redis's rewrites of its file."""
    return sum(psutil.Process(process.pid).cpu_times()[:4])


def measure(pipeline, servers, file, count, worker_count):
    def cpu():
        relay = total(workers, "relay_cpu_seconds_total")
        used = {"workers": sum(cpu_seconds(w.process) for w in workers) - relay, "relay": relay}
        return used | {name: cpu_seconds(server.process) for name, server in servers.items()}

    def send(number):
        for worker in workers:
            worker.process.send_signal(number)

    with running_workers(pipeline, worker_count) as workers:
        before = cpu()
        send(signal.SIGSTOP)
        pipeline.run("load", file)
        before["kafka"] = cpu_seconds(servers["kafka"].process)
        with watching(pipeline, workers) as samples:
            seconds = pipeline.settle(timeout=36_000, start=lambda: send(signal.SIGCONT))
        used = {name: after - before[name] for name, after in cpu().items()}
        applied = total(workers, "records_total")
        assert applied == count, f"{applied} of {count} records were applied"
        stages = {each: total(workers, "stage_seconds_total", stage=each) for each in STAGES}
        times, done, memory = np.array(samples).T
        tenths = np.interp([1, count / 10, count * 0.9, count - 1], done - done[0], times)
        return {
            "records": count,
            "workers": worker_count,
            "per_second": count / seconds,
            "first_tenth_per_second": count / 10 / (tenths[1] - tenths[0]),
            "last_tenth_per_second": count / 10 / (tenths[3] - tenths[2]),
            "retried": total(workers, "retried_total") / count,
            "events_per_record": total(workers, "events_published_total") / count,
            "cpu_us": {name: each / count * 1e6 for name, each in used.items()},
            "stage_us": {name: each / count * 1e6 for name, each in stages.items()},
            "worker_mb_by_quarter": [each.max() / 1e6 for each in np.array_split(memory, 4)],
            "redis_bytes": Redis.from_url(pipeline.state).info("memory")["used_memory"],
        }


@contextmanager
def watching(pipeline, workers):
    """Four times a second: the time, the records stored and the largest worker's memory."""
    redis, samples, stop = Redis.from_url(pipeline.state), [], threading.Event()
    processes = [psutil.Process(worker.process.pid) for worker in workers]

    def sample():
        stored = redis.hlen(f"{pipeline.spec.name}:records")
        samples.append((time.monotonic(), stored, max(p.memory_info().rss for p in processes)))

    def watch():
        while not stop.wait(0.25):
            sample()

    sample()
    threading.Thread(target=watch, daemon=True).start()
    yield samples
    stop.set()
    sample()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=100_000)
    parser.add_argument("workers", type=int, nargs="?", default=2)
    parser.add_argument("--spec", type=Path, help="by default, the one that `init` infers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        file, spec = Path(scratch, "records.csv"), Path(scratch, "spec.toml")
        write_workload(arguments.records, Path(scratch), seed=1)
        if not arguments.spec:
            infer_spec(read_changes([file]), spec)
        with deployment(arguments.spec or spec) as (pipeline, servers):
            figures = measure(pipeline, servers, file, arguments.records, arguments.workers)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
