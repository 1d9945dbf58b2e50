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
from tests.kafka.recovering import lose_state, publish
from tests.release import test_pages
from tests.release.test_manual import (
    ROOT,
    blocks,
    page_script,
    run_shell,
    tutorial_addresses,
)
from tests.release.test_stored_specs import RECORDS
from tests.services.pipeline import Pipeline, stream_dq_in
from tests.web.support import serve_command

MANUALS = Path(__file__).with_name("manuals")
RELEASED = MANUALS / "0.2.0"
each_manual = pytest.mark.parametrize("manual", sorted(MANUALS.iterdir()), ids=lambda it: it.name)

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_python(page, **names):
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


@each_manual
def test_its_commands_and_options_exist(manual):
    for page in manual.glob("**/*.md"):
        test_pages.test_commands_have_the_options_that_a_page_gives_them(page)


@each_manual
def test_its_specs_open(manual):
    specs = [load_spec(path) for path in manual.glob("examples/**/*.toml")]
    for page in manual.glob("**/*.md"):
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


@pytest.fixture
def people(folder):
    """The files that the pages leave to the reader, with a spec that the release learned."""
    shutil.copytree(RECORDS / "people", folder, dirs_exist_ok=True)
    (folder / "records.csv").rename("customers.csv")
    for copy in ("dq.toml", "people.toml", "new.toml"):
        shutil.copy("spec.toml", copy)
    truth = Path("truth.csv")
    truth.write_text(truth.read_text().replace("\nrecords,", "\ncustomers,"))
    stream_dq_in(
        folder, "dedupe", "customers.csv", "--spec", "dq.toml", "--state", "s.db", "--out", "out"
    )


def run_page(page, folder, replacements=None):
    return run_shell(page_script(RELEASED / page, replacements or {}), folder)


def test_reports_and_standardizing(folder, people):
    assert "pairwise" in run_page("docs/how-to/evaluate.md", folder).lower()
    run_page("docs/how-to/tuning.md", folder)
    assert "<html" in Path("tune.html").read_text()
    shutil.copy("customers.csv", "people.csv")
    (console,) = blocks(RELEASED / "docs/reference/standardization.md", "console")
    assert "Varnell" in run_shell(console.replace("$ ", ""), folder)
    assert len(Path("clean.csv").read_text().splitlines()) == 301


def test_reviewing_and_erasing(folder, people):
    def questions():
        return {frozenset((each.left, each.right)) for each in resolver.reviews()}

    with Resolver(state="s.db") as resolver:
        asked = questions()
        run_python("docs/how-to/review.md", resolver=resolver, is_one_customer=lambda _: False)
        assert len(resolver.decisions()) == len(asked) > 0
        assert not asked & questions(), "an answer may raise new questions, but settles its own"
    ours = {"crm:1042": "customers:r0", "URL": "s.db"}
    assert "customers:r0" in run_page("docs/how-to/erasure.md", folder, ours)


def test_reference_matching(folder):
    page = RELEASED / "docs/reference/linking.md"
    fields = '[fields]\nname = { type = "name" }\nemail = { type = "email" }\n'
    Path("lookup.toml").write_text(fields + "".join(blocks(page, "toml")))
    for source in ("orders", "ranges"):
        Path(f"{source}.csv").write_text("id,name,email\n1,Ada Quill,ada@quill.example\n")
    run_page(page, folder)
    assert len(Path("result/matches.csv").read_text().splitlines()) == 2


def test_the_http_api(folder):
    ada = {"first_name": "Ada", "last_name": "Quill", "phone": "202-555-0143"}
    with Resolver(RELEASED / "examples/customers.toml", "s.db") as resolver:
        resolver.upsert("crm", "1", ada)
        # The changelog's step: `serve` now makes a token, unless it is told not to.
        with serve_command("--state", "s.db", "--no-token") as client:
            ours = {
                "alias ": "shopt -s expand_aliases\nalias ",
                "curl ": "curl --fail --noproxy 127.0.0.1 ",
                "localhost:8000": f"127.0.0.1:{client.port}",
            }
            run_page("docs/reference/http-api.md", folder, ours)
        assert resolver.cluster_of("web", "9").size == 2 and len(resolver.decisions()) == 1


def test_a_tokens_file(folder, people):
    _, example = blocks(RELEASED / "docs/reference/stewardship.md", "sh")
    write_tokens, _, options = example.partition("stream-dq serve")
    run_shell(write_tokens, folder)
    options = options.replace("redis://localhost", "s.db").replace("0.0.0.0", "127.0.0.1")
    with serve_command(*options.split()) as client:
        assert client.send("GET", "/api/status").status == 401
        for line in Path("tokens").read_text().splitlines():
            client.headers["Authorization"] = f"Bearer {line.rpartition(':')[2]}"
            assert client.get("/api/status")["records"] == 300


def test_debezium_is_set_up_as_it_was():
    """`test_debezium.py` follows today's page, which so stands for the release's."""
    page = "docs/how-to/debezium.md"
    assert set(blocks(RELEASED / page, "sh")) <= set(blocks(page, "sh"))


def test_operating_and_maintaining(folder, people, name, brokers, redis_url, cluster_url):
    def run(example):
        ours = {
            "stream-dq copy": f"stream-dq copy --name {name}",
            "stream-dq rebuild": f"stream-dq rebuild --name {name}",
            "--spec S": "--spec dq.toml",
            "--brokers B": f"--brokers {brokers}",
            "kafka:9092": brokers,
            "localhost:9092": brokers,
            "dq.records": f"{name}.records",
            "--state URL": f"--state {redis_url}",
            "redis://redis:6379/0": redis_url,
            "redis://localhost:6379": redis_url,
            "redis+cluster://localhost:7000": cluster_url,
        }
        for written, instead in ours.items():
            example = example.replace(written, instead)
        # A worker runs until it is stopped, which here is once it reads and has published.
        reading = "until grep -q Reading log; do kill -0 $!; sleep 0.1; done"
        until_then = rf": >log; \g<0> 2>>log &\n{reading}\n{tail}\nkill $!; wait $!"
        return run_shell(re.sub("stream-dq worker.*", until_then, example), folder)

    tail = f"stream-dq tail golden --spec dq.toml --brokers {brokers} --follow --limit 1"
    spec = re.sub(
        r'^name = ".*"', f'name = "{name}"', Path("dq.toml").read_text(), count=1, flags=re.M
    )
    for each in ("dq.toml", "new.toml"):
        Path(each).write_text(spec)
    with Resolver("dq.toml", "customers.db") as resolver:
        resolver.upsert("records", "1", {"first_name": "Ada", "updated_at": "2024-01-01"})
    upgrade, rebuild, copy, recover = blocks(RELEASED / "docs/how-to/maintenance.md", "sh")
    run(copy)
    with Pipeline(folder / "dq.toml", brokers, redis_url) as pipeline:
        pipeline.create_topics()
        pipeline.send([("2", {"first_name": "Otis", "updated_at": "2024-01-01"})])
        for page in ("docs/how-to/operations.md", "docs/reference/investigate.md"):
            run(page_script(RELEASED / page, {}))
        run(rebuild)
        run(upgrade)
        publish(pipeline, [])
        lose_state(pipeline)
    run(recover)
    for state, records in ((cluster_url, 1), (redis_url, 2)):
        with Resolver(state=state, name=name) as resolver:
            assert resolver.status().records == records
