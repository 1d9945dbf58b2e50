"""The `worker` and `sink` commands, and `recover`, which gives workers a lost state back."""

import sys
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import (
    AsJson,
    Brokers,
    Name,
    OptionalSpecPath,
    RegistryUrl,
    StateUrl,
)

SINK_BATCH_SIZE = 10_000
"""So that a transaction's round trips are a small part of its time."""
SWITCH_SECONDS = 0.0005
"""A worker's consumer and relay wait so long for the engine's thread. Python's own is 5 ms."""

commands = typer.Typer()


class LogFormat(StrEnum):
    plain = "plain"
    json = "json"


BatchSize = Annotated[
    int,
    Option(envvar="STREAM_DQ_BATCH_SIZE", min=1, metavar="N", help="The most messages in a batch."),
]
MetricsHost = Annotated[
    str,
    Option(
        envvar="STREAM_DQ_METRICS_HOST", metavar="HOST", help="Where to serve health and metrics."
    ),
]
MetricsPort = Annotated[
    int,
    Option(
        envvar="STREAM_DQ_METRICS_PORT", min=0, max=65535, metavar="N", help="0 takes a free port."
    ),
]
Logs = Annotated[LogFormat, Option(envvar="STREAM_DQ_LOG_FORMAT")]


@commands.command()
def worker(
    brokers: Brokers,
    state: StateUrl,
    spec: OptionalSpecPath = None,
    name: Name = None,
    batch_size: BatchSize = 2000,
    session_timeout: Annotated[
        float,
        Option(
            envvar="STREAM_DQ_SESSION_TIMEOUT",
            min=1,
            metavar="SECONDS",
            help="Seconds until a silent worker's partitions go to the others.",
        ),
    ] = 10,
    schema_registry: RegistryUrl = "",
    metrics_host: MetricsHost = "127.0.0.1",
    metrics_port: MetricsPort = 0,
    log_format: Logs = LogFormat.plain,
) -> None:
    """Resolve the records on Kafka. Start more workers to scale.

    Without --spec, the state's own is used, and --name chooses the state.
    """
    from stream_dq.engine.engine import Engine
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.worker.logs import logging_to_stderr
    from stream_dq.kafka.worker.worker import Options, run_worker
    from stream_dq.spec.loading import check_name, load_spec
    from stream_dq.store.opening import once_available

    sys.setswitchinterval(SWITCH_SECONDS)
    options = Options(batch_size, session_timeout, schema_registry, metrics_host, metrics_port)
    with logging_to_stderr(as_json=log_format is LogFormat.json):
        connection = Connection.from_environment(brokers)
        if spec:
            loaded = load_spec(spec)
            check_name(loaded, name)
        else:
            with once_available(lambda: Engine.open(None, state, name)) as engine:
                loaded = engine.spec
        run_worker(connection, loaded, state, options)


@commands.command()
def sink(
    url: Annotated[
        str,
        Argument(envvar="STREAM_DQ_SINK_URL", help="A database, such as postgresql://HOST/DB."),
    ],
    brokers: Brokers,
    spec: OptionalSpecPath = None,
    name: Name = None,
    refill: Annotated[
        bool, Option("--refill", help="Replace the tables' rows with all that the topics hold.")
    ] = False,
    batch_size: BatchSize = SINK_BATCH_SIZE,
    metrics_host: MetricsHost = "127.0.0.1",
    metrics_port: MetricsPort = 0,
    log_format: Logs = LogFormat.plain,
) -> None:
    """Keep the golden and membership tables of a database current from the topics.

    It needs no state. --name, or else --spec, says which topics to read.
    """
    from stream_dq.files.urls import open_database
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.worker.logs import logging_to_stderr
    from stream_dq.listening import listen
    from stream_dq.spec.loading import check_name, load_spec
    from stream_dq.spec.model import DEFAULT_NAME

    with logging_to_stderr(as_json=log_format is LogFormat.json), open_database(url) as database:
        from stream_dq.kafka.sink.service import run_sink
        from stream_dq.kafka.sink.sink import Sink

        if spec:
            loaded = load_spec(spec)
            check_name(loaded, name)
            name = loaded.name
        connection = Connection.from_environment(brokers)
        with listen(metrics_host, metrics_port, "--metrics-port") as listener:
            connection.admin()  # Brokers that have never answered are more likely a mistake.
            run_sink(Sink(connection, database, name or DEFAULT_NAME, batch_size, refill), listener)


@commands.command()
def recover(
    brokers: Brokers,
    state: StateUrl,
    spec: OptionalSpecPath = None,
    name: Name = None,
    schema_registry: RegistryUrl = "",
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Go on without what the changelog no longer holds.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Run on a state that seems whole, or discard a torn one.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a lost or rolled-back state again from the topics. Cluster ids stay the same.

    The spec comes from the changelog topic. --name, or else --spec, says which topics to read.
    """
    from stream_dq.cli.display import print_json, reporter
    from stream_dq.kafka.admin.recovery import recover
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.feeds.registry import Registry
    from stream_dq.spec.loading import load_spec

    status = recover(
        Connection.from_environment(brokers),
        load_spec(spec) if spec else None,
        state,
        Registry(schema_registry),
        name=name,
        allow_missing=allow_missing,
        force=force,
        reporter=reporter(),
    )
    if as_json:
        print_json(status)
    else:
        print(
            f"Recovered {status.records:,} records in {status.clusters:,} clusters, and "
            f"{status.decisions:,} decisions. Start the workers: {status.outbox:,} events wait."
        )
