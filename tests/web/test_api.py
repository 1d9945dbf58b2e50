import html
import os
import re
import subprocess
from contextlib import closing

import jsonschema
import pytest

from stream_dq import Resolver
from stream_dq.store.opening import open_store
from tests.web.support import ADA, RECORDS, record_path, refs, serving

on_both_stores = pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)


@on_both_stores
def test_upsert_and_delete_answer_with_the_cluster(client):
    cluster = client.ok("PUT", record_path("web", "10"), ADA | {"city": "Troy"})
    assert (cluster["cluster_id"], cluster["size"]) == (client.cluster_id("crm", "1"), 4)
    answer = client.ok("DELETE", record_path("crm", "1"))
    assert (answer["deleted"], answer["cluster"]["size"]) == (True, 3)
    assert "phone" not in answer["cluster"]["values"]
    assert client.send("GET", record_path("crm", "1")).status == 404
    assert client.ok("DELETE", record_path("crm", "1")) == {"deleted": False, "cluster": None}


def test_a_delete_with_a_version_outlasts_an_older_upsert(spec, tmp_path, name):
    spec.write_text('version_field = "version"' + spec.read_text())
    Resolver(spec, tmp_path / "versions.db").close()
    with serving(str(tmp_path / "versions.db"), name) as client:
        assert client.ok("PUT", record_path("web", "9"), ADA | {"version": 1})["size"] == 1
        assert client.ok("DELETE", record_path("web", "9"), version=5)["cluster"] is None
        assert client.ok("PUT", record_path("web", "9"), ADA | {"version": 4}) is None


def test_blanks_around_an_id_are_no_part_of_it(client):
    client.ok("PUT", record_path("web", "10 "), ADA)
    assert client.ok("GET", record_path("web", " 10"))["id"] == "10"
    decision = {"kind": "take_out", "records": [{"source": "web", "id": "10 "}], "who": "me"}
    client.ok("POST", "/api/preview", decision)
    assert client.ok("DELETE", record_path("web", "10 "))["deleted"]


def test_a_long_value_stays_whole(client):
    city = "Ж" * 131_072
    cluster = client.ok("PUT", record_path("web", "long"), {"last": "Vale", "city": city})
    assert cluster["values"]["city"] == cluster["records"][0]["fields"]["city"] == city


def test_numbers_keep_their_digits(client):
    body = '{"last": "Vale", "a": 1.10, "b": 123456789012345678901234, "c": true, "d": null}'
    fields = client.ok("PUT", record_path("web", "n"), body)["records"][0]["fields"]
    assert [fields.get(name) for name in "abcd"] == [
        "1.10",
        "123456789012345678901234",
        "true",
        None,
    ]


def test_ids_and_sources_may_hold_any_text(client):
    for text in ["a/b", "a%2Fb", "..", "x?y#z&w=+ 1", "{é}\n日本", "/"]:
        client.ok("PUT", "/api/record", {"last": "Vale"}, source=text, id=text)
        record = client.get(record_path(text, text))
        assert (record["source"], record["id"]) == (text, text)


def test_search_finds_matches_and_stores_nothing(client):
    checked = client.ok("POST", "/api/check", {"email": ADA["email"].upper(), "fone": "1"})
    assert (len(checked["candidates"]), len(checked["warnings"])) == (1, 1)
    assert checked["candidates"][0]["values"]["email"] == checked["values"]["email"]
    found = client.ok("POST", "/api/search", ADA)["items"]
    assert {(each["id"], each["pass"], each["weight"]) for each in found} == {
        (id, "main", 10) for id in "123"
    }
    assert client.get("/api/status")["records"] == 7
    assert client.get("/api/status")["fit"]["outgrown"] is False


@on_both_stores
def test_a_merge_retires_an_id_and_can_be_undone(client):
    old = {client.cluster_id("crm", "1"), client.cluster_id("web", "9")}
    body = {
        "kind": "merge",
        "records": [{"source": "crm", "id": "1"}, {"source": "web", "id": "9"}],
    }
    decision = client.ok("POST", "/api/decisions", body)
    assert decision["who"] and decision["records"] == body["records"]
    now = {client.get(f"/api/clusters/{each}")["cluster_id"] for each in old}
    assert len(old) == 2 and now == {client.cluster_id("web", "9")}
    pair = {"left_source": "crm", "left_id": "1", "right_source": "web", "right_id": "9"}
    assert client.get("/api/explain", **pair)["reason"] == "merged"
    assert client.ok("POST", "/api/decisions/1/undo", {"who": "ops"})["undone_by"] == "ops"
    assert not client.get("/api/explain", **pair)["together"]
    assert client.send("POST", "/api/decisions/1/undo").status == 409


