"""Each kind of fault, and a run of them in seeded order."""

import math
import signal
import time
from collections import Counter
from functools import partial
from itertools import count, islice

from tests.faults.changelog import CHANGELOG_FAULTS
from tests.faults.checker import DIFFERENT, Checker, count_differences, read_clusters
from tests.faults.load import COLUMNS, Records
from tests.faults.rig import PARTITIONS, write_records
from tests.faults.traps import COMMIT_STEPS, RELAY_STEPS, Traps

REBUILD = "rebuild under load"
"""It takes as long as the state is large, so it comes only in rounds 1, 2, 4, 8 and so on."""


def kill_worker(rig):
    rig.replace(rig.draw.choice([each for each in rig.workers if each is not rig.relay()]))


def kill_relay(rig):
    rig.replace(rig.relay())


def kill_at(step, rig):
    rig.traps.set(step, "kill")
    # A worker is sure to reach these steps only as it starts, or takes the relay over.
    if step in ("ids reserved", "lease taken"):
        rig.add_worker()
    elif step == "others fenced":
        rig.replace(rig.relay())
    rig.replace(_victim(rig))
    while len(rig.workers) > 3:
        rig.workers.pop().kill()


def pause(rig):
    worker = rig.draw.choice(rig.workers)
    worker.signal(signal.SIGSTOP)
    _resume_once_dropped(rig, worker)


def pause_at(step, rig):
    rig.traps.set(step, "pause")
    _resume_once_dropped(rig, _victim(rig))


def join_and_leave(rig):
    rig.add_worker()
    rig.heal()
    while len(rig.workers) > 2:
        worker = rig.workers.pop(rig.draw.randrange(len(rig.workers)))
        worker.signal(signal.SIGTERM)
        rig.wait(lambda w=worker: not w.process.is_alive(), "a worker to leave")
        rig.expect_clean_exit(worker)


def cut_connection(part, rig):
    said = _watch_logs(rig, "Waiting: cannot reach Redis")
    rig.traps.set(part, "cut")
    _victim(rig)
    rig.wait(said, "a worker to notice the cut")


def fill_redis(server, rig):
    said = _watch_logs(rig, "out of memory")
    server.call("CONFIG", "SET", "maxmemory", 1)
    rig.wait(said, "a worker to say that Redis is full")
    server.call("CONFIG", "SET", "maxmemory", 0)


def kill_redis(server, rig):
    server.kill()
    rig.work(rig.draw.uniform(0, 0.5))
    server.start()


def kill_broker(broker, rig):
    """Started before the controller has missed it, Kafka can drop a transaction's markers."""
    before = broker.times_fenced()
    broker.kill()
    rig.wait(lambda: broker.times_fenced() > before, "the controller to miss the broker")
    broker.start()


def kill_dedupe(in_redis, rig):
    """Gives what is wrong with the files that the same command then writes."""
    seed = rig.draw.getrandbits(48)
    folder, records = rig.folder / f"dedupe-{seed}", Records(seed)
    file = write_records(folder, ((number, records.fields()) for number in range(300)))
    (folder / "spec.toml").write_text(rig.spec.read_text().replace(rig.name, f"files{seed}"))
    plain = ["dedupe", file, "--spec", folder / "spec.toml"]
    state = rig.state if in_redis else folder / "state.db"
    command = [*plain, "--out", folder / "out", "--state", state, "--batch-size", 30]

    traps = Traps(folder / "traps")
    running = rig.start(*command, traps=traps)
    steps = ["batch decided", "batch committed", "outbox read"]
    traps.set("batch committed", "pause")
    rig.wait(traps.victim, "dedupe to begin", loaded=False)
    traps.set(rig.draw.choice(steps), "kill")
    rig.wait(lambda: running.signal(signal.SIGCONT) or traps.victim(), "the kill", loaded=False)
    assert running.wait() == -signal.SIGKILL, running.log

    for each in [rig.start(*a, traps=traps) for a in (command, [*plain, "--out", folder])]:
        assert each.wait() == 0, each.log
    checker = Checker().hear_file(folder / "out" / "events.jsonl")
    checker.expect_batch(folder, COLUMNS)
    results = (read_clusters(each, COLUMNS) for each in (folder, folder / "out"))
    checker.counts[DIFFERENT] += count_differences(*results)
    return checker.counts


