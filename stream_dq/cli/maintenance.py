"""The `verify`, `rebuild` and `copy` commands."""

from typing import Annotated

import typer

from stream_dq.cli.options import (
    DIFFERENCES_FOUND,
    AsJson,
    DryRun,
    Name,
    OptionalSpecPath,
    StateUrl,
)

commands = typer.Typer()


@commands.command()
def verify(state: StateUrl, name: Name = None, as_json: AsJson = False) -> None:
    """Resolve a state's records again, and report differences. Any gives exit code 3."""
    from stream_dq.cli.display import print_json, reporter, say, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.migration.phases import state_warnings
    from stream_dq.migration.verify import verify

    with Engine.open(None, state, name) as engine:
        for warning in state_warnings(state, engine.spec.name, engine.store):
            warn(warning)
        verdict = verify(engine, reporter())
    if as_json:
        print_json(verdict)
    else:
        say(f"Checked {verdict.clusters:,} clusters: {verdict.differences:,} differences.")
        for example in verdict.examples:
            say(f"  {example}")
    if verdict.differences:
        warn("`stream-dq rebuild` makes the state anew from its records.")
        raise typer.Exit(DIFFERENCES_FOUND)


@commands.command()
def rebuild(
    state: StateUrl,
    spec: OptionalSpecPath = None,
    name: Name = None,
    dry_run: DryRun = False,
    allow_rejects: Annotated[
        bool, typer.Option("--allow-rejects", help="Drop the records that the new spec rejects.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Move a state to a new spec. It keeps its cluster ids, decisions and offsets."""
    from stream_dq.cli.display import print_json, reporter, say
    from stream_dq.migration.rebuild import rebuild
    from stream_dq.spec.loading import load_spec

    loaded = load_spec(spec) if spec else None
    report = rebuild(
        state, loaded, name, dry_run=dry_run, allow_rejects=allow_rejects, reporter=reporter()
    )
    if as_json:
        print_json(report)
        return
    lines = [
        f"{'Would go' if dry_run else 'Went'} from {report.clusters_before:,} clusters to "
        f"{report.clusters_after:,}: {report.merges:,} merges, {report.splits:,} splits, "
        f"{report.rejected:,} records rejected."
    ]
    if report.merge_examples or report.split_examples:
        lines.append("For example:")
    for verb, examples in (("merge", report.merge_examples), ("split", report.split_examples)):
        for example in examples:
            parts = (", ".join(f"{r.source}:{r.id}" for r in part) for part in example.parts)
            lines.append(f"  {verb} {', '.join(example.cluster_ids)}: {' | '.join(parts)}")
    lines += [f"  reject {example}" for example in report.reject_examples]
    lines.append(
        "Nothing was changed." if dry_run else "Any running workers and servers take up the spec."
    )
    for line in lines:
        say(line)


@commands.command()
def copy(
    state: StateUrl,
    to: Annotated[
        str, typer.Option("--to", metavar="URL", help="A SQLite path or a Redis URL to copy to.")
    ],
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Copy a state to another store, with its cluster ids, decisions and offsets."""
    from stream_dq.cli.display import print_json, reporter, say
    from stream_dq.migration.transfer import copy_state

    status = copy_state(state, to, name, reporter())
    if as_json:
        print_json(status)
    else:
        say(
            f"Copied {status.records:,} records in {status.clusters:,} clusters, and "
            f"{status.decisions:,} decisions. From now on, write to only one of the two states."
        )
