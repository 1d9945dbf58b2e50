"""Opening the socket that a server will answer on."""

import os
import socket

from stream_dq.errors import InputError


def listen(host: str, port: int, options: str) -> socket.socket:
    """`options` are those that choose the address, for the error to name."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(
            f"cannot serve on {host} port {port}: {reason}. Choose another with {options}."
        ) from None
