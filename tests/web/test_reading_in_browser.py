"""What a steward must be able to read, and to find, in headless Chromium."""

import re
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from stream_dq import Resolver
from tests.web.support import serving

expect.set_options(timeout=20_000)


def test_an_explanation_opens_in_plain_words(page, client):
    for left, right, words in (
        ("crm:1", "web:3", "because they match each other"),
        ("crm:4", "web:5", "they wait for review"),
        ("crm:1", "web:9", "They were not compared"),
    ):
        names = ("left_source", "left_id", "right_source", "right_id")
        query = dict(zip(names, [*left.split(":"), *right.split(":")], strict=True))
        page.goto(f"{client.url}/explain?{urlencode(query)}")
        expect(page.locator("h1")).to_contain_text(words)
        expect(page.locator("h1")).not_to_contain_text(re.compile(r"bits|pass|cutoff|weigh|key"))


@pytest.mark.parametrize("stored", [[], [("crm", "1", {"last": "Quill", "changed": "7"})]])
def test_the_api_page_names_a_required_version_and_its_example_sends_one(
    page, spec, tmp_path, name, stored
):
    state = str(tmp_path / "versioned.db")
    spec.write_text('version_field = "changed"' + spec.read_text())
    with Resolver(spec, state) as resolver:
        assert resolver.upsert_many(stored) == []
    with serving(state, name) as client:
        page.goto(f"{client.url}/docs")
        expect(page.locator("#version td").last).to_have_text("changed required")
        script = page.locator("pre", has_text="-X PUT").first.text_content()
        direct = f'curl() {{ command curl --noproxy "*" "$@"; }}\n{script}'
        printed = subprocess.check_output(["bash", "-c", direct], text=True)
        assert client.cluster_id("crm", "api-example") in printed
