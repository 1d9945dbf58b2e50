"""Two stewards' decisions in headless Chromium. On Redis each has a server, and workers write."""

import pytest
from playwright.sync_api import expect

from tests.web.support import ADA, record_path, refs
from tests.web.test_browser import click, open_cluster

pytestmark = pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)


def put(client, name, **fields):
    return client.ok("PUT", record_path(*name.split(":")), fields)["cluster_id"]


def log(client):
    return [each["kind"] for each in client.get("/api/decisions")["items"]]


def undo(page, client, number):
    page.goto(f"{client.url}/decisions/{number}")
    click(page, "Undo")


def test_answers_are_logged_once_and_an_undo_says_what_still_holds(page, client, second):
    tab = page.context.new_page()
    page.goto(f"{client.url}/review?kind=clerical")
    tab.goto(f"{second.url}/review?kind=clerical")
    click(page, "Reject")
    tab.get_by_label("Note").fill("two cousins")
    click(tab, "Reject")
    expect(tab.get_by_role("alert")).to_contain_text("already decided, by decision 1 (reject")
    expect(tab.locator("#note")).to_have_text("two cousins")
    expect(tab.locator("#causes a")).to_have_attribute("href", "/decisions/1")
    assert second.decide("keep_apart", "web:5", "crm:4").json["decision_id"] == 1
    assert log(client) == ["reject"]
    undo(page, client, 1)
    expect(page.locator("#leftover")).to_have_count(0)

    ids = [client.cluster_id(**each) for each in refs("crm:4", "web:5", "crm:6")]
    client.decide("accept", "crm:4", "web:5")
    second.decide("accept", "web:5", "crm:6")
    undo(page, client, 2)
    expect(page.locator("#leftover")).to_contain_text("crm 4 and web 5 are still together")
    with page.expect_navigation():
        page.locator("#leftover").get_by_role("link", name="no. 3").click()
    click(page, "Undo")
    expect(page.locator("#leftover")).to_have_count(0)
    assert [client.cluster_id(**each) for each in refs("crm:4", "web:5", "crm:6")] == ids
    for id in ids:
        page.goto(f"{second.url}/clusters/{id}")
        expect(page.locator("h1")).to_contain_text(f"{id} · 1 record")
        expect(page.get_by_text("was merged into")).to_have_count(0)

    client.decide("merge", "crm:1", "crm:2")
    undo(page, second, 4)
    expect(page.locator("#leftover")).to_contain_text("because their values match")
    client.decide("keep_apart", "crm:1", "crm:6")
    client.decide("keep_apart", "crm:2", "crm:6")
    undo(page, second, 5)
    expect(page.locator("#leftover")).to_contain_text("still apart")
    expect(page.locator("#leftover").get_by_role("link", name="no. 6")).to_be_visible()


def test_what_is_shown_is_what_happens(page, client, second):
    # Were only the two closest records kept apart, these would part into six and one.
    for number, first in enumerate(["Al", "Eve", "Mo", "", "Al", "Mo", ""]):
        put(client, f"old:{number}", first=first, last="Stone", email="stone@example.com")
    page.goto(f"{second.url}/review?kind=weak_link&source=old")
    sides = [each.locator(".ref").all_inner_texts() for each in page.locator(".records ul").all()]
    assert sorted(map(len, sides)) == [2, 5]
    click(page, "Reject: split them")
    homes = [{client.cluster_id(*name.split()) for name in side} for side in sides]
    assert [len(each) for each in homes] == [1, 1] and homes[0] != homes[1]
    refused = client.decide("merge", *(side[-1].replace(" ", ":") for side in sides))
    assert refused.status == 409 and "contradicts decision 1" in refused.json["error"]

    ian = put(client, "crm:ian", first="Ian", city="Troy")
    other = put(client, "crm:vaz", last="Vazquez", city="Reno")
    client.decide("choose", "crm:vaz", column="city")
    page.goto(f"{second.url}/merge?left={ian}&right={other}")
    click(page, "Merge 2 records")
    expect(page.locator("#renamed")).to_contain_text("would be called Ian Vazquez")
    expect(page.locator(".ended")).to_contain_text("would end: Vazquez · Reno")
    # No record changes, so the revisions hold, but the golden record would now be another.
    client.decide("choose", "crm:ian", column="city")
    click(page, "Merge")
    expect(page.locator("#unexpected")).to_be_visible()
    assert log(client) == ["choose", "choose", "reject"]
    click(page, "Merge")
    assert client.get(f"/api/clusters/{ian}")["values"]["city"] == "Troy"

    page.goto(f"{second.url}/review?kind=clerical")
    shown = page.locator("#merged .tall bdi").all_inner_texts()
    click(page, "Accept")
    merged = client.get(f"/api/clusters/{client.cluster_id('crm', '4')}")
    assert (merged["size"], list(merged["values"].values())) == (2, shown)


