"""The pages of a state that looks records up in a register or a watch list."""

import pytest
from playwright.sync_api import expect

from stream_dq.spec.loading import parse_spec
from stream_dq.web.pages.rendering import title_of
from tests.web.support import SPEC
from tests.web.test_browser import click, open_cluster


@pytest.fixture
def spec(tmp_path, name, mode):
    reference = f'[reference]\nsource = "web"\nmode = "{mode}"\n'
    (tmp_path / "spec.toml").write_text(SPEC.replace("NAME", name) + reference)
    return tmp_path / "spec.toml"


@pytest.mark.parametrize("mode", ["screen"])
def test_a_hit_is_on_the_pages_of_both_its_records_until_it_is_cleared(page, client):
    for source, id in (("crm", "4"), ("web", "5")):
        open_cluster(page, client, source, id)
        expect(page.get_by_role("heading", name="Hits that wait")).to_be_visible()
        expect(page.locator("#reviews")).to_contain_text("crm 4 and web 5")
    click(page, "Compare", "link")
    click(page, "Keep apart")
    click(page, "Keep apart")
    open_cluster(page, client, "crm", "4")
    expect(page.locator("#reviews")).to_have_count(0)


@pytest.mark.parametrize("mode", ["best"])
def test_a_record_shows_its_match_and_the_match_how_many_found_it(page, client):
    open_cluster(page, client, "crm", "1")
    expect(page.locator("#matches")).to_contain_text("crm 1 and web 3, over 99% likely")
    open_cluster(page, client, "web", "3")
    expect(page.locator("#matches")).to_have_text("It is the match of 2 records.")


def test_a_title_is_one_name_without_its_aliases():
    spec = parse_spec("""
        [fields]
        name = { type = "name" }
        aliases = { type = "name", several = true, separator = ";" }
        first = { type = "given_name" }
        middle = { type = "given_name" }
    """)
    aliases = {"aliases": "El Tigre; Ramiro Quiroga"}
    assert title_of(spec, {"name": "Esteban Belmonte", **aliases}) == "Esteban Belmonte"
    assert title_of(spec, aliases) == "El Tigre"
    assert title_of(spec, {"first": "Mary", "middle": "Ann"}) == "Mary Ann"
