import csv
from collections import Counter

from stream_dq.demo.customers import write_workload


def test_a_seed_fixes_the_workload_and_the_truth_describes_it(tmp_path):
    for folder, seed in [("a", 1), ("b", 1), ("c", 2)]:
        write_workload(500, tmp_path / folder, seed)
    a, b, c = ((tmp_path / folder / "records.csv").read_text() for folder in "abc")
    assert a == b != c

    records = list(csv.DictReader(a.splitlines()))
    truth = list(csv.DictReader((tmp_path / "a" / "truth.csv").read_text().splitlines()))
    assert [r["id"] for r in records] == [t["id"] for t in truth] == [f"r{n}" for n in range(500)]
    entities = Counter(t["entity"] for t in truth)
    assert len({t["household"] for t in truth}) < len(entities) < 350
    owners = {}
    for record, label in zip(records, truth, strict=True):
        if record["email"] and not record["email"].lower().startswith("none@"):
            assert owners.setdefault(record["email"].lower(), label["entity"]) == label["entity"]
