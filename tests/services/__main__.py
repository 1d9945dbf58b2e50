"""`install` gets what the tests need. `run` starts Redis and Kafka until Ctrl-C."""

import argparse
import contextlib
import os
import signal
import sys

from tests.services import KafkaServer, RedisServer, ServiceError, program
from tests.services.installing import debezium_jars, java, jdbc_sink_jars, kafka_jars


def install():
    # The tests that kill a server or switch on its security start their own, whatever
    # STREAM_DQ_TEST_REDIS and STREAM_DQ_TEST_BROKERS point at.
    for name in ("redis-server", "openssl", "chromium", "postgres", "javac"):
        program(name)
    java()
    kafka_jars()
    debezium_jars()
    jdbc_sink_jars()


def run():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    redis = RedisServer(port=int(os.environ.get("REDIS_PORT", 6379)))
    kafka = KafkaServer(port=int(os.environ.get("KAFKA_PORT", 9092)))
    with contextlib.suppress(KeyboardInterrupt), redis, kafka:
        print("Redis and Kafka are running. Ctrl-C stops them and discards their data.")
        print(f"export STREAM_DQ_STATE={redis.url} STREAM_DQ_BROKERS={kafka.brokers}", flush=True)
        signal.pause()


if __name__ == "__main__":
    jobs = {"install": install, "run": run}
    parser = argparse.ArgumentParser(prog="python -m tests.services", description=__doc__)
    parser.add_argument("job", choices=jobs)
    try:
        jobs[parser.parse_args().job]()
    except ServiceError as error:
        sys.exit(f"error: {error}")
