"""How long one reference record takes to standardize, and how far memory grows meanwhile.

    python benchmarks/standardize.py [--records 1000000]

The records are made outside the timing. The time is this process's CPU time, and
includes loading the tables. The parts are those that the default matching asks for.
"""

import argparse
import random
import resource
import sys
import time
from itertools import islice

from stream_dq.demo.customers import COLUMNS, Population
from stream_dq.match.matcher import Matcher
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer

CHUNK = 10_000

SPEC = """
[fields]
first_name = { type = "given_name" }
last_name = { type = "surname" }
address = { type = "address", columns = ["street", "city", "state", "zip"] }
phone = { type = "phone" }
email = { type = "email" }
dob = { type = "date" }
updated_at = { type = "date" }
"""


def workload(count: int, seed: int) -> list[str]:
    """Each record as one string, to keep a million of them small. Shuffled, as a feed would be."""
    lines = ["\t".join(values) for values, _, _ in islice(Population(seed).records(), count)]
    random.Random(seed).shuffle(lines)
    return lines


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    spec = parse_spec(SPEC)
    assert spec.columns == tuple(COLUMNS)
    parts = [part for part in Matcher(spec).parts if not part.startswith("updated_at")]
    lines = workload(arguments.records, arguments.seed)
    before = peak_megabytes()
    standardize = Standardizer(spec, parts).standardize
    seconds = 0.0
    for start in range(0, len(lines), CHUNK):
        records = [tuple(line.split("\t")) for line in lines[start : start + CHUNK]]
        started = time.process_time()
        for values in records:
            standardize(values)
        seconds += time.process_time() - started
        done = start + len(records)
        if done % (10 * CHUNK) == 0 or done == len(lines):
            each, grown = seconds / done * 1e6, peak_megabytes() - before
            print(f"{done:>9,} records  {each:5.1f} µs each  peak memory +{grown:.0f} MB")


if __name__ == "__main__":
    main()
