"""Households, relations and paths over HTTP and on a cluster's page."""

import pytest

from stream_dq import Resolver
from tests.engine.test_households_and_relations import FIELDS, SOURCES, place
from tests.web.support import serving

HOME = place("12 Alder St")
RECORDS = [
    ("firms", "q", {"firm": "Quillon <b>Inc</b>"}),
    ("people", "1", {"first": "Robert", "last": "Okonski", "AccountId": "q", **HOME}),
    ("people", "2", {"first": "Marta", "last": "Okonski", **HOME}),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    state = str(tmp_path_factory.mktemp("connections") / "state.db")
    with Resolver({"fields": FIELDS, "sources": SOURCES, "households": True}, state) as resolver:
        resolver.upsert_many(RECORDS)
    with serving(state, "dq") as client:
        yield client, *(client.cluster_id(source, id) for source, id, _ in RECORDS)


def test_the_api(site):
    client, firm, robert, marta = site
    found = client.get(f"/api/clusters/{robert}/related")
    assert [tuple(each.values()) for each in found["connections"]] == [
        (marta, "household", found["household_id"], "12 ALDER ST, 45402"),
        (firm, "refers_to", "AccountId", "people:1 refers to firms:q"),
        (marta, "shares", "address", "12 ALDER ST, 45402"),
    ]
    household = client.get(f"/api/households/{found['household_id']}")
    assert household == {"household_id": found["household_id"], "cluster_ids": [robert, marta]}
    assert client.send("GET", "/api/households/h999").status == 404
    path = f"/api/clusters/{marta}/path/{firm}"
    assert client.get(path)["cluster_ids"] == [marta, robert, firm]
    assert client.get(path, max_steps=1)["cluster_ids"] == []
    assert client.send("GET", path, max_steps=9).status == 400
    assert client.send("GET", f"/api/clusters/{marta}/path/c999").status == 404


def test_the_api_takes_ids_in_any_case(site):
    client, _, robert, marta = site
    household = client.get(f"/api/clusters/{robert.upper()}/related")["household_id"]
    assert client.get(f"/api/households/{household.upper()}")["cluster_ids"] == [robert, marta]
    assert client.send("GET", f"/api/clusters/{household}").status == 404
    assert client.send("GET", "/api/households/nobody").status == 404
    report = client.ok("POST", "/api/forget", {"cluster_id": marta.upper(), "dry_run": True})
    assert report["records"] == [{"source": "people", "id": "2"}]


def test_the_page(site, page):
    client, firm, _, marta = site
    page.goto(f"{client.url}/clusters/{marta}")
    (row,) = page.locator("#connections li").all_inner_texts()
    assert "Robert Okonski" in row and "In one household at 12 ALDER ST" in row
    for asked, shown in ((firm.upper(), "Named in AccountId"), ("<i>c999", "no cluster “<i>c999”")):
        page.fill("[name=path_to]", asked)
        with page.expect_navigation():
            page.click("#path button")
        assert shown in page.inner_text("#path")


def test_a_household_is_found_by_its_id_as_the_page_prints_it(site, page):
    client, _, robert, marta = site
    page.goto(f"{client.url}/clusters/{marta}")
    printed = page.inner_text("#connections h2 small")
    for text in (printed, printed.split()[-1].upper()):
        hits = client.get("/api/golden", q=text)["items"]
        assert [hit["cluster_id"] for hit in hits if hit["by_id"]] == [robert, marta]
