"""Tests that need a broker of their own: its security, and the examples' fixed names."""

import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from stream_dq.errors import InputError, UnavailableError
from stream_dq.kafka.connection import Connection
from tests.kafka.people import clusters_of, pairs, person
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
    }
    listeners = {"PLAIN": "SASL_PLAINTEXT", "SCRAM": "SASL_SSL", "MUTUAL": "SSL"}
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
        "MUTUAL": {"security_protocol": "SSL"} | trust | identity,
    }[listener]


@pytest.mark.parametrize("listener", ["PLAIN", "SCRAM", "MUTUAL"])
def test_one_set_of_settings_secures_both_clients(make_pipeline, kafka, pem, listener):
    pipeline = make_pipeline(brokers=kafka.brokers)
    pipeline.environment["STREAM_DQ_BROKERS"] = kafka.addresses[listener]
    for name, value in security(listener, pem).items():
        pipeline.environment[f"STREAM_DQ_KAFKA_{name.upper()}"] = value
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


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"security_protocol": "SASL_SLL"}, 'Did you mean "SASL_SSL"'),
        ({"security_protocol": "SASL_SSL"}, "needs STREAM_DQ_KAFKA_USERNAME"),
        ({"username": "dq", "password": "x"}, "a protocol with SASL"),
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