def rebuild(rig):
    """With the state's own spec. The workers and the steward must go on by themselves."""
    running = rig.start("rebuild", "--state", rig.state, "--name", rig.name)
    rig.wait(lambda: not running.process.is_alive(), "the rebuild", patience=3600)
    assert running.wait() == 0, running.log


def process_faults():
    """Those that need nothing of the servers."""
    return {
        "kill a worker": kill_worker,
        "kill the relay": kill_relay,
        **{f"kill at: {step}": partial(kill_at, step) for step in COMMIT_STEPS + RELAY_STEPS},
        "pause a worker": pause,
        **{f"pause at: {s}": partial(pause_at, s) for s in ("batch decided", "position sent")},
        "join and leave": join_and_leave,
        "cut a commit's request": partial(cut_connection, "request"),
        "cut a commit's reply": partial(cut_connection, "reply"),
        "kill dedupe on SQLite": partial(kill_dedupe, False),
        "kill dedupe on Redis": partial(kill_dedupe, True),
    }


def all_faults(redis, kafka):
    return {
        **process_faults(),
        **CHANGELOG_FAULTS,
        "fill Redis": partial(fill_redis, redis),
        "kill Redis": partial(kill_redis, redis),
        "kill the broker": partial(kill_broker, kafka),
    }


def inject(rig, faults, number, tell=print, seconds=math.inf):
    """Goes through the kinds in shuffled rounds, until `number` or `seconds` is reached.

    Gives the count of each kind, and of what was wrong.
    """
    deadline = time.monotonic() + seconds

    def rounds():
        for number in count(1):
            is_due = number.bit_count() == 1 or len(faults) == 1
            kinds = [kind for kind in faults if is_due or kind != REBUILD]
            yield from rig.draw.sample(kinds, len(kinds))

    injected, wrong = Counter(), Counter()
    for _ in range(2):
        rig.add_worker()
    rig.heal()
    for kind in list(islice(rounds(), number)):
        if (started := time.monotonic()) > deadline:
            break
        rig.load.burst()
        time.sleep(rig.draw.uniform(0, 0.05))
        wrong.update(faults[kind](rig))
        rig.heal()
        injected[kind] += 1
        tell(f"{injected.total():4} {kind:32} {time.monotonic() - started:5.1f} s")
    rig.settle()
    checker = rig.judge()
    for loss in checker.losses:
        tell(loss)
    wrong.update(checker.counts)
    return injected, wrong


def _victim(rig):
    pid = rig.wait(rig.traps.victim, "a worker to spring the trap")
    return next(worker for worker in rig.workers if worker.process.pid == pid)


def _resume_once_dropped(rig, worker):
    """The others must first have taken its partitions and its leases."""
    every = [f"[{number}]" for number in range(PARTITIONS)]

    def dropped():
        shares = [w.log.rpartition("Reading ")[2].partition("\n")[0] for w in others]
        return all(any(partition in share for share in shares) for partition in every)

    others = [each for each in rig.workers if each is not worker]
    rig.wait(dropped, "the group to drop the paused worker")
    rig.heal()
    joins = worker.log.count("Reading ")
    worker.signal(signal.SIGCONT)
    rig.wait(lambda: worker.log.count("Reading ") > joins or worker not in rig.workers, "a rejoin")


def _watch_logs(rig, text):
    """Tells whether a worker has logged `text` since this call."""
    before = {worker: worker.log.count(text) for worker in rig.workers}
    return lambda: any(worker.log.count(text) > times for worker, times in before.items())
