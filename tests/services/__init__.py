"""Real Redis and Kafka servers for tests and benchmarks."""

from tests.services.installing import ServiceError, program
from tests.services.servers import KafkaServer, LoneBroker, RedisServer, free_port

__all__ = ["KafkaServer", "LoneBroker", "RedisServer", "ServiceError", "free_port", "program"]
