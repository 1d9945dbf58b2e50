"""Search, previews, the overview and wide pages in Chromium: on SQLite, and on a busy Redis."""

import csv
import re
import subprocess
from contextlib import nullcontext
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from stream_dq.runs.export import export_state
from stream_dq.runs.outputs import CsvFolder
from stream_dq.web import api
from tests.web import wide
from tests.web.support import serving

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.errors.UnknownNameWarning")
expect.set_options(timeout=20_000)
PHONE = {"width": 380, "height": 740}
TWO_ADAS = {
    "left_source": "crm",
    "left_id": "ada-000",
    "right_source": "crm",
    "right_id": "ada-001",
}


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def site(request, tmp_path_factory):
    """Tests share it, so each undoes its decisions."""
    folder, name, on_redis = tmp_path_factory.mktemp("wide"), uuid4().hex, request.param == "redis"
    url = request.getfixturevalue("redis_url") if on_redis else str(folder / "state.db")
    wide.fill(folder, url, name)
    brokers = request.getfixturevalue("brokers") if on_redis else None
    with (
        serving(url, name) as client,
        wide.workers_at_work(folder / "wide.toml", brokers, url) if brokers else nullcontext(),
    ):
        yield client


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def search(page, site, **query):
    page.goto(f"{site.url}/search?{urlencode({'seconds': 10} | query, doseq=True)}")


def follow(page):
    """The ids on every finished page. Each scan is cut as short as it can be."""
    ids, scans = [], 0
    while True:
        link = page.locator("#progress a")
        if link.count() and "Keep scanning" in link.inner_text():
            scans += 1
        else:
            ids += page.locator(".hits .ref").all_inner_texts()
        if not link.count():
            return ids, scans
        target = link.evaluate("link => link.href")
        page.goto(target.replace("seconds=5", "seconds=0.000001"))


