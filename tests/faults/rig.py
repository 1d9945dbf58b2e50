"""Workers under load, the means to wait on them, and the verdict on what they published."""

import csv
import json
import random
import signal
import time
from contextlib import closing, suppress
from itertools import count

from stream_dq import Resolver
from stream_dq.errors import UnavailableError
from stream_dq.store.opening import open_store
from tests.faults.checker import OUTPUTS, Checker, Input, read_topics
from tests.faults.load import COLUMNS, FIELDS, Load
from tests.faults.traps import Command, Traps

PARTITIONS = 4
PATIENCE = 150
"""Seconds without the awaited progress, after which the run has failed."""
CRASHED = "workers that ended unasked"


class Rig:
    """Use it in a `with` block. Each worker's log is a file in `folder`."""

    def __init__(self, folder, name, brokers, state, seed, breakage=None):
        self.folder, self.name, self.brokers, self.state = folder, name, brokers, state
        self.draw, self.traps = random.Random(seed), Traps(folder / "traps")
        self.workers, self.crashes = [], []
        self.spec = folder / "spec.toml"
        self.spec.write_text(f'name = "{name}"\n{FIELDS}')
        self.topic_options = ["--spec", self.spec, "--brokers", brokers]
        self._breakage, self._numbers, self._next_burst = breakage, count(1), 0
        sizes = ["--partitions", PARTITIONS, "--replication", len(brokers.split(","))]
        self.run("topics", "create", *self.topic_options, *sizes)
        self.steward = Resolver(self.spec, state)
        self.load = Load(seed, brokers, f"{name}.records", self.steward)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self.steward.close()

    def reopen(self):
        """After a recovery, which ends the steward's hold on the state."""
        self.steward.close()
        self.steward = self.load.steward = Resolver(self.spec, self.state)

    def start(self, *arguments, traps=None, breakage=None):
        log = self.folder / f"{next(self._numbers)}-{arguments[0]}.log"
        return Command(arguments, log, traps or self.traps, breakage)

    def run(self, *arguments):
        command = self.start(*arguments)
        assert command.wait() == 0, command.log
        return command.log

    def add_worker(self):
        options = [*self.topic_options, "--state", self.state, "--session-timeout", 1]
        self.workers.append(self.start("worker", *options, breakage=self._breakage))

    def replace(self, worker):
        self.workers.remove(worker)
        worker.kill()
        self.add_worker()

    def stop_workers(self):
        leaving, self.workers = self.workers, []
        for worker in leaving:
            worker.signal(signal.SIGTERM)
        for worker in leaving:
            self.expect_clean_exit(worker)

    def expect_clean_exit(self, worker):
        if worker.wait() != 0:
            self.crashes.append(worker.log)
            worker.kill()

    def relay(self):
        """The worker that last took the relay over."""

        def taken_at(worker):
            lines = [line for line in worker.log.splitlines() if "runs the relay" in line]
            return int(lines[-1].rpartition(" ")[2]) if lines else -1

        return max(self.workers, key=taken_at)

    def wait(self, condition, what, *, loaded=True, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited {patience} s for {what}"
            for worker in [each for each in self.workers if (each.process.exitcode or 0) > 0]:
                self.crashes.append(worker.log)
                self.replace(worker)
            if loaded and time.monotonic() > self._next_burst:
                self.load.burst()
                self._next_burst = time.monotonic() + 0.2
            time.sleep(0.03)
        return result

    def work(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end, "time to pass")

    def catch_up(self, *, loaded=True):
        """Until all that was sent so far is applied."""
        self.load.flush()
        ends = dict(self.load.ends)

        def applied(status):
            return all(status.offsets.get(each, 0) >= end for each, end in ends.items())

        self.wait(lambda: self._status_is(applied), "the workers", loaded=loaded)

    def heal(self):
        """Until every worker is in the group, and input reaches subscribers again."""
        self.wait(lambda: all("Reading " in each.log for each in self.workers), "the group")
        self.load.burst()
        self.catch_up()
        self.drain()
        for worker in [each for each in self.workers if not each.process.is_alive()]:
            self.crashes.append(worker.log)
            self.replace(worker)

    def settle(self):
        self.catch_up(loaded=False)
        self.drain()
        self.stop_workers()

    def hear(self, **options):
        """The checker, after it has read the output. This needs no state that can be read."""
        self.events = read_topics(self.brokers, self.name, OUTPUTS)
        checker = Checker().hear_topics(self.events, **options)
        checker.counts[CRASHED] = len(self.crashes)
        with closing(open_store(self.state, self.name)) as store:
            checker.expect_kept(self.events, store.written_since(0)[0])
        return checker

    def judge(self, **options):
        """The checker, after it has read everything. The workers must have settled."""
        checker = self.hear(**options)
        asked = [*read_topics(self.brokers, self.name, ["records"]), *self.load.direct]
        self.input = Input(sorted(asked, key=lambda message: message.event_id))
        checker.expect_input(self.input, self.steward.status().counters)
        checker.expect_decisions(self.load.decisions)
        batch = self._batch_result(checker.decisions)
        checker.expect_batch(batch, COLUMNS)
        checker.expect_problems(batch)
        return checker

    def _batch_result(self, decisions):
        folder = self.folder / f"{next(self._numbers)}-batch"
        state, made = ["--state", folder / "state.db"], folder / "decisions.jsonl"
        records = write_records(folder, self.input.records.items())
        made.write_text("".join(f"{json.dumps(each)}\n" for each in decisions.values()))
        self.run("dedupe", records, "--spec", self.spec, "--out", folder, *state)
        self.run("decisions", "import", made, *state)
        self.run("export", "--out", folder, *state)
        return folder

    def drain(self):
        self.wait(lambda: self._status_is(lambda s: not s.outbox), "the relay", loaded=False)

    def _status_is(self, condition):
        with suppress(UnavailableError):
            return condition(self.steward.status())


def write_records(folder, records):
    folder.mkdir()
    with (folder / "records.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, ["id", *COLUMNS])
        writer.writeheader()
        writer.writerows({"id": id, **fields} for id, fields in records)
    return folder / "records.csv"
