import pytest

from tests.web.support import refs


@pytest.mark.parametrize(
    ("kind", "names", "more"),
    [
        ("choose", ["web:3"], {"column": "city"}),
        ("take_out", ["crm:1"], {}),
        ("dissolve", ["crm:1"], {}),
        ("keep_apart", ["crm:1", "web:3"], {}),
        ("reject", ["crm:4", "web:5"], {}),
        ("merge", ["crm:1", "web:9"], {"whole_clusters": True}),
    ],
)
def test_a_preview_writes_nothing_and_equals_the_outcome(client, kind, names, more):
    def stored():
        return client.site.read(lambda tx: (tx.position, tx.store.counters()))

    def assert_current(clusters):
        for cluster in clusters:
            real = client.get(f"/api/clusters/{client.cluster_id(**cluster['records'][0])}")
            assert cluster["cluster_id"] in ("", real["cluster_id"])
            assert cluster["values"] == real["values"]
            assert cluster["records"] == refs(
                *(f"{r['source']}:{r['id']}" for r in real["records"])
            )

    before = stored()
    preview = client.ok("POST", "/api/preview", {"kind": kind, "records": refs(*names), **more})
    assert stored() == before
    assert_current(preview["before"])
    assert client.decide(kind, *names, **more).status == 200
    assert_current(preview["after"])
    assert client.get("/api/status")["clusters"] == 5 + len(preview["after"]) - len(
        preview["before"]
    )
    assert (preview["before"] == preview["after"]) == (kind == "reject")


def test_a_preview_is_refused_where_the_decision_would_be(client):
    client.decide("reject", "crm:4", "web:5")
    merge = {"kind": "merge", "records": refs("crm:4", "web:5")}
    assert client.send("POST", "/api/preview", merge).status == 409
