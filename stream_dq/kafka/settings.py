"""The settings that a spec's topics need, and checking those that they have.

To add a compacted topic of our own, list its event in `EVENT_TYPES` and its name in
`COMPACTED_OUTPUTS`. It is then created, checked and corrected like the others.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from stream_dq.engine.stewardship.copies import Retention
from stream_dq.kafka.connection import MAX_EVENT_BYTES, TIMEOUT, once_settled
from stream_dq.kafka.topics import FLAT_KINDS, ask_about, input_topics, output_topics
from stream_dq.spec.model import Spec, sources_of

COMPACTED_OUTPUTS = frozenset(
    {"golden", "membership", "quality", "households", "relations", "decisions", "changelog"}
    | {"tables", *FLAT_KINDS.values()}
)
KEPT_OUTPUTS = frozenset({"changes"})
"""After a recovery, `changes` is all that tells a retired id's successor."""

SAFE_REPLICAS = 3
MANAGED_MAX_BYTES = 8 << 20
"""The largest message that managed services allow. Every golden record fits."""

_DAY_MS = 24 * 3600 * 1000
_COMPACTED = {
    "cleanup.policy": "compact",
    # This bounds how long a replaced or deleted value stays in the topic.
    "max.compaction.lag.ms": str(7 * _DAY_MS),
    # A reader that is further behind misses deletes, unnoticed. Kafka's default is one day.
    "delete.retention.ms": str(30 * _DAY_MS),
}
# The brokers' default may be to compact, which refuses a reject without a key.
_EXPIRING = {"cleanup.policy": "delete"}
_KEPT = _EXPIRING | {"retention.ms": "-1", "retention.bytes": "-1"}
# Recovery reads no input, so input need only outlast a pause of the workers.
_INPUT = _EXPIRING | {"retention.ms": str(30 * _DAY_MS), "retention.bytes": "-1"}
_EVENT_SIZE = {"max.message.bytes": str(MAX_EVENT_BYTES)}
_KAFKAS_OWN = ("__consumer_offsets", "__transaction_state")
"""They hold the relay's position and its transactions."""


class Wanted(NamedTuple):
    config: dict[str, str]
    is_input: bool = False
    is_ours: bool = True
    """False if another program writes the topic, and so decides on its settings."""


class TopicProblem(NamedTuple):
    topics: tuple[str, ...]
    danger: str
    remedy: tuple[str, str] | None = None
    """A setting and its safe value."""
    can_fix: bool = False

    def __str__(self) -> str:
        text = f"{', '.join(self.topics)}: {self.danger}."
        if self.remedy:
            how = ", as `stream-dq topics create --fix` does" if self.can_fix else ""
            text += f" Set {'='.join(self.remedy)}{how}."
        return text


def wanted_topics(spec: Spec) -> dict[str, Wanted]:
    wanted = {}
    for name, topic in input_topics(spec).items():
        source = sources_of(spec)[name]
        is_ours = not source.topic or f"{topic}.".startswith(f"{spec.name}.records.")
        # Compaction goes by key, so it is safe only where the key is the id. It also refuses a
        # message without one, and Debezium stops when its truncate is refused.
        config = _COMPACTED if is_ours and not source.id_field else _INPUT
        wanted[topic] = Wanted(_COMPACTED | _EVENT_SIZE if source.golden else config, True, is_ours)
    for kind, topic in output_topics(spec).items():
        history = _KEPT if kind in KEPT_OUTPUTS else _EXPIRING
        wanted[topic] = Wanted((_COMPACTED if kind in COMPACTED_OUTPUTS else history) | _EVENT_SIZE)
    return wanted


def cleared_inputs(spec: Spec) -> dict[str, str]:
    """By source, our own compacted inputs. Only a tombstone takes an erased record out of one."""
    wanted = wanted_topics(spec)
    return {
        source: topic
        for source, topic in input_topics(spec).items()
        if wanted[topic].is_ours and wanted[topic].config["cleanup.policy"] == "compact"
    }


