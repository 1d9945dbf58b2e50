"""Closing a store that another thread is still reading."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from stream_dq.errors import StateError
from stream_dq.store.base import Commit
from stream_dq.store.sqlite import SqliteStore


def test_the_reader_gets_an_error_and_the_interpreter_lives(tmp_path):
    keys = [b"%d" % number for number in range(500)]

    def read_for_ever(store, has_begun):
        while True:
            store.read("records", keys)
            has_begun.set()

    for number in range(20):
        store, has_begun = SqliteStore(tmp_path / f"{number}.db", "dq"), Event()
        store.commit(0, Commit({"records": dict.fromkeys(keys, b"row")}))
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_for_ever, store, has_begun)
            has_begun.wait(30)
            store.close()
            with pytest.raises(StateError, match="closed"):
                reading.result(30)
