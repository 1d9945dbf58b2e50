"""stream-dq as a user runs it: commands and workers in processes of their own."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from stream_dq.engine.engine import Engine
from stream_dq.kafka.admin.creation import create_topics
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import offset_ranges, partitions_of
from stream_dq.kafka.topics import input_topics
from stream_dq.spec.loading import load_spec

STREAM_DQ = [sys.executable, "-Xfaulthandler", "-c", "from stream_dq.cli.main import run; run()"]


def without_our_settings():
    return {k: v for k, v in os.environ.items() if not k.startswith("STREAM_DQ_")}


def stream_dq_in(folder, *arguments, **variables):
    """Run a command that must succeed, and give what it printed."""
    command, environment = [*STREAM_DQ, *map(str, arguments)], without_our_settings() | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert not result.returncode, result.stderr
    return result.stdout


def wait_for(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


class WorkerProcess:
    """A worker, or a sink."""

    def __init__(self, arguments, environment, command="worker"):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        words = [*STREAM_DQ, command, *map(str, arguments)]
        self.process = subprocess.Popen(words, env=environment, stderr=self._log)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def get(self, path):
        """The status and text of one of its pages."""
        address = self.wait_for_log(r"are at (http://[\w.:]+)")[1]
        try:
            with build_opener(ProxyHandler({})).open(address + path, timeout=10) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def partitions(self):
        assert self.process.poll() is None, f"exit code {self.process.returncode}\n{self.log}"
        found = re.findall(r"Reading ([^\"\n]*)", self.log)
        return set(re.findall(r"\S+\[\d+\]", found[-1])) if found else set()

    def wait_for_log(self, pattern):
        def found():
            ended = self.process.poll() is not None
            if not (match := re.search(pattern, self.log)) and ended:
                raise AssertionError(f"the worker ended:\n{self.log}")
            return match

        return wait_for(found, f"the log to show {pattern!r}")

    def wait_until_ready(self):
        self.wait_for_log("Reading ")
        wait_for(lambda: self.get("/ready")[0] == 200, "the worker to be ready")
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pipeline:
    """One spec on running servers. Leaving the `with` block kills its workers."""

    def __init__(self, spec_path, brokers, state):
        self.spec = load_spec(spec_path)
        self.brokers, self.state = brokers, state
        self.connection = Connection(brokers)
        self.workers, self.sinks = [], []
        self.environment = without_our_settings() | {
            "STREAM_DQ_SPEC": str(spec_path),
            "STREAM_DQ_BROKERS": brokers,
            "STREAM_DQ_STATE": state,
        }

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in (*self.workers, *self.sinks):
            worker.kill()
            print(worker.log if failure else "", end="", file=sys.stderr)

    def topic(self, short_name):
        return f"{self.spec.name}.{short_name}"

    def create_topics(self, partitions=2, output_partitions=1):
        create_topics(self.connection, self.spec, partitions, output_partitions)

    def run(self, *arguments, check=True, **options):
        command = [*STREAM_DQ, *map(str, arguments)]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **options
        )
        assert not (check and result.returncode), result.stderr
        return result

    def start_worker(self, *arguments):
        self.workers.append(WorkerProcess(arguments, self.environment))
        return self.workers[-1]

    def start_sink(self, *arguments):
        self.sinks.append(WorkerProcess(arguments, self.environment, "sink"))
        return self.sinks[-1]

    def start_workers(self, count, *arguments):
        """Returns when they have shared the partitions out."""
        workers = [self.start_worker(*arguments) for _ in range(count)]
        partitions = len(self._input_ranges())

        def balanced():
            shares = [len(worker.partitions()) for worker in workers]
            return all(shares) and sum(shares) == partitions

        wait_for(balanced, "every worker to have its partitions")
        return workers

    def send(self, messages, topic="records", **options):
        """Keys and values. A value that is not bytes or None goes as JSON."""
        producer = Producer({"bootstrap.servers": self.brokers, "partitioner": "murmur2_random"})
        for key, value in messages:
            data = value if value is None or isinstance(value, bytes) else json.dumps(value)
            producer.produce(self.topic(topic), data, key, **options)
        assert producer.flush(30) == 0

    def settle(self, timeout=60, start=lambda: None):
        """The seconds from calling `start` until all input is applied and published."""
        ends = {f"{t}:{n}": held.stop for (t, n), held in self._input_ranges().items() if held}
        with Engine.open(self.spec, self.state) as engine:

            def settled():
                if all(worker.process.poll() is not None for worker in self.workers):
                    raise AssertionError("every worker has ended")
                offsets = {re.sub("@.*:", ":", k): v for k, v in engine.status().offsets.items()}
                applied = all(offsets.get(each, 0) >= end for each, end in ends.items())
                return applied and not engine.store.outbox_length()

            started = time.monotonic()
            start()
            wait_for(settled, "the workers to catch up", timeout)
            seconds = time.monotonic() - started
        self._wait_until_readable()
        return seconds

    def read(self, short_name):
        return read_committed(self.brokers, self.topic(short_name))

    def table(self, short_name):
        """What a subscriber to a compacted topic ends with."""
        latest = {message.key().decode(): message.value() for message in self.read(short_name)}
        return {key: json.loads(value) for key, value in latest.items() if value is not None}

    def clusters(self):
        """Each cluster as the set of its records' keys."""
        members = {}
        for key, event in self.table("membership").items():
            members.setdefault(event["cluster_id"], set()).add(key)
        return set(map(frozenset, members.values()))

    def _wait_until_readable(self):
        """A commit returns a moment before its markers let subscribers read past it."""
        admin = self.connection.admin()
        topics = [t for t in admin.list_topics(timeout=30).topics if t.startswith(self.topic(""))]
        written = offset_ranges(admin, partitions_of(admin, *topics))

        def is_readable():
            asked = {TopicPartition(*each): OffsetSpec.latest() for each in written}
            stable = admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
            return all(
                not end.exception() and end.result().offset >= written[at.topic, at.partition].stop
                for at, end in stable.items()
            )

        wait_for(is_readable, "the last transaction's markers")

    def _input_ranges(self):
        admin = self.connection.admin()
        return offset_ranges(admin, partitions_of(admin, *input_topics(self.spec).values()))


def read_committed(brokers, topic):
    """Every message, by a plain consumer that shares no code with stream-dq."""
    config = {
        "bootstrap.servers": brokers,
        "group.id": "plain-subscriber",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
    }
    with closing(Consumer(config)) as consumer:
        unfinished = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in unfinished])
        messages = []
        while unfinished:
            message = consumer.poll(30)
            assert message is not None, f"{topic} gave no answer"
            if not message.error():
                messages.append(message)
            else:
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(message.partition())
        return messages
