"""The `rejects` commands."""

from typing import Annotated

import typer
from typer import Option

from stream_dq.cli.options import (
    AsJson,
    Brokers,
    DryRun,
    RegistryUrl,
    SpecPath,
    connect,
)

commands = typer.Typer()
rejects = typer.Typer(help="List and replay rejected messages.", no_args_is_help=True)
commands.add_typer(rejects, name="rejects")


Reason = Annotated[str, Option(metavar="TEXT", help="Only rejects whose reason contains this.")]


@rejects.command("list")
def list_command(
    spec: SpecPath, brokers: Brokers, reason: Reason = "", as_json: AsJson = False
) -> None:
    """Show where each rejected message came from, and why. --json adds its bytes."""
    from stream_dq.cli.display import print_json, printable
    from stream_dq.kafka.admin.rejects import list_rejects

    for event in list_rejects(*connect(brokers, spec), reason):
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
    from stream_dq.kafka.admin.rejects import replay_rejects
    from stream_dq.kafka.feeds.registry import Registry

    counts = replay_rejects(*connect(brokers, spec), Registry(schema_registry), reason, dry_run)
    if as_json:
        print_json(dict(counts))
    else:
        print_table(sorted(counts.items()), ["dry run" if dry_run else "outcome", "messages"])
