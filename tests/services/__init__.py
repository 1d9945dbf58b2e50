"""Real servers for tests and benchmarks."""

from tests.services.installing import ServiceError, program
from tests.services.postgres import PostgresServer
from tests.services.servers import KafkaCluster, KafkaServer, LoneBroker, RedisServer, free_port

__all__ = [
    "KafkaCluster",
    "KafkaServer",
    "LoneBroker",
    "PostgresServer",
    "RedisServer",
    "ServiceError",
    "free_port",
    "program",
]
