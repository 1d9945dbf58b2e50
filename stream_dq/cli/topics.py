"""Commands that set up, feed and watch the topics."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import (
    AsJson,
    Brokers,
    Ids,
    Input,
    SpecPath,
    StateUrl,
    connect,
    reads_files,
    records_argument,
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
    file: Annotated[Input, records_argument("A file of records with ids.")],
    spec: SpecPath,
    brokers: Brokers,
    source: Annotated[str | None, Option(metavar="NAME", help="The source of every row.")] = None,
    ids: Ids = None,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Send a file's records to their sources' topics."""
    from stream_dq.cli.display import file_warnings, print_json, print_table, progress, tell
    from stream_dq.kafka.admin.loading import load_file

    unsent = 0

    def report(reject: "Reject") -> None:
        nonlocal unsent
        unsent += 1
        origin = reject.origin
        tell(f"{origin.place}, line {origin.offset}: {reject.reason}")

    with progress("Loading") as advance:
        sent = load_file(
            *connect(brokers, spec),
            file,
            source,
            ids=ids or (),
            options=options,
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
    from stream_dq.kafka.admin.tailing import tail_topic

    for message in islice(tail_topic(*connect(brokers, spec), topic, follow=follow), limit):
        print_json(message)
