"""A large state on a Redis Cluster of three primaries: what it costs, and where the next limit is.

    python -m benchmarks.cluster [--records N] [--steps STEP ...] [--folder DIR] [--spec SPEC]

`store` fills the state with all but the last records, as a backfill would: with no events and no
append-only file. `stream` adds the last ones as workers would, with offsets and events, and with
every commit synced to disk. `verify` and `rebuild` are those commands. It starts its own servers,
and needs Linux. DIR keeps the figures and a copy of the state, and a later run with the same DIR
starts from that copy and does only the steps that are missing.
"""

import argparse
import json
import math
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.kafka_throughput import REDIS_SETTINGS, cpu_seconds
from benchmarks.measuring import rounded
from stream_dq import Resolver
from stream_dq.demo.customers import write_workload
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.files.changes import read_changes
from stream_dq.garbage import collect_seldom
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Origin
from stream_dq.runs.feeding import in_batches
from stream_dq.spec.loading import load_spec
from stream_dq.store.opening import open_store
from tests.services.pipeline import STREAM_DQ
from tests.services.redis_groups import RedisCluster, until

STEPS = ("store", "stream", "verify", "rebuild")
WRITERS = 2
BATCH_SIZE = 2_000
"""A worker's default."""
MOST_STREAMED = 200_000
MOST_TURN_US, MOST_PEAK_MB = 15, 1000
PRIMARY_GB = 25
"""What the projections put on one primary. A machine needs twice that, to rewrite its file."""


class Turns:
    """Times all that a writer does while no other can commit.

    That is from asking for the lease that it gets until it has given it up. A commit that is made
    without the lease counts until it is in the log, since another's in that time would fail it.
    """

    def __init__(self, store):
        self.seconds, self.cpu_seconds, self._since = 0, 0, None
        hold_lease, commit, append = store.hold_lease, store.commit, store._append
        self._has_lease = False

        def timed_lease(name, holder, seconds):
            self._begin()
            self._has_lease = (taken := hold_lease(name, holder, seconds)) and bool(seconds)
            if not seconds:
                self._end()
            elif not taken:
                self._since = None
            return taken

        def timed_commit(*arguments):
            self._begin()
            try:
                return commit(*arguments)
            finally:
                self._end()

        def timed_append(*arguments, **guard):
            made = append(*arguments, **guard)
            self._end()
            return made

        store.hold_lease, store.commit, store._append = timed_lease, timed_commit, timed_append

    def _begin(self):
        self._since = self._since or (time.perf_counter(), time.thread_time())

    def _end(self):
        if self._since and not self._has_lease:
            self.seconds += time.perf_counter() - self._since[0]
            self.cpu_seconds += time.thread_time() - self._since[1]
            self._since = None


def write(spec, url, file, partition):
    """One writer. With a `partition`, the file stands for that partition of an input topic."""
    collect_seldom()  # As the command does.
    with Engine.open(load_spec(spec), url) as engine:
        turns, began, end = Turns(engine.store), time.process_time(), 0
        for batch in in_batches(read_changes([file]), BATCH_SIZE):
            start, end = end, end + len(batch)
            if partition is None:
                engine.apply(batch)
            else:
                origins = (Origin("input", at, partition) for at in range(start, end))
                messages = [replace(each, origin=next(origins)) for each in batch]
                engine.apply(messages, {("input", partition): (start, end)})
        return Counter(
            records=end,
            retried=engine.retried,
            writers=time.process_time() - began,
            turn=turns.seconds,
            turn_cpu=turns.cpu_seconds,
        )


