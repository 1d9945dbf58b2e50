"""Commands that set up, feed and watch the topics."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import (
    AsJson,
    Brokers,
    DespiteRejects,
    Files,
    Ids,
    MaxDeleted,
    Name,
    OptionalSpecPath,
    OptionalStateUrl,
    RegistryUrl,
    Replace,
    SpecPath,
    StateUrl,
    connect,
    reads_files,
    replacing,
)
from stream_dq.errors import InputError
from stream_dq.files.options import UNSTATED, FileOptions

if TYPE_CHECKING:
    from stream_dq.records import Reject

commands = typer.Typer()
topics = typer.Typer(help="Set up the topics.", no_args_is_help=True)
commands.add_typer(topics, name="topics")


@topics.command()
def create(
    spec: SpecPath,
    brokers: Brokers,
    partitions: Annotated[int, Option(min=1, metavar="N", help="For each input topic.")] = 6,
    output_partitions: Annotated[
        int, Option(min=1, metavar="N", help="For each output topic.")
    ] = 3,
    replication: Annotated[
        int | None, Option(min=1, metavar="N", help="By default 3, given as many brokers.")
    ] = None,
    fix: Annotated[
        bool, Option("--fix", help="Correct unsafe settings of the spec's own topics.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Create the spec's topics, and warn of unsafe settings in those that exist."""
    from stream_dq.cli.display import print_json, print_table, warn
    from stream_dq.kafka.admin.creation import create_topics

    outcomes = create_topics(
        *connect(brokers, spec), partitions, output_partitions, replication, fix=fix, warn=warn
    )
    if as_json:
        print_json(outcomes)
    else:
        print_table(outcomes.items())


@topics.command()
def accept_loss(spec: SpecPath, brokers: Brokers, state: StateUrl) -> None:
    """Let workers go on after input or state was lost."""
    from stream_dq.kafka.admin.losses import accept_losses

    print("\n".join(accept_losses(*connect(brokers, spec), state)) or "Nothing was lost.")


@commands.command()
@reads_files
def load(
    files: Files,
    brokers: Brokers,
    spec: OptionalSpecPath = None,
    name: Name = None,
    state: OptionalStateUrl = None,
    source: Annotated[str | None, Option(metavar="NAME", help="The source of every row.")] = None,
    ids: Ids = None,
    replace: Replace = False,
    max_deleted: MaxDeleted = None,
    despite_rejects: DespiteRejects = False,
    schema_registry: RegistryUrl = "",
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Send records to their sources' topics. Without a spec, use that of the workers."""
    from stream_dq.cli.display import print_json, print_table, reporter, say, tell
    from stream_dq.kafka.admin.loading import Loader, spec_in_use
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.feeds.registry import Registry

    unsent = 0

    def report(reject: "Reject") -> None:
        nonlocal unsent
        unsent += 1
        origin = reject.origin
        tell(f"{origin.place}, line {origin.offset}: {reject.reason}")

    limits = replacing(replace, max_deleted, despite_rejects)
    connection = Connection.from_environment(brokers)
    used = spec_in_use(connection, spec, state, name)
    loader = Loader(connection, used, source, ids or (), options, reporter(), report)
    if limits:
        deleted = loader.replace(files, limits, Registry(schema_registry))
    else:
        deleted = 0
        loader.load(files)
    if as_json:
        print_json(
            {"sent": dict(loader.sent), "rejected": unsent}
            | ({"deleted": deleted} if limits else {})
        )
    else:
        print_table(loader.sent.items(), ["topic", "records sent"])
        if limits:
            say(f"Of those, {deleted:,} delete records that the input lacks.")
    if unsent:
        raise InputError(f"{unsent:,} of the rows could not be sent. Mend them and load again.")


@commands.command()
def tail(
    topic: Annotated[str, Argument(help='Such as "golden", or a topic\'s full name.')],
    brokers: Brokers,
    spec: OptionalSpecPath = None,
    name: Name = None,
    follow: Annotated[bool, Option("--follow", help="Wait for more at the topic's end.")] = False,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Read the first N.")] = None,
) -> None:
    """Print a topic's committed messages. They come from its beginning, a line of JSON each."""
    from itertools import islice

    from stream_dq.cli.display import print_json
    from stream_dq.kafka.admin.tailing import tail_topic
    from stream_dq.kafka.connection import Connection
    from stream_dq.spec.loading import check_name, load_spec
    from stream_dq.spec.model import DEFAULT_NAME, Spec

    # The name alone gives the names of all topics but those that sources choose.
    used = load_spec(spec) if spec else Spec(fields={}, name=name or DEFAULT_NAME)
    check_name(used, name)
    messages = tail_topic(Connection.from_environment(brokers), used, topic, follow=follow)
    for message in islice(messages, limit):
        print_json(message)
