"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

_spec = Option("--spec", envvar="STREAM_DQ_SPEC", metavar="FILE", help="The spec's TOML file.")
_state = Option(
    "--state", envvar="STREAM_DQ_STATE", metavar="URL", help="A SQLite path or a redis:// URL."
)
_brokers = Option(
    "--brokers", envvar="STREAM_DQ_BROKERS", metavar="HOST:PORT", help="Kafka's brokers."
)

SpecPath = Annotated[Path, _spec]
OptionalSpecPath = Annotated[Path | None, _spec]
StateUrl = Annotated[str, _state]
OptionalStateUrl = Annotated[str | None, _state]
StateName = Annotated[
    str | None,
    Option("--name", envvar="STREAM_DQ_NAME", help="The spec's name, if the state holds several."),
]
Brokers = Annotated[str, _brokers]
OptionalBrokers = Annotated[str | None, _brokers]
OutFolder = Annotated[
    Path, Option("--out", envvar="STREAM_DQ_OUT", metavar="DIR", help="The folder to write to.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
