"""The primaries of a Redis Cluster. redis-py's cluster client finds them and their slots.

Commands go over connections of our own, because `WAIT` must follow a write on one connection, and
because the client's pipelines repeat commands that may have run.
"""

from functools import cache
from typing import Any

from redis import exceptions
from redis.cluster import ClusterNode, RedisCluster
from redis.crc import key_slot

from stream_dq.errors import StateError, UnavailableError
from stream_dq.store.redis_connection import NO_RETRY, Host, Location, RedisConnection, explain
from stream_dq.store.redis_servers import Servers


class Primaries(Servers):
    is_cluster = True

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._client: Any = None
        self._is_known = False
        self._connections: dict[Host, RedisConnection] = {}
        self._by_prefix: dict[str, RedisConnection] = {}

    def primary_of(self, prefix: str) -> RedisConnection:
        if (primary := self._by_prefix.get(prefix)) is None or not primary.is_open:
            self._is_known &= primary is None  # It may have closed because it failed.
            node = self._layout().get_node_from_slot(_slot(prefix))
            primary = self._by_prefix[prefix] = self._connect(node)
        return primary

    def primaries(self) -> list[RedisConnection]:
        return [self._connect(node) for node in self._layout().get_nodes_by_server_type("primary")]

    def close(self) -> None:
        self._look_again()
        if self._client:
            self._client.close()

    def _look_again(self) -> None:
        for connection in self._connections.values():
            connection.close()
        self._is_known = False

    def _expected_replicas(self, primary: RedisConnection, prefix: str) -> int:
        # This leaves out a replica only if most primaries agree that it failed, or if it is empty.
        ranges = primary.call("CLUSTER", "SLOTS")
        return sum(len(each) - 3 for each in ranges if each[0] <= _slot(prefix) <= each[1])

    def _connect(self, node: ClusterNode) -> RedisConnection:
        host = (node.host, node.port)
        if host not in self._connections:
            self._connections[host] = RedisConnection(self._location, host)
        try:
            self._connections[host].open()
        except UnavailableError:
            self._look_again()
            raise
        return self._connections[host]

    def _layout(self) -> Any:
        if not self._is_known:
            self._by_prefix.clear()
            try:
                if self._client:
                    self._client.nodes_manager.initialize(self._location.hosts)
                else:
                    self._client = self._new_client()
            except (exceptions.RedisClusterException, exceptions.RedisError) as error:
                raise self._explain(error) from error
            self._is_known = True
        return self._client.nodes_manager

    def _new_client(self) -> RedisCluster:
        settings = {**self._location.settings, "socket_timeout": 2}
        settings.pop("db", None)
        nodes = [ClusterNode(*host) for host in self._location.hosts]  # type: ignore[no-untyped-call]
        return RedisCluster(startup_nodes=nodes, retry=NO_RETRY, **settings)

    def _explain(self, error: Exception) -> Exception:
        cause = error.__cause__ or error
        if "Cluster mode is not enabled" in str(cause):
            refusal = cause.__context__
            if isinstance(refusal, exceptions.NoPermissionError):
                return explain(refusal, self.address)
            return StateError(f"{self.address} is not a Redis Cluster. Write redis://HOST:PORT/DB.")
        if isinstance(cause, exceptions.RedisClusterException):
            return UnavailableError(f"some slots of {self.address} have no primary.")
        return explain(cause, self.address)


@cache
def _slot(prefix: str) -> int:
    return key_slot(prefix.encode())
