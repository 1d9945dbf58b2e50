"""A real PostgreSQL."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

from tests.services.installing import ServiceError, program
from tests.services.servers import HOST, Server

# Only a role that a test creates must give its password.
ACCESS = f"""
host all postgres {HOST}/32 trust
host replication postgres {HOST}/32 trust
host all all {HOST}/32 scram-sha-256
"""


class PostgresServer(Server):
    """Its first database and user are both `postgres`. `settings` are keys of postgresql.conf."""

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
            (data / "pg_hba.conf").write_text(ACCESS)
        return [program("postgres"), "-D", data, *(f"--{k}={v}" for k, v in self.settings.items())]

    def answers(self):
        # The file's first line is the process id, and its eighth the server's status.
        with suppress(FileNotFoundError, IndexError):
            lines = (self.folder / "data" / "postmaster.pid").read_text().splitlines()
            return lines[0] == str(self.process.pid) and lines[7].strip() == "ready"
        return False

    def kill(self):
        """Its quickest shutdown. After kill -9 its other processes would linger."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def create_database(self, name):
        """Give the URL of a new, empty database."""
        self.sql(f'CREATE DATABASE "{name}"')
        return self.url(name)

    def sql(self, text, database="postgres"):
        """Run statements, and give what they print."""
        return self._run("psql", "-XAtq", "--set=ON_ERROR_STOP=1", self.url(database), input=text)

    def _run(self, name, *arguments, input=None):
        options = {"cwd": self.folder, "user": self.user, "capture_output": True, "text": True}
        result = subprocess.run([program(name), *arguments], input=input, **options)
        if result.returncode:
            raise ServiceError(f"{name} failed:\n{result.stderr}")
        return result.stdout.strip()
