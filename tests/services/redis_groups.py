"""Several Redis servers as one: a cluster, and a primary with a replica and Sentinels."""

import time
from contextlib import ExitStack, contextmanager, suppress

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import BusyLoadingError

from tests.services.installing import ServiceError, program
from tests.services.proxy import Proxy
from tests.services.servers import HOST, RedisServer, free_port

# The defaults suit large servers, and would make each failover take half a minute.
_QUICK = {"repl-diskless-sync-delay": 0, "repl-ping-replica-period": 1}


def until(condition, what, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise ServiceError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


class Group(ExitStack):
    """Use it in a `with` block."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self


class RedisCluster(Group):
    """Three primaries, each with `replicas` replicas. `tls` is a file from `make_certificate`.

    With `cuttable`, the nodes reach each other only through proxies, which `cut_off` can stop.
    """

    def __init__(self, settings=None, *, replicas=0, tls=None, cuttable=False, timeout=30):
        super().__init__()
        self._settings = {**_QUICK, "cluster-node-timeout": timeout * 1000, **(settings or {})}
        self._replicas, self._tls, self._cuttable = replicas, tls, cuttable
        self.nodes, self._proxies = [], {}

    @property
    def url(self):
        hosts = ",".join(f"{HOST}:{node.port}" for node in self.nodes[:3])
        return f"redis{'s' if self._tls else ''}+cluster://{hosts}"

    def start(self):
        for number in range(3):
            node = self._start_node()
            first, end = (REDIS_CLUSTER_HASH_SLOTS * n // 3 for n in (number, number + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        followers = {self._start_node(): each for each in self.nodes[:3] * self._replicas}
        self._meet()
        for replica, primary in followers.items():
            replica.call("CLUSTER", "REPLICATE", primary.id)
        self.wait_until_whole()

    def add_primary(self):
        """It has no slots yet."""
        node = self._start_node()
        self._meet()
        self.wait_until_whole()
        return node

    def wait_until_whole(self):
        until(self.is_whole, "the cluster to be whole")

    def is_whole(self):
        """Every node agrees on every slot, and knows every replica to be in step."""
        with suppress(BusyLoadingError):
            views = [node.call("CLUSTER", "SLOTS") for node in self.nodes]
            layouts = {
                frozenset((each[0], each[1], each[2][2], len(each)) for each in view)
                for view in views
            }
            return (
                len(layouts) == 1
                and all(len(each) == 3 + self._replicas for each in views[0])
                and all(n.info("CLUSTER", "INFO")["cluster_state"] == "ok" for n in self.nodes)
                and all(node.is_primary or node.is_synced for node in self.nodes)
            )
        return False

    def primaries(self):
        return [node for node in self.nodes if node.is_primary]

    def primary_of(self, key, asking=None):
        slot, ranges = key_slot(key.encode()), (asking or self.nodes[0]).call("CLUSTER", "SLOTS")
        (id,) = [each[2][2] for each in ranges if each[0] <= slot <= each[1]]
        return next(node for node in self.nodes if node.id == id)

    def replica_of(self, primary):
        port = str(self._public_port(primary))
        return next(node for node in self.nodes if node.info().get("master_port") == port)

    def move_slot(self, key, target, midway=lambda: None):
        """The slot of `key`, as `redis-cli --cluster reshard` moves it, one key at a time."""
        slot, source = key_slot(key.encode()), self.primary_of(key, target)
        if source is target:
            return
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.call("MIGRATE", HOST, target.port, keys[0], 0, 60_000)
            midway()
        for node in dict.fromkeys([target, source, *self.primaries()]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)

    @contextmanager
    def cut_off(self, node):
        """Nothing passes between it and the other nodes, but clients still reach it."""
        others = [proxy for each, pair in self._proxies.items() for proxy in pair if each != node]
        with ExitStack() as cuts:
            for proxy in self._proxies[node]:
                cuts.enter_context(proxy.cutting(lambda source: source != HOST))
            for proxy in others:
                cuts.enter_context(proxy.cutting(lambda source: source == node.source))
            yield

    def replicas_stalled(self, primary):
        """For a `with` block in which its writes reach no replica, though all nodes look well."""
        return self._proxies[primary][0].cutting(lambda source: source != HOST)

    def _start_node(self):
        node = RedisServer(
            {**self._settings, "cluster-enabled": "yes", "cluster-port": free_port()}
        )
        if self._tls:
            node.secure(self._tls)
            node.settings["tls-cluster"] = "yes"
        if self._cuttable:
            # Its own loopback address as a source tells the proxies whose connection it is.
            node.source = f"127.0.0.{len(self.nodes) + 2}"
            ports = node.port, node.settings["cluster-port"]
            data, bus = self._proxies[node] = [self.enter_context(Proxy(port)) for port in ports]
            node.settings |= {
                "bind-source-addr": node.source,
                "cluster-announce-ip": HOST,
                "cluster-announce-port": data.port,
                "cluster-announce-bus-port": bus.port,
            }
        self.nodes.append(self.enter_context(node))
        node.id = node.call("CLUSTER", "MYID")
        return node

    def _public_port(self, node):
        return node.settings.get("cluster-announce-port", node.port)

    def _meet(self):
        for index, node in enumerate(self.nodes):
            bus = node.settings.get("cluster-announce-bus-port", node.settings["cluster-port"])
            for other in self.nodes[:index]:
                other.call("CLUSTER", "MEET", HOST, self._public_port(node), bus)

        def have_met():
            views = [node.call("CLUSTER", "NODES") for node in self.nodes]
            return all(node.id in view for node in self.nodes for view in views)

        until(have_met, "the nodes to meet")


class Sentinel(RedisServer):
    def __init__(self, primary, settings):
        super().__init__(settings)
        self._rules = [f"monitor dq {HOST} {primary.port} 2", "down-after-milliseconds dq 1000"]
        self._rules.append("failover-timeout dq 3000")
        if password := primary.settings.get("requirepass"):
            self._rules.append(f"auth-pass dq {password}")

    def defaults(self):
        return {"bind": HOST, "port": self.port, "dir": self.folder}

    def command(self):
        lines = [f"{key} {value}" for key, value in self.settings.items()]
        lines += [f"sentinel {rule}" for rule in self._rules]
        (self.folder / "sentinel.conf").write_text("\n".join(lines))
        return [program("redis-server"), self.folder / "sentinel.conf", "--sentinel"]


class RedisWithSentinels(Group):
    """A primary, a replica and three Sentinels, which call the service `dq`."""

    def __init__(self, settings=None, sentinel_settings=None, *, tls=None):
        super().__init__()
        self._settings, self._sentinel_settings = {**_QUICK, **(settings or {})}, sentinel_settings
        self._tls = tls

    @property
    def url(self):
        hosts = ",".join(f"{HOST}:{each.port}" for each in self.sentinels)
        return f"redis{'s' if self._tls else ''}+sentinel://{hosts}/dq"

    def start(self):
        self.nodes = primary, replica = [self._start(RedisServer(self._settings)) for _ in range(2)]
        replica.call("REPLICAOF", HOST, primary.port)
        until(lambda: replica.is_synced, "the replica")
        self.sentinels = [self._start(Sentinel(primary, self._sentinel_settings)) for _ in range(3)]

        def is_watched(sentinel):
            return sentinel.info()["master0"].endswith("slaves=1,sentinels=3")

        until(lambda: all(map(is_watched, self.sentinels)), "the Sentinels to meet")

    def _start(self, server):
        if self._tls:
            server.secure(self._tls)
        return self.enter_context(server)
