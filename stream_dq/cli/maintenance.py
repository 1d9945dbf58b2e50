"""The `verify` and `rebuild` commands."""

from typing import Annotated

import typer

from stream_dq.cli.options import AsJson, OptionalSpecPath, StateName, StateUrl

commands = typer.Typer()

DIFFERENCES_FOUND = 3


@commands.command()
def verify(state: StateUrl, name: StateName = None, as_json: AsJson = False) -> None:
    """Resolve a state's records again, and report any difference (exit code 3)."""
    from stream_dq.cli.display import console, print_json, printable, reporter, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.runs.verify import verify

    with Engine.open(None, state, name) as engine:
        verdict = verify(engine, reporter())
    if as_json:
        print_json(verdict)
    else:
        console.print(
            f"Checked {verdict.clusters:,} clusters: {verdict.differences:,} differences."
        )
        for example in verdict.examples:
            console.print(f"  {printable(example)}")
    if verdict.differences:
        warn(
            "the state changed during the check. Stop the workers, and check again."
            if verdict.changed_meanwhile
            else "`stream-dq rebuild` makes the state anew from its records."
        )
        raise typer.Exit(DIFFERENCES_FOUND)


@commands.command()
def rebuild(
    state: StateUrl,
    spec: OptionalSpecPath = None,
    name: StateName = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only report what would merge and split.")
    ] = False,
    allow_rejects: Annotated[
        bool, typer.Option("--allow-rejects", help="Drop the records that the new spec rejects.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Move a state to a new spec, keeping its cluster ids, decisions and offsets."""
    from stream_dq.cli.display import console, print_json, printable, reporter
    from stream_dq.runs.rebuild import rebuild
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
    for verb, examples in (("merge", report.merge_examples), ("split", report.split_examples)):
        for example in examples:
            parts = (", ".join(f"{r.source}:{r.id}" for r in part) for part in example.parts)
            lines.append(f"  {verb} {', '.join(example.cluster_ids)}: {' | '.join(parts)}")
    lines += [f"  reject {example}" for example in report.reject_examples]
    lines.append(
        "Nothing was changed." if dry_run else "Start any workers again with the new spec."
    )
    for line in lines:
        console.print(printable(line), soft_wrap=True)
