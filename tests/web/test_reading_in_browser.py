"""What a steward must be able to read, and to find, in headless Chromium."""

import json
import re
import subprocess
from itertools import product
from urllib.parse import quote, urlencode

from playwright.sync_api import expect

from stream_dq import Resolver
from tests.web.support import ADA, serving
from tests.web.test_browser import open_cluster

expect.set_options(timeout=20_000)


def test_an_explanation_opens_in_plain_words(page, installation):
    for left, right, words in (
        ("crm:1", "web:3", "because they match each other"),
        ("crm:4", "web:5", "they wait for review"),
        ("crm:1", "web:9", "They were not compared"),
    ):
        names = ("left_source", "left_id", "right_source", "right_id")
        query = dict(zip(names, [*left.split(":"), *right.split(":")], strict=True))
        page.goto(f"{installation.reader.url}/explain?{urlencode(query)}")
        expect(page.locator("h1")).to_contain_text(words)
        expect(page.locator("h1")).not_to_contain_text(re.compile(r"bits|pass|cutoff|weigh|key"))


def check_api_page(page, client):
    page.goto(f"{client.url}/docs")
    expect(page.locator("#version td").last).to_have_text("changed required")
    script = page.locator("pre", has_text="-X PUT").first.text_content()
    direct = f'curl() {{ command curl --noproxy "*" "$@"; }}\n{script}'
    stored = json.loads(subprocess.check_output(["bash", "-c", direct], text=True))
    cluster = client.get(f"/api/clusters/{stored['cluster_id']}")
    assert "api-example" in [record["id"] for record in cluster["records"]]


def test_the_api_page_names_a_required_version_and_its_example_sends_one(page, installation):
    check_api_page(page, installation.reader)


def test_the_api_page_of_an_empty_state_does_so_too(page, spec, tmp_path, name):
    state = str(tmp_path / "versioned.db")
    spec.write_text('version_field = "changed"' + spec.read_text())
    Resolver(spec, state).close()
    with serving(state, name) as client:
        check_api_page(page, client)


def hits(page, client, text):
    """Each hit's cluster and fit, in order."""
    page.goto(f"{client.url}/search?{urlencode({'q': text, 'seconds': 10})}")
    found = (page.locator(f".hits tbody {each}").all_inner_texts() for each in (".ref", ".fit"))
    return list(zip(*found, strict=True))


def test_an_exact_e_mail_or_code_comes_first_and_alone_fits_fully(page, installation):
    client = installation.reader
    emails = ["mgarcia1@example.com", "mgarcia12@example.com", "mgarcia.12@example.com"]
    cities = ["12 AB 7", "7 AB", "AB-7"]
    people = [{"email": email, "city": city} for email, city in zip(emails, cities, strict=True)]
    installation.store([("crm", f"g{n}", person) for n, person in enumerate(people)])
    for text, holder in {emails[1]: "g1", "MGarcia12": "g1", emails[2]: "g2", "ab-7": "g2"}.items():
        first, *others = hits(page, client, text)
        assert first == (client.cluster_id("crm", holder), "100%"), text
        assert others and "100%" not in dict(others).values(), text


def test_an_id_is_found_in_any_case_and_as_the_pages_print_it(page, installation):
    client = installation.reader
    uuid = "1a2b3c4d-5e6f-4a1b-8c2d-3e4f5a6b7c8d"
    copies = [
        ("crm", f"Copy-{n:03}", {"first": "Cy", "email": "cy@example.com"}) for n in range(300)
    ]
    installation.store([("Old shop", "Ab-7x", {"last": "Yarrow"}), ("crm", uuid, ADA), *copies])
    cluster = client.cluster_id("Old shop", "Ab-7x")
    page.goto(f"{client.url}/clusters/{cluster}")
    listed = page.locator(".member .ref").inner_text()
    page.locator(".member .ref").click()
    heading = page.locator("h1 small", has_text="source").inner_text()
    for text in ("aB-7X", "OLD SHOP:ab-7x", listed, heading, cluster.upper(), f"Cluster {cluster}"):
        assert hits(page, client, text)[0] == (cluster, "has this id"), text
    for id in (uuid, "Copy-299"):
        assert hits(page, client, id.upper())[0] == (client.cluster_id("crm", id), "has this id")
    assert "has this id" not in dict(hits(page, client, "web ab-7x")).values()


def test_a_clusters_pages_open_by_any_spelling_that_search_takes(page, installation):
    client = installation.reader
    cluster = client.cluster_id("web", "9")
    for text in (cluster.upper(), f"Cluster {cluster} "):
        page.goto(f"{client.url}/clusters/{quote(text)}")
        expect(page.locator("h1")).to_contain_text(f"{cluster} · 1 record")
        expect(page.get_by_text("was merged into")).to_have_count(0)
        page.goto(f"{client.url}/erase?cluster_id={quote(text)}")
        expect(page.locator("#erased li")).to_contain_text(["web 9"])


def test_a_value_of_any_record_finds_its_cluster(page, installation):
    """Half of the records differ in what is compared, and half only in what is not."""
    client, una = installation.reader, {"first": "Una", "last": "Vale", "email": "una@example.com"}
    towns = ["".join(letters) * 3 for letters in product("bcdfghjklm", "aeiouywz")]
    differing = [una | {"last": town} for town in towns]
    records = [*differing, *(una | {"city": f"{town}ville"} for town in towns)]
    installation.store([("web", f"t{n}", record) for n, record in enumerate(records)])
    cluster = client.cluster_id("web", "t0")
    assert client.get(f"/api/clusters/{cluster}")["size"] == 160
    for text in [*towns, *(f"{town}ville" for town in towns)]:
        (hit,) = client.get("/api/golden", q=text)["items"]
        assert (hit["cluster_id"], hit["fit"]) == (cluster, 1), text
    assert hits(page, client, f"{towns[-1]}ville") == [(cluster, "100% in a record")]


def test_a_golden_list_is_read_in_full_on_a_phone(page, installation):
    emails = [f"ida.wren.number{n:02}@a-long-domain.example.com" for n in range(12)]
    ida = {"first": "Ida", "last": "Wren", "email": "ida@example.com"}
    installation.store([("crm", email, ida | {"other_emails": email}) for email in emails])
    page.set_viewport_size({"width": 380, "height": 740})
    open_cluster(page, installation.reader, "crm", emails[0])
    page.get_by_role("button", name="Show other_emails in full").click()
    for email in emails:
        item = page.locator(".in-full").get_by_text(email)
        item.scroll_into_view_if_needed()
        expect(item).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Escape")
    expect(page.locator(".in-full")).to_be_hidden()


def test_an_invalid_golden_value_is_tagged_until_a_valid_one_comes(page, installation):
    eli = {"first": "Eli", "last": "Thorn", "email": "eli@example.com"}
    for id, phone, tagged in (("eli1", "555-12", ["phone"]), ("eli2", "202-555-0177", [])):
        installation.store([("crm", id, eli | {"phone": phone})])
        open_cluster(page, installation.reader, "crm", id)
        cells = page.locator(".golden td:has(.tag)", has_text="invalid").all()
        assert [cell.get_attribute("data-column") for cell in cells] == tagged
