"""Runs a generator in a second process, so that it has a core of its own."""

import gc
import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from stream_dq.errors import StreamDQError

Item = TypeVar("Item")


def in_background(generate: Callable[..., Iterator[Item]], *arguments: object) -> Iterator[Item]:
    """The generator works one item ahead, and ends when this process does."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    task = (sender, gc.get_threshold(), generate, arguments)
    process = context.Process(target=_produce, args=task, daemon=True)
    process.start()
    sender.close()
    try:
        while (item := receiver.recv()) is not None:
            if isinstance(item, StreamDQError):
                raise item
            yield item
    except EOFError:
        raise StreamDQError("the process that reads the files ended early.") from None
    finally:
        process.kill()
        process.join()


def _produce(
    sender: Connection,
    threshold: tuple[int, int, int],
    generate: Callable[..., Iterator[Any]],
    arguments: tuple[object, ...],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(*threshold)
    with suppress(BrokenPipeError):
        try:
            for item in generate(*arguments):
                sender.send(item)
            sender.send(None)
        except StreamDQError as error:
            sender.send(error)
