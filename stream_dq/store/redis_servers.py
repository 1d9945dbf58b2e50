"""Sends commands to the primaries that hold their keys, and waits for those primaries' replicas."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis import Redis, exceptions

from stream_dq.errors import StateError, UnavailableError
from stream_dq.store.redis_connection import (
    NO_RETRY,
    Command,
    Host,
    Location,
    RedisConnection,
    explain,
    online_replicas,
)

Request = tuple[str, Sequence[Command]]
"""The prefix of the keys that some commands use, and those commands. They run in order."""

REPLICA_SECONDS = 5
MOVING_SECONDS = 10
"""How long a request waits for its slot to arrive on another primary."""

_MOVED = (exceptions.AskError, exceptions.TryAgainError)
# WAIT counts only its own connection's writes. This one is kept out of the append-only file.
_TOUCH = """#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
redis.call("SET", KEYS[1], "")
redis.call("DEL", KEYS[1])"""


class Servers(ABC):
    is_cluster = False

    def __init__(self, location: Location) -> None:
        self._location = location
        self.address = location.address
        self.is_replicated = bool(location.kind or location.replicas)
        self.may_hide_failovers = self.is_replicated and not location.kind
        """A fixed address with replicas is a proxy's, or moves from server to server."""
        self.answered_by = ""
        """The run of the server that gave the latest reply."""

    @abstractmethod
    def primary_of(self, prefix: str) -> RedisConnection:
        """An open connection."""

    def primaries(self) -> list[RedisConnection]:
        return [self.primary_of("")]

    @abstractmethod
    def close(self) -> None: ...

    def run(
        self, requests: Sequence[Request], *, held: bool = False, only_on: str | None = None
    ) -> list[list[Any]]:
        """Each request's replies. All primaries work at once, each on one pipeline.

        With `held`, it returns only when the replicas hold all that the requests saw or wrote.
        A request that meets a moving slot is repeated, so only its last command may be one that
        must not run twice, and with `held` none. `only_on` names the one run that may take them.
        """
        replies: list[list[Any]] = [[]] * len(requests)
        waiting: Sequence[int] = range(len(requests))
        deadline, held = 0.0, held and self.is_replicated
        while waiting := self._try(requests, waiting, replies, held, only_on):
            deadline = deadline or time.monotonic() + MOVING_SECONDS
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"a slot of {self.address} is still moving. If nothing is moving it, "
                    "run `redis-cli --cluster fix`."
                )
        return replies

    def find_keys(self, pattern: str) -> set[str]:
        return {key for each in self.primaries() for key in each.find_keys(pattern)}

    def warnings(self) -> list[str]:
        return [warning for each in self.primaries() for warning in each.persistence_warnings()]

    def require_durable(self) -> None:
        """Refuse to write if the crash of one server would lose confirmed commits."""
        if not self._location.durable or self._location.replicas:
            return
        for primary in self.primaries():
            if primary.has_append_only_file or (self.is_replicated and primary.has_replicas):
                continue
            # Where servers replace each other, a replica may be on its way back.
            refusal = UnavailableError if self.is_replicated else StateError
            self.close()  # So that the next try sees a setting that was changed meanwhile.
            raise refusal(
                f"{primary.address} has neither an append-only file nor a replica to wait for, so "
                "a crash would lose confirmed writes. Run `CONFIG SET appendonly yes appendfsync "
                "always` on it, and then put both in its configuration. If it has replicas, add "
                "?replicas=1 to the state's URL. To accept the risk, add ?durable=no."
            )

    def _expected_replicas(self, primary: RedisConnection, prefix: str) -> int:
        """How many replicas could be promoted, although the primary may have lost touch."""
        return 0

    def _look_again(self) -> None:
        """Forget which server is the primary of what."""
        self.close()

    def _try(
        self,
        requests: Sequence[Request],
        indexes: Sequence[int],
        replies: list[Any],
        held: bool,
        only_on: str | None,
    ) -> list[int]:
        """Fill in the replies to these requests, and give those that must be sent again."""
        shares = defaultdict[RedisConnection, list[int]](list)
        for index in indexes:
            shares[self.primary_of(requests[index][0])].append(index)
        if only_on and any(primary.run_id != only_on for primary in shares):
            raise UnavailableError(f"{self.address} changed servers during a commit.")
        try:
            for primary, share in shares.items():
                commands = [command for index in share for command in requests[index][1]]
                if held:
                    commands.append(("EVAL", _TOUCH, 1, f"{requests[share[0]][0]}held"))
                primary.send(commands)
            again, moved = list[int](), False
            for primary, share in shares.items():
                for index in share:
                    replies[index] = primary.receive(len(requests[index][1]))
                touch, self.answered_by = primary.receive(held), primary.run_id
                refusals = {i: r for i in share if (r := _refusal(replies[i] + touch))}
                moved |= _prepare_to_repeat(primary, list(refusals.values()))
                again += refusals
                if held and len(refusals) < len(share):
                    self._wait_for_replicas(primary, requests[share[0]][0])
        except BaseException:
            self._look_again()  # This also drops the other primaries' unread replies.
            raise
        if moved:
            time.sleep(0.01)
            self._look_again()
        return again

    def _wait_for_replicas(self, primary: RedisConnection, prefix: str) -> None:
        """Any of them may be the one that is promoted, so all must answer."""
        online = online_replicas(primary.info("replication"))
        needed = max(self._location.replicas, online, self._expected_replicas(primary, prefix))
        if needed and (found := primary.call("WAIT", needed, int(REPLICA_SECONDS * 1000))) < needed:
            raise UnavailableError(
                f"only {found} of {needed} replicas of {primary.address} hold its latest commits."
            )


