"""The `init`, `train` and `spec` commands."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import (
    DuplicateFree,
    FreeSources,
    Households,
    Ids,
    Input,
    Name,
    OptionalBrokers,
    OptionalStateUrl,
    OptionalTruthPath,
    ReferenceMode,
    ReferenceSource,
    RegistryUrl,
    SourcesWithDuplicates,
    SpecPath,
    check_input,
    reads_files,
    records_argument,
    stated_duplicate_free,
)
from stream_dq.errors import InputError
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.reporting import Reporter

if TYPE_CHECKING:
    from stream_dq.learn.report import Learned
    from stream_dq.records import Change, Reject

TOPIC_LIMIT = 200_000

commands = typer.Typer()


@commands.command()
@reads_files
def init(
    spec: SpecPath,
    files: Annotated[
        list[Input] | None, records_argument('Files of records; "-" is standard input.')
    ] = None,
    topics: Annotated[
        list[str] | None,
        typer.Option("--topic", metavar="NAME", help="Read this topic as a source. Repeatable."),
    ] = None,
    brokers: OptionalBrokers = None,
    schema_registry: RegistryUrl = "",
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help=f"Read the first N. Default: whole files, or {TOPIC_LIMIT:,} of each topic.",
        ),
    ] = None,
    name: Name = None,
    ids: Ids = None,
    duplicate_free: DuplicateFree = None,
    free_sources: FreeSources = None,
    has_duplicates: SourcesWithDuplicates = None,
    reference: ReferenceSource = None,
    reference_mode: ReferenceMode = None,
    households: Households = False,
    expected_records: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="How many records there will be, if more than now."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the spec if it exists.")] = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Infer a spec from records, train it, and write it."""
    from stream_dq.cli.display import file_warnings, progress, say, warn
    from stream_dq.files.changes import read_changes
    from stream_dq.files.ids import IdColumns
    from stream_dq.files.writing import refuse_overwriting
    from stream_dq.learn.infer import infer_spec, numbers_path
    from stream_dq.runs.learning import readable_changes
    from stream_dq.runs.previous_spec import keeping_previous_spec, kept_pair
    from stream_dq.spec.matching import wanted_reference
    from stream_dq.spec.model import DEFAULT_NAME

    check_input(bool(files), topics[0] if topics else None, brokers, ids, options)
    named, wanted = IdColumns(ids or ()), wanted_reference(reference, reference_mode)
    refuse_overwriting(files or [], [spec, numbers_path(spec), *kept_pair(spec)])
    if spec.exists() and not force:
        raise InputError(f"{spec} exists. Use --force to replace it, or train to fit it again.")
    items: Iterable[Change | Reject]
    feeds = {}
    if topics and brokers:
        from stream_dq.kafka.admin.sampling import sample_topics

        samples = sample_topics(brokers, topics, limit or TOPIC_LIMIT, schema_registry, warn)
        if empty := [each.source.topic for each in samples.values() if not each.records]:
            raise InputError(f"{empty[0]} holds no records to learn from.")
        feeds = {source: each.source for source, each in samples.items()}
        items = (record for each in samples.values() for record in each.records)
    else:
        items = islice(
            read_changes(
                files or [],
                ids=named,
                options=options,
                on_warning=file_warnings(),
                may_repeat=reference or "",
            ),
            limit,
        )
    with keeping_previous_spec(spec, numbers_path(spec).name, warn):
        learned = infer_spec(
            readable_changes(items, Reporter(warn, progress)),
            spec,
            name=name or DEFAULT_NAME,
            duplicate_free=stated_duplicate_free(duplicate_free, free_sources, has_duplicates),
            expected_records=expected_records,
            id_fields=named.by_source,
            feeds=feeds,
            reference=wanted,
            households=households,
        )
    print_learned(learned)
    for warning in learned.warnings:
        warn(warning)
    say(f"Wrote {spec}, and its trained numbers beside it.")


@commands.command()
@reads_files
def train(
    spec: SpecPath,
    files: Annotated[
        list[Input] | None,
        records_argument('Files of records; "-" is standard input. Default: those of --state.'),
    ] = None,
    truth: OptionalTruthPath = None,
    state: OptionalStateUrl = None,
    name: Name = None,
    ids: Ids = None,
    options: FileOptions = UNSTATED,
) -> None:
    """Fit a spec's weights to files or a state. A truth file and a state's decisions may help."""
    from stream_dq.cli.display import file_warnings, progress, say, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.engine.queries.records import stored_changes
    from stream_dq.files.writing import refuse_overwriting
    from stream_dq.learn.infer import train_spec
    from stream_dq.reports.evaluate import read_truth
    from stream_dq.runs.learning import readable_changes, training_changes
    from stream_dq.runs.previous_spec import keeping_previous_spec, kept_pair
    from stream_dq.spec.loading import load_spec

    if not files and not state:
        raise typer.BadParameter("give files of records, or --state to learn from its records.")
    if not files and (ids or options != UNSTATED):
        raise typer.BadParameter("--id and the options that say how a file was saved need files.")
    loaded = load_spec(spec, untrained=True)
    refuse_overwriting(
        [*(files or []), truth], [spec.parent / loaded.match.trained, *kept_pair(spec)]
    )
    labels = read_truth(truth, warn) if truth else None
    reporter = Reporter(file_warnings(), progress)
    with Engine.open(None, state, name) if state else nullcontext() as engine:
        if engine and not files:
            changes = readable_changes(stored_changes(engine.plan, engine.store), reporter)
        else:
            changes = training_changes(files or [], loaded, ids or (), reporter, options)
        decisions = engine.labelled_pairs() if engine else []
        with keeping_previous_spec(spec, loaded.match.trained, warn):
            written, learned = train_spec(changes, spec, truth=labels, decisions=decisions)
    print_learned(learned)
    for warning in learned.warnings:
        warn(warning)
    say(f"The trained numbers are in {written}.")
    if state:
        say("The state keeps its own numbers until you run rebuild.")


@commands.command("spec")
def print_spec(
    file: Annotated[
        Path | None, typer.Argument(help="A spec. Default: that of --state.", metavar="[SPEC]")
    ] = None,
    state: OptionalStateUrl = None,
    name: Name = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write it here, with the files that it names beside it."),
    ] = None,
) -> None:
    """Print a whole spec, with every level and its present weight in bits."""
    from stream_dq.api.specs import whole_spec
    from stream_dq.cli.display import say

    if out and out.exists():
        raise InputError(f"{out} exists. Give --out another name.")
    whole = whole_spec(file, state=state, name=name)
    if out:
        whole.save(out)
        say(f"Wrote {out}.")
    else:
        print(whole.text, end="")


def print_learned(learned: "Learned") -> None:
    from stream_dq.cli.display import print_table, say

    for guess in learned.guesses:
        say(f"Check: {guess}")
    for hint in learned.hints:
        say(f"Hint: {hint}")
    if learned.guesses or learned.hints:
        say("")
    if learned.fields:
        rows = ([", ".join(each.columns), each.type, each.use] for each in learned.compared)
        print_table(rows, ["columns", "taken for", "use"])
        for line in [*learned.remarks(), ""]:
            say(line)
