"""Records a second from Kafka to Kafka, with Redis syncing every commit to disk.

    python -m benchmarks.kafka_throughput [RECORDS [WORKERS]] [--spec SPEC]

The reference workload waits in the input topic while the workers are paused. The clock runs from
their release until the last event is committed. It starts its own servers, and reads CPU times
from Linux's /proc.
"""

import argparse
import os
import signal
import tempfile
from pathlib import Path

from stream_dq.learn.sample import write_workload
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import Pipeline, wait_for

SPEC = """
[fields]
first_name = { type = "given_name" }
last_name = { type = "surname" }
address = { type = "address", columns = ["street", "city", "state", "zip"] }
phone = { type = "phone" }
email = { type = "email" }
dob = { type = "date" }
"""


def cpu_seconds(process):
    """With children that have ended, such as Redis's rewrites of its file."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def total(workers, metric, **labels):
    return sum(worker.metric(metric, **labels) for worker in workers)


def measure(pipeline, file, count, worker_count, servers):
    pipeline.create_topics(partitions=3 * worker_count, output_partitions=3)
    # A long session keeps them in the group while they are paused.
    workers = pipeline.start_workers(worker_count, "--session-timeout", 600)
    wait_for(lambda: total(workers, "stream_dq_relay_active"), "the relay")

    def cpu():
        relay = total(workers, "stream_dq_relay_cpu_seconds_total")
        used = {"workers": sum(cpu_seconds(w.process) for w in workers) - relay, "relay": relay}
        return used | {name: cpu_seconds(server.process) for name, server in servers.items()}

    before = cpu()
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    pipeline.run("load", file)
    before["Kafka"] = cpu_seconds(servers["Kafka"].process)

    def release():
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)

    seconds = pipeline.settle(timeout=36_000, start=release)
    after = cpu()
    applied = total(workers, "stream_dq_records_total")
    assert applied == count, f"{applied} of {count} records were applied"
    print(f"{count:,} records, {worker_count} workers: {seconds:.1f} s, {count / seconds:,.0f}/s")
    print(f"{total(workers, 'stream_dq_events_published_total'):,.0f} events")
    print(f"{total(workers, 'stream_dq_retried_total'):,.0f} changes decided again")
    for name in after:
        print(f"CPU of {name:8} {(after[name] - before[name]) / count * 1e6:7.1f} µs a record")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=100_000)
    parser.add_argument("workers", type=int, nargs="?", default=2)
    parser.add_argument("--spec", type=Path, help="by default, the fields' types alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, RedisServer() as redis, KafkaServer() as kafka:
        folder = Path(scratch)
        write_workload(arguments.records, folder, seed=1)
        (folder / "spec.toml").write_text(SPEC)
        with Pipeline(arguments.spec or folder / "spec.toml", kafka.brokers, redis.url) as pipeline:
            servers = {"Redis": redis, "Kafka": kafka}
            measure(pipeline, folder / "records.csv", arguments.records, arguments.workers, servers)


if __name__ == "__main__":
    main()
