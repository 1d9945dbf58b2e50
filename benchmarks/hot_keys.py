"""The engine's rate when 50,000 people share a phone, against its usual rate.

    python -m benchmarks.hot_keys

It runs in memory, in one process, and counts processor time. Every case has the same fields and
keys. The spec is trained on each case's records, outside the clock.
"""

import gc
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_dq.engine.engine import Engine
from stream_dq.learn.infer import train_spec
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.scenarios import crowds

PEOPLE, BATCH_SIZE = 50_000, 2_000


def rate(records):
    changes = [Change("records", f"r{n}", fields) for n, fields in enumerate(records)]
    with Engine.open(trained(changes), None) as engine:
        start = time.process_time()
        for at in range(0, len(changes), BATCH_SIZE):
            engine.apply(changes[at : at + BATCH_SIZE])
        return len(changes) / (time.process_time() - start)


def trained(changes):
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "dq.toml")
        path.write_text(f'{crowds.PEOPLE_SPEC}\n[match]\ntrained = "dq.trained.json"\n')
        train_spec(changes, path)
        return load_spec(path)


def relative_rate():
    gc.set_threshold(200_000, 20, 100)  # As the command does.
    sharing = [each | {"phone": crowds.PHONE} for each in crowds.strangers(PEOPLE)]
    return rate(sharing) / rate(crowds.customers(PEOPLE))


if __name__ == "__main__":
    print(f"{relative_rate():.0%} of the usual rate")
