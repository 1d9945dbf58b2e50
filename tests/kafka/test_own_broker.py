"""Tests on a broker of their own: security, compaction, and the examples' fixed names."""

import json
import sqlite3
import ssl
import struct
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import (
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stream_dq.errors import InputError, UnavailableError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.sending import Sender
from tests.kafka.identity import FakeProvider, unsigned_token
from tests.kafka.people import clusters_of, pairs, person
from tests.kafka.recovering import publish
from tests.kafka.test_stops import assert_stops
from tests.services import KafkaServer
from tests.services.pipeline import Pipeline, wait_for
from tests.services.servers import make_certificate

EXAMPLES = Path(__file__).parents[2] / "examples"
PASSWORD = "correct-horse-4711"
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "broker.pem")


@pytest.fixture(scope="module")
def kafka(pem):
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem.with_suffix(".crt"),
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.plain.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.plain.plain.sasl.jaas.config": (
            f'{LOGIN}.plain.PlainLoginModule required user_dq="{PASSWORD}";'
        ),
        "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": (
            f"{LOGIN}.scram.ScramLoginModule required;"
        ),
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.sasl.jaas.config": (
            f"{LOGIN}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        # A connection then ends with its token, as on managed services.
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "log.cleaner.backoff.ms": 100,
    }
    listeners = {
        "PLAIN": "SASL_PLAINTEXT",
        "SCRAM": "SASL_SSL",
        "MUTUAL": "SSL",
        "OAUTH": "SASL_SSL",
    }
    with KafkaServer(settings, listeners=listeners) as server:
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        admin = Connection(server.brokers).admin()
        user = UserScramCredentialUpsertion("dq", info, PASSWORD.encode())
        admin.alter_user_scram_credentials([user])["dq"].result()
        yield server


