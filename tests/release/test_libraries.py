"""A state notices when a library behind its standard forms has changed, and a rebuild cures it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from stream_dq import Resolver, StateError
from stream_dq.fields.registry import TYPES
from stream_dq.migration.phases import state_warnings
from stream_dq.migration.rebuild import rebuild
from stream_dq.standardize import libraries
from stream_dq.standardize.libraries import LIBRARIES, Stamp

SITES = {"fields": {"site": {"type": "website"}}}
WRITE = """
import json, sys, stream_dq
with stream_dq.Resolver(json.loads(sys.argv[1]), sys.argv[2]) as resolver:
    resolver.upsert("a", "1", {"site": "shop.quillon.co.uk"})
    resolver.upsert("a", "2", {"site": "alder.co.uk"})
"""
WITHOUT_ANSWERS_OF_THEIR_OWN = {"msgspec", "numpy", "rapidfuzz", "xxhash"}
"""They compute what a definition fixes, such as a hash or a number of edits."""


@pytest.fixture
def other_tldextract(tmp_path):
    """A copy of the library under another version number, for a second process to import."""
    folder = tmp_path / "site"
    shutil.copytree(Path(find_spec("tldextract").origin).parent, folder / "tldextract")
    version_file = folder / "tldextract/_version.py"
    version = distribution("tldextract").version
    version_file.write_text(version_file.read_text().replace(version, "5.0.99"))
    (folder / "tldextract-5.0.99.dist-info").mkdir()
    (folder / "tldextract-5.0.99.dist-info/METADATA").write_text(
        "Name: tldextract\nVersion: 5.0.99"
    )
    return folder


def written_with(folder):
    path = os.pathsep.join([str(folder), str(Path(__file__).parents[2])])
    command = [sys.executable, "-c", WRITE, json.dumps(SITES), state := str(folder / "state.db")]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
    return state


def test_another_list_of_suffixes_stops_writes_until_a_rebuild(other_tldextract):
    suffixes = other_tldextract / "tldextract/.tld_set_snapshot"
    suffixes.write_bytes(suffixes.read_bytes().replace(b"\nco.uk\n", b"\n"))
    state = written_with(other_tldextract)
    with Resolver(state=state) as resolver:
        assert resolver.get("a", "1").fields == {"site": "shop.quillon.co.uk"}
        with pytest.raises(StateError, match=r"tldextract 5\.0\.99, where .* `stream-dq rebuild`"):
            resolver.upsert("a", "3", {"site": "quillon.co.uk"})
        assert resolver.cluster_of("a", "1") == resolver.cluster_of("a", "2")
        rebuild(state, None)
        joined = resolver.upsert("a", "3", {"site": "quillon.co.uk"})
    assert [each.id for each in joined.records] == ["1", "3"]


def test_a_release_that_changes_only_its_number_stops_nobody(other_tldextract):
    with Resolver(state=written_with(other_tldextract)) as resolver:
        assert resolver.upsert("a", "3", {"site": "quillon.co.uk"}).size == 2


def pretend_upgrade(monkeypatch, name):
    real = libraries.installed
    monkeypatch.setattr(libraries, "installed", lambda n: Stamp("99") if n == name else real(n))


@pytest.mark.parametrize(
    ("name", "type", "matters"),
    [
        ("phonenumbers", "phone", True),
        ("phonenumbers", "text", False),
        ("anyascii", "text", True),
        (libraries.UNICODE, "text", True),
    ],
)
def test_only_the_libraries_that_a_spec_uses_matter(name, type, matters, tmp_path, monkeypatch):
    with Resolver({"fields": {"v": {"type": type}}}, tmp_path / "state.db") as resolver:
        resolver.upsert("a", "1", {"v": "937-555-0141"})
        pretend_upgrade(monkeypatch, name)
        if matters:
            with pytest.raises(StateError, match="where this program has 99"):
                resolver.delete("a", "1")
            (warning,) = state_warnings(str(tmp_path / "state.db"), "dq", resolver._engine.store)
            assert name in warning
        else:
            assert resolver.delete("a", "1")


def test_a_writer_that_missed_the_upgrade_stops_after_the_rebuild(tmp_path, monkeypatch):
    with Resolver(SITES, state := str(tmp_path / "state.db")) as behind:
        behind.upsert("a", "1", {"site": "quillon.example"})
        with monkeypatch.context() as patch:
            pretend_upgrade(patch, "anyascii")
            rebuild(state, None)
        with pytest.raises(StateError, match="anyascii 99"):
            behind.upsert("a", "2", {"site": "quillon.example"})


def test_the_list_has_every_library_and_every_type_that_asks_it():
    graph = grimp.build_graph("stream_dq", include_external_packages=True, cache_dir=None)
    modules = set()
    for folder in ("spec", "fields", "standardize", "match", "cluster", "survive"):
        modules |= graph.find_descendants(f"stream_dq.{folder}")
    imported = {
        name.partition(".")[0]
        for module in modules
        for name in graph.find_modules_directly_imported_by(module)
    }
    others = imported - sys.stdlib_module_names - {"stream_dq"} - WITHOUT_ANSWERS_OF_THEIR_OWN
    others -= {"faker"}  # Its lists help to recognize columns, and are in no standard form.
    assert others <= LIBRARIES.keys()
    for name, library in LIBRARIES.items():
        assert libraries.installed(name).version, name
        if library.by_type and name in imported:
            for kind in TYPES.values():
                asks = graph.chain_exists(kind.__module__, name)
                assert name in kind.libraries or not asks, (kind, name)
