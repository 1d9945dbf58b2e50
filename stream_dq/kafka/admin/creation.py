"""Creating a spec's topics, with as much of their settings as the brokers allow."""

import time
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)
from confluent_kafka.cimpl import NewTopic

from stream_dq.errors import InputError
from stream_dq.kafka.connection import TIMEOUT, Connection, once_settled
from stream_dq.kafka.settings import (
    MANAGED_MAX_BYTES,
    SAFE_REPLICAS,
    check_topics,
    in_sync_setting,
    read_config,
    wanted_topics,
)
from stream_dq.kafka.topics import ask_about
from stream_dq.reporting import Warn, log_warning
from stream_dq.spec.model import Spec

_BROKERS_CHOICE = -1
_REFUSALS = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
    KafkaError.INVALID_REPLICATION_FACTOR,
)


def create_topics(
    connection: Connection,
    spec: Spec,
    partitions: int = 6,
    output_partitions: int = 3,
    replication: int | None = None,
    *,
    fix: bool = False,
    warn: Warn = log_warning,
) -> dict[str, str]:
    """For each topic: "created", "exists" or, with `fix`, "fixed"."""
    admin, wanted = connection.admin(), wanted_topics(spec)
    with connection.explained():
        choices = [replication] if replication else [_safe_replication(admin), _BROKERS_CHOICE]
        outcomes = dict.fromkeys(wanted, "exists")
        # A user who may only describe topics can still check them.
        missing = [
            topic for topic, answer in ask_about(admin, wanted).items() if answer.exception()
        ]
        allowed = [
            _allowed(
                admin,
                topic,
                partitions if needs.is_input else output_partitions,
                choices,
                needs.config,
            )
            for topic, needs in wanted.items()
            if topic in missing
        ]
        answers = admin.create_topics(allowed, request_timeout=3 * TIMEOUT) if allowed else {}
        for topic, answer in answers.items():
            try:
                answer.result()
                outcomes[topic] = "created"
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
        # Brokers learn of a new topic a moment later, and the next command may come at once.
        once_settled(lambda: [answer.result() for answer in ask_about(admin, wanted).values()])
        if fix:
            outcomes |= {each: "fixed" for each in _fix(admin, spec) if each not in missing}
        for problem in check_topics(admin, spec, advise=True):
            warn(str(problem))
    return outcomes


def _safe_replication(admin: AdminClient) -> int:
    """Three, or the brokers' default if that is more."""
    nodes = admin.describe_cluster(request_timeout=TIMEOUT).result().nodes
    config = {}
    with suppress(KafkaException):
        config = read_config(admin, ConfigResource("broker", str(nodes[0].id)))
    return max(min(SAFE_REPLICAS, len(nodes)), int(config.get("default.replication.factor", 1)))


def _allowed(
    admin: AdminClient, topic: str, partitions: int, choices: list[int], config: dict[str, str]
) -> NewTopic:
    """A managed service fixes some settings, and refuses a topic that asks for others."""

    def refusal(replicas: int, config: dict[str, str]) -> str:
        asked = [NewTopic(topic, partitions, replicas, config=config)]
        try:
            admin.create_topics(asked, request_timeout=TIMEOUT, validate_only=True)[topic].result()
        except KafkaException as error:
            if error.args[0].code() in _REFUSALS:
                return str(error.args[0].str())
        return ""

    for replicas in choices:
        whole = config | in_sync_setting(replicas)
        policy = {"cleanup.policy": config["cleanup.policy"]}
        for start in (whole, policy | in_sync_setting(replicas), policy):
            if not refusal(replicas, taken := start):
                for name in [name for name in whole if name not in start]:
                    tries = (taken | {name: each} for each in _values(name, whole[name]))
                    taken = next((each for each in tries if not refusal(replicas, each)), taken)
                return NewTopic(topic, partitions, replicas, config=taken)
    why = refusal(choices[0], {"cleanup.policy": config["cleanup.policy"]})
    raise InputError(f"Kafka refuses to create the topic {topic}: {why}")


def _values(setting: str, best: str) -> list[str]:
    return [best, str(MANAGED_MAX_BYTES)] if setting == "max.message.bytes" else [best]


def _fix(admin: AdminClient, spec: Spec) -> set[str]:
    """The topics that were changed. What Kafka refuses is left for the check to report."""
    wanted, fixed = wanted_topics(spec), set()
    for problem in check_topics(admin, spec):
        if not (problem.can_fix and problem.remedy):
            continue
        for topic in problem.topics:
            remedy = dict([problem.remedy])
            # A policy brings its own settings into play, and they must be in place before it.
            changes = wanted[topic].config if "cleanup.policy" in remedy else remedy
            for setting, best in reversed(changes.items()):
                if any(_set(admin, topic, setting, each) for each in _values(setting, best)):
                    fixed.add(topic)
    return fixed


def _set(admin: AdminClient, topic: str, setting: str, value: str) -> bool:
    entry = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    try:
        admin.incremental_alter_configs([resource], request_timeout=TIMEOUT)[resource].result()
    except KafkaException as error:
        if error.args[0].code() not in _REFUSALS:
            raise
        return False
    # The brokers hear of it from the controller a moment later.
    deadline = time.monotonic() + TIMEOUT
    while read_config(admin, resource).get(setting) != value and time.monotonic() < deadline:
        time.sleep(0.05)
    return True
