"""Runs `stream-dq` in a process that can be killed, paused or cut off at a chosen step.

A trap is a file named `STEP.ACTION`. The first process to reach the step takes the file, and
springs it on itself. The product has no hooks: its store and its producer are wrapped from here.
"""

import multiprocessing
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count

from confluent_kafka import Producer
from redis.connection import Connection

from stream_dq.cli.main import run
from stream_dq.kafka.relay import publisher, relay
from stream_dq.store import redis_log
from stream_dq.store.redis import RedisStore
from stream_dq.store.redis_log import RedisLog
from stream_dq.store.redis_servers import Servers
from stream_dq.store.replay import Replayer
from stream_dq.store.sharded import ShardedStore
from stream_dq.store.sqlite import SqliteStore

COMMIT_STEPS = ["ids reserved", "batch decided", "lease taken", "batch committed"]
CLUSTER_STEPS = ["commit logged", "commit half applied"]
RELAY_STEPS = [
    "others fenced",
    "outbox read",
    "events sent",
    "position sent",
    "transaction committed",
    "outbox trimmed",
]
LEASE_SECONDS = 1.2
"""Shorter than the product's, which saves waiting and makes leases run out more often."""

_SIGNALS = {"kill": signal.SIGKILL, "pause": signal.SIGSTOP}

# Importing Faust takes longer than most faults do, so every process is forked from one that has.
_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload(
    [__name__, "pytest", "stream_dq.kafka.worker.worker", "stream_dq.runs.dedupe"]
)


class Command:
    def __init__(self, arguments, log, traps, breakage=None):
        self._log = log
        log.write_text("")
        arguments = [*map(str, arguments)], log, traps, breakage
        self.process = _forking.Process(target=_run_trapped, args=arguments)
        self.process.start()

    @property
    def log(self):
        return self._log.read_text()

    def signal(self, number):
        if self.process.is_alive():
            os.kill(self.process.pid, number)

    def wait(self):
        self.process.join(120)
        return self.process.exitcode

    def kill(self):
        self.process.kill()
        self.process.join()


class Traps:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()

    def set(self, step, action):
        (self._folder / f"{step}.{action}").touch()

    def is_set(self, step):
        return any(self._folder.glob(f"{step}.*"))

    def victim(self):
        """The id of the process that sprang the trap, once one has."""
        for path in self._folder.glob("*.sprung"):
            path.unlink()
            return int(path.stem)
        return None

    def take(self, step, action):
        try:
            (self._folder / f"{step}.{action}").rename(self._folder / f"{os.getpid()}.sprung")
        except FileNotFoundError:
            return False
        return True

    def reach(self, step):
        for action, number in _SIGNALS.items():
            if self.take(step, action):
                signal.pthread_kill(threading.get_ident(), number)


def _run_trapped(arguments, log, traps, breakage):
    with log.open("a") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    for name in [name for name in os.environ if name.startswith("STREAM_DQ_")]:
        del os.environ[name]
    relay.LEASE_SECONDS = redis_log.LEASE_SECONDS = LEASE_SECONDS
    if breakage:
        owner, method, broken = BREAKAGES[breakage]
        setattr(owner, method, broken(getattr(owner, method)))
    for store in (RedisStore, ShardedStore, SqliteStore):
        _trap_store(store, traps)
    _trap_buckets(traps)
    _trap_connection(traps)
    publisher.Producer = _trapped_producer(traps)
    sys.argv = ["stream-dq", *arguments]
    run()


def _trap_store(store, traps):
    commit, exclusive = store.commit, store.exclusive

    def trapped_commit(self, position, draft):
        if draft.events:
            traps.reach("batch decided")
        following = commit(self, position, draft)
        if draft.events and following:
            traps.reach("batch committed")
        return following

    @contextmanager
    def trapped_exclusive(self):
        with exclusive(self):
            traps.reach("lease taken")
            yield

    def trap_after(name, step, when=lambda *_: True):
        method = getattr(store, name)

        def trapped(*arguments):
            result = method(*arguments)
            if when(result, *arguments[1:]):
                traps.reach(step)
            return result

        setattr(store, name, trapped)

    store.commit, store.exclusive = trapped_commit, trapped_exclusive
    trap_after("reserve", "ids reserved", when=lambda _, counter, amount: "cluster" in counter)
    trap_after("read_outbox", "outbox read", when=lambda entries, *_: entries)
    trap_after("trim_outbox", "outbox trimmed")


def _trap_buckets(traps):
    confirm, apply = ShardedStore._confirm, Replayer.apply

    def trapped_confirm(self, position):
        traps.reach("commit logged")
        confirm(self, position)

    def trapped_apply(self, position, redo, buckets):
        first, *rest = buckets or [None]
        if not rest or not traps.is_set("commit half applied"):
            return apply(self, position, redo, buckets)
        late = apply(self, position, redo, [first, *rest[1::2]])
        traps.reach("commit half applied")
        return late + apply(self, position, redo, rest[::2])

    ShardedStore._confirm, Replayer.apply = trapped_confirm, trapped_apply


def _trap_connection(traps):
    """Cuts the socket in the middle of a commit's request, or when its reply has come."""
    append, send, local = RedisLog._append, Connection.send_packed_command, threading.local()

    def marked_append(self, position, draft, *steps, **guard):
        local.committing = bool(draft.events)
        try:
            return append(self, position, draft, *steps, **guard)
        finally:
            local.committing = False

    def trapped_send(self, command, *arguments, **options):
        is_commit = getattr(local, "committing", False) and b"EVALSHA" in bytes(command[0][:40])
        line = self._sock if is_commit else None
        if line and traps.take("request", "cut"):
            line.sendall(b"".join(command)[:-10])
            return line.shutdown(socket.SHUT_RDWR)
        send(self, command, *arguments, **options)
        if line and select.select([line], [], [], 60)[0]:
            try:
                confirmed = line.recv(1, socket.MSG_PEEK) == b":"
            except ConnectionResetError:
                return None  # Redis was killed, which the client's own read will find.
            if confirmed and traps.take("reply", "cut"):
                line.recv(1024)
                line.shutdown(socket.SHUT_RDWR)
        return None

    RedisLog._append, Connection.send_packed_command = marked_append, trapped_send


def _trapped_producer(traps):
    class TrappedProducer(Producer):
        def init_transactions(self, *arguments):
            super().init_transactions(*arguments)
            traps.reach("others fenced")

        def send_offsets_to_transaction(self, *arguments):
            # Not flush, which can raise SystemError once the producer is fenced.
            deadline = time.monotonic() + 1
            while len(self) and time.monotonic() < deadline:
                self.poll(0.005)
            traps.reach("events sent")
            super().send_offsets_to_transaction(*arguments)
            traps.reach("position sent")

        def commit_transaction(self, *arguments):
            super().commit_transaction(*arguments)
            traps.reach("transaction committed")

    return TrappedProducer


def _unchecked(commit):
    return lambda self, _, draft: commit(self, self.position(), draft)


def _forgetful(commit):
    numbers = count()
    return lambda self, position, draft: commit(
        self, position, draft if next(numbers) % 3 else draft._replace(events=[])
    )


BREAKAGES = {
    "ignores the position": (RedisStore, "commit", _unchecked),
    "forgets events": (RedisStore, "commit", _forgetful),
    "does not wait for replicas": (Servers, "_wait_for_replicas", lambda _: lambda *_: None),
}
"""Wrong commits, which the checker must catch."""
