"""A server that starts again searches with the index that the last one saved."""

import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from stream_dq import Resolver
from stream_dq.errors import InputError
from stream_dq.web.search import indexer
from stream_dq.web.search.saving import IndexFile
from stream_dq.web.site import Site
from tests.services.pipeline import wait_for
from tests.web.support import serving


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(indexer, "FEWEST_SAVED", 1)
    monkeypatch.setattr(indexer, "PAGE", 1)


def started(resolver, path):
    """An indexer after one step, in which it can read only one cluster of the five."""
    engine = resolver._engine
    each = indexer.Indexer(engine.plan, engine.store, IndexFile(path, engine.writer.identity))
    each.step()
    return each


def finished(each):
    wait_for(lambda: [each.step()] and each._cursor is None, "the scan")
    return each


def held(each, *words):
    return [word for word in words if each.index.similarities({word: 1})]


@pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)
def test_a_second_start_is_complete_at_once_with_the_writes_between(state, name, tmp_path):
    with Resolver(state=state, name=name) as resolver:
        with closing(started(resolver, tmp_path / "index")) as first:
            assert first.progress < 1
            finished(first)
        resolver.upsert("shop", "1", {"last": "Wexford"})
        resolver.delete("web", "9")
        second = started(resolver, tmp_path / "index")
    assert second.progress == 1 and second.sources == {"crm", "web", "shop"}
    assert held(second, "quill", "dover", "wexford", "harlan") == ["quill", "dover", "wexford"]
    assert b"harlan" not in (tmp_path / "index").read_bytes()
    assert (tmp_path / "index").stat().st_mode & 0o077 == 0


def test_an_index_that_the_log_has_left_behind_serves_until_it_is_mended(
    state, tmp_path, monkeypatch
):
    monkeypatch.setattr("stream_dq.store.sqlite.LOGGED_KEYS", 1)
    with Resolver(state=state) as resolver:
        finished(started(resolver, tmp_path / "index"))
        resolver.delete("web", "9")
        for id in "abc":
            resolver.upsert("web", id, {"last": "Wexford"})
        second = started(resolver, tmp_path / "index")
        assert second.progress < 1 and held(second, "quill", "dover") == ["quill", "dover"]
        assert held(finished(second), "wexford", "harlan") == ["wexford"]


def test_a_backup_that_reaches_the_same_position_is_noticed(state, tmp_path):
    backup = shutil.copy(state, tmp_path / "backup.db")
    for url, surname in ((state, "Wexford"), (backup, "Ingleby")):
        with Resolver(state=str(url)) as resolver:
            resolver.upsert("web", "10", {"last": surname})
            each = finished(started(resolver, tmp_path / "index"))
        assert held(each, "wexford", "ingleby") == [surname.lower()]


def test_a_damaged_index_and_another_states_are_built_again(state, spec, tmp_path):
    path = tmp_path / "index"
    with Resolver(state=state) as resolver:
        finished(started(resolver, path))
        whole = path.read_bytes()
        for length in (0, 30, len(whole) // 2, len(whole) - 1):
            path.write_bytes(whole[:length])
            assert started(resolver, path).progress < 1
    path.write_bytes(whole)
    with Resolver(spec) as other:
        assert held(started(other, path), "quill") == []


def test_another_releases_index_is_removed_at_the_start(state, tmp_path, monkeypatch):
    with Resolver(state=state) as resolver:
        with monkeypatch.context() as patch:
            patch.setattr("stream_dq.web.search.saving.version", lambda _: "0.1.9")
            finished(started(resolver, tmp_path / "index"))
        assert b"harlan" in (tmp_path / "index").read_bytes()
        assert started(resolver, tmp_path / "index").progress < 1
    assert not (tmp_path / "index").exists()


def test_a_file_that_is_no_index_is_never_overwritten(state, spec, tmp_path):
    with Resolver(state=state) as resolver:
        for path in (spec, tmp_path, tmp_path / "missing" / "index"):
            with pytest.raises(InputError, match="index"):
                started(resolver, path)


def test_another_process_finds_the_words_that_a_server_saved(state, name, tmp_path):
    with serving(state, name):
        pass
    (saved,) = tmp_path.glob("state.db-*.index")
    script = (
        "import sys, pathlib, stream_dq, tests.web.test_saved_index as t; t.indexer.PAGE = 1;"
        "each = t.started(stream_dq.Resolver(state=sys.argv[1]), pathlib.Path(sys.argv[2]));"
        "print(each.progress, *t.held(each, 'quill', 'dover'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, state, saved], text=True)
    assert printed.split() == ["1.0", "quill", "dover"]


@pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)
def test_an_erasure_removes_the_saved_index_whether_or_not_a_server_runs(state, name, tmp_path):
    named = tmp_path / "named.index" if state.startswith("redis") else None

    def saved():
        return b"".join(each.read_bytes() for each in tmp_path.glob("*.index"))

    with Resolver(state=state, name=name) as resolver:
        with closing(Site(state, name, None, named)):
            wait_for(lambda: b"harlan" in saved(), "the saved index")
            resolver.forget("web", "9")
        assert b"harlan" not in saved()
        with closing(Site(state, name, None, named)):
            wait_for(lambda: b"dover" in saved(), "the saved index")
        assert b"harlan" not in saved()
        resolver.forget("crm", "6", dry_run=True)
        assert b"dover" in saved()
        (file,) = tmp_path.glob("*.index")
        unfinished = shutil.copy(file, f"{file}k3_x9a0q")
        resolver.forget("crm", "6")
        assert saved() == b"" and not Path(unfinished).exists()
