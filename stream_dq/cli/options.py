"""Options and exit codes that several commands share.

A variable is STREAM_DQ_ and its option's name.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from stream_dq.errors import InputError
from stream_dq.files.options import NO_QUOTE, UNSTATED, FileOptions, Format
from stream_dq.files.urls import input_from

if TYPE_CHECKING:
    from stream_dq.files.table import Input as Input
    from stream_dq.kafka.connection import Connection
    from stream_dq.runs.replacing import Limits
    from stream_dq.spec.model import Spec
else:
    # Typer takes no union, even with a parser. It shows this name in the help.
    Input = type("file", (), {})


def records_argument(help: str) -> Any:
    """An argument that gives an `Input`."""
    return Argument(parser=input_from, help=f"{help} URL#TABLE reads a database.")


_spec = Option("--spec", envvar="STREAM_DQ_SPEC", metavar="FILE", help="The spec's TOML file.")
_state = Option(
    "--state", envvar="STREAM_DQ_STATE", metavar="URL", help="A SQLite path or a Redis URL."
)
_brokers = Option(
    "--brokers", envvar="STREAM_DQ_BROKERS", metavar="HOST:PORT", help="Kafka's brokers."
)
_truth = Option(
    "--truth",
    metavar="FILE",
    parser=input_from,
    help="The columns id and entity, and perhaps source.",
)

Files = Annotated[list[Input], records_argument('Files of records; "-" is standard input.')]
Ids = Annotated[
    list[str] | None,
    Option(
        "--id",
        metavar="COLUMN",
        help="The column that holds the ids. Repeatable: each file uses the one that it has, or "
        "the one named as SOURCE:COLUMN.",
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
Replace = Annotated[
    bool,
    Option("--replace", help="Also delete the records of these sources that the input lacks."),
]
MaxDeleted = Annotated[
    float | None,
    Option(
        min=0,
        max=100,
        metavar="PERCENT",
        help="With --replace, the most of a source's records that may go. By default 10.",
    ),
]
DespiteRejects = Annotated[
    bool,
    Option("--despite-rejects", help="With --replace, delete even if a rejected row has no id."),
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
TruthPath = Annotated[Input, _truth]
OptionalTruthPath = Annotated[Input | None, _truth]
DuplicateFree = Annotated[
    bool | None,
    Option(
        "--duplicate-free/--not-duplicate-free",
        help="No source holds an entity twice, or any may. By default it is learned for each.",
    ),
]
FreeSources = Annotated[
    list[str] | None,
    Option("--duplicate-free-source", metavar="SOURCE", help="This source holds no entity twice."),
]
SourcesWithDuplicates = Annotated[
    list[str] | None,
    Option("--has-duplicates", metavar="SOURCE", help="This source may hold an entity twice."),
]
ReferenceSource = Annotated[
    str | None,
    Option(
        "--reference",
        metavar="SOURCE",
        help="Look the other sources' records up in this one, such as a watch list.",
    ),
]
ReferenceMode = Annotated[
    str | None,
    Option(
        "--reference-mode",
        metavar="MODE",
        help="screen, best, ties, duplicates or one_to_one. Default: as the files suggest.",
    ),
]
Households = Annotated[bool, Option("--households", help="Also group people by their homes.")]
DryRun = Annotated[bool, Option("--dry-run", help="Report what would happen, and change nothing.")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write to.")]
Out = Annotated[
    str, Option("--out", metavar="DIR|URL", help="The folder or the database to write to.")
]
OutFormat = Annotated[
    Format | None, Option("--format", help="That of the files in --out. Default: csv.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


# Exit codes. Typer gives 2 for wrong usage, and 130 for Ctrl-C.
FAILED = 1
DIFFERENCES_FOUND = 3
UNAVAILABLE = 4


def stated_duplicate_free(
    of_all: bool | None, free: list[str] | None, others: list[str] | None
) -> bool | dict[str, bool] | None:
    by_name = dict.fromkeys(free or (), True) | dict.fromkeys(others or (), False)
    if by_name and of_all is not None:
        raise InputError("say whether sources are duplicate-free for all or by name, but not both.")
    for name in set(free or ()) & set(others or ()):
        raise InputError(f'"{name}" cannot both be duplicate-free and have duplicates.')
    return by_name or of_all


def _character(text: str | None, words: dict[str, str]) -> str | None:
    if text is None or text.lower() in words:
        return text and words[text.lower()]
    if len(text) != 1 or text in "\r\n\0":
        raise BadParameter(f"give one character, or {next(iter(words))}.")
    return text


def _encoding(name: str | None) -> str | None:
    try:
        b"a\0\0\0".decode(name or "utf-8", "ignore")
    except (LookupError, ValueError):
        raise BadParameter(f"{name} is not an encoding, as utf-8 and cp1251 are.") from None
    return name


_FILE_OPTIONS = {
    "separator": Option(
        metavar="CHAR",
        callback=lambda text: _character(text, {"tab": "\t", "\\t": "\t"}),
        help="What stands between a file's cells: one character, or tab.",
    ),
    "quote": Option(
        metavar="CHAR",
        callback=lambda text: _character(text, {"none": NO_QUOTE}),
        help="What stands around a file's quoted cells: one character, or none.",
    ),
    "encoding": Option(
        metavar="NAME", callback=_encoding, help="A text file's encoding, such as cp1251."
    ),
    "sheet": Option(metavar="NAME", help="The sheet to read, if a workbook has several."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each of the `FileOptions`, which it gets as `options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = FileOptions(**{name: arguments.pop(name) for name in _FILE_OPTIONS})
        if options.separator and options.separator == (
            '"' if options.quote is None else options.quote
        ):
            raise BadParameter("give --separator and --quote different characters.")
        command(**arguments, options=options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, o]
        )
        for name, o in _FILE_OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return run


def check_input(
    has_file: bool,
    topic: str | None,
    brokers: str | None,
    ids: list[str] | None,
    options: FileOptions,
) -> None:
    if has_file == bool(topic) or (topic and not brokers):
        raise BadParameter("give either a file, or --topic with --brokers.")
    if topic and ids:
        raise BadParameter("--id is for files. A message's id is its key.")
    if topic and options != UNSTATED:
        raise BadParameter("--separator, --quote, --encoding and --sheet are for files.")


def replacing(replace: bool, max_deleted: float | None, despite_rejects: bool) -> "Limits | None":
    from stream_dq.runs.replacing import MAX_DELETED, Limits

    if replace:
        return Limits(MAX_DELETED if max_deleted is None else max_deleted, despite_rejects)
    if max_deleted is not None or despite_rejects:
        raise InputError("--max-deleted and --despite-rejects go only with --replace.")
    return None


def connect(brokers: str, spec: Path) -> "tuple[Connection, Spec]":
    from stream_dq.kafka.connection import Connection
    from stream_dq.spec.loading import load_spec

    return Connection.from_environment(brokers), load_spec(spec)
