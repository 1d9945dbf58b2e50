"""How to reach Kafka, set once for both client libraries."""

import logging
import os
import re
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from stream_dq.errors import InputError, UnavailableError, did_you_mean
from stream_dq.kafka.tokens import Tokens, msk_token, read_token, request_token

TIMEOUT = 10.0
MAX_EVENT_BYTES = 16 << 20

_PREFIX = "STREAM_DQ_KAFKA_"
_CHOICES = {
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
    "compression": ("", "NONE", "GZIP", "SNAPPY", "LZ4", "ZSTD"),
}
_EVENT_HUBS = re.compile(
    r"\.servicebus\.(windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)\b", re.I
)
_UNSETTLED = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)

T = TypeVar("T")

_client_log = logging.getLogger("librdkafka")
_client_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Connection:
    brokers: str
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "PLAIN"
    username: str = ""
    password: str = field(default="", repr=False)
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    key_password: str = field(default="", repr=False)
    token_url: str = ""
    token_scope: str = ""
    token_file: str = ""
    aws_region: str = ""
    sasl_extensions: str = ""
    compression: str = ""

    @classmethod
    def from_environment(cls, brokers: str) -> "Connection":
        """Each setting comes from STREAM_DQ_KAFKA_<NAME>, which keeps secrets out of `ps`."""
        found = {each.name: os.environ.get(_PREFIX + each.name.upper(), "") for each in fields(cls)}
        found |= {name: found[name].upper() for name in _CHOICES}
        found["brokers"] = brokers.replace(" ", "")
        if not found["brokers"] or "://" in brokers:
            raise InputError("write --brokers as HOST:PORT, or several of those with commas.")
        return cls(**{name: value for name, value in found.items() if value})

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                hint = did_you_mean(value, filter(None, choices))
                raise InputError(f'{_PREFIX}{name.upper()} cannot be "{value}". {hint}')
        sources = [each for each in (self.token_url, self.token_file, self.aws_region) if each]
        if len(sources) != (self.sasl_mechanism == "OAUTHBEARER"):
            raise InputError(
                f"{_PREFIX}SASL_MECHANISM=OAUTHBEARER goes with exactly one of {_PREFIX}TOKEN_URL, "
                f"{_PREFIX}TOKEN_FILE and {_PREFIX}AWS_REGION."
            )
        needs_login = self._uses("SASL") and not (self.token_file or self.aws_region)
        if needs_login and not (self.username and self.password):
            raise InputError(f"SASL needs {_PREFIX}USERNAME and {_PREFIX}PASSWORD.")
        if self.token_url and not re.match(r"https?://[^@/]+(/|$)", self.token_url):
            raise InputError(f"write {_PREFIX}TOKEN_URL as https://HOST/PATH, with no password.")
        if not re.fullmatch(r"([A-Za-z]+=[^,=]+(,|$))*", self.sasl_extensions):
            raise InputError(f"write {_PREFIX}SASL_EXTENSIONS as NAME=VALUE,NAME=VALUE.")
        layers = {"SASL": self.username or sources, "SSL": self.ca_file or self.cert_file}
        for needed, given in layers.items():
            if given and not self._uses(needed):
                raise InputError(
                    f"{needed} settings are given, but {_PREFIX}SECURITY_PROTOCOL is "
                    f"{self.security_protocol}. Set it to a protocol with {needed}."
                )
        self._ssl_context()

    def client_config(self) -> dict[str, Any]:
        """Settings for any confluent-kafka client."""
        security: dict[str, Any] = {
            "sasl.mechanism": self.sasl_mechanism if self._uses("SASL") else "",
            "sasl.username": self.username,
            "sasl.password": self.password,
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.cert_file,
            "ssl.key.location": self.key_file or self.cert_file,
            "ssl.key.password": self.key_password,
            "oauth_cb": self._tokens and self._tokens.for_librdkafka,
        }
        return {
            "bootstrap.servers": self.brokers,
            "client.id": "stream-dq",
            "security.protocol": self.security_protocol,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 1000,
            "logger": _client_log,
            **{key: value for key, value in security.items() if value},
        }

    def producer_config(self) -> dict[str, Any]:
        return self.client_config() | {
            "enable.idempotence": True,
            # Java's partitioner, so that other producers put a key on the same partition.
            "partitioner": "murmur2_random",
            "compression.type": self._codec(),
            "message.max.bytes": MAX_EVENT_BYTES,
            "batch.size": 500_000,
        }

    def aiokafka_options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.brokers.split(","),
            "client_id": "stream-dq",
            "security_protocol": self.security_protocol,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username or None,
            "sasl_plain_password": self.password or None,
            "sasl_oauth_token_provider": self._tokens and self._tokens.for_aiokafka(),
            "ssl_context": self._ssl_context(),
        }

    def admin(self) -> AdminClient:
        """A client that has reached the brokers, or an error that says why it could not."""
        if self._tokens:
            # The client would only say that no token came.
            self._tokens.current()
        errors: deque[KafkaError] = deque(maxlen=100)
        config = self.client_config()
        config["error_cb"] = errors.append
        with self.explained():
            client = AdminClient(config)
        answer = client.describe_cluster(request_timeout=TIMEOUT)
        while not answer.done() and not any(map(_is_refusal, errors)):
            client.poll(0.01)
        if not answer.done() or answer.exception():
            raise UnavailableError(self._why_unreachable(errors))
        return client

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the client library's errors into ours."""
        try:
            yield
        except KafkaException as error:
            reason = error.args[0].str() if isinstance(error.args[0], KafkaError) else error
            raise UnavailableError(f"Kafka at {self.brokers}: {reason}") from None

    @cached_property
    def _tokens(self) -> Tokens | None:
        if self.token_url:
            login = self.username, self.password
            source = partial(request_token, self.token_url, *login, self.token_scope)
        elif self.token_file:
            source = partial(read_token, self.token_file)
        elif self.aws_region:
            source = partial(msk_token, self.aws_region)
        else:
            return None
        return Tokens(source, dict(re.findall(r"([^,=]+)=([^,=]+)", self.sasl_extensions)))

    def _why_unreachable(self, errors: Iterable[KafkaError]) -> str:
        causes = [each for each in errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = max(causes, key=_is_refusal).str() if causes else "no answer"
        return (
            f"cannot reach Kafka at {self.brokers} ({cause}). "
            f"Check --brokers and the {_PREFIX}* settings."
        )

    def _codec(self) -> str:
        """lz4 costs the least CPU, but Azure's Event Hubs takes only gzip."""
        if self.compression:
            return self.compression.lower()
        return "gzip" if _EVENT_HUBS.search(self.brokers) else "lz4"

    def _uses(self, layer: str) -> bool:
        return layer in self.security_protocol

    def _ssl_context(self) -> ssl.SSLContext | None:
        if not self._uses("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file or None)
            # Python 3.13 would refuse private authorities that the other client accepts.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file or None, self.key_password)
        except OSError as error:
            named = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise InputError(f"cannot load Kafka's TLS files ({named}): {error}") from None
        return context


def once_settled(request: Callable[[], T]) -> T:
    """Repeat a request while the brokers are still electing a leader or loading a group."""
    deadline = time.monotonic() + 3 * TIMEOUT
    while True:
        try:
            return request()
        except KafkaException as error:
            if error.args[0].code() not in _UNSETTLED or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def _is_refusal(error: KafkaError) -> bool:
    """Whether trying again cannot help."""
    return error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