def make_files(folder, count, spec):
    """A file for each writer in each step, and a spec unless one is given."""
    write_workload(count, folder, seed=1)
    if not spec:
        infer_spec(read_changes([folder / "records.csv"]), folder / "spec.toml")
    streamed = min(count // 2, MOST_STREAMED)
    with (folder / "records.csv").open() as rows, ExitStack() as stack:
        header = next(rows)
        for step, size in (("store", count - streamed), ("stream", streamed)):
            files = [stack.enter_context(each.open("w")) for each in files_of(folder, step)]
            for file in files:
                file.write(header)
            for file, row in zip(cycle(files), islice(rows, size)):
                file.write(row)


def files_of(folder, step):
    files = [folder / f"{step}-{number}" / "records.csv" for number in range(WRITERS)]
    for file in files:
        file.parent.mkdir(exist_ok=True)
    return files


def processes():
    return ProcessPoolExecutor(WRITERS, multiprocessing.get_context("spawn"))


def run_writers(cluster, spec, files, streaming):
    """Meanwhile this process empties the outbox, as the relay would."""
    name = load_spec(spec).name
    before, started = [cpu_seconds(node.process) for node in cluster.nodes], time.monotonic()
    with processes() as pool, closing(open_store(url_of(cluster), name)) as store:
        writers = [
            pool.submit(write, spec, url_of(cluster), file, number if streaming else None)
            for number, file in enumerate(files)
        ]
        while wait(writers, timeout=1).not_done or store.outbox_length():
            while entries := store.read_outbox(0, 1):
                store.trim_outbox(entries[0][0])
        used = sum((writer.result() for writer in writers), Counter())
        seconds, count, stored = time.monotonic() - started, used["records"], store.count("records")
    log = cluster.primary_of(f"{{{name}}}")
    nodes = [
        {
            "holds_the_log": node is log,
            "bytes": int(node.info()["used_memory"]) / stored,
            "cpu_us": (cpu_seconds(node.process) - cpu) / count * 1e6,
        }
        for node, cpu in zip(cluster.nodes, before, strict=True)
    ]
    return {
        "records": count,
        "stored": stored,
        "per_second": count / seconds,
        "retried": used["retried"] / count,
        **{f"{each}_us": used[each] / count * 1e6 for each in ("writers", "turn", "turn_cpu")},
        "nodes": nodes,
    }


def url_of(cluster):
    """Only the step `stream` runs with the append-only file."""
    return f"{cluster.url}?durable=no"


def stream(cluster, spec, files):
    # A worker would first publish all that is stored.
    with closing(open_store(url_of(cluster), load_spec(spec).name)) as store:
        write_alone(store, lambda tx: tx.meta.write(PUBLISHING, b"yes"))
    for node in cluster.nodes:
        node.call("CONFIG", "SET", "appendonly", "yes")
        until(lambda n=node: n.info()["aof_rewrite_in_progress"] == "0", "its file", 3600)
    figures = run_writers(cluster, spec, files, streaming=True)
    for node in cluster.nodes:
        node.call("CONFIG", "SET", "appendonly", "no")
    return figures


def run_command(cluster, command):
    started = time.monotonic()
    process = subprocess.Popen([*STREAM_DQ, command, "--state", url_of(cluster)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} ended with {os.waitstatus_to_exitcode(status)}.")
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    return {"seconds": time.monotonic() - started, "cpu_seconds": cpu, "peak_mb": peak}


def rebuild(cluster, file):
    """Meanwhile a writer deletes and stores a record each second, and feels the pause."""
    longest = 0
    with Resolver(state=url_of(cluster)) as resolver, ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_command, cluster, "rebuild")
        for change in cycle(list(islice(read_changes([file]), 1_000))):
            started = time.monotonic()
            resolver.delete(change.source, change.id)
            resolver.upsert(change.source, change.id, change.fields)
            longest = max(longest, time.monotonic() - started)
            if wait([running], timeout=1).done:
                break
    return running.result() | {"longest_write": longest}


def save(cluster, folder):
    for number, node in enumerate(cluster.nodes):
        node.call("BGSAVE")
        until(lambda n=node: n.info()["rdb_bgsave_in_progress"] == "0", "its copy", 3600)
        shutil.move(node.folder / "dump.rdb", folder / f"{number}.rdb")


def restore(cluster, folder):
    for number, node in enumerate(cluster.nodes):
        node.kill()
        (node.folder / "dump.rdb").symlink_to(folder / f"{number}.rdb")
        node.start(timeout=3600)
    cluster.wait_until_whole()


def verdict(figure, most):
    return f"{figure:,.1f} (at most {most:,}: {'met' if figure <= most else '**missed**'})"


def report(figures):
    if run := figures.get("stream"):
        yield f"\nMeasured on the last {run['records']:,} of {run['stored']:,} records:\n"
        yield "| Primary | Bytes a record | CPU a record, µs |\n|---|--:|--:|"
        for number, node in enumerate(run["nodes"], 1):
            name = f"{number}{', with the log' * node['holds_the_log']}"
            yield f"| {name} | {node['bytes']:,.0f} | {node['cpu_us']:.1f} |"
        yield f"\nThe writers' CPU a record, µs: {run['writers_us']:.0f}"
        yield f"Time in turn a record, by the clock, µs: {verdict(run['turn_us'], MOST_TURN_US)}"
        yield f"Records that were decided again after a collision: {run['retried']:.1%}"
        yield from projections(run)
    for command in ("verify", "rebuild"):
        if run := figures.get(command):
            peak = verdict(run["peak_mb"], MOST_PEAK_MB)
            yield f"\n`{command}` took {run['seconds']:,.0f} s. Its peak memory, MB: {peak}"
            if "longest_write" in run:
                yield f"Meanwhile a writer waited {run['longest_write']:.1f} s at most."


def projections(run):
    size = sum(node["bytes"] for node in run["nodes"])
    (with_log,) = [node["cpu_us"] for node in run["nodes"] if node["holds_the_log"]]
    rows = sum(node["cpu_us"] for node in run["nodes"] if not node["holds_the_log"]) / 2
    yield "\nPROJECTED, not measured, if a record costs the same in a larger state:\n"
    yield (
        f"| Records | Memory, GB | Primaries of {PRIMARY_GB} GB | Most records a second | Bound by "
        "| Workers for that | Hours to load |\n|--:|--:|--:|--:|---|--:|--:|"
    )
    for count in (10**8, 10**9):
        primaries = max(3, math.ceil(size * count / 1e9 / PRIMARY_GB))
        limits = {
            "commits in turn": run["turn_us"],
            "the log's primary": max(with_log - rows, 0) + 3 * rows / primaries,
        }
        bound, us = max(limits.items(), key=lambda limit: limit[1])
        yield (
            f"| {count:,} | {size * count / 1e9:,.0f} | {primaries} | {rounded(1e6 / us)} "
            f"| {bound} | {run['writers_us'] / us:.0f} | {count * us / 3.6e9:.1f} |"
        )
    yield "\nThe one relay, which this leaves out, may be the lower limit."
    yield "See docs/reference/performance.md."


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--spec", type=Path, help="by default, the one that `init` infers")
    arguments = parser.parse_args()
    if arguments.records < 3_000:
        parser.error("--records must be 3000 or more.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisCluster({**REDIS_SETTINGS, "appendonly": "no"}, timeout=600) as cluster,
    ):
        folder = (arguments.folder or Path(scratch)).resolve()
        kept, spec = folder / "figures.json", arguments.spec or folder / "spec.toml"
        figures = json.loads(kept.read_text()) if kept.exists() else {"records": arguments.records}
        if figures["records"] != arguments.records:
            parser.error(f"{folder} holds a run with --records {figures['records']}.")
        if not kept.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with processes() as pool:  # Its memory is given back before the state needs it.
                pool.submit(make_files, folder, arguments.records, arguments.spec).result()
            kept.write_text(json.dumps(figures))
        if "store" in figures:
            restore(cluster, folder)
        steps = {
            "store": lambda: run_writers(cluster, spec, files_of(folder, "store"), streaming=False),
            "stream": lambda: stream(cluster, spec, files_of(folder, "stream")),
            "verify": lambda: run_command(cluster, "verify"),
            "rebuild": lambda: rebuild(cluster, files_of(folder, "store")[0]),
        }
        for step in STEPS:
            if step in ("store", *arguments.steps) and step not in figures:
                print(f"Measuring {step}", file=sys.stderr, flush=True)
                figures[step] = steps[step]()
                if arguments.folder and step in ("store", "stream"):
                    save(cluster, folder)
                kept.write_text(json.dumps(figures, indent=2))
    print(json.dumps(figures, indent=2), *report(figures), sep="\n")


if __name__ == "__main__":
    main()
