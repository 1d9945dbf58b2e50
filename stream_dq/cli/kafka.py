"""Commands that work with Kafka."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import (
    AsJson,
    Brokers,
    DryRun,
    RegistryUrl,
    SpecPath,
    StateUrl,
)
from stream_dq.errors import InputError

if TYPE_CHECKING:
    from stream_dq.kafka.connection import Connection
    from stream_dq.records import Reject
    from stream_dq.spec.model import Spec

commands = typer.Typer()
topics = typer.Typer(help="Set up the topics.", no_args_is_help=True)
rejects = typer.Typer(help="List and replay rejected messages.", no_args_is_help=True)
commands.add_typer(topics, name="topics")
commands.add_typer(rejects, name="rejects")


class LogFormat(StrEnum):
    plain = "plain"
    json = "json"


Reason = Annotated[str, Option(metavar="TEXT", help="Only rejects whose reason contains this.")]


@commands.command()
def worker(
    spec: SpecPath,
    brokers: Brokers,
    state: StateUrl,
    batch_size: Annotated[
        int,
        Option(
            envvar="STREAM_DQ_BATCH_SIZE", min=1, metavar="N", help="The most messages in a batch."
        ),
    ] = 2000,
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
    metrics_host: Annotated[
        str,
        Option(
            envvar="STREAM_DQ_METRICS_HOST",
            metavar="HOST",
            help="Where to serve health and metrics.",
        ),
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int,
        Option(
            envvar="STREAM_DQ_METRICS_PORT",
            min=0,
            max=65535,
            metavar="N",
            help="0 takes a free port.",
        ),
    ] = 0,
    log_format: Annotated[LogFormat, Option(envvar="STREAM_DQ_LOG_FORMAT")] = LogFormat.plain,
) -> None:
    """Resolve the records on Kafka. Start more workers to scale."""
    from stream_dq.kafka.logs import logging_to_stderr
    from stream_dq.kafka.worker import Options, run_worker

    options = Options(batch_size, session_timeout, schema_registry, metrics_host, metrics_port)
    with logging_to_stderr(as_json=log_format is LogFormat.json):
        run_worker(*_open(brokers, spec), state, options)


@topics.command()
def create(
    spec: SpecPath,
    brokers: Brokers,
    partitions: Annotated[int, Option(min=1, metavar="N", help="For each input topic.")] = 6,
    output_partitions: Annotated[
        int, Option(min=1, metavar="N", help="For each output topic.")
    ] = 3,
    replication: Annotated[
        int | None, Option(min=1, metavar="N", help="By default, the brokers'.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create the spec's topics. Those that exist are left alone."""
    from stream_dq.cli.display import print_json, print_table
    from stream_dq.kafka.topics import create_topics

    created = create_topics(*_open(brokers, spec), partitions, output_partitions, replication)
    outcomes = {topic: "created" if new else "exists" for topic, new in created.items()}
    if as_json:
        print_json(outcomes)
    else:
        print_table(outcomes.items())


@topics.command()
def accept_loss(spec: SpecPath, brokers: Brokers, state: StateUrl) -> None:
    """Let workers go on after input or state was lost."""
    from stream_dq.kafka.losses import accept_losses

    print("\n".join(accept_losses(*_open(brokers, spec), state)) or "Nothing was lost.")


@commands.command()
def recover(
    spec: SpecPath,
    brokers: Brokers,
    state: StateUrl,
    schema_registry: RegistryUrl = "",
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Go on without what the input topics no longer hold.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Run on a whole state, to publish what the output lacks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a lost or rolled-back state again from the topics. Cluster ids stay the same."""
    from stream_dq.cli.display import print_json, reporter
    from stream_dq.kafka.feeds.registry import Registry
    from stream_dq.kafka.recovery import recover

    status = recover(
        *_open(brokers, spec),
        state,
        Registry(schema_registry),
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


@commands.command()
def load(
    file: Annotated[Path, Argument(help='A table of records with an "id" column.')],
    spec: SpecPath,
    brokers: Brokers,
    source: Annotated[str | None, Option(metavar="NAME", help="The source of every row.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a file's records to their sources' topics."""
    from stream_dq.cli.display import file_warnings, print_json, print_table, progress, tell
    from stream_dq.kafka.loading import load_file

    unsent = 0

    def report(reject: "Reject") -> None:
        nonlocal unsent
        unsent += 1
        origin = reject.origin
        tell(f"{origin.place}, line {origin.offset}: {reject.reason}")

    with progress("Loading") as advance:
        sent = load_file(
            *_open(brokers, spec),
            file,
            source,
            on_reject=report,
            on_warning=file_warnings(),
            advance=advance,
        )
    if as_json:
        print_json({"sent": dict(sent), "rejected": unsent})
    else:
        print_table(sent.items(), ["topic", "records sent"])
    if unsent:
        raise InputError(f"{unsent:,} of the rows could not be sent. Mend them and load again.")


@commands.command()
def tail(
    topic: Annotated[str, Argument(help='Such as "golden", or a topic\'s full name.')],
    spec: SpecPath,
    brokers: Brokers,
    follow: Annotated[bool, Option("--follow", help="Wait for more at the topic's end.")] = False,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Read the first N.")] = None,
) -> None:
    """Print a topic's committed messages. They come from its beginning, a line of JSON each."""
    from itertools import islice

    from stream_dq.cli.display import print_json
    from stream_dq.kafka.tailing import tail_topic

    for message in islice(tail_topic(*_open(brokers, spec), topic, follow=follow), limit):
        print_json(message)


@rejects.command("list")
def list_command(
    spec: SpecPath, brokers: Brokers, reason: Reason = "", as_json: AsJson = False
) -> None:
    """Show where each rejected message came from, and why. --json adds its bytes."""
    from stream_dq.cli.display import print_json, printable
    from stream_dq.kafka.rejects import list_rejects

    for event in list_rejects(*_open(brokers, spec), reason):
        if as_json:
            print_json(event)
        else:
            print(printable(f"{event.origin}[{event.partition}] {event.offset}: {event.reason}"))


@rejects.command()
def replay(
    spec: SpecPath,
    brokers: Brokers,
    reason: Reason = "",
    schema_registry: RegistryUrl = "",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Send rejected messages again. Those whose record has changed since are left out."""
    from stream_dq.cli.display import print_json, print_table
    from stream_dq.kafka.feeds.registry import Registry
    from stream_dq.kafka.rejects import replay_rejects

    counts = replay_rejects(*_open(brokers, spec), Registry(schema_registry), reason, dry_run)
    if as_json:
        print_json(dict(counts))
    else:
        print_table(sorted(counts.items()), ["dry run" if dry_run else "outcome", "messages"])


def _open(brokers: str, spec: Path) -> "tuple[Connection, Spec]":
    from stream_dq.kafka.connection import Connection
    from stream_dq.spec.loading import load_spec

    return Connection.from_environment(brokers), load_spec(spec)