def test_a_contradiction_and_a_stale_decision_are_refused_with_the_reason(client):
    assert client.decide("keep_apart", "crm:4", "web:5").status == 200
    refused = client.decide("merge", "crm:4", "web:5")
    assert refused.status == 409 and "contradicts decision 1" in refused.json["error"]
    seen = client.get(f"/api/clusters/{client.cluster_id('crm', '1')}")
    client.ok("PUT", record_path("web", "10"), ADA)
    refused = client.decide("take_out", "crm:1", revisions={seen["cluster_id"]: seen["revision"]})
    assert refused.status == 409 and "has changed" in refused.json["error"]


@on_both_stores
def test_lists_are_paged(client):
    twins = [
        (s, f"t{n}", {"first": "Al", "last": f"L{n}"}) for n in range(30) for s in ("crm", "web")
    ]
    client.site.resolver.upsert_many(twins)
    for n in range(5):
        assert client.decide("reject", f"crm:t{n}", f"web:t{n}").status == 200

    def everything(path, limit):
        pages = [client.get(path, limit=limit)]
        while pages[-1]["next_cursor"]:
            pages.append(client.get(path, limit=limit, cursor=pages[-1]["next_cursor"]))
        assert len(pages) > 1
        return [item for page in pages for item in page["items"]]

    assert [each["decision_id"] for each in everything("/api/decisions", 2)] == [5, 4, 3, 2, 1]
    queue = everything("/api/reviews", 4)
    waiting = sorted(each["left"]["id"] for each in queue if each["kind"] == "clerical")
    assert waiting == sorted(["4", *(f"t{n}" for n in range(5, 30))])


def test_a_large_cluster_is_paged(client):
    client.site.resolver.upsert_many(("web", f"m{n}", ADA) for n in range(227))
    cluster_id = client.cluster_id("crm", "1")
    pages = [client.get(f"/api/clusters/{cluster_id}")]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(client.get(f"/api/clusters/{cluster_id}", cursor=cursor))
    assert [len(page["records"]) for page in pages] == [100, 100, 30]
    assert sum(len(p["links"]) for p in pages) == len(
        client.site.resolver.cluster(cluster_id).links
    )
    shown = client.send("GET", f"/clusters/{cluster_id}", page=5).text
    assert shown.count('class="member"') == 30 and "Page 5 of 5" in shown


def test_a_state_that_was_made_anew_is_not_read_with_the_old_spec(client, state, spec, name):
    with closing(open_store(state, name)) as store:
        store.destroy()
    Resolver(spec, state).close()
    for path in ("/api/golden", "/api/status", "/api/reviews", "/api/decisions"):
        assert client.send("GET", path).status == 503


def test_bad_requests_name_their_cause(client):
    cases = [
        ("PUT", "/api/records/crm/x", "{", 400, "truncated"),
        ("PUT", "/api/records/crm/x", "[1]", 400, "Expected `object`"),
        ("PUT", "/api/records/crm/x", '{"first": {"a": 1}, "first.a": 2}', 400, "one path"),
        ("PUT", "/api/records/crm/x", b'{"first": "\xff"}', 400, "cannot read"),
        ("PUT", "/api/records/crm/x", {"first": float("nan")}, 400, "JSON has no NaN"),
        ("PUT", "/api/records/crm/x", '{"a": ' + "[" * 100_000, 400, "cannot read"),
        ("PUT", "/api/records/crm/x", {"first": "x" * 200_001}, 400, "limit is 200,000"),
        ("POST", "/api/decisions", {"kind": "mrege", "records": []}, 400, "$.kind"),
        ("POST", "/api/decisions", {"kind": "merge", "records": []}, 400, "two or more"),
        ("POST", "/api/decisions", {"kind": "take_out", "records": []}, 400, "take_out"),
        (
            "POST",
            "/api/decisions",
            {"kind": "merge", "records": refs("crm:1", "a:b")},
            400,
            "no record",
        ),
        ("POST", "/api/decisions/7/undo", None, 404, "no decision"),
        ("POST", "/api/decisions/7/undo", {"woh": "x"}, 400, "woh"),
        ("POST", "/api/check", {}, 400, "none of the spec's columns"),
        ("POST", "/api/check", '["Quill"]', 400, "Expected `object`"),
        ("POST", "/api/search", {"lats": "Quill"}, 400, 'Did you mean "last"'),
        ("GET", "/api/clusters/c1?cursor=-1", None, 400, "cursor"),
        ("GET", "/api/clusters/c999", None, 404, "no cluster"),
        ("GET", "/api/clusters/%ff", None, 404, "no cluster"),
        ("GET", "/api/reviews?limit=0", None, 400, "limit"),
        ("GET", "/api/reviews?limt=5", None, 400, "limt"),
        ("GET", "/api/reviews?cursor=zz", None, 400, "cursor"),
        ("GET", "/api/decisions?cursor=zz", None, 400, "cursor"),
        ("GET", "/api/golden?cursor=zz", None, 400, "cursor"),
        ("GET", "/api/golden?sort=cty", None, 400, 'Did you mean "city"'),
        ("GET", "/api/golden?filter=cty", None, 400, 'Did you mean "city"'),
        ("GET", "/api/explain?left_source=crm", None, 400, "left_id"),
        ("GET", "/api/nothing", None, 404, "nothing at this address"),
    ]
    for method, path, body, status, cause in cases:
        answer = client.send(method, path, body)
        assert answer.status == status and cause in answer.json["error"], (path, answer.text)
    assert client.get("/api/status")["records"] == 7


