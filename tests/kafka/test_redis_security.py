"""Redis's password and TLS, on a real server."""

import pytest

from stream_dq import Resolver
from stream_dq.errors import StreamDQError, UnavailableError
from tests.kafka.people import clusters_of, pairs
from tests.services import RedisServer, free_port
from tests.services.servers import make_certificate

PASSWORD = "correct/horse@4711"
IN_URL = "correct%2Fhorse%404711"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "redis.pem")


@pytest.fixture(scope="module")
def port(pem):
    """It asks clients for a certificate too."""
    port = free_port()
    files = {f"tls-{each}-file": pem for each in ("cert", "key", "ca-cert")}
    with RedisServer({"port": 0, "tls-port": port, "requirepass": PASSWORD, **files}, port=port):
        yield port


def url(port, pem, password=IN_URL, trusted=None):
    return (
        f"rediss://:{password}@127.0.0.1:{port}/0?ssl_ca_certs={trusted or pem}&ssl_certfile={pem}"
    )


def test_a_worker_runs_over_tls_with_a_password_that_it_never_shows(make_pipeline, port, pem):
    pipeline = make_pipeline(state=url(port, pem))
    worker = pipeline.start_worker()
    pipeline.send(pairs(range(3)))
    pipeline.settle()

    assert pipeline.clusters() == clusters_of(range(3))
    assert "horse" not in worker.log + worker.get("/metrics")[1] + pipeline.run("status").stdout


def test_each_wrong_setting_is_named_without_the_password(port, pem, tmp_path):
    stranger = make_certificate(tmp_path / "stranger.pem")
    for state, message in [
        (url(port, pem, password="wrong-horse"), "refused the password"),
        (url(port, pem, password=""), "refused the password"),
        (url(port, pem, trusted=stranger), "certificate verify failed"),
        (url(port, pem, trusted=tmp_path / "missing.pem"), "ssl_ca_certs is not a file"),
        (url(port, pem).replace("127.0.0.1", "localhost"), "Hostname mismatch"),
        (url(port, pem, password=PASSWORD), "URL is not valid"),
        (url(port, pem) + "&ssl_ca=x", "URL is not valid"),
        (f"redis://:{IN_URL}@127.0.0.1:{port}/0", "cannot reach Redis"),
    ]:
        with pytest.raises(StreamDQError, match=message) as refusal:
            Resolver(state=state)
        assert "horse" not in str(refusal.value) and "correct" not in str(refusal.value)
        # Only this would be retried, by a worker for ever.
        assert isinstance(refusal.value, UnavailableError) == (message == "cannot reach Redis")
