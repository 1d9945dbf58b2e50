"""The README's and the tutorial's examples run, and the pages' links lead somewhere."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from stream_dq import Resolver
from tests.services.servers import free_port

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("*/README.md")]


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


def test_the_tutorial(tmp_path, name, brokers, redis_url):
    ours = {
        "127.0.0.1:9092": brokers,
        "redis://127.0.0.1:6379/0": redis_url,
        "--name customers": f"--name {name}",
        "--port 8000": f"--port {free_port()}",
    }
    script = page_script("docs/tutorial.md", ours)
    output = run_shell(script, tmp_path)
    assert " 0 differences" in output
    assert output.count('"origins"') == 3
    with Resolver(state=tmp_path / "customers.db") as resolver:
        assert resolver.status().records == 1000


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
    (program,) = blocks("README.md", "python")
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert ran.stdout.startswith(b"c1 {'first_name': 'Ada'"), ran.stderr


def test_the_spec_pages_example_is_a_spec(tmp_path):
    (tmp_path / "dq.toml").write_text(blocks("docs/reference/spec.md", "toml")[0])
    with Resolver(tmp_path / "dq.toml") as resolver:
        cluster = resolver.upsert("shop", "1", {"family": "HARLAN", "updated_at": 1})
    assert cluster.values == {"last_name": "Harlan"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{file}#{anchor}"
