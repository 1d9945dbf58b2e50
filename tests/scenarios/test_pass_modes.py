"""Dependent and independent passes, on four records of one man."""

from itertools import permutations

import pytest

from stream_dq import Resolver

SPEC = """
[fields]
name = { type = "name" }
address = { type = "address" }
tax_id = { type = "tax_id" }

[match]
mode = "MODE"

[match.tests]
alike = "nickname(name.given) and edits(name.surname) <= 3 and exact(address.line)"

# Bill Nixon's address has a postcode, so he matches himself best and is the first pair's master.
[[match.passes]]
name = "name and address"
keys = ["address.line"]
rules = [
    { name = "with postcode", when = "alike and exact(address.postcode)", score = 99 },
    { name = "without", when = "alike", score = 95 },
]

[[match.passes]]
name = "name and tax id"
keys = ["tax_id"]
rules = [{ name = "both", when = "exact(name.surname) and exact(tax_id)", score = 90 }]
"""
TAX_ID = "536-90-4399"


def records(with_postcode):
    found = {
        "william": {"name": "William Nickson", "address": "14 Alder St", "tax_id": TAX_ID},
        "bill": {"name": "Bill Nixon", "address": "14 Alder Street"},
        "b": {"name": "B Nickson", "address": "902 Quay Ln", "tax_id": TAX_ID},
        "nickson": {"name": "Nickson", "address": "3 Mill Rd", "tax_id": TAX_ID},
    }
    found[with_postcode]["address"] += ", Dayton, OH 45402"
    return found


@pytest.mark.parametrize(
    ("mode", "master", "expected"),
    [
        ("dependent", "bill", [["b", "nickson"], ["bill", "william"]]),
        ("independent", "bill", [["b", "bill", "nickson", "william"]]),
        # As the master, William takes his tax id into the second pass.
        ("dependent", "william", [["b", "bill", "nickson", "william"]]),
    ],
)
def test_a_dependent_pass_sees_only_masters_and_residuals(tmp_path, mode, master, expected):
    (spec := tmp_path / "spec.toml").write_text(SPEC.replace("MODE", mode))
    with Resolver(spec) as resolver:
        for order in permutations(records(master).items()):
            for id, fields in order:
                resolver.upsert("crm", id, fields)
            clusters = [[r.id for r in cluster.records] for cluster in resolver.clusters()]
            assert sorted(map(sorted, clusters)) == expected
            why = resolver.explain(("crm", "william"), ("crm", "b")).reason
            assert why == ("not_masters" if len(expected) == 2 else "linked")
            for id, _ in order:
                resolver.delete("crm", id)
