"""What the pages name exists: links, anchors, commands, options, source files and limits."""

import re
import tomllib

import pytest
from typer.main import get_command

from stream_dq.cli.main import app
from stream_dq.engine.stages import limits
from stream_dq.fields import several
from stream_dq.fields.parsing import patterns, text
from stream_dq.files import delimited, header, table
from stream_dq.match import texts
from stream_dq.spec import nesting
from stream_dq.spec.loading import parse_spec
from tests.release.test_manual import ROOT, blocks

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, ROOT / "examples/README.md", ROOT / "topics/README.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_lists_every_page():
    assert set(MANUAL) - {target for target, _ in links(ROOT / "README.md")} == set()


def test_the_pages_that_code_names_exist():
    files = [
        each for folder in ("stream_dq", "benchmarks") for each in ROOT.glob(f"{folder}/**/*.py")
    ]
    named = {name for each in files for name in re.findall(r"docs/\S+?\.md", each.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    folders = [ROOT, ROOT / "stream_dq", ROOT / "stream_dq/engine"]
    for name in re.findall(r"`([\w/]+/\w+\.(?:py|csv|txt))`", prose(page)):
        if name.endswith(".py") or name.startswith("stream_dq/"):
            assert any((folder / name).exists() for folder in folders), name


@each_page
def test_commands_have_the_options_that_a_page_gives_them(page):
    whole = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?:^ *|`|\$ |bin/)stream-dq ([a-z][^`\n#&|]*)", whole, re.M):
        command, words = get_command(app), line.split()
        if line in prose(page) and f"`stream-dq {line}" not in whole:
            continue  # A sentence that starts with the product's name.
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {"--help"}.union(*(each.opts for each in command.params))
        assert {word for word in words if word.startswith("--")} <= known, line


@each_page
def test_toml_examples_are_well_formed(page):
    for example in blocks(page, "toml"):
        if "fields" in tomllib.loads(example):
            parse_spec(example)


@pytest.mark.parametrize(
    "words",
    [
        f"after flattening | {limits.MAX_FIELDS:,} |",
        f"Nesting | {nesting.MAX_DEPTH} levels",
        f"name or path | {limits.MAX_NAME_LENGTH} characters",
        f"One value | {limits.MAX_FIELD_LENGTH:,} characters",
        f"together | {limits.MAX_RECORD_LENGTH:,} characters",
        f"A line of a file | {table.MAX_LINE:,} characters",
        f"| {delimited.MAX_CELLS:,} cells",
        f"Parquet file | {table.MAX_COLUMNS:,} |",
        f"| {header.MAX_TITLE_ROWS} rows of title",
        f"| {text.MAX_LENGTH:,} characters in a value",
        f"| {patterns.MAX_TOKENS} tokens",
        f"| {texts.MAX_TERMS} terms",
        f"| {several.MAX_ITEMS} distinct values",
    ],
)
def test_the_limits_are_those_of_the_code(words):
    assert words in (ROOT / "docs/reference/limits.md").read_text()
