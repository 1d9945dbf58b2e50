"""Real servers on free loopback ports, which can be killed and started again on the same data."""

import base64
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.services.installing import ServiceError, java, kafka_jars, program

HOST = "127.0.0.1"


def _own_ports():
    """Below those that the system gives to outgoing connections, which could take a server's port
    before it starts or while it is down. Each of pytest's workers has its own thousand."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(20_000 + worker % 12 * 1000, 21_000 + worker % 12 * 1000)
    return cycle(random.SystemRandom().sample(ports, len(ports)))


_PORTS = _own_ports()


def free_port():
    for port in islice(_PORTS, 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise ServiceError("no port is free on loopback")


def make_certificate(path, subject_name=f"IP:{HOST}"):
    """One self-signed file with its key, which serves as authority, server and client."""
    subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={subject_name}"]
    key, certificate = path.with_suffix(".key"), path.with_suffix(".crt")
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    path.write_text(key.read_text() + certificate.read_text())
    return path


def write_properties(path, settings):
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


class Server:
    """Use it in a `with` block. `settings` may be changed between `kill` and `start`."""

    user = None
    """Whom it runs as, if not ourselves."""

    def __init__(self, settings=None, *, port=None):
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="stream-dq-service-"))
        self.log = self.folder / "server.log"
        self.settings = {**self.defaults(), **(settings or {})}
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *error):
        self.close()

    def start(self, timeout=120):
        """Return once the server answers."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
            )
        deadline = time.monotonic() + timeout
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise ServiceError(
                    f"{type(self).__name__} did not start:\n{self.log.read_text()[-3000:]}"
                )
            time.sleep(0.02)

    def kill(self):
        """kill -9. The data stays."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class RedisServer(Server):
    """Syncs every write to disk, unless `settings` (keys of redis.conf) say otherwise."""

    tls = None

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}/0"

    def defaults(self):
        return {
            "bind": HOST,
            "port": self.port,
            "dir": self.folder,
            "save": "",
            "appendonly": "yes",
            "appendfsync": "always",
        }

    def command(self):
        options = [part for key, value in self.settings.items() for part in (f"--{key}", value)]
        return [program("redis-server"), *map(str, options)]

    def answers(self):
        try:
            with socket.create_connection((HOST, self.port), timeout=1) as connection:
                if "tls-port" in self.settings:
                    return True
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False

    def call(self, *command):
        """The reply, as Redis sent it."""
        secure = {"ssl": True, "ssl_ca_certs": self.tls, "ssl_certfile": self.tls}
        secure["ssl_check_hostname"] = False
        options = {"password": self.settings.get("requirepass"), **(secure if self.tls else {})}
        retry = Retry(NoBackoff(), 0)
        with Redis(
            HOST, self.port, protocol=2, retry=retry, socket_timeout=60, **options
        ) as client:
            client.response_callbacks.clear()
            return client.execute_command(*command)

    def info(self, *command):
        lines = self.call(*command or ["INFO"]).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def secure(self, pem):
        self.tls = pem
        self.settings |= {f"tls-{each}-file": pem for each in ("cert", "key", "ca-cert")}
        self.settings |= {"port": 0, "tls-port": self.port, "tls-replication": "yes"}

    @property
    def is_primary(self):
        return self.info()["role"] == "master"

    @property
    def is_synced(self):
        info = self.info()
        return info.get("master_link_status") == "up" and int(info["slave_repl_offset"]) > 1

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class KafkaServer(Server):
    """One KRaft node. `settings` are keys of server.properties.

    `listeners` adds listeners beside the plain one, as name -> security protocol; their
    addresses are in `addresses`. Java's optimizing compiler pays only if it is `long_lived`.
    `classes` is a folder of Java plug-ins.
    """

    def __init__(self, settings=None, *, port=None, listeners=None, long_lived=False, classes=None):
        self._classes = f"{os.pathsep}{classes}" if classes else ""
        self._compiler = [] if long_lived else ["-XX:TieredStopAtLevel=1"]
        port = port or free_port()
        self.brokers = f"{HOST}:{port}"
        extra = {"CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._protocols = {"PLAINTEXT": "PLAINTEXT", **extra}
        self.addresses = {"PLAINTEXT": self.brokers} | {n: f"{HOST}:{free_port()}" for n in extra}
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        super().__init__(settings, port=port)

    def defaults(self):
        listeners = [f"{name}://{address}" for name, address in self.addresses.items()]
        protocols = [f"{name}:{protocol}" for name, protocol in self._protocols.items()]
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(protocols),
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "log.index.size.max.bytes": 1 << 20,
            # After kill -9 the broker cannot register again until its old session has ended.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }

    def command(self):
        properties = write_properties(self.folder / "server.properties", self.settings)
        jvm = [java(), "-Xmx768m", "-XX:+UseSerialGC", *self._compiler]
        jvm += ["-cp", f"{kafka_jars()}/*{self._classes}"]
        if not (self.folder / "data").exists():
            self._format(jvm, properties)
        self._starts = self._count_starts()
        return [*jvm, "kafka.Kafka", str(properties)]

    def answers(self):
        return self._count_starts() > self._starts

    def _count_starts(self):
        return self.log.read_bytes().count(b"Kafka Server started")

    def _format(self, jvm, properties):
        options = ["format", f"--cluster-id={self.cluster_id}", f"--config={properties}"]
        result = subprocess.run(
            [*jvm, "kafka.tools.StorageTool", *options], capture_output=True, text=True
        )
        if result.returncode:
            raise ServiceError(f"cannot format Kafka's storage:\n{result.stdout}{result.stderr}")


class LoneBroker(KafkaServer):
    """A broker whose controller is another process, as in production, and outlives `kill`."""

    def __init__(self):
        super().__init__({"process.roles": "broker", "broker.session.timeout.ms": 3000})
        voter = self.addresses["CONTROLLER"]
        self.settings["controller.quorum.voters"] = f"2@{voter}"
        self._controller = KafkaServer(self.settings)
        self._controller.cluster_id = self.cluster_id
        for server, listener in ((self, "PLAINTEXT"), (self._controller, "CONTROLLER")):
            address = f"{listener}://{self.addresses[listener]}"
            server.settings |= {"listeners": address, "advertised.listeners": address}
        data = self._controller.folder / "data"
        self._controller.settings |= {"process.roles": "controller", "node.id": 2, "log.dirs": data}

    def start(self, timeout=120):
        with ThreadPoolExecutor() as pool:
            first = not self._controller.process and pool.submit(self._controller.start)
            super().start(timeout)
        if first:
            first.result()

    def times_fenced(self):
        """How often the controller has found the broker gone."""
        return self._controller.log.read_bytes().count(b"Fencing broker 1")

    def close(self):
        super().close()
        self._controller.close()


class KafkaCluster:
    """Three KRaft nodes, in `nodes`. Any one can be killed, and the others go on."""

    def __init__(self, settings=None, *, classes=None):
        self.nodes = [KafkaServer(classes=classes) for _ in range(3)]
        self.brokers = ",".join(node.brokers for node in self.nodes)
        voters = [f"{n}@{node.addresses['CONTROLLER']}" for n, node in enumerate(self.nodes, 1)]
        shared = {
            "controller.quorum.voters": ",".join(voters),
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
        }
        for number, node in enumerate(self.nodes, 1):
            node.cluster_id = self.nodes[0].cluster_id
            node.settings |= {"node.id": number, **shared, **(settings or {})}

    def __enter__(self):
        try:
            # None of them is ready until it has a majority.
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda node: node.start(timeout=240), self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            node.close()
