"""The `init` and `train` commands."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import OptionalStateUrl, SpecPath
from stream_dq.errors import InputError

if TYPE_CHECKING:
    from stream_dq.records import Change, Reject

commands = typer.Typer()


@commands.command()
def init(
    spec: SpecPath,
    files: Annotated[list[Path] | None, typer.Argument(help="The records to learn from.")] = None,
    topic: Annotated[str | None, typer.Option(help="Learn from this topic instead.")] = None,
    brokers: Annotated[
        str | None,
        typer.Option(envvar="STREAM_DQ_BROKERS", metavar="HOST:PORT", help="Kafka's brokers."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most messages to read.")] = 200_000,
    name: Annotated[str, typer.Option(help="The spec's name, which prefixes its topics.")] = "dq",
    duplicate_free: Annotated[
        bool, typer.Option("--duplicate-free", help="No source holds an entity twice.")
    ] = False,
    expected_records: Annotated[
        int | None, typer.Option(min=2, help="How many records there will be, if more than now.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the spec if it exists.")] = False,
) -> None:
    """Infer a spec from records, train it, and write it."""
    from stream_dq.cli.display import console, file_warnings
    from stream_dq.files.changes import read_changes
    from stream_dq.learn.infer import infer_spec

    if spec.exists() and not force:
        raise InputError(f"{spec} exists. Use --force to replace it, or train to fit it again.")
    items: Iterable[Change | Reject]
    if files and not topic:
        items = read_changes(files, on_warning=file_warnings())
    elif topic and brokers and not files:
        from stream_dq.kafka.sampling import sample_topic

        items = sample_topic(brokers, topic, limit)
    else:
        raise InputError("give either files, or --topic with --brokers.")
    warnings = infer_spec(
        _changes(items),
        spec,
        name=name,
        duplicate_free=duplicate_free,
        expected_records=expected_records,
    )
    for warning in warnings:
        _warn(warning)
    console.print(f"Wrote {spec}, and its trained numbers beside it.", soft_wrap=True)


@commands.command()
def train(
    files: Annotated[list[Path], typer.Argument(help="The records to learn from.")],
    spec: SpecPath,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Labels for some or all records: id and entity."),
    ] = None,
    state: OptionalStateUrl = None,
) -> None:
    """Fit a spec's weights to records, using any labels and the decisions in a state."""
    from stream_dq.cli.display import console, file_warnings
    from stream_dq.files.changes import read_changes
    from stream_dq.learn.evaluate import read_labels
    from stream_dq.learn.infer import train_spec

    decisions = []
    if state:
        from stream_dq.engine.engine import Engine

        with Engine.open(None, state) as engine:
            decisions = list(engine.labelled_pairs())
    labels = read_labels(truth, ["entity", "cluster_id"], _warn) if truth else None
    changes = _changes(read_changes(files, on_warning=file_warnings()))
    written, warnings = train_spec(changes, spec, truth=labels, decisions=decisions)
    for warning in warnings:
        _warn(warning)
    console.print(f"The trained numbers are in {written}.", soft_wrap=True)
    if state:
        console.print("The state keeps its own numbers until you run rebuild.")


def _changes(items: "Iterable[Change | Reject]") -> "Iterator[Change]":
    from stream_dq.cli.display import progress
    from stream_dq.records import Reject

    rejected = 0
    with progress("Reading") as advance:
        for number, item in enumerate(items, 1):
            if isinstance(item, Reject):
                rejected += 1
            else:
                yield item
            if number % 10_000 == 0:
                advance(10_000)
    if rejected:
        _warn(f"{rejected:,} unreadable records were left out.")


def _warn(text: str) -> None:
    from stream_dq.cli.display import messages, printable

    messages.print(f"warning: {printable(text)}")
