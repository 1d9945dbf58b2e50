"""A Kafka Connect worker that runs Debezium on a real PostgreSQL."""

import json
import shutil
from urllib.request import ProxyHandler, Request, build_opener

from tests.services.installing import ServiceError, debezium_jars, java, jdbc_sink_jars
from tests.services.pipeline import wait_for
from tests.services.servers import HOST, Server, write_properties

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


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
            "plugin.path": self.folder / "plugins",
            "plugin.discovery": "service_load",
        }

    def command(self):
        # The sink has its own release of Debezium's core, so it needs its own class loader.
        shutil.copytree(jdbc_sink_jars(), self.folder / "plugins" / "jdbc", dirs_exist_ok=True)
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

    def write(self, name, settings, database):
        """Start a JDBC sink."""
        config = settings | {
            "name": name,
            "connection.url": f"jdbc:postgresql://{HOST}:{self.database.port}/{database}",
            "connection.username": "postgres",
        }
        self._ask("/connectors", {"name": name, "config": config})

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
