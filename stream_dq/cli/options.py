"""Options that several commands share. A variable is STREAM_DQ_ and its option's name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from stream_dq.kafka.connection import Connection
    from stream_dq.spec.model import Spec

_spec = Option("--spec", envvar="STREAM_DQ_SPEC", metavar="FILE", help="The spec's TOML file.")
_state = Option(
    "--state", envvar="STREAM_DQ_STATE", metavar="URL", help="A SQLite path or a redis:// URL."
)
_brokers = Option(
    "--brokers", envvar="STREAM_DQ_BROKERS", metavar="HOST:PORT", help="Kafka's brokers."
)
_truth = Option("--truth", metavar="FILE", help="The columns id and entity, and perhaps source.")

Files = Annotated[list[Path], Argument(help='Files of records; "-" is standard input.')]
Ids = Annotated[
    list[str] | None,
    Option(
        "--id",
        metavar="COLUMN",
        help="The column that holds the ids. Repeatable: each file uses the one that it has.",
    ),
]
SpecPath = Annotated[Path, _spec]
OptionalSpecPath = Annotated[Path | None, _spec]
StateUrl = Annotated[str, _state]
OptionalStateUrl = Annotated[str | None, _state]
Name = Annotated[
    str | None,
    Option(
        "--name",
        envvar="STREAM_DQ_NAME",
        metavar="NAME",
        help="The spec's name, which also names its state and topics.",
    ),
]
Brokers = Annotated[str, _brokers]
OptionalBrokers = Annotated[str | None, _brokers]
Topic = Annotated[
    str | None, Option("--topic", metavar="NAME", help="Read this topic instead of a file.")
]
RegistryUrl = Annotated[
    str,
    Option(
        "--schema-registry",
        envvar="STREAM_DQ_SCHEMA_REGISTRY",
        metavar="URL",
        help="For input that a Schema Registry framed.",
    ),
]
TruthPath = Annotated[Path, _truth]
OptionalTruthPath = Annotated[Path | None, _truth]
DuplicateFree = Annotated[bool, Option("--duplicate-free", help="No source holds an entity twice.")]
DryRun = Annotated[bool, Option("--dry-run", help="Report what would happen, and change nothing.")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write to.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


def check_input(
    has_file: bool, topic: str | None, brokers: str | None, ids: list[str] | None
) -> None:
    if has_file == bool(topic) or (topic and not brokers):
        raise BadParameter("give either a file, or --topic with --brokers.")
    if topic and ids:
        raise BadParameter("--id is for files. A message's id is its key.")


def connect(brokers: str, spec: Path) -> "tuple[Connection, Spec]":
    from stream_dq.kafka.connection import Connection
    from stream_dq.spec.loading import load_spec

    return Connection.from_environment(brokers), load_spec(spec)