def test_answers_fit_the_openapi_document(client):
    document = client.get("/openapi.json")
    client.decide("choose", "web:3", column="city")
    asked = {
        "/api/records/{source}/{id}": record_path("crm", "1"),
        "/api/record": "/api/record?source=crm&id=1",
        "/api/clusters/{cluster_id}": f"/api/clusters/{client.cluster_id('crm', '1')}",
        "/api/clusters/{cluster_id}/related": "/api/clusters/c1/related",
        "/api/clusters/{cluster_id}/path/{other_id}": "/api/clusters/c1/path/c2",
        "/api/explain": "/api/explain?left_source=crm&left_id=1&right_source=web&right_id=3",
        "/api/decisions/{decision_id}": "/api/decisions/1",
    }
    readable = {path: each["get"] for path, each in document["paths"].items() if "get" in each}
    assert asked.keys() < readable.keys()
    del readable["/api/households/{household_id}"]  # This state has none: see test_connections.py.
    for path, operation in readable.items():
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        answer = client.get(asked.get(path, path))
        jsonschema.validate(answer, schema | {"components": document["components"]})


def test_unknown_fields_are_named_in_every_answer_and_alone_are_refused(client):
    path, misspelt = record_path("crm", "1"), {"last": "Quill", "phoen": "202-555-0143"}
    assert "warnings" not in client.ok("PUT", path, ADA)
    for method, where in [("PUT", path), ("PUT", path), ("POST", "/api/search")]:
        (warning,) = client.ok(method, where, misspelt)["warnings"]
        assert '"phoen" (did you mean "phone"?)' in warning
    answer = client.send("PUT", path, {"lsat": "Vale"})
    assert answer.status == 400 and "none of the spec's columns" in answer.json["error"]
    assert client.get(path)["fields"]["last"] == "Quill"


def test_an_unlisted_source_is_named_in_the_answer(spec, tmp_path, name):
    spec.write_text(spec.read_text() + "\n[sources.billing]\n")
    Resolver(spec, tmp_path / "listed.db").close()
    with serving(str(tmp_path / "listed.db"), name) as client:
        for method, body in [("PUT", ADA), ("DELETE", None)]:
            (warning,) = client.ok(method, record_path("biling", "1"), body)["warnings"]
            assert 'Did you mean "billing"?' in warning


def test_an_example_that_is_refused_undoes_nobodys_decision(client):
    """The error names the record, whose id is also the number of a decision."""
    blocks = re.findall(r"(?s)<pre>(.*?)</pre>", client.send("GET", "/docs").text)
    scripts = [html.unescape(re.sub("<.*?>", "", each)) for each in blocks if "/undo" in each]
    for _ in range(9):
        client.decide("choose", "crm:4", column="city")
    for source, id, _ in RECORDS:
        client.ok("DELETE", record_path(source, id))
    assert len(scripts) == 4
    for script in scripts:
        environment = os.environ | {"no_proxy": "*"}
        said = subprocess.check_output(["bash", "-c", script], env=environment, text=True)
        assert "there is no record" in said
    assert not any(each["undone_by"] for each in client.get("/api/decisions")["items"])
