"""The `forget` command."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import AsJson, DryRun, Name, OptionalBrokers, StateUrl

if TYPE_CHECKING:
    from stream_dq.engine.engine import HeldOffsets
    from stream_dq.engine.views import Erasure
    from stream_dq.spec.model import Spec

commands = typer.Typer()


@commands.command()
def forget(
    state: StateUrl,
    records: Annotated[list[str] | None, Argument(help="Records, each as SOURCE:ID.")] = None,
    cluster: Annotated[
        list[str] | None, Option(metavar="ID", help="Every record of this cluster. Repeatable.")
    ] = None,
    whole_cluster: Annotated[
        bool, Option("--whole-cluster", help="Also the records that are in a cluster with these.")
    ] = False,
    name: Name = None,
    brokers: OptionalBrokers = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Erase records for good, and report which copies remain and until when."""
    from stream_dq.cli.display import print_json, say, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.engine.stages.limits import check_record
    from stream_dq.engine.stewardship import erasure
    from stream_dq.migration.phases import state_warnings
    from stream_dq.records import Ref, parse_record_key

    refs = [parse_record_key(each) for each in records or ()]
    refs = [Ref(ref.source, ref.id.strip()) for ref in refs]
    if not (refs or cluster) or not all(ref.source and ref.id for ref in refs):
        raise typer.BadParameter("name each record as SOURCE:ID, or give --cluster.")
    for ref in refs:
        check_record(ref.source, ref.id, {})
    with Engine.open(None, state, name) as engine:
        engine.held_offsets = held_offsets(brokers) if brokers else None
        report = erasure.forget(
            engine, refs, cluster or (), whole_clusters=whole_cluster, dry_run=dry_run
        )
        for warning in state_warnings(state, engine.spec.name, engine.store):
            warn(warning)
    for ref in refs:
        if ref not in report.records:
            warn(f"there is no live record {ref.id!r} in the source {ref.source!r}.")
    if as_json:
        print_json(report)
    else:
        for line in _lines(report):
            say(line)


def held_offsets(brokers: str) -> "HeldOffsets":
    """Kafka's libraries are loaded only if there are brokers to ask."""
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.reading import input_offsets

    connection = Connection.from_environment(brokers)
    admin = cache(connection.admin)

    def ask(spec: "Spec") -> dict[tuple[str, int], range]:
        with connection.explained():
            return input_offsets(admin(), spec)

    return ask


def _lines(report: "Erasure") -> list[str]:
    removed = {
        "records": [f"{ref.source}:{ref.id}" for ref in report.records],
        "whole clusters": report.removed_clusters,
        "their values from the clusters": report.changed_clusters,
        "their ids and notes from the decisions": list(map(str, report.decisions)),
    }
    lines = [f"  {what}: {', '.join(names)}" for what, names in removed.items() if names]
    return [
        "Would remove:" if report.dry_run else "Removed:",
        *(lines or ["  nothing"]),
        "Copies that would remain:" if report.dry_run else "Copies that remain:",
        *(f"  In {each.place}: {each.holds}.\n    Until {each.until}." for each in report.copies),
    ]
