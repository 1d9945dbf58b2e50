"""Injects faults into workers, Redis and Kafka under load, and counts what went wrong.

    python -m benchmarks.faults [--cluster] [--faults 230] [--minutes M] [--seed 1]

It starts its own servers. It exits with 1, and keeps the workers' logs, unless every count is zero.
"""

import argparse
import math
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.faults.clustered import cluster_faults, replicated_brokers, replicated_cluster
from tests.faults.faults import all_faults, inject
from tests.faults.rig import Rig
from tests.services import LoneBroker, RedisServer


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=230)
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no fault after this")
    parser.add_argument("--cluster", action="store_true", help="three brokers and a Redis Cluster")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="only the kinds whose name contains this")
    arguments = parser.parse_args()
    folder, tell = Path(tempfile.mkdtemp(prefix="stream-dq-faults-")), partial(print, flush=True)
    tell(f"Logs are in {folder}")
    with (
        (replicated_cluster if arguments.cluster else RedisServer)() as redis,
        (replicated_brokers if arguments.cluster else LoneBroker)() as kafka,
        Rig(folder, "dq", kafka.brokers, redis.url, arguments.seed) as rig,
    ):
        kinds = (cluster_faults if arguments.cluster else all_faults)(redis, kafka)
        faults = {k: v for k, v in kinds.items() if arguments.only in k}
        if not faults:
            parser.error(f"no kind of fault has {arguments.only!r} in its name")
        injected, wrong = inject(rig, faults, arguments.faults, tell, 60 * arguments.minutes)
    sizes = {
        "faults": injected.total(),
        "messages": rig.input.outcomes.total(),
        "decisions and undos": len(rig.load.decisions),
        "events": len(rig.events),
    }
    for table in ({kind: injected[kind] for kind in faults}, rig.input.outcomes, sizes, wrong):
        print("", *(f"{name:32} {value:9,}" for name, value in table.items()), sep="\n")
    if any(wrong.values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