def test_a_refusal_and_the_history_name_the_cause(page, client, second):
    def refusal_after(change):
        open_cluster(page, second, "crm", "1")
        click(page, "Dissolve")
        page.get_by_label("Note").fill("three people")
        change()
        click(page, "Dissolve")
        expect(page.locator("#note")).to_have_text("three people")
        return page.get_by_role("alert").inner_text(), page.locator("#causes a").all_inner_texts()

    text, links = refusal_after(lambda: put(client, "web:3", **ADA, city="Rome"))
    assert "the record web:3 was updated" in text and links == ["web 3"]
    text, links = refusal_after(lambda: put(client, "crm:2", **ADA, city="Rome"))
    assert "the record crm:2 arrived or changed" in text and links == ["crm 2"]
    text, links = refusal_after(lambda: client.decide("take_out", "crm:2", who="Maria"))
    assert "through decision 1 (take out, by Maria)" in text and links == ["decision 1"]
    click(page, "Look again", "link")
    click(page, "Dissolve")
    expect(page.get_by_label("Note")).to_have_value("three people")

    client.ok("POST", "/api/decisions/1/undo")
    open_cluster(page, second, "crm", "1")
    steps = page.locator("#history li")
    expect(steps.nth(0)).to_contain_text("By undoing decision 1")
    expect(steps.nth(2)).to_contain_text("By crm 2")
    expect(steps.nth(2)).to_contain_text("Golden values changed: city")
    expect(steps.nth(2).locator("time")).to_be_visible()
    step = client.get(f"/api/clusters/{client.cluster_id('crm', '1')}")["history"][-3]
    assert ([step["record"]], step["columns"]) == (refs("crm:2"), ["city"])


def test_a_returning_id_is_not_said_to_be_split_from_a_cluster_that_it_took_in(client):
    home = client.cluster_id("crm", "1")
    client.decide("merge", "crm:1", "web:9", whole_clusters=True)
    put(client, "web:10", first="Adeline", last="Harlan", email="harlan@example.org", city="Ely")
    assert client.cluster_id("web", "10") != home
    client.ok("POST", "/api/decisions/1/undo", {})
    assert client.cluster_id("web", "10") == client.cluster_id("web", "9")
    step = client.get(f"/api/clusters/{client.cluster_id('web', '9')}")["history"][-1]
    assert (step["kind"], step["cluster_ids"]) == ("split_from", [home])


def test_a_person_is_erased_from_the_cluster_page(page, client, second):
    client.decide("reject", "crm:1", "crm:6", note="Ada rang")
    open_cluster(page, second, "crm", "1")
    click(page, "Erase", "link")
    expect(page.locator("#erased li")).to_have_count(3)
    expect(page.locator("#decisions")).to_contain_text("no. 1")
    put(client, "web:10", **ADA)
    click(page, "Erase 3 records")
    expect(page.get_by_role("alert")).to_contain_text("the record web:10")
    assert client.send("GET", record_path("crm", "1")).status == 200
    click(page, "Look again", "link")
    click(page, "Erase", "link")
    click(page, "Erase 4 records")
    expect(page.locator("h1")).to_have_text("4 records erased")
    expect(page.locator("#copies li").first).to_contain_text("Until")
    page.reload()
    expect(page.locator("main")).to_contain_text("are already erased or deleted")
    page.goto(page.url)
    expect(page.locator("#overview")).to_be_visible()
    page.goto(f"{second.url}/decisions/1")
    expect(page.locator("tbody")).to_contain_text("A record of crm, erased")
    for source, id in (("crm", "1"), ("crm", "2"), ("web", "3"), ("web", "10")):
        assert client.send("GET", record_path(source, id)).status == 404
    assert client.get("/api/decisions/1")["note"] == ""
