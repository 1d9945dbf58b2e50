"""The overview shows each source's recent rates beside its usual ones."""

import re

import pytest


@pytest.mark.filterwarnings("ignore::stream_dq.errors.UnknownNameWarning")
def test_the_overview_warns_of_a_feed_that_has_gone_bad(client):
    def send(numbers, phone):
        fields = ((n, {"last": f"Name{n}", "phone": phone.format(n)}) for n in numbers)
        client.site.writer.upsert_many(("<b>", str(n), each) for n, each in fields)

    send(range(300), "202 456 {:04}")
    assert "gone bad" not in client.send("GET", "/").text
    send(range(300, 600), "555-12")
    shown = client.send("GET", "/").text
    assert "have gone bad: 100% of its values are invalid, against a usual 0%" in shown
    card = shown.partition('id="data-quality"')[2]
    assert re.search(r"phone.*?&lt;b&gt;.*?invalid.*?100\.0%.*?0\.0%", card, re.S)
    assert client.get("/api/status")["alarms"]


def test_a_records_page_names_its_problems(client):
    client.site.writer.upsert("crm", "bad", {"last": "Lee", "phone": "555-12"})
    shown = " ".join(client.send("GET", "/record?source=crm&id=bad").text.split())
    assert re.search(r"The value of <bdi>phone</bdi> ?is invalid", shown)
    assert client.get("/api/records/crm/bad")["problems"][0]["rule"] == "valid"


@pytest.mark.filterwarnings("ignore::stream_dq.errors.UnknownNameWarning")
def test_the_rates_fit_a_phone(page, client):
    people = ({"last": f"Name{n}", "phone": "555-12"} for n in range(300))
    source = "customers_of_the_old_shop"
    client.site.writer.upsert_many((source, each["last"], each) for each in people)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(client.url)
    assert source in page.inner_text("#data-quality")
    assert page.locator("#data-quality .sheet").evaluate("e => e.scrollWidth <= e.clientWidth")