@pytest.mark.parametrize("sort", ["", "-dob"])
def test_a_filter_followed_to_its_end_equals_export(page, site, tmp_path, sort):
    export_state(site.site.resolver._engine, CsvFolder(tmp_path))
    with (tmp_path / "golden.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["dob"][:2] == "18"]
    search(page, site, filter='dob < "1900-01-01"', sort=sort, limit=60, seconds=0.000001)
    ids, scans = follow(page)
    dates = {row["cluster_id"]: row["dob"] for row in rows}
    assert scans and len(dates) == 100 and sorted(ids) == sorted(dates)
    expect(page.locator("#progress")).to_contain_text("61 to 100 of 100 golden records")
    if sort:
        assert [dates[id] for id in ids] == sorted(dates.values(), reverse=True)


def test_filters_and_sorts_mean_what_a_steward_expects(page, site):
    search(page, site, filter='size == "XL"', sort="last", columns="last")
    latin = ["Abbot", "Éluard", "Ørsted", "Zane"]
    assert page.locator(".hits td:last-child").all_inner_texts()[:5] == [*latin, "Жукова"]
    search(page, site, filter="cluster_size > 2", sort="-cluster_size")
    expect(page.locator(".hits td:nth-child(2)")).to_have_text(["300", "3"])
    search(page, site, filter="dob < 1900-01-01")
    expect(page.get_by_role("alert")).to_contain_text("looks like a date")


def test_names_and_ids_are_found_as_they_are_typed(page, site):
    for text, surnames in {
        "0f8fad5b-d9cb-469f-a165-70867728950e": ["Harlan"],
        "Joseph": ["Zane"],
        "王伟": ["王"],
        "王 伟": ["王"],
        "wang wei": ["王", "汪"],
        "김민준": ["김"],
        "ﾔﾏﾀﾞﾀﾛｳ": ["ヤマダ"],
        "maryann": ["Abbot"],
    }.items():
        search(page, site, q=text, columns="last")
        assert sorted(page.locator(".hits td:last-child").all_inner_texts()) == sorted(surnames)


def test_any_two_hits_are_compared(page, site):
    search(page, site, filter='size == "XL"', sort="last")
    for at in (5, 0, 3):
        page.locator(".hits").get_by_role("checkbox").nth(at).check()
    click(page, "Compare ticked")
    expect(page.locator("tbody tr", has_text="Abbot")).to_contain_text("Zane")
    search(page, site, q="eluard")
    page.locator(".hits").get_by_role("checkbox").check()
    click(page, "Compare ticked")
    page.get_by_label("Text or id").fill("王伟")
    click(page, "Search")
    click(page, "Compare", "link")
    expect(page.locator("tbody tr", has_text="Éluard")).to_contain_text("王")


def test_an_effect_is_shown_before_it_is_made(page, site):
    cluster = f"/clusters/{site.cluster_id('crm', 'h1')}"
    before, decisions = site.get(f"/api{cluster}"), site.get("/api/status")["decisions"]
    page.goto(site.url + cluster)
    click(page, "10001")
    expect(page.get_by_role("alert")).to_contain_text("leave the golden street, city blank")
    expect(page.locator("tr", has_text="zip").locator("td")).to_have_text(["12207", "10001"])
    click(page, "Cancel", "link")
    click(page, "Dissolve")
    expect(page.locator("#effect")).to_contain_text("1 cluster would become 3")
    page.go_back()
    click(page, "Why here?", "link")
    click(page, "Keep apart")
    expect(page.locator("#effect")).to_contain_text("1 cluster would become 2")
    assert site.get(f"/api{cluster}") == before
    assert site.get("/api/status")["decisions"] == decisions


@pytest.mark.parametrize("size", [{"width": 1366, "height": 700}, PHONE], ids=["laptop", "phone"])
def test_a_wide_and_long_cluster_keeps_its_bearings(page, site, size):
    page.set_viewport_size(size)
    page.goto(f"{site.url}/clusters/{site.cluster_id('crm', 'ada-000')}")
    choice, row = page.get_by_role("button", name="rare"), page.locator("#record-41")
    assert row.bounding_box()["height"] < 130
    choice.evaluate("each => each.parentNode.scrollIntoView({block: 'center', inline: 'end'})")
    golden = page.locator(f".golden [data-column={wide.EXTRAS[-1]}]")
    for kept in (page.get_by_role("columnheader", name=wide.EXTRAS[-1]), golden, row.locator("th")):
        expect(kept).to_be_in_viewport(ratio=0.9)
    click(page, "rare")
    click(page, "Use this value")
    expect(golden).to_contain_text("rare")
    expect(row.locator("td").last).to_be_in_viewport()
    click(page, "Undo")


def test_no_page_is_wider_than_a_phone(page, site):
    page.set_viewport_size(PHONE)
    ada, bill = site.cluster_id("crm", "ada-000"), site.cluster_id("crm", "h1")
    for path in (
        "/",
        "/docs",
        "/review",
        "/retrain",
        f"/search?q=ada&columns={wide.REMARKS}",
        f"/clusters/{ada}",
        f"/clusters/{bill}",
        f"/merge?left={ada}&right={bill}",
        "/record?source=crm&id=ada-001",
        f"/explain?{urlencode(TWO_ADAS)}",
    ):
        assert page.goto(site.url + path).ok
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        heights = page.locator("tr").evaluate_all("rows => rows.map(row => row.offsetHeight)")
        assert max(heights, default=0) < PHONE["height"] / 2, path


def test_an_explanation_keeps_its_weights_behind_a_fold(page, site):
    page.goto(f"{site.url}/explain?{urlencode(TWO_ADAS)}")
    expect(page.get_by_role("cell", name="Quill").first).to_be_visible()
    expect(page.get_by_text("Weight in bits")).to_be_hidden()
    page.get_by_text("Details: weights and keys").click()
    expect(page.get_by_text("Weight in bits")).to_be_visible()


def test_two_wide_customers_keep_their_names_in_view(page, site):
    page.set_viewport_size(PHONE)
    ada, bill = site.cluster_id("crm", "ada-000"), site.cluster_id("crm", "h1")
    page.goto(f"{site.url}/merge?left={ada}&right={bill}")
    page.locator("tbody tr").last.scroll_into_view_if_needed()
    for name in ("Ada Quill", "Bill Harlan"):
        expect(page.get_by_role("columnheader", name=name)).to_be_in_viewport(ratio=0.9)


def test_a_long_note_leaves_its_undo_in_reach(page, site):
    page.set_viewport_size(PHONE)
    site.decide("keep_apart", "web:n0", "web:n1", note="x" * 2000)
    page.goto(f"{site.url}/decisions")
    expect(page.get_by_role("button", name="Undo").first).to_be_in_viewport(ratio=1)
    click(page, "Undo")


def test_the_picture_of_a_large_cluster_leaves_no_record_unlinked(page, site):
    page.goto(f"{site.url}/clusters/{site.cluster_id('crm', 'ada-000')}?page=3")
    assert page.locator(".links line").count() >= page.locator(".links circle").count() - 1 == 19
    click(page, "crm ada-000", "link")
    expect(page.locator("#record-1")).to_be_in_viewport()


def test_a_list_that_is_cut_says_so(page, site):
    ada = {"first": "Ada", "last": "Quill", "email": "ada@example.com"}
    assert site.ok("POST", "/api/search", ada, limit=299)["more"]
    assert "more" not in site.ok("POST", "/api/search", ada, limit=300)
    page.goto(f"{site.url}/clusters/{site.cluster_id('crm', 'ada-000')}")
    click(page, "Take out")
    for rest in (287, 179):
        click(page, f"and {rest} more", "link")
    expect(page.locator(".refs .ref")).to_have_count(300)


def test_the_overview_adds_up(page, site):
    page.goto(site.url)
    tiles, *bars = page.evaluate(
        "['.tiles :is(b, small)', '[data-count=match]', '[data-count=clerical]'].map("
        "query => [...document.querySelectorAll(query)].map(each => each.textContent))"
    )
    records, _, clusters, duplicates, reviews = (int(re.sub(r"\D", "", e)) for e in tiles[:5])
    assert records - clusters == duplicates >= 290 and reviews
    assert [sum(map(int, each)) for each in bars] == [duplicates, reviews]
    expect(page.locator(".bands .axis")).to_contain_text("How many")


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)  # A writer may delete an example.
def test_every_request_has_an_example_that_works(page, site):
    page.goto(f"{site.url}/docs")
    expect(page.locator(".fields tr", has_text="Family Name")).to_contain_text("last")
    expect(page.locator(".fields thead")).to_contain_text("a-source-that-the-spec-does-not-list")
    scripts = page.locator("pre").all_text_contents()
    assert len(scripts) == len(api.routes)
    for script in scripts:
        strict = f'curl() {{ command curl --noproxy "*" --fail-with-body "$@"; }}\n{script}'
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", strict], capture_output=True)
        if "/api/households/" in script:  # This spec has none.
            assert b"there is no household" in done.stdout
            continue
        assert done.returncode == 0 and done.stdout.startswith(b"{"), (script, done)
    assert site.send("GET", "/api/records/crm/api-example").status == 404
    assert all(each["undone_by"] for each in site.get("/api/decisions")["items"])
