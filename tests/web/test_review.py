"""Stewards at the review queue, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from stream_dq import Resolver
from stream_dq.web import access
from tests.web.support import STEWARD, TOKENS, record_path, serving
from tests.web.test_browser import click, press
from tests.web.wide import workers_if_on_redis

PAIRS = 18

on_both_stores = pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)


@pytest.fixture(autouse=True)
def queue(request, spec, state, name):
    """Pairs of namesakes, of whom the Lees have the most records. On Redis, workers write."""
    with Resolver(state=state, name=name) as resolver:
        resolver.delete("web", "5")
        resolver.upsert_many(
            ("crm", f"{n}{end}", {"first": "Kim", "last": f"Twin{n}", "city": end})
            for n in range(PAIRS - 1)
            for end in "ab"
        )
        resolver.upsert_many(
            (source, f"lee{n}", {"first": "Ann", "last": "Lee", "email": f"{source}@example.com"})
            for source in ("crm", "web")
            for n in range(2)
        )
    with workers_if_on_redis(request, spec, state):
        yield


@pytest.fixture
def other(browser):
    """A second steward's browser."""
    with browser.new_context() as context:
        yield context.new_page()


def open_queue(page, client):
    # Checks of the workers' clusters come and go, and these tests count questions.
    page.goto(f"{client.url}/review?kind=clerical")


def asked(page):
    return page.locator(".sides thead bdi").first.inner_text()


def answer(page, key):
    expect(page.locator(f"[data-key={key}]")).to_be_enabled()
    press(page, key)


def decisions(client):
    log = client.get("/api/decisions")["items"][::-1]
    return [(each["kind"], each["note"], bool(each["undone_by"])) for each in log]


def test_a_question_shows_two_customers_in_plain_words(page, client):
    open_queue(page, client)
    expect(page.locator("#likeness")).to_have_text(
        "Same first name and surname: 20% likely the same."
    )
    expect(page.locator(".records li")).to_have_count(4)
    expect(page.get_by_text("Weight in bits")).to_be_hidden()
    page.get_by_text("Details").click()
    expect(page.get_by_text("Weight in bits")).to_be_visible()
    page.get_by_label("Source").select_option("web")
    click(page, "Filter")
    expect(page.locator(".queue li")).to_have_count(1)
    answer(page, "a")
    expect(page.locator("h1")).to_have_text("Nothing to review")
    assert client.get(f"/api/clusters/{client.cluster_id('crm', 'lee1')}")["size"] == 4


@on_both_stores
def test_an_answer_leads_to_the_next_question_and_skips_none(page, client):
    items = client.get("/api/reviews", kind="clerical")["items"]
    order = ["Ann Lee", *(f"Kim Twin{each['left']['id'][:-1]}" for each in items[1:])]
    open_queue(page, client)
    seen = [asked(page)]
    for key in "j" * 12 + "raj":
        answer(page, key)
        seen.append(asked(page))
    assert seen == order[:16]
    answer(page, "k")
    answer(page, "k")
    assert asked(page) == order[11]


@on_both_stores
def test_two_stewards_get_different_questions(page, other, client):
    open_queue(page, client)
    open_queue(other, client)
    seen = []
    for _ in range(3):
        seen += [asked(page), asked(other)]
        answer(page, "r")
        answer(other, "r")
    assert len(set(seen)) == 6
    other.goto(page.url)
    expect(other.get_by_role("alert")).to_contain_text("Another steward has that question")
    assert asked(other) != asked(page)


