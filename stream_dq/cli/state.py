"""Commands on a live state: `export`, `status` and `explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import (
    AsJson,
    Name,
    OptionalBrokers,
    Out,
    OutFormat,
    StateUrl,
)
from stream_dq.errors import StreamDQError

if TYPE_CHECKING:
    from stream_dq.engine.engine import Engine
    from stream_dq.engine.queries.status import Rate
    from stream_dq.engine.views import Explanation, Link

commands = typer.Typer()

RecordName = Annotated[str, typer.Argument(help="SOURCE:ID, or the id alone if that is clear.")]


@commands.command()
def export(
    state: StateUrl,
    out: Out,
    format: OutFormat = None,
    name: Name = None,
    records: Annotated[
        bool, typer.Option("--records", help="Also write the records, as records.jsonl.")
    ] = False,
) -> None:
    """Write a state's clusters, golden records and pairs, as files or as tables."""
    from stream_dq.cli.display import reporter, say, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.migration.phases import state_warnings
    from stream_dq.runs.destinations import export_to, output_at

    output = output_at(out, format)
    if records and not output.folder:
        raise typer.BadParameter("--records writes a file, so --out must be a folder.")
    with Engine.open(None, state, name) as engine:
        for warning in state_warnings(state, engine.spec.name, engine.store):
            warn(warning)
        status = export_to(engine, output, reporter(), with_records=records)
    say(f"Wrote {status.records:,} records in {status.clusters:,} clusters to {output}.")


@commands.command()
def status(
    state: StateUrl,
    name: Name = None,
    brokers: OptionalBrokers = None,
    as_json: AsJson = False,
) -> None:
    """Show what a state holds and how far it has read. With --brokers, show the lag too."""
    from msgspec import to_builtins

    from stream_dq.cli.display import console, print_json, print_table, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.kafka.worker.figures import read_figures
    from stream_dq.migration.phases import state_warnings
    from stream_dq.runs.overflows import fullest_keys

    with Engine.open(None, state, name) as engine:
        found, fullest, warnings = (
            engine.checked_status(),
            fullest_keys(engine, 10),
            [*state_warnings(state, engine.spec.name, engine.store), *engine.store.warnings()],
        )
        figures = read_figures(engine.store)
        lag = _read_lag(engine, brokers, warnings) if brokers else {}
    for warning in [*warnings, *found.warnings]:
        warn(warning)
    if as_json:
        print_json({**to_builtins(found), "fullest_keys": fullest, "lag": lag, "workers": figures})
        return
    print_table(
        [
            ("state", found.name),
            ("records", found.records),
            ("clusters", found.clusters),
            ("pairs to review", found.reviews),
            ("decisions", found.decisions),
            ("overflowed keys", found.overflowed_keys),
            ("common values", sum(found.common_values.values())),
            ("unresolved references", found.unresolved_references),
            ("events to publish", found.outbox),
            *((f"{outcome} so far", count) for outcome, count in found.counters.items()),
            ("retried by workers", figures.retried),
        ]
    )
    tables: list[tuple[list[str], list[tuple[object, ...]]]] = [
        (["partition", "next offset"], list(found.offsets.items())),
        (["partition", "lag"], list(lag.items())),
        (["stage", "workers' seconds"], list(figures.stage_seconds.items())),
        (["source", "field", "problem", "recent", "usual", "last bad"], _rate_rows(found.rates)),
        (["overflowed key", "held by"], [(each.key, each.nodes) for each in fullest]),
        (["common value", "field"], [(each.value, each.field) for each in found.common_examples]),
    ]
    for header, rows in tables:
        if rows:
            console.print()
            print_table(rows, header)


def _rate_rows(rates: "list[Rate]") -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for rate in rates:
        if rate.is_notable:
            shares = ["" if each is None else f"{each:.1%}" for each in (rate.recent, rate.usual)]
            when = f"{rate.last_alarm:%Y-%m-%d %H:%M} UTC" if rate.last_alarm else ""
            rows.append((rate.source, rate.field, rate.measure, *shares, when))
    return rows


def _read_lag(engine: "Engine", brokers: str, warnings: list[str]) -> dict[str, int]:
    """The rest of the status is most needed when Kafka is down."""
    from stream_dq.kafka.connection import Connection
    from stream_dq.kafka.worker.inputs import read_lag

    try:
        connection = Connection.from_environment(brokers)
        with connection.explained():
            return read_lag(connection.admin(), engine)
    except StreamDQError as error:
        warnings.append(f"the lag is unknown: {error}")
        return {}


@commands.command()
def explain(
    left: RecordName,
    right: RecordName,
    state: StateUrl,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Say why two records are in one cluster, or why they are not."""
    from stream_dq.cli.display import console, print_json, printable
    from stream_dq.engine.commit.transaction import Transaction
    from stream_dq.engine.engine import Engine
    from stream_dq.engine.queries.explain import explain
    from stream_dq.engine.queries.finding import named_record, read_consistently

    with Engine.open(None, state, name) as engine:
        refs = [
            named_record(Transaction(engine.store), engine.spec, each) for each in (left, right)
        ]
        engine.writer.require_current()
        found = read_consistently(engine.store, lambda tx: explain(engine.plan, tx, *refs))
    if as_json:
        print_json(found)
        return
    console.print(printable(found.summary))
    console.print(printable(f"Shared keys: {'; '.join(found.shared_keys) or 'none'}"))
    for link in found.chain or [found.pair]:
        _print_link(found, link)


def _print_link(explanation: "Explanation", link: "Link") -> None:
    from stream_dq.cli.display import console, print_table

    records = {(each.source, each.id): each for each in explanation.records}
    one, other = (records[end.source, end.id] for end in (link.left, link.right))
    console.print()
    print_table(
        [[column, value, other.standardized[column]] for column, value in one.standardized.items()],
        ["", f"{one.source}:{one.id}", f"{other.source}:{other.id}"],
    )
    console.print()
    shares = [*link.weights.items(), ("total", link.weight)]
    print_table(
        [[name, f"{bits:+7.2f}"] for name, bits in shares], [f"pass {link.pass_name}", "   bits"]
    )
