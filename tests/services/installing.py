"""Getting the programs that tests need. One that cannot be had is an error, never a skip."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KAFKA_VERSION = "4.4.0"
DEBEZIUM_VERSION = "3.7.1.Final"
JDBC_SINK_VERSION = "3.3.1.Final"

# Each program's package in Debian or Ubuntu, and in Homebrew.
PACKAGES = {
    "redis-server": ("redis-server", "redis"),
    "java": ("openjdk-17-jre-headless", "openjdk"),
    "javac": ("openjdk-17-jdk-headless", "openjdk"),
    "mvn": ("maven", "maven"),
    "openssl": ("openssl", "openssl"),
    "chromium": ("chromium", "chromium"),
    **dict.fromkeys(("initdb", "postgres", "psql"), ("postgresql", "postgresql")),
}


class ServiceError(RuntimeError):
    """A service cannot be installed or started."""


def program(name):
    """The program's path, after installing it from the system's packages if it is missing."""
    if not _find(name):
        _install(name)
    if path := _find(name):
        return path
    debian, brew = PACKAGES[name]
    raise ServiceError(
        f"the tests need {name}, and could not install it. Run `sudo apt-get install {debian}` "
        f"or `brew install {brew}`, or put {name} on PATH."
    )


def java():
    path = program("java")
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(\d+)', banner)
    if not found or int(found[1]) < 17:
        raise ServiceError(f"Kafka needs Java 17 or later, and {path} is not. Install a newer one.")
    return path


def kafka_jars():
    return _jars(f"kafka-{KAFKA_VERSION}", "pom.xml")


def debezium_jars():
    return _jars(f"debezium-{DEBEZIUM_VERSION}", "debezium.xml")


def jdbc_sink_jars():
    return _jars(f"debezium-jdbc-{JDBC_SINK_VERSION}", "jdbc_sink.xml")


def _find(name):
    # Debian keeps PostgreSQL's server off the path.
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))


def _jars(name, pom):
    """A folder of jars, fetched from Maven Central on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-dq"
    folder = cache / name
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        _say(f"Fetching {name} from Maven Central into {folder}")
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            _fetch_jars(name, Path(__file__).with_name(pom), Path(scratch) / "jars")
            # Renamed only when whole. Another run may have got there first.
            if not folder.exists():
                (Path(scratch) / "jars").rename(folder)
    return folder


def _fetch_jars(name, pom, folder):
    command = [
        *(program("mvn"), "--batch-mode", "--quiet", "-f", pom, f"-DoutputDirectory={folder}"),
        *(f"-Dkafka.version={KAFKA_VERSION}", f"-Ddebezium.version={DEBEZIUM_VERSION}"),
        f"-Djdbc-sink.version={JDBC_SINK_VERSION}",
        "dependency:copy-dependencies",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ServiceError(
            f"Maven could not fetch {name}.\n{result.stdout[-2000:]}{result.stderr[-2000:]}"
        )


def _install(name):
    debian, brew = PACKAGES[name]
    if shutil.which("apt-get"):
        root = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        commands = [[*apt, "update"], [*apt, "install", "-y", "--no-install-recommends", debian]]
    else:
        commands = [["brew", "install", brew]]
    if shutil.which(commands[0][0]):
        _say(f"{name} is missing; installing it with: {' '.join(commands[-1])}")
        for command in commands:
            subprocess.run(command, stdout=subprocess.DEVNULL)


def _say(message):
    print(message, file=sys.stderr, flush=True)