@on_both_stores
def test_an_answer_against_another_stewards_is_refused_and_keeps_its_note(page, other, client):
    open_queue(page, client)
    other.goto(f"{client.url}/explain?left_source=crm&left_id=lee1&right_source=web&right_id=lee1")
    other.get_by_label("Note").fill("two sisters-in-law")
    click(other, "Keep apart")
    click(other, "Keep apart")
    page.get_by_label("Note").fill("same voice on the phone")
    click(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("contradicts decision 1 (reject, by ")
    expect(page.get_by_role("alert")).to_contain_text("two sisters-in-law")
    click(page, "Look again", "link")
    expect(page.locator("h1")).to_contain_text("Why these records are apart")
    expect(page.locator("thead").first).to_contain_text("crm lee0")
    assert len(decisions(client)) == 1


@on_both_stores
def test_two_unlinked_records_are_merged_with_their_clusters_or_not_at_all(page, other, client):
    maiden_name = {"first": "Ann", "last": "Roe", "email": "web@example.com"}
    client.ok("PUT", record_path("web", "roe"), maiden_name)
    open_queue(page, client)
    other.goto(f"{client.url}/explain?left_source=crm&left_id=lee1&right_source=web&right_id=roe")
    answer(page, "r")
    click(other, "These are the same")
    expect(other.get_by_role("alert")).to_contain_text("contradicts decision 1 (reject, by ")
    assert client.cluster_id("web", "roe") == client.cluster_id("web", "lee0")
    answer(page, "u")
    click(other, "Look again", "link")
    click(other, "These are the same")
    click(other, "Merge")
    assert client.get(f"/api/clusters/{client.cluster_id('web', 'roe')}")["size"] == 5


@on_both_stores
def test_a_stale_answer_is_told_what_happened_and_looks_again_at_the_same_people(page, client):
    open_queue(page, client)
    client.decide("merge", "crm:lee0", "crm:6", who="Maria", whole_clusters=True)
    page.get_by_label("Note").fill("checked the contract")
    click(page, "Reject")
    expect(page.get_by_role("alert")).to_contain_text("through decision 1 (merge, by Maria)")
    click(page, "Look again", "link")
    expect(page.locator(".records li")).to_have_count(5)
    expect(page.get_by_label("Note")).to_have_value("checked the contract")
    expect(page.get_by_label("Reason")).to_have_value("clerical")
    for id in ("lee0", "lee1"):
        client.ok("DELETE", record_path("web", id))
    click(page, "Reject")
    expect(page.get_by_role("alert")).to_contain_text("all of its records were deleted")
    click(page, "Look again", "link")
    expect(page.locator(".member")).to_have_count(3)


@on_both_stores
def test_a_note_never_goes_to_another_question(page, client):
    open_queue(page, client)
    client.decide("merge", "crm:lee0", "crm:6", whole_clusters=True)
    page.get_by_label("Note").fill("about the Lees")
    click(page, "Reject")
    client.decide("reject", "crm:lee0", "web:lee0")
    click(page, "Look again", "link")
    assert asked(page).startswith("Kim")
    expect(page.get_by_role("alert")).to_contain_text("was not saved: about the Lees")
    expect(page.get_by_label("Note")).to_be_empty()


@on_both_stores
def test_look_again_shows_the_same_people_when_another_steward_has_them(page, other, client):
    open_queue(page, client)
    page.context.new_page().goto(f"{client.url}/review?kind=refused")  # This lets the Lees go.
    client.decide("merge", "crm:lee0", "crm:6", whole_clusters=True)
    open_queue(other, client)
    page.get_by_label("Note").fill("about the Lees")
    click(page, "Reject")
    click(page, "Look again", "link")
    expect(page.locator("h1")).to_contain_text("Why these records are apart")
    expect(page.locator("thead").first).to_contain_text("crm lee0")
    expect(page.get_by_label("Note")).to_have_value("about the Lees")


def sign_in(page):
    page.get_by_label("secret").fill(STEWARD)
    click(page, "Sign in")


@on_both_stores
def test_an_answer_waits_for_an_expired_sign_in(page, guarded):
    open_queue(page, guarded)
    sign_in(page)
    page.get_by_label("Note").fill("line one & 王")
    page.context.clear_cookies(name=access.COOKIE)
    click(page, "Accept")
    expect(page.get_by_role("status")).to_contain_text("not saved yet")
    page.get_by_label("secret").fill("mistyped")
    click(page, "Sign in")
    sign_in(page)
    assert asked(page).startswith("Kim")
    (made,) = guarded.site.resolver.decisions()
    assert (made.kind, made.who, made.note) == ("accept", "desk", "line one & 王")


@on_both_stores
def test_a_sign_in_outlasts_a_restart_but_not_its_token(page, state, name):
    with serving(state, name, TOKENS) as client:
        open_queue(page, client)
        sign_in(page)
    for tokens, heading in ((TOKENS, "Are these"), (TOKENS.replace("ss", "st", 1), "Sign in")):
        with serving(state, name, tokens) as client:
            open_queue(page, client)
            expect(page.locator("h1")).to_contain_text(heading)


@on_both_stores
def test_only_the_latest_decision_is_undone_by_a_key(page, client):
    open_queue(page, client)
    answer(page, "r")
    second = asked(page)
    left_open = page.context.new_page()
    left_open.goto(page.url)
    answer(page, "a")
    press(left_open, "u")
    expect(left_open.get_by_role("alert")).to_contain_text("no longer your latest")
    page.go_back()
    expect(page.locator("[data-key=u]")).to_have_count(0)
    page.go_forward()
    answer(page, "u")
    assert asked(page) == second
    assert decisions(client) == [("reject", "", False), ("accept", "", True)]


@on_both_stores
def test_a_double_tap_decides_one_question(page, client):
    page.clock.install(time=0)
    page.clock.pause_at(1)
    open_queue(page, client)
    press(page, "a")
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    page.clock.run_for(1000)
    answer(page, "r")
    assert [kind for kind, *_ in decisions(client)] == ["accept", "reject"]


def test_the_api_pages_filters_and_holds_the_queue_in_the_same_order(client, state, name):
    with Resolver(state=state, name=name) as resolver:
        order = [each.left.id for each in resolver.reviews()]
    first = client.get("/api/reviews", limit=5)
    client.decide("reject", "crm:lee0", "web:lee0")
    rest = client.get("/api/reviews", cursor=first["next_cursor"])
    assert [each["left"]["id"] for each in first["items"] + rest["items"]] == order
    ours, theirs = (client.get("/api/reviews", who=who, limit=2)["items"] for who in "ab")
    assert [each["left"]["id"] for each in ours + theirs] == order[1:5]
    assert client.send("GET", "/api/reviews", kind="other").status == 400
