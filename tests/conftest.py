"""Real services, each started only when a test asks for it."""

import os
import uuid

import pytest

from tests.services import KafkaServer, PostgresServer, RedisServer
from tests.services.redis_groups import RedisCluster
from tests.services.servers import Server

pytest.register_assert_rewrite("tests.engine.simulation", "tests.engine.subscriber")


def pytest_addoption(parser):
    parser.addoption("--no-servers", action="store_true", help="skip tests that start a server")


@pytest.fixture(scope="session", autouse=True)
def _no_servers(pytestconfig):
    """Every server is a `Server`, so no test has to say that it needs one."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("no_servers"):
            patch.setattr(Server, "__init__", lambda *_, **__: pytest.skip("it needs a server"))
            patch.delenv("STREAM_DQ_TEST_REDIS", raising=False)
            patch.delenv("STREAM_DQ_TEST_BROKERS", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_config_folder(tmp_path_factory):
    """`serve` keeps its token there, and a test must not touch the developer's."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def redis_url():
    if running := os.environ.get("STREAM_DQ_TEST_REDIS"):
        yield running
    else:
        with RedisServer() as server:
            yield server.url


@pytest.fixture(scope="session")
def redis_cluster():
    """Three primaries without replicas. A test that harms a cluster starts its own."""
    with RedisCluster({"appendfsync": "no"}) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def cluster_url(redis_cluster):
    return redis_cluster.url


@pytest.fixture(scope="session")
def brokers():
    if running := os.environ.get("STREAM_DQ_TEST_BROKERS"):
        yield running
    else:
        with KafkaServer() as server:
            yield server.brokers


@pytest.fixture(scope="session")
def postgres():
    """A test that stops PostgreSQL starts its own."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres, name):
    """An empty database that has the test's `name`."""
    return postgres.create_database(name)


@pytest.fixture
def name():
    """A spec name, and so a namespace in Redis and a prefix in Kafka, that no other test uses."""
    return f"t{uuid.uuid4().hex[:12]}"
