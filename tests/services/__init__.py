"""Real Redis and Kafka servers for tests and benchmarks."""

from tests.services.installing import ServiceError, program
from tests.services.servers import KafkaServer, RedisServer, free_port

__all__ = ["KafkaServer", "RedisServer", "ServiceError", "free_port", "program"]
