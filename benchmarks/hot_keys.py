"""The engine's rate when one key is crowded, against its rate on the usual mix of customers.

    python -m benchmarks.hot_keys [--people 50000] [--repeats 20000] [--untrained]

It runs in memory, in one process, and counts processor time. Every case has the same fields and
keys. The spec is trained on each case's records, outside the clock, unless --untrained is given.
"""

import argparse
import gc
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_dq.engine.engine import Engine
from stream_dq.learn.infer import train_spec
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec, parse_spec
from stream_dq.spec.model import Spec
from tests.scenarios import crowds


def measure(records: list[dict[str, str]], batch_size: int, untrained: bool) -> tuple[float, int]:
    """Records a second, and the number of clusters."""
    changes = [Change("records", f"r{n}", fields) for n, fields in enumerate(records)]
    spec = parse_spec(crowds.PEOPLE_SPEC) if untrained else _trained(changes)
    with Engine.open(spec, None) as engine:
        start = time.process_time()
        for at in range(0, len(changes), batch_size):
            engine.apply(changes[at : at + batch_size])
        return len(changes) / (time.process_time() - start), engine.status().clusters


def _trained(changes: list[Change]) -> Spec:
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "dq.toml")
        path.write_text(f'{crowds.PEOPLE_SPEC}\n[match]\ntrained = "dq.trained.json"\n')
        train_spec(changes, path)
        return load_spec(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=20_000)
    parser.add_argument("--batch-size", type=int, default=2_000)
    parser.add_argument("--untrained", action="store_true")
    arguments = parser.parse_args()
    gc.set_threshold(200_000, 20, 100)  # As the command does.
    people = crowds.strangers(arguments.people)
    cases = {
        "the usual mix": crowds.customers(arguments.people),
        "strangers, own phones": people,
        "strangers, one phone": [each | {"phone": crowds.PHONE} for each in people],
        "one customer, repeated": [max(people, key=_filled)] * arguments.repeats,
    }
    measure(crowds.customers(500, seed=2), arguments.batch_size, untrained=True)  # A warm-up.
    print(f"{'case':24} {'records':>8} {'clusters':>8} {'records/s':>9} {'of usual':>8}")
    usual = None
    for name, records in cases.items():
        rate, clusters = measure(records, arguments.batch_size, arguments.untrained)
        usual = usual or rate
        print(f"{name:24} {len(records):8,} {clusters:8,} {rate:9,.0f} {rate / usual:8.0%}")


def _filled(record: dict[str, str]) -> int:
    return sum(map(bool, record.values()))


if __name__ == "__main__":
    main()