class OnePrimary(Servers):
    """A server at a fixed address."""

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._primary = RedisConnection(location, location.hosts[0])

    def primary_of(self, prefix: str) -> RedisConnection:
        self._primary.open()
        return self._primary

    def close(self) -> None:
        self._primary.close()


class Sentinels(OnePrimary):
    """The primary that Sentinels name. They are asked each second, since one that is cut off
    from them goes on answering.
    """

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        settings = {**location.settings, **location.sentinel_login, "db": 0, "socket_timeout": 2}
        is_secure = bool(settings.pop("connection_class", None))
        self._sentinels = [
            Redis(host, port, ssl=is_secure, retry=NO_RETRY, **settings)
            for host, port in location.hosts
        ]
        self._host: Host = ("", 0)
        self._replicas, self._asked_at = 0, 0.0

    def primary_of(self, prefix: str) -> RedisConnection:
        named = self._host
        if not self._primary.is_open:
            named = self._ask()
        elif time.monotonic() - self._asked_at > 1:
            # Sentinels that nobody reaches are no reason to stop: what they last said stands.
            with suppress(UnavailableError):
                named = self._ask()
            self._asked_at = time.monotonic()
        if named != self._host:
            self._primary.close()
            self._host, self._primary = named, RedisConnection(self._location, named)
        return super().primary_of(prefix)

    def close(self) -> None:
        super().close()
        for sentinel in self._sentinels:
            sentinel.close()

    def _expected_replicas(self, primary: RedisConnection, prefix: str) -> int:
        return self._replicas

    def _ask(self) -> Host:
        service = self._location.service
        for _ in self._sentinels:
            sentinel: Any = self._sentinels[0]
            try:
                others = sentinel.sentinel_sentinels(service)
                # In this order, a failover between the two cannot go unnoticed.
                listed = sentinel.execute_command("SENTINEL", "REPLICAS", service)
                primary = sentinel.sentinel_master(service)
            except exceptions.AuthenticationError:
                raise StateError(
                    f"a Sentinel of {self.address} refused the password. "
                    "Give it in the state's URL, as ?sentinel_password=."
                ) from None
            except exceptions.RedisError as error:
                failure = explain(error, self.address)
            else:
                if _has_quorum(others, primary["quorum"]):
                    self._replicas = sum(map(_could_be_promoted, listed))
                    self._asked_at = time.monotonic()
                    return primary["ip"], primary["port"]
                failure = UnavailableError(f"too few Sentinels of {self.address} reach each other.")
            self._sentinels.append(self._sentinels.pop(0))
        raise failure


def _has_quorum(others: list[dict[str, Any]], quorum: int) -> bool:
    """A Sentinel that is cut off from the others would name a primary that they have replaced.

    `SENTINEL CKQUORUM` tells the same, but Redis's documented ACL for clients does not allow it.
    """
    reached = 1 + sum(not other["is_sdown"] for other in others)
    return reached >= quorum and reached > (1 + len(others)) / 2


def _could_be_promoted(fields: list[bytes]) -> bool:
    """One that is loading its first copy has no offset. One that has just fallen silent counts,
    because the Sentinel may not know yet that it is itself the one that is cut off.
    """
    replica = dict(zip(fields[::2], fields[1::2], strict=True))
    return int(replica.get(b"s-down-time", 0)) < 2000 and int(replica[b"slave-repl-offset"]) > 1


def _refusal(replies: list[Any]) -> Exception | None:
    for reply in replies:
        if isinstance(reply, Exception):
            return reply
    return None


def _prepare_to_repeat(primary: RedisConnection, refusals: list[Exception]) -> bool:
    """Raise a refusal that repeating cannot mend. Tell whether a slot has moved or is moving."""
    for refusal in refusals:
        if not isinstance(refusal, (*_MOVED, exceptions.NoScriptError)):
            raise primary.explain(refusal) from refusal
    if any(isinstance(each, exceptions.NoScriptError) for each in refusals):
        primary.load_scripts()
    return any(isinstance(each, _MOVED) for each in refusals)
