"""The command that serves the HTTP API and the stewards' pages."""

import gc
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from stream_dq.cli.forget import held_offsets
from stream_dq.cli.options import Name, OptionalBrokers, StateUrl

commands = typer.Typer()


@commands.command()
def serve(
    state: StateUrl,
    name: Name = None,
    host: Annotated[
        str,
        Option(envvar="STREAM_DQ_HOST", metavar="HOST", help="The address to listen on."),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        Option(envvar="STREAM_DQ_PORT", min=0, max=65535, metavar="N", help="0 takes a free port."),
    ] = 8000,
    tokens_file: Annotated[
        Path | None,
        Option(
            envvar="STREAM_DQ_TOKENS_FILE",
            metavar="FILE",
            help="Lines of NAME:steward:SECRET or NAME:read-only:SECRET. "
            "Without a file, STREAM_DQ_TOKENS may hold them. By default, one token is made.",
        ),
    ] = None,
    no_token: Annotated[
        bool,
        Option("--no-token", help="Let every user of this machine read, decide and erase."),
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        Option(
            envvar="STREAM_DQ_ALLOW_HOST",
            metavar="NAME",
            help="A host name that the server is reached by. Repeat it for each.",
        ),
    ] = None,
    brokers: OptionalBrokers = None,
    index_file: Annotated[
        Path | None,
        Option(
            envvar="STREAM_DQ_INDEX_FILE",
            metavar="FILE",
            help="Keeps the search index for the next start. By default, a SQLite state has one "
            "beside it, and a Redis state has none.",
        ),
    ] = None,
) -> None:
    """Serve the HTTP API and the stewards' pages. With --brokers, they show the lag too."""
    from stream_dq.web.server import run_server

    # The threshold that suits batches would pause a request for as long as a batch takes.
    gc.set_threshold(10_000)
    run_server(
        state,
        name,
        (host, port),
        tokens_file=tokens_file,
        no_token=no_token,
        folder=Path(typer.get_app_dir("stream-dq")),
        host_names=allow_host or [],
        held_offsets=held_offsets(brokers) if brokers else None,
        index_file=index_file,
        announce=lambda url: print(f"Serving at {url} (Ctrl-C stops it)", flush=True),
    )
