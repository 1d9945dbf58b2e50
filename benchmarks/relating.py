"""The engine's processor time with households and relations, against its time without.

    python -m benchmarks.relating [STATE]

The demo's customers each name one of 200 accounts, a tenth of them the same one. The engines take
each batch in turn, so a busy machine slows them alike. Without a state they work in memory.
"""

import gc
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from stream_dq.demo.customers import write_workload
from stream_dq.engine.engine import Engine
from stream_dq.files.changes import read_changes
from stream_dq.records import Change
from stream_dq.spec.loading import parse_spec
from stream_dq.spec.sources import Source
from tests.scenarios.crowds import PEOPLE_SPEC

RECORDS, ACCOUNTS, BATCH_SIZE = 20_000, 200, 2_000


def workload():
    with TemporaryDirectory() as scratch:
        write_workload(RECORDS, Path(scratch), 1)
        changes = list(read_changes([Path(scratch, "records.csv")], on_warning=print))
    random = Random(1)
    for change in changes:
        change.fields["account"] = f"a{random.randrange(ACCOUNTS) if random.random() > 0.1 else 0}"
    accounts = [Change("accounts", f"a{n}", {"email": f"a{n}@firm.org"}) for n in range(ACCOUNTS)]
    # Its keys are few and tight, so the engine is at its quickest and the rest weighs most.
    return parse_spec(PEOPLE_SPEC), [*accounts, *changes]


def variants(spec):
    sources = {"records": Source(relations={"account": "accounts"}), "accounts": Source()}
    return {
        "neither": spec,
        "households": replace(spec, households=True),
        "relations": replace(spec, sources=sources),
        "both": replace(spec, households=True, sources=sources),
    }


def seconds(spec, changes, state):
    with ExitStack() as stack:
        engines = {
            name: stack.enter_context(Engine.open(replace(each, name=name), state))
            for name, each in variants(spec).items()
        }
        used = dict.fromkeys(engines, 0.0)
        for at in range(0, len(changes), BATCH_SIZE):
            for name, engine in engines.items():
                start = time.process_time()
                engine.apply(changes[at : at + BATCH_SIZE])
                used[name] += time.process_time() - start
        for engine in engines.values():
            assert engine.status().records == len(changes)
            engine.store.destroy()
    return used


if __name__ == "__main__":
    gc.set_threshold(200_000, 20, 100)  # As the command does.
    used = seconds(*workload(), sys.argv[1] if sys.argv[1:] else None)
    for name, own in used.items():
        print(f"{name:12}{own / RECORDS * 1e6:6.0f} µs a record{own / used['neither']:6.2f}")
