"""A program that follows a released manual still works.

`manuals/` holds the examples of each release's manual, without the prose, and the files that they
read. They are never edited. Where the changelog names a break that one of them meets, its test
takes the changelog's upgrade step first. Messages for people may change, and are not compared.
"""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from stream_dq import Resolver
from stream_dq.demo.customers import write_workload
from stream_dq.engine.plan import Plan
from stream_dq.spec.loading import load_spec, parse_spec
from tests.release import test_pages
from tests.release.test_manual import (
    ROOT,
    blocks,
    page_script,
    run_shell,
    tutorial_addresses,
)

RELEASED = Path(__file__).with_name("manuals") / "0.2.0"
PAGES = sorted(RELEASED.glob("**/*.md"))

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_python(page):
    names = {}
    exec("\n".join(blocks(RELEASED / page, "python")), names)
    return names


def unless_current(*names):
    """Slow examples are not run twice: other tests run those that today's manual still has."""

    def examples(root, name):
        if name.endswith(".md"):
            return [blocks(root / name, language) for language in ("sh", "python")]
        return {path.name: path.read_bytes() for path in (root / name).glob("*.*")}

    is_current = all(
        (ROOT / name).exists() and examples(RELEASED, name) == examples(ROOT, name)
        for name in names
    )
    return pytest.mark.skipif(is_current, reason="today's manual has the same examples")


def test_its_commands_and_options_exist():
    for page in PAGES:
        test_pages.test_commands_have_the_options_that_a_page_gives_them(page)


def test_its_specs_open():
    specs = [load_spec(path) for path in RELEASED.glob("examples/**/*.toml")]
    for page in PAGES:
        for example in blocks(page, "toml"):
            if "fields" in tomllib.loads(example):
                specs.append(parse_spec(example))
    # The others are excerpts, or name files that the pages only describe.
    whole = [spec for spec in specs if not spec.file_names()]
    assert len([Plan(spec) for spec in whole]) > 10


@unless_current("docs/tutorial.md", "docs/how-to/retrain.md")
def test_the_tutorial_and_retraining(folder, name, brokers, redis_url):
    tutorial, retraining = RELEASED / "docs/tutorial.md", RELEASED / "docs/how-to/retrain.md"
    output = run_shell(page_script(tutorial, tutorial_addresses(name, brokers, redis_url)), folder)
    assert '"origins"' in output
    run_shell(page_script(retraining, {}), folder)
    with Resolver(state="customers.db") as resolver:
        assert resolver.status().records == 1000


def test_three_records_give_the_same_events(folder):
    """Weights follow the built-in levels, and a hash orders the records of one step."""
    page = RELEASED / "docs/concepts/three-records.md"
    events = run_shell(page_script(page, {}), folder).splitlines()
    places = []
    for shown in "".join(blocks(page, "text")).splitlines():
        pieces = re.split(r'\.\.\.|(?<="weight":)[\d.]+', shown)
        pattern = re.compile(".*".join(map(re.escape, pieces)))
        [event] = filter(pattern.fullmatch, events)
        places.append(events.index(event))
    topics = {place: json.loads(events[place])["topic"] for place in places}
    assert [topics[place] for place in sorted(places)] == list(topics.values())


@unless_current(
    "docs/how-to/several-systems.md", "docs/how-to/add-a-source.md", "examples/three-systems"
)
def test_several_systems_and_one_more(folder):
    shutil.copytree(RELEASED / "examples/three-systems", folder, dirs_exist_ok=True)
    run_shell(page_script(RELEASED / "docs/how-to/several-systems.md", {}), folder)
    names = run_python("docs/how-to/several-systems.md")
    assert list(names["billing"]["cluster_id"]) == ["c1", "c3", "c4", "c6"]
    run_shell(page_script(RELEASED / "docs/how-to/add-a-source.md", {}), folder)


@unless_current("docs/how-to/households.md", "examples/households", "examples/parent-firms")
def test_households_and_parent_firms(folder):
    shutil.copytree(RELEASED / "examples", folder / "examples")
    households, _, parents = blocks(RELEASED / "docs/how-to/households.md", "sh")
    assert re.findall(r"^clusters +(\d+)", run_shell(households, folder), re.M) == ["8", "5"]
    assert re.findall(r"^clusters +(\d+)", run_shell(parents, folder), re.M) == ["5", "3"]


def test_the_readme_on_files(folder):
    """Its commands for Kafka are the tutorial's."""
    shutil.copy(RELEASED / "examples/households/customers.csv", folder)
    run_shell(blocks(RELEASED / "README.md", "sh")[1], folder)
    names = run_python("README.md")
    assert "cluster_id" in names["result"].golden
    assert names["cluster"].values["first_name"] == "Ada"


def test_the_resolver(folder):
    assert run_python("docs/reference/python-api.md")["cluster"].size == 2


@unless_current("docs/how-to/notebooks.md")
def test_notebooks(folder):
    (demo := folder / "stream-dq-demo").mkdir()
    write_workload(400, demo, seed=1)
    names = run_python("docs/how-to/notebooks.md")
    assert names["score"].pairwise.f1 > 0.9 and len(names["linked"].matches) > 10