def security(listener, pem):
    login = {"username": "dq", "password": PASSWORD}
    trust = {"ca_file": str(pem.with_suffix(".crt"))}
    identity = {"cert_file": trust["ca_file"], "key_file": str(pem.with_suffix(".key"))}
    return {
        "PLAIN": {"security_protocol": "SASL_PLAINTEXT"} | login,
        "SCRAM": {"security_protocol": "SASL_SSL", "sasl_mechanism": "SCRAM-SHA-512"}
        | login
        | trust,
        "OAUTH": {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"} | trust,
        "MUTUAL": {"security_protocol": "SSL"} | trust | identity,
    }[listener]


def secure(pipeline, address, settings):
    pipeline.environment["STREAM_DQ_BROKERS"] = address
    for name, value in settings.items():
        pipeline.environment[f"STREAM_DQ_KAFKA_{name.upper()}"] = value


@pytest.fixture
def provider():
    with FakeProvider(f"dq:{PASSWORD}") as server:
        yield server
        server.shutdown()


@pytest.mark.parametrize("listener", ["PLAIN", "SCRAM", "MUTUAL"])
def test_one_set_of_settings_secures_both_clients(make_pipeline, kafka, pem, listener):
    pipeline = make_pipeline(brokers=kafka.brokers)
    secure(pipeline, kafka.addresses[listener], security(listener, pem))
    worker = pipeline.start_worker()

    pipeline.send(pairs([1]))
    pipeline.settle()

    assert pipeline.clusters() == clusters_of([1])
    assert PASSWORD not in worker.log and person(1)["last_name"] not in worker.log


def test_a_wrong_password_or_an_unknown_certificate_is_named(kafka, pem, tmp_path):
    settings, address = security("SCRAM", pem), kafka.addresses["SCRAM"]
    with pytest.raises(UnavailableError, match=r"(?i)authentication") as refusal:
        Connection(address, **settings | {"password": "wrong-horse"}).admin()
    assert "wrong-horse" not in str(refusal.value)

    stranger = make_certificate(tmp_path / "stranger.pem").with_suffix(".crt")
    with pytest.raises(UnavailableError, match="certificate"):
        Connection(address, **settings | {"ca_file": str(stranger)}).admin()


def test_a_worker_outlives_its_tokens_and_an_outage_of_their_provider(
    make_pipeline, kafka, pem, provider
):
    provider.lifetime = 4
    login = {"username": "dq", "password": PASSWORD, "token_url": provider.url}
    login |= {"token_scope": "kafka all", "sasl_extensions": "logicalCluster=c1,pool=p1"}
    pipeline = make_pipeline(brokers=kafka.brokers)
    secure(pipeline, kafka.addresses["OAUTH"], security("OAUTH", pem) | login)
    worker = pipeline.start_worker()
    pipeline.send(pairs([1]))
    pipeline.settle()

    provider.failure = 503
    worker.wait_for_log("The token cannot be renewed")
    asked = len(provider.requests)
    wait_for(lambda: len(provider.requests) > asked + 2, "the last token to run out")
    pipeline.send(pairs([2]))
    provider.lifetime, provider.failure = 600, None
    pipeline.settle(120)

    assert pipeline.clusters() == clusters_of([1, 2])
    assert set(provider.requests) == {"grant_type=client_credentials&scope=kafka+all"}
    assert worker.stop() == 0
    assert PASSWORD not in worker.log and unsigned_token(0)[:20] not in worker.log
    assert pipeline.run("tail", "golden").stdout.count('"origins"') >= 2


def test_a_token_from_a_file_and_tokens_that_are_refused(kafka, pem, provider, tmp_path):
    def reach(**settings):
        return Connection(kafka.addresses["OAUTH"], **security("OAUTH", pem), **settings).admin()

    file = tmp_path / "token"
    with pytest.raises(InputError, match="cannot read Kafka's token"):
        reach(token_file=str(file))
    file.write_text(unsigned_token(600) + "\r\n", encoding="utf-8-sig")
    assert reach(token_file=str(file)).list_topics(timeout=30).brokers
    file.write_text(unsigned_token(-600))
    with pytest.raises(UnavailableError, match=r"(?i)authentication"):
        reach(token_file=str(file))
    file.write_text('{"access_token": "a"}')
    with pytest.raises(InputError, match="not a bearer token"):
        reach(token_file=str(file))
    with pytest.raises(UnavailableError, match=r"401.*Check the user name"):
        reach(token_url=provider.url, username="dq", password="wrong-horse")


def test_iam_tokens_come_from_the_signer(kafka, pem, monkeypatch):
    regions = []

    def sign(region):
        regions.append(region)
        return unsigned_token(900), int(1000 * (time.time() + 900))

    def reach():
        settings = security("OAUTH", pem) | {"aws_region": "eu-north-1"}
        return Connection(kafka.addresses["OAUTH"], **settings).admin()

    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(InputError, match=r"\[msk\]"):
        reach()
    # AWS's own signer would look for credentials, so a stand-in takes its place.
    signer = SimpleNamespace(MSKAuthTokenProvider=SimpleNamespace(generate_auth_token=sign))
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", signer)
    assert reach().list_topics(timeout=30).brokers
    assert regions == ["eu-north-1"]


def has_empty_marker(folder):
    """Whether a partition's files hold a control batch without records."""
    for segment in folder.glob("*.log"):
        with suppress(FileNotFoundError, struct.error):
            data = segment.read_bytes()
            while data:
                length, attributes, count = struct.unpack_from(">8xi9xh34xi", data)
                if attributes & 0x20 and count == 0:
                    return True
                data = data[12 + length :]
    return False


def test_a_marker_that_compaction_emptied_is_skipped(make_pipeline, kafka):
    pipeline = make_pipeline(brokers=kafka.brokers, create=False)
    topic, admin = pipeline.topic("records"), pipeline.connection.admin()
    eager = {"segment.ms": "50", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}
    compacted = NewTopic(topic, 1, config=eager | {"cleanup.policy": "compact"})
    admin.create_topics([compacted])[topic].result()
    pipeline.create_topics()
    config = {"bootstrap.servers": kafka.brokers, "transactional.id": topic}
    crashed = Producer(config)
    crashed.init_transactions(30)
    crashed.begin_transaction()
    crashed.produce(topic, json.dumps(person(1)), "aborted")
    crashed.flush(30)
    # The marker of this abort is all that the new producer has written, so Kafka keeps its shell.
    Producer(config).init_transactions(30)

    def compact():
        pipeline.send(pairs([1]))
        return has_empty_marker(kafka.folder / "data" / f"{topic}-0")

    wait_for(compact, "compaction to empty the marker")
    pipeline.start_worker()
    pipeline.settle()

    assert pipeline.clusters() == clusters_of([1])


def compact_eagerly(pipeline):
    """Gives a function that waits until the input holds no message with a key."""
    topic, admin = pipeline.topic("records"), pipeline.connection.admin()
    eager = {"segment.ms": "50", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}
    compacted = NewTopic(topic, 1, config=eager | {"cleanup.policy": "compact"})
    admin.create_topics([compacted])[topic].result()
    pipeline.create_topics()

    def is_gone(key):
        pipeline.send(pairs([0]))
        return key not in [each.key() for each in pipeline.read("records")]

    return lambda key: wait_for(lambda: is_gone(key), "compaction")


def test_a_worker_stops_if_compaction_may_have_taken_a_delete(make_pipeline, kafka):
    pipeline = make_pipeline(brokers=kafka.brokers, create=False)
    wait_until_gone = compact_eagerly(pipeline)
    # A new worker is not behind, though the topic is older than its retention and has gaps.
    pipeline.send([("early", person(7)), ("early", None), *pairs([1])], timestamp=1)
    wait_until_gone(b"early")
    publish(pipeline, [])
    # Nor is one that was stopped for longer than the retention, if no offset is missing.
    publish(pipeline, [("later", person(2))])

    pipeline.send([("a1", None)])
    wait_until_gone(b"a1")
    assert_stops(pipeline.start_worker(), "delete.retention.ms", "accept-loss")
    assert_stops(pipeline.start_worker(), "delete.retention.ms")

    assert "deletes that have expired" in pipeline.run("topics", "accept-loss").stdout
    publish(pipeline, [("a1", None)])
    assert set(pipeline.table("membership")) == {
        f"records:{k}" for k in ("a0", "b0", "b1", "later")
    }


def codecs_in(folder):
    """The number that each of a partition's batches has for its compression."""
    codecs = set()
    for segment in folder.glob("*.log"):
        data = segment.read_bytes()
        while data:
            length, attributes = struct.unpack_from(">8xi9xh", data)
            codecs.add(attributes & 7)
            data = data[12 + length :]
    return codecs


def test_the_compression_can_be_chosen_and_suits_event_hubs(make_pipeline, kafka, monkeypatch):
    pipeline = make_pipeline(brokers=kafka.brokers)
    monkeypatch.setenv("STREAM_DQ_KAFKA_COMPRESSION", "gzip")
    with Sender(Connection.from_environment(kafka.brokers)) as sender:
        sender.send(pipeline.topic("records"), b"1", b" " * 1000, 0)
    assert codecs_in(kafka.folder / "data" / f"{pipeline.topic('records')}-0") == {1}

    # These only build the settings, and connect to nothing.
    for brokers, codec in [("shop.servicebus.windows.net:9093", "gzip"), (kafka.brokers, "lz4")]:
        assert Connection(brokers).producer_config()["compression.type"] == codec


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"security_protocol": "SASL_SLL"}, 'Did you mean "SASL_SSL"'),
        ({"security_protocol": "SASL_SSL"}, "needs STREAM_DQ_KAFKA_USERNAME"),
        ({"username": "dq", "password": "x"}, "a protocol with SASL"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}, "exactly one of"),
        ({"security_protocol": "SASL_SSL", "token_file": "t"}, "OAUTHBEARER goes with"),
        ({"sasl_mechanism": "OAUTHBEARER", "token_file": "t"}, "a protocol with SASL"),
        ({"sasl_extensions": "cluster"}, "NAME=VALUE"),
        ({"security_protocol": "SSL", "ca_file": "missing.pem"}, r"missing\.pem"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Connection("127.0.0.1:1", **settings)


def test_the_tls_checks_are_the_same_under_the_defaults_of_python_3_13(monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    context = Connection("kafka:9092", "SSL").aiokafka_options()["ssl_context"]
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert context.check_hostname and context.verify_mode == ssl.CERT_REQUIRED


def test_the_examples_keep_a_table_of_golden_records(kafka, tmp_path):
    table = tmp_path / "golden.db"
    with Pipeline(
        EXAMPLES / "customers.toml", kafka.brokers, str(tmp_path / "state.db")
    ) as pipeline:
        pipeline.run("topics", "create")
        pipeline.start_worker()
        subprocess.run([sys.executable, EXAMPLES / "producer.py", kafka.brokers], check=True)
        pipeline.settle()
        events = len(pipeline.read("golden"))
        command = [sys.executable, EXAMPLES / "subscriber.py", kafka.brokers, table]
        with (tmp_path / "printed").open("w") as printed:
            subscriber = subprocess.Popen(command, stdout=printed)
        try:
            wait_for(lambda: (tmp_path / "printed").read_text().count("\n") == events, "events")
        finally:
            subscriber.terminate()
            subscriber.wait()
    rows = "SELECT size, json_extract(fields, '$.birth_date') FROM golden ORDER BY 2"
    with closing(sqlite3.connect(table)) as database:
        assert database.execute(rows).fetchall() == [(2, "1984-03-09"), (2, "1991-11-23")]
