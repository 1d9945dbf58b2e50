"""The manual's examples run, and print what the pages show."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from stream_dq import Resolver
from tests.services.installing import program
from tests.services.servers import free_port

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def page_script(page, replacements):
    """A page's commands, with our own addresses and names."""
    script = "".join(blocks(page, "sh"))
    for written, ours in replacements.items():
        assert written in script
        script = script.replace(written, ours)
    return script


def run_shell(script, folder):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAM_DQ_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "printed").open("w") as printed:
        shell = subprocess.Popen(
            ["bash", "-eu", "-c", f"{script}\nwait"],
            cwd=folder,
            env=environment,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
    try:
        shell.wait(300)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    output = (folder / "printed").read_text()
    assert shell.returncode == 0 and "error:" not in output, output
    return output


def check_shown(page, output):
    """What the page shows is in the output, in order, but for spacing and each `...`."""
    shown = "".join(blocks(page, "text"))
    assert shown
    rest = "".join(output.split())
    for piece in re.split(r"\n|\.\.\.", shown):
        if wanted := "".join(piece.split()):
            _, found, rest = rest.partition(wanted)
            assert found, f"{page} shows {piece!r}, but the output is:\n{output}"


def follow(page, folder, replacements=None):
    check_shown(page, run_shell(page_script(page, replacements or {}), folder))


def tutorial_addresses(name, brokers, redis_url):
    return {
        "127.0.0.1:9092": brokers,
        "redis://127.0.0.1:6379/0": redis_url,
        "--name customers": f"--name {name}",
        "--port 8000": f"--port {free_port()}",
    }


def test_the_tutorial_and_retraining(tmp_path, name, brokers, redis_url):
    follow("docs/tutorial.md", tmp_path, tutorial_addresses(name, brokers, redis_url))
    assert "Answers kept" in run_shell(page_script("docs/how-to/teach.md", {}), tmp_path)
    output = run_shell(page_script("docs/how-to/retrain.md", {}), tmp_path)
    assert "Nothing was changed" in output and " 0 differences" in output
    with Resolver(state=tmp_path / "customers.db") as resolver:
        assert resolver.status().records == 1000


def test_data_quality(tmp_path):
    follow("docs/how-to/data-quality.md", tmp_path)


def test_from_a_database_to_a_database(tmp_path, postgres_url):
    ours = {"postgresql://localhost/crm": postgres_url, "psql": f"{program('psql')} -X"}
    follow("docs/how-to/databases.md", tmp_path, ours)


def test_three_records(tmp_path):
    follow("docs/concepts/three-records.md", tmp_path)


@pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")
def test_several_systems_and_one_more(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/three-systems", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    follow("docs/how-to/several-systems.md", tmp_path)
    names = {}
    exec("\n".join(blocks("docs/how-to/several-systems.md", "python")), names)
    assert names["result"].golden.to_csv(index=False) == Path("result/golden.csv").read_text()
    assert list(names["billing"]["cluster_id"]) == ["c1", "c3", "c4", "c6"]
    follow("docs/how-to/add-a-source.md", tmp_path)


def test_households_relations_and_parent_firms(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    follow("docs/how-to/households.md", tmp_path)
    follow("docs/how-to/relations.md", tmp_path)
    monkeypatch.chdir(tmp_path / "examples/relations")
    exec("".join(blocks("docs/how-to/relations.md", "python")), {})
    output = run_shell(page_script("docs/how-to/parent-firms.md", {}), tmp_path)
    assert re.findall(r"^clusters +(\d+)", output, re.M) == ["5", "3"]


def test_the_readme(tmp_path, name, brokers, redis_url):
    setup, on_files, on_kafka = blocks("README.md", "sh")
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    assert {"demo", "test"} <= set(re.findall(r"^make (\w+)", setup, re.M)) <= set(targets)
    (tmp_path / "customers.csv").write_bytes(
        (ROOT / "examples/households/customers.csv").read_bytes()
    )
    on_kafka = on_kafka.replace("127.0.0.1:9092", brokers)
    on_kafka = on_kafka.replace("redis://127.0.0.1:6379/0", redis_url)
    on_files = on_files.replace("--out result", f"--out result --name {name}")
    output = run_shell(f"{on_files}{on_kafka}kill $(jobs -p)", tmp_path)
    assert '"origins"' in output
    on_frames, by_record = (
        subprocess.run([sys.executable, "-c", each], cwd=tmp_path, capture_output=True)
        for each in blocks("README.md", "python")
    )
    assert b"cluster_id" in on_frames.stdout, on_frames.stderr
    assert by_record.stdout.startswith(b"c1 {'first_name': 'Ada'"), by_record.stderr
    assert not by_record.stderr


def test_the_spec_pages_example_is_a_spec(tmp_path):
    (tmp_path / "dq.toml").write_text(blocks("docs/reference/spec.md", "toml")[0])
    with Resolver(tmp_path / "dq.toml") as resolver:
        cluster = resolver.upsert("shop", "1", {"family": "HARLAN", "updated_at": 1})
    assert cluster.values == {"last_name": "Harlan"}
