from contextlib import closing

from msgspec.structs import replace

from stream_dq.migration.rebuild import held_back, rebuild
from stream_dq.spec.fields import Field
from stream_dq.store.opening import open_store
from tests.services.pipeline import wait_for
from tests.web.support import record_path


def test_the_server_takes_up_a_rebuilt_spec_and_tells_its_health(client, monkeypatch):
    state, spec = client.site._state, client.site.spec
    before = client.ok("PUT", record_path("crm", "7"), {"first": "Ann", "club": "Rowing"})
    rebuild(state, replace(spec, fields={"club": Field("text"), **spec.fields}))
    values = client.get(f"/api/clusters/{before['cluster_id']}")["values"]
    assert (values["club"], values["first"]) == ("Rowing", "Ann")
    client.ok("PUT", record_path("crm", "8"), {"first": "Bo", "club": "Chess"})
    wait_for(lambda: "Chess" in client.send("GET", "/search", q="chess").text, "the new index")
    assert client.send("GET", "/health").status == 200

    with closing(open_store(state, spec.name)) as store:
        with held_back(store):
            assert client.send("GET", "/health").status == 200
            monkeypatch.setattr("stream_dq.web.site.SWITCH_PATIENCE", 0)
            assert client.send("GET", "/health").status == 503
        assert client.send("GET", "/health").status == 200
        store.destroy()
    health = client.send("GET", "/health")
    assert health.status == 503 and state not in health.text