def in_sync_setting(replicas: int) -> dict[str, str]:
    """A majority confirms each write. With two replicas, that would need both brokers up."""
    return {"min.insync.replicas": str(replicas // 2 + 1)} if replicas >= SAFE_REPLICAS else {}


def check_topics(admin: AdminClient, spec: Spec, *, advise: bool = False) -> list[TopicProblem]:
    """What could lose data or stop the stream. `advise` adds what only some producers mind."""
    wanted = wanted_topics(spec)
    brokers = len(admin.describe_cluster(request_timeout=TIMEOUT).result().nodes)
    replicas = {}
    for topic, answer in ask_about(admin, [*wanted, *_KAFKAS_OWN]).items():
        with suppress(KafkaException):
            replicas[topic] = min(len(each.replicas) for each in answer.result().partitions)
    found: dict[TopicProblem, list[str]] = {}
    for topic in [*wanted, *(each for each in _KAFKAS_OWN if each in replicas)]:
        needs = wanted.get(topic, Wanted({}, is_ours=False))
        try:
            config = read_config(admin, ConfigResource("topic", topic))
        except KafkaException as error:
            config = {}
            if topic in wanted:
                unchecked = f"the settings could not be checked ({error.args[0].str().rstrip('.')})"
                found.setdefault(TopicProblem((), unchecked), []).append(topic)
        dangers = [*_retention_dangers(needs, config, advise)] if topic in wanted else []
        if topic in replicas:
            dangers += _replica_dangers(replicas[topic], brokers, config)
        for danger, remedy in dangers:
            found.setdefault(TopicProblem((), danger, remedy, needs.is_ours), []).append(topic)
    return [problem._replace(topics=tuple(topics)) for problem, topics in found.items()]


def read_config(admin: AdminClient, resource: ConfigResource) -> dict[str, str]:
    """A managed service may leave settings out."""
    entries = once_settled(
        lambda: admin.describe_configs([resource], request_timeout=TIMEOUT)[resource].result()
    )
    return {name: entry.value for name, entry in entries.items() if entry.value is not None}


def read_retention(admin: AdminClient, spec: Spec) -> Iterator[Retention]:
    """How long each topic keeps what it is given, for the report of an erasure."""
    kinds = {topic: kind for kind, topic in output_topics(spec).items()}
    for topic in wanted_topics(spec):
        config = {}
        with suppress(KafkaException):
            config = read_config(admin, ConfigResource("topic", topic))
        policy = config.get("cleanup.policy", "")
        retention, segment, compacts, tombstones = (
            int(config[name]) if config.get(name, "").isdecimal() else None
            for name in (
                "retention.ms",
                "segment.ms",
                "max.compaction.lag.ms",
                "delete.retention.ms",
            )
        )
        expires = retention + (segment or 0) if retention and "delete" in policy else None
        kind = kinds.get(topic, "input")
        is_cleared = topic in cleared_inputs(spec).values()
        yield Retention(topic, kind, expires, "compact" in policy, compacts, tombstones, is_cleared)


_Danger = tuple[str, tuple[str, str] | None]


def _retention_dangers(
    wanted: Wanted, config: Mapping[str, str], advise: bool
) -> Iterator[_Danger]:
    if "cleanup.policy" not in config:
        return
    needs = wanted.config
    policy = {each.strip() for each in config["cleanup.policy"].split(",")}
    limits = [
        each for each in ("retention.ms", "retention.bytes") if int(config.get(each, -1)) >= 0
    ]
    limits = limits if "delete" in policy else []
    compacts, should_compact = "compact" in policy, needs["cleanup.policy"] == "compact"

    def wrong(setting: str, danger: str) -> _Danger:
        return f"with {setting}={config[setting]}, {danger}", (
            setting,
            (_COMPACTED | needs)[setting],
        )

    def is_below(setting: str, least: int | str) -> bool:
        return int(config.get(setting, least)) < int(least)

    if compacts and not should_compact:
        if wanted.is_ours:
            yield wrong(
                "cleanup.policy",
                "messages that share a key are lost, and one without a key is refused",
            )
        elif advise:
            yield wrong(
                "cleanup.policy",
                "a message without a key, such as Debezium's truncate, stops its producer",
            )
    elif should_compact and not wanted.is_input and (limits or not compacts):
        danger = "current values expire" if limits else "replaced and deleted values stay for ever"
        yield wrong("cleanup.policy", danger)
    if "retention.ms" in needs and not wanted.is_input:
        yield from (wrong(each, "events that `recover` needs expire") for each in limits)
    if compacts and (should_compact or not wanted.is_ours):
        if is_below("delete.retention.ms", _COMPACTED["delete.retention.ms"]):
            yield wrong("delete.retention.ms", "a reader that is further behind misses deletes")
        lag = "max.compaction.lag.ms"
        if wanted.is_ours and int(config.get(lag, 0)) > int(_COMPACTED[lag]):
            yield wrong(lag, "replaced and deleted values can stay for over a week")
    if "max.message.bytes" in needs and is_below("max.message.bytes", MANAGED_MAX_BYTES):
        yield wrong("max.message.bytes", "a large event stops the relay")


def _replica_dangers(replicas: int, brokers: int, config: Mapping[str, str]) -> Iterator[_Danger]:
    if replicas < SAFE_REPLICAS and brokers > 1:
        danger = (
            f"the replication factor is {replicas}, so one broker's failure can lose confirmed "
            f"messages. Reassign the partitions to {SAFE_REPLICAS} brokers"
        )
        yield danger, None
    setting = "min.insync.replicas"
    if (safe := in_sync_setting(replicas)) and setting in config:
        if int(config[setting]) == 1:
            yield (
                f"with {setting}=1, one broker alone can confirm a write",
                (setting, safe[setting]),
            )
        elif int(config[setting]) >= replicas:
            danger = f"with {setting}={config[setting]}, writes stop while any broker is down"
            yield danger, (setting, safe[setting])
    setting = "unclean.leader.election.enable"
    if replicas > 1 and config.get(setting) == "true":
        yield f"with {setting}=true, a failover can lose confirmed messages", (setting, "false")
