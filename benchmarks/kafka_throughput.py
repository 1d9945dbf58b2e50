"""Records a second from Kafka to Kafka, with Redis syncing every commit to disk.

    python -m benchmarks.kafka_throughput [RECORDS [WORKERS]] [--spec SPEC]

The reference workload waits in the input topic while the workers are paused. The clock runs from
their release until the last event is committed. It starts its own servers, and needs Linux.
"""

import argparse
import json
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
from redis import Redis

from benchmarks.memory import peak_megabytes
from stream_dq.demo.customers import write_workload
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import Pipeline, wait_for

PARTITIONS = 4
REDIS_SETTINGS = {"auto-aof-rewrite-percentage": 400, "auto-aof-rewrite-min-size": "1gb"}
STAGES = ("decode", "standardize", "place", "block", "score", "cluster", "survive", "commit")


@contextmanager
def deployment(spec, long_lived=False):
    """A pipeline with its topics, and its servers by name."""
    with (
        RedisServer(REDIS_SETTINGS) as redis,
        KafkaServer(long_lived=long_lived) as kafka,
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


def cpu_used(workers, servers):
    relay = total(workers, "relay_cpu_seconds_total")
    used = {"workers": sum(cpu_seconds(w.process) for w in workers) - relay, "relay": relay}
    return used | {name: cpu_seconds(server.process) for name, server in servers.items()}


def measure(pipeline, servers, loads, worker_count):
    """`loads` gives each file's number of records. The same workers take them in turn."""

    def send(number):
        for worker in workers:
            worker.process.send_signal(number)

    count, seconds, memory = sum(loads.values()), [], []
    with running_workers(pipeline, worker_count) as workers:
        before = cpu_used(workers, servers)
        for file in loads:
            send(signal.SIGSTOP)
            before["kafka"] -= cpu_seconds(servers["kafka"].process)
            pipeline.run("load", file)
            before["kafka"] += cpu_seconds(servers["kafka"].process)
            seconds.append(pipeline.settle(timeout=36_000, start=lambda: send(signal.SIGCONT)))
            memory.append(max(map(peak_megabytes, workers)))
        used = {name: after - before[name] for name, after in cpu_used(workers, servers).items()}
        applied = total(workers, "records_total")
        assert applied == count, f"{applied} of {count} records were applied"
        stages = {each: total(workers, "stage_seconds_total", stage=each) for each in STAGES}
        return {
            "records": count,
            "workers": worker_count,
            "per_second": count / sum(seconds),
            "per_second_by_load": [n / s for n, s in zip(loads.values(), seconds, strict=True)],
            "retried": total(workers, "retried_total") / count,
            "events_per_record": total(workers, "events_published_total") / count,
            "cpu_us": {name: each / count * 1e6 for name, each in used.items()},
            "stage_us": {name: each / count * 1e6 for name, each in stages.items()},
            "worker_peak_mb_by_load": memory,
            "redis_bytes": Redis.from_url(pipeline.state).info("memory")["used_memory"],
        }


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
            figures = measure(pipeline, servers, {file: arguments.records}, arguments.workers)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
