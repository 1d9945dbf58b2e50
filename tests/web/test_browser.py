"""A steward's work, in headless Chromium."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.web.support import ADA, READER, STEWARD, record_path

expect.set_options(timeout=20_000)


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def confirm(page, name, then=None):
    click(page, name)
    click(page, then or name)


def open_cluster(page, client, source, id):
    page.goto(f"{client.url}/clusters/{client.cluster_id(source, id)}")


def test_a_pair_is_reviewed_by_keyboard(page, client):
    page.goto(f"{client.url}/review?kind=clerical")
    expect(page.locator(".sides mark")).to_have_text(["h"])
    expect(page.locator("tr", has_text="Marsh").locator(".weight")).to_contain_text("+4.0")
    page.keyboard.press("n")
    page.keyboard.type("a caller agreed")
    page.keyboard.press("Enter")
    page.set_viewport_size({"width": 1024, "height": 800})
    header = page.locator("header").bounding_box()
    press(page, "a")
    expect(page.locator("h1")).to_have_text("Nothing to review")
    assert page.locator("header").bounding_box() == header, "the notice moved the page"
    assert client.cluster_id("crm", "4") == client.cluster_id("web", "5")
    press(page, "u")
    click(page, "Reject")
    assert client.cluster_id("crm", "4") != client.cluster_id("web", "5")
    log = client.get("/api/decisions")["items"]
    assert [(each["kind"], each["note"], bool(each["undone_by"])) for each in log] == [
        ("reject", "", False),
        ("accept", "a caller agreed", True),
    ]


def test_a_pair_and_its_weights_fit_a_phone(page, client):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(f"{client.url}/review")
    page.get_by_text("Details").click()
    page.locator("tfoot").scroll_into_view_if_needed()
    expect(page.locator("tfoot b")).to_be_in_viewport(ratio=1)


def test_two_clusters_are_merged(page, client):
    open_cluster(page, client, "crm", "1")
    press(page, "m")
    page.get_by_label("Text or id").fill("harlen")
    press(page, "Enter")
    click(page, "Compare", "link")
    confirm(page, "Merge 4 records", "Merge")
    expect(page.locator(".member")).to_have_count(4)
    expect(page.locator(".links line.steward")).to_have_count(1)
    expect(page.locator("#history")).to_contain_text("Merged with")
    assert len(client.get("/api/decisions/1")["records"]) == 4


def test_an_unmerged_record_is_found_again_and_put_back(page, client):
    client.decide("reject", "crm:4", "web:5")
    open_cluster(page, client, "crm", "1")
    confirm(page, "Take out")
    expect(page.locator(".member")).to_have_count(2)
    assert client.cluster_id("crm", "1") != client.cluster_id("crm", "2")
    click(page, "Decisions", "link")
    click(page, "Unmerged", "link")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text(f"crm 1 in {client.cluster_id('crm', '1')}")
    with page.expect_navigation():
        page.locator("tbody").get_by_role("button", name="Undo").click()
    expect(page.locator("tbody")).to_contain_text("Undone by")
    open_cluster(page, client, "crm", "1")
    expect(page.locator(".member")).to_have_count(3)
    confirm(page, "Dissolve")
    assert client.get("/api/status")["clusters"] == 7


def test_a_value_is_chosen_and_the_choice_undone(page, client):
    open_cluster(page, client, "crm", "1")
    city = page.locator(".golden [data-column=city]")
    confirm(page, "Troy", "Use this value")
    expect(city).to_contain_text("Troy")
    expect(city).to_contain_text("steward")
    click(page, "Undo")
    expect(city).to_contain_text("Springfield")
    expect(city).to_contain_text("most frequent")


def test_a_decision_on_a_cluster_that_changed_meanwhile_is_refused(page, client):
    open_cluster(page, client, "crm", "1")
    client.ok("PUT", record_path("web", "10"), ADA)
    click(page, "Dissolve")
    expect(page.get_by_role("alert")).to_contain_text("has changed since you saw it")
    click(page, "Look again", "link")
    expect(page.locator(".member")).to_have_count(4)


def test_markup_in_a_record_stays_text_on_every_page(page, client):
    name = "<script>alert(1)</script>"
    source, id = '"><i id=planted>', "../'><i id=planted>\n&x"
    fields = {"first": name, "last": "<i id=planted>", source: name}
    one = client.ok("PUT", record_path(source, id), fields)["cluster_id"]
    other = client.ok("PUT", record_path("web", id), fields)["cluster_id"]
    client.decide("reject", "crm:4", "web:5", note=name, who=name)
    pair = urlencode({"left_source": source, "left_id": id, "right_source": "web", "right_id": id})
    for path in (
        "/",
        f"/clusters/{one}",
        f"/record?{urlencode({'source': source, 'id': id})}",
        f"/search?{urlencode({'q': name, 'merge': one})}",
        f"/search?{urlencode({'filter': f'{name!r} + 1'})}",
        f"/merge?left={one}&right={other}",
        f"/explain?{pair}",
        f"/record?{urlencode({'source': 'crm', 'id': name})}",
        "/decisions",
        "/review",
    ):
        page.goto(client.url + path)
        expect(page.locator("main")).to_contain_text(name)
        assert page.locator("#planted, body script").count() == 0, path
    press(page, "a")
    assert page.locator("#planted").count() == 0
    assert client.cluster_id(source, id) == client.cluster_id("web", id)


def test_search_filters_sorts_and_shows_the_chosen_columns(page, client):
    page.goto(f"{client.url}/search?seconds=10")
    page.get_by_label("Filter").fill('city == "Salem"')
    page.get_by_text("Columns (5 of 5").click()
    for column in ("email", "phone", "city"):
        page.get_by_role("checkbox", name=column).uncheck()
    page.get_by_label("Sort by").select_option("-first")
    click(page, "Search")
    expect(page.locator("tbody td:nth-child(n+3)")).to_have_text(["Jon", "Marsh", "John", "Marsh"])
    expect(page.locator("#progress")).to_contain_text("Looked at all 5 clusters")
    page.goto(f"{client.url}/search?q=web:9")
    click(page, client.cluster_id("web", "9"), "link")
    expect(page.locator("h1")).to_contain_text("Adeline Harlan")


def test_a_token_signs_in_and_a_read_only_one_gets_no_buttons(page, guarded):
    def sign_in(secret):
        page.get_by_label("secret").fill(secret)
        click(page, "Sign in")

    page.goto(f"{guarded.url}/review")
    sign_in("wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    sign_in(READER)
    expect(page.locator("h1")).to_contain_text("Are these the same?")
    expect(page.locator("main [method=post]").get_by_role("button")).to_have_count(0)
    click(page, "Sign out")
    sign_in(STEWARD)
    click(page, "Review", "link")
    press(page, "a")
    assert guarded.site.resolver.decisions()[0].who == "desk"
