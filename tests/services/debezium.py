"""A real PostgreSQL, and a Kafka Connect worker that runs Debezium on it."""

import json
import os
import shutil
import signal
import subprocess
from urllib.request import ProxyHandler, Request, build_opener

from tests.services.installing import ServiceError, debezium_jars, java, program
from tests.services.pipeline import wait_for
from tests.services.servers import HOST, Server, write_properties

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


class PostgresServer(Server):
    """Its database and its user are both `postgres`. `settings` are keys of postgresql.conf."""

    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def defaults(self):
        return {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "fsync": "off",
        }

    def command(self):
        data = self.folder / "data"
        if not data.exists():
            if self.user:
                shutil.chown(self.folder, self.user)
            options = ["--username=postgres", "--auth=trust", "--no-sync", "--no-locale", "-EUTF8"]
            self._run("initdb", *options, data)
        return [program("postgres"), "-D", data, *(f"--{k}={v}" for k, v in self.settings.items())]

    def answers(self):
        return b"ready to accept connections" in self.log.read_bytes()

    def kill(self):
        """Its quickest shutdown. After kill -9 its other processes would linger."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def sql(self, text):
        """Run statements, and give what they print."""
        address = f"postgresql://postgres@{HOST}:{self.port}/postgres"
        return self._run("psql", "-XAtq", "--set=ON_ERROR_STOP=1", address, input=text)

    def _run(self, name, *arguments, input=None):
        options = {"cwd": self.folder, "user": self.user, "capture_output": True, "text": True}
        result = subprocess.run([program(name), *arguments], input=input, **options)
        if result.returncode:
            raise ServiceError(f"{name} failed:\n{result.stderr}")
        return result.stdout.strip()


class ConnectServer(Server):
    """A standalone worker, with JSON converters. `settings` are keys of its properties."""

    def __init__(self, brokers, database):
        super().__init__({"bootstrap.servers": brokers})
        self.database = database

    def defaults(self):
        return {
            "listeners": f"http://{HOST}:{self.port}",
            "key.converter": JSON_CONVERTER,
            "value.converter": JSON_CONVERTER,
            "offset.storage.file.filename": self.folder / "offsets",
            "plugin.discovery": "service_load",
        }

    def command(self):
        properties = write_properties(self.folder / "worker.properties", self.settings)
        jvm = [java(), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return [*jvm, "-cp", f"{debezium_jars()}/*", main, properties]

    def answers(self):
        return b"Kafka Connect started" in self.log.read_bytes()

    def capture(self, name, settings):
        """Start a connector whose topics begin with `name`, and return once it is streaming."""
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            **settings,
            "database.hostname": HOST,
            "database.port": self.database.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "topic.prefix": name,
            "slot.name": name,
        }
        self._ask("/connectors", {"name": name, "config": config})
        streaming = f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{name}' AND active"
        streaming += (
            " AND active_pid IN (SELECT pid FROM pg_stat_replication WHERE state = 'streaming')"
        )

        def started():
            self.check(name)
            return self.database.sql(streaming)

        wait_for(started, f"the connector {name} to stream", 120)

    def check(self, name):
        for task in self._ask(f"/connectors/{name}/status")["tasks"]:
            if task["state"] == "FAILED":
                raise ServiceError(f"the connector {name} failed:\n{task['trace']}")

    def _ask(self, path, body=None):
        data = body and json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = Request(f"http://{HOST}:{self.port}{path}", data, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)
