"""How long the stewards' pages take to open, with many records stored.

    python -m benchmarks.web [RECORDS] [--state URL] [--name NAME]

A state that exists is measured itself. Otherwise RECORDS of the reference workload are
stored first, in --state or a temporary SQLite file. Each page is fetched from `stream-dq serve`
over loopback, once for each of 100 clusters drawn at random. It exits with 1 if a page that has the
target ever took longer, or if a check took more than twice a search. Then it times a read beside
scans and beside writes to a large cluster, whose records it deletes again, and a second start of
the server.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from threading import Event
from urllib.parse import urlencode

from benchmarks.memory import peak_megabytes
from stream_dq import Resolver
from stream_dq.demo.customers import write_workload
from stream_dq.engine.stewardship.queue import cursor_of
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from stream_dq.store.opening import state_names
from stream_dq.web.pages.rendering import title_of
from tests.services.pipeline import wait_for
from tests.web.support import record_path, serve_command

TARGET_MILLISECONDS = 200
DRAWS = 100
LARGE_CLUSTER = 500
CHECK_ROUNDS, CHECK_RATIO = 3, 2
UNTARGETED = ("filter that must scan", "overview")


def fill(state: str, records: int, folder: Path) -> None:
    write_workload(records, folder, seed=1)
    infer_spec(read_changes([folder / "records.csv"]), folder / "spec.toml")
    with Resolver(folder / "spec.toml", state) as resolver:
        changes = read_changes([folder / "records.csv"])
        resolver.upsert_many((each.source, each.id, each.fields) for each in changes)


def mistype(text: str, chance: random.Random) -> str:
    at = chance.randrange(len(text))
    return text[:at] + chance.choice("aeinrst") + text[at + 1 :]


def draw_pages(resolver: Resolver) -> tuple[dict[str, list[str]], list[str]]:
    """The paths to fetch for each kind of page, and the ids of the clusters that were drawn."""
    chance, engine = random.Random(1), resolver._engine
    highest = engine.store.counters()["cluster_ids"]
    clusters = []
    while len(clusters) < DRAWS:
        clusters += filter(None, [resolver.cluster(f"c{chance.randint(1, highest)}")])
    names = [title_of(engine.spec, each.values) for each in clusters]
    wholes = [" ".join(re.findall(r"\w+", " ".join(c.values.values()))[:12]) for c in clusters]
    cursors = [cursor_of(each) for each in islice(resolver.reviews(), 0, 20 * DRAWS, 20)]

    def paths(path, queries):
        return [f"{path}?{urlencode(query)}" for query in queries]

    masters = [{"source": each.master.source, "id": each.master.id} for each in clusters]
    return {
        "record": paths("/record", masters),
        "cluster": [f"/clusters/{each.cluster_id}" for each in clusters],
        "search: name with a typo": paths("/search", ({"q": mistype(n, chance)} for n in names)),
        "search: one word": paths("/search", ({"q": name.split()[0]} for name in names)),
        "search: 12 words": paths("/search", ({"q": text} for text in wholes)),
        "review queue": paths("/review", ({"item": cursor} for cursor in cursors)),
        "filter that must scan": paths("/search", [{"filter": "cluster_size > 99999"}] * 10),
        "overview": ["/"] * 10,
    }, [each.cluster_id for each in clusters]


def fetch(client, path: str) -> tuple[float, str]:
    start = time.perf_counter()
    answer = client.send("GET", path)
    assert answer.status in (200, 303), (path, answer.status)
    return (time.perf_counter() - start) * 1000, answer.text


def read_beside(client, label: str, paths: list[str], clients: int, work) -> None:
    """Time each path while so many other clients repeat `work`."""
    done = Event()

    def repeat():
        while not done.is_set():
            work()

    with ThreadPoolExecutor(8) as others:
        running = [others.submit(repeat) for _ in range(clients)]
        try:
            times = [time.sleep(0.03) or fetch(client, path)[0] for path in paths]
        finally:
            done.set()
    for each in running:
        each.result()
    print(summary(label, times))


def reads_beside_slow_work(client, resolver: Resolver, drawn: list[str]) -> None:
    paths, numbers = [f"/api/clusters/{each}" for each in drawn[1:]], count(LARGE_CLUSTER)
    model = resolver.cluster(drawn[0]).records[0]

    def copy(n):
        return model.source, f"benchmark-{n}", model.fields

    def write():
        source, id, fields = copy(next(numbers))
        client.ok("PUT", record_path(source, id), fields)

    def scan():
        client.get("/api/golden", filter="cluster_size > 99999", seconds=1)

    read_beside(client, "API read alone", paths, 0, None)
    read_beside(client, "  beside eight scans", paths, 8, scan)
    resolver.upsert_many(map(copy, range(LARGE_CLUSTER)))
    try:
        read_beside(client, "  beside a large cluster", paths, 1, write)
    finally:
        for n in range(next(numbers)):
            resolver.delete(*copy(n)[:2])


def check_beside_search(client, resolver: Resolver, drawn: list[str]) -> bool:
    """Each record is sent to both in turn, so that they meet the same load."""
    records = [resolver.cluster(each).records[0] for each in drawn]
    phones = [name for name, f in resolver._engine.spec.fields.items() if f.type == "phone"]
    times = {"API search": [], "API check": [], "  of a phone alone": []}
    found = 0

    def timed(label, path, record, fields):
        start = time.perf_counter()
        answer = client.ok("POST", path, fields, source=record.source)
        times[label].append((time.perf_counter() - start) * 1000)
        return answer

    for record in records * CHECK_ROUNDS:
        timed("API search", "/api/search", record, record.fields)
        timed("API check", "/api/check", record, record.fields)
        if phone := {name: record.fields[name] for name in phones if record.standardized.get(name)}:
            answer = timed("  of a phone alone", "/api/check", record, phone)
            found += record.cluster_id in [each["cluster_id"] for each in answer["candidates"]]
    for label, own in times.items():
        if len(own) > 1:
            print(summary(label, own))
    ratio = statistics.median(times["API check"]) / statistics.median(times["API search"])
    asked = len(times["  of a phone alone"])
    print(f"A check took {ratio:.2f} times a search. Phones found: {found} of {asked}.")
    return ratio <= CHECK_RATIO


def summary(label: str, times) -> str:
    high = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"{label:26} {statistics.median(times):7.1f} {high:7.1f} {max(times):7.1f}"


def await_index(client, label: str) -> None:
    start = time.monotonic()
    wait_for(lambda: time.sleep(0.1) or is_indexed(client), "the index", 3600)
    print(f"The index was ready {time.monotonic() - start:.1f} s after the {label} start.")


def measure(state: str, name: str | None, index_file: Path) -> bool:
    with Resolver(state=state, name=name) as resolver:
        status, (pages, drawn) = resolver.status(), draw_pages(resolver)
    print(f"{status.records:,} records, {status.clusters:,} clusters, {status.reviews:,} reviews")
    met, options = True, ("--state", state, "--name", status.name, "--index-file", index_file)
    with serve_command(*options) as client:
        await_index(client, "first")
        print(f"{'milliseconds':26} {'median':>7} {'95%':>7} {'most':>7}")
        for kind, paths in pages.items():
            times, texts = zip(*(fetch(client, path) for path in paths), strict=True)
            line = summary(kind, times)
            if kind.startswith("search"):
                pairs = zip(drawn, texts, strict=True)
                found = sum(f'"/clusters/{each}"' in text for each, text in pairs)
                line += f"  on the first page: {found} of {len(drawn)}"
            elif kind.startswith("filter"):
                line += "  " + re.search(r"Looked at [^<]*", texts[-1])[0]
            print(line)
            met &= kind in UNTARGETED or max(times) <= TARGET_MILLISECONDS
        with Resolver(state=state, name=name) as resolver:
            met &= check_beside_search(client, resolver, drawn)
            reads_beside_slow_work(client, resolver, drawn)
        if sys.platform == "linux":
            print(f"The server's peak memory was {peak_megabytes(client):.0f} MB.")
    with serve_command(*options) as client:
        await_index(client, "second")
    print(f"The targets for pages and checks were {'met' if met else 'missed'}.")
    return met


def is_indexed(client) -> bool:
    return client.get("/api/golden", limit=1)["indexed"] == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("records", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--state")
    parser.add_argument("--name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        state = options.state or f"{folder}/state.db"
        if not state_names(state):
            fill(state, options.records, Path(folder))
        sys.exit(not measure(state, options.name, Path(folder) / "index"))


if __name__ == "__main__":
    main()
