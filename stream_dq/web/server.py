"""Starting and stopping the server."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from stream_dq.engine.engine import HeldOffsets
from stream_dq.errors import InputError
from stream_dq.listening import listen
from stream_dq.store.opening import once_available
from stream_dq.web.access import Access, Visitor, own_token, parse_tokens
from stream_dq.web.app import App
from stream_dq.web.lanes import SWITCH_SECONDS
from stream_dq.web.site import Site


def run_server(
    state: str,
    name: str | None,
    address: tuple[str, int],
    *,
    tokens_file: Path | None,
    no_token: bool,
    folder: Path,
    host_names: Iterable[str],
    held_offsets: HeldOffsets | None,
    index_file: Path | None,
    announce: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM. `announce` gets the URL once requests are answered.

    Where no tokens are given, the one in `folder` is used, and the URL signs in with it.
    """
    host, port = address
    tokens, query = _read_tokens(tokens_file), ""
    if tokens and no_token:
        raise InputError("--no-token cannot go with --tokens-file or STREAM_DQ_TOKENS.")
    if not tokens and not no_token:
        tokens = own_token(folder)
        query = "?" + urlencode({"token": next(iter(tokens))})
    access = Access(host, tokens, host_names, folder)
    sys.setswitchinterval(SWITCH_SECONDS)
    listener = listen(host, port, "--host or --port")
    open_site = partial(Site, state, name, held_offsets, index_file)
    with listener, closing(once_available(open_site)) as site:
        # A browser cannot open an address that means "every interface".
        shown = "127.0.0.1" if host in ("", "0.0.0.0") else host
        url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}/"
        web.run_app(
            App(site, access).build(),
            sock=listener,
            print=lambda *_: announce(url + query),
            # Searches put people's names in URLs.
            access_log=None,
            shutdown_timeout=10,
        )


def _read_tokens(path: Path | None) -> dict[str, Visitor]:
    if path is None:
        return parse_tokens(os.environ.get("STREAM_DQ_TOKENS", ""))
    try:
        tokens = parse_tokens(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"cannot read the tokens in {path}: {reason}.") from None
    if not tokens:
        raise InputError(f"{path} holds no tokens. Write a line NAME:steward:SECRET for each.")
    return tokens
