"""Retraining from its page, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from stream_dq import Resolver
from tests.web.support import SPEC, record_path, serving
from tests.web.test_browser import click, open_cluster
from tests.web.wide import workers_if_on_redis

PAIRS, ANSWERED = 40, 30


@pytest.fixture
def spec(tmp_path, name):
    """Equal names fall a bit short of a match, and the prior is free to move."""
    text = SPEC.replace("NAME", name).replace("prior = -10", "expected_records = 514")
    (tmp_path / "spec.toml").write_text(text)
    return tmp_path / "spec.toml"


def test_too_few_answers_are_refused(page, client):
    page.goto(f"{client.url}/retrain")
    click(page, "Try retraining")
    expect(page.get_by_role("alert")).to_contain_text("needs 10 answers", timeout=60_000)


def test_answers_that_the_model_expects_leave_it_as_it_is(page, client, state, name):
    with Resolver(state=state, name=name) as resolver:
        for n in range(10):
            resolver.upsert("crm", f"k{n}", {"first": "Kim", "last": f"Twin{n}"})
            resolver.upsert("web", f"k{n}", {"first": "Bo", "last": f"Stranger{n}"})
            resolver.decide("reject", [("crm", f"k{n}"), ("web", f"k{n}")], who="ann")
    page.goto(f"{client.url}/retrain")
    click(page, "Try retraining")
    expect(page.locator("h1")).to_have_text("The present model stays", timeout=60_000)
    expect(page.get_by_role("button", name="Apply the new model")).to_have_count(0)


@pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)
def test_answers_put_right_the_pairs_that_nobody_saw(request, page, client, state, name, spec):
    with Resolver(state=state, name=name) as resolver:
        resolver.upsert_many(
            (source, f"k{n}", {"first": "Kim", "last": f"Twin{n}"})
            for n in range(PAIRS)
            for source in ("crm", "web")
        )
        for n in range(ANSWERED):
            resolver.decide("merge", [("crm", f"k{n}"), ("web", f"k{n}")], who="ann")

    def is_joined():
        return len({client.cluster_id(source, f"k{PAIRS - 1}") for source in ("crm", "web")}) == 1

    with workers_if_on_redis(request, spec, state), serving(state, name) as other:
        page.goto(f"{client.url}/review")
        click(page, "Retrain", "link")
        click(page, "Try retraining")
        expect(page.locator("#effect")).to_contain_text(" 0 splits would", timeout=120_000)
        expect(page.locator(".quality td").nth(1)).to_have_text(str(ANSWERED))
        expect(page.locator(".regrouping").first).to_be_visible()
        assert not is_joined()
        other.ok("POST", "/api/decisions/7/undo", {"who": "bob"})
        click(page, "Apply the new model")
        expect(page.get_by_role("alert")).to_contain_text("bob undid decision 7")
        expect(page.locator("#causes a")).to_have_attribute("href", "/decisions/7")
        click(page, "Look again", "link")
        expect(page.get_by_role("button", name="Apply the new model")).to_have_count(0)
        click(page, "Try again")
        expect(page.locator(".quality").first).to_contain_text(
            f"of {ANSWERED - 1}", timeout=120_000
        )
        stale = page.context.new_page()
        open_cluster(stale, other, "crm", f"k{PAIRS - 1}")
        click(stale, "Erase", "link")
        second = page.context.new_page()
        second.goto(page.url)
        for each in (page, second):
            click(each, "Apply the new model")
        for each in (page, second):
            expect(each.locator("h1")).to_have_text("The new model is in use", timeout=120_000)
        assert is_joined()
        click(stale, "Erase 1 record")
        expect(stale.get_by_role("alert")).to_contain_text("when the state was rebuilt")
        client.ok("PUT", record_path("crm", "new"), {"first": "Kim", "last": "Twin0"})
    expect(page.get_by_role("link", name="the new numbers")).to_be_visible()
    with serving(state, name) as restarted:
        page.goto(f"{restarted.url}/retrain")
        with page.expect_download() as download:
            page.get_by_role("link", name="its numbers").click()
        download.value.save_as(spec.with_name(file := download.value.suggested_filename))
    spec.write_text(spec.read_text().replace("[match]\n", f'[match]\ntrained = "{file}"\n'))
    with Resolver(spec, state) as resolver:
        assert len(resolver.decisions()) == ANSWERED
