"""A record that fits two entities which cannot be one joins neither, and goes to review.

The records are invented and model-labelled. Each row starts with its entity.
"""

from collections import defaultdict
from itertools import permutations
from random import Random

import pytest

from stream_dq import Resolver
from stream_dq.cluster.greedy import AMBIGUOUS
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from tests.match.crowd import crowd
from tests.match.rig import resolve

PEOPLE = ["first_name", "last_name", "dob", "email", "address", "phone"]
TAXED = ["first_name", "last_name", "tax_id", "address", "phone"]
FIRMS = ["company", "tax_id", "address", "phone"]
STREET = "12 Alder Ln, Argenta, IL 62501"
HOME = f"{STREET}|217-555-0143"

JAMES = f"james|James|Harlan|1990-03-04|james.h@example.org|{HOME}"
JIM = f"james|Jim|Harlan|1990-03-04|james.h@example.org|{STREET}|"
JOHN = f"john|John|Harlan|1994-11-21|jh94@example.net|{HOME}"
JOHNNY = f"john|Johnny|Harlan|1994-11-21||{HOME}"
INITIAL = f"vague|J.|Harlan|||{HOME}"

CASES = {
    "siblings": (PEOPLE, [JAMES, JOHN, INITIAL, JIM]),
    "siblings of several records": (PEOPLE, [JAMES, JIM, JOHN, JOHNNY, INITIAL]),
    "three siblings": (
        PEOPLE,
        [JAMES, JOHN, f"joel|Joel|Harlan|1998-06-17|joel@example.com|{HOME}", INITIAL],
    ),
    "copies and spellings": (
        PEOPLE,
        [JAMES, JOHN, INITIAL, INITIAL, f"vague|J|Harlen|||{HOME}", f"vague|J|Harlan|||{STREET}|"],
    ),
    "a birth date decides": (PEOPLE, [JAMES, JOHN, f"james|J.|Harlan|1990-03-04||{HOME}"]),
    "an e-mail decides": (PEOPLE, [JAMES, JOHN, f"john|J.|Harlan||jh94@example.net|{HOME}"]),
    "spouses": (
        PEOPLE,
        [
            f"mario|Mario|Lucetti|1960-03-04|mario@example.org|{HOME}",
            f"maria|Maria|Lucetti|1962-11-21|ml62@example.net|{HOME}",
            f"vague|M.|Lucetti|||{HOME}",
        ],
    ),
    "one nickname": (
        PEOPLE,
        [
            f"he|Christopher|Vole|1960-03-04|topher@example.org|{HOME}",
            f"she|Christine|Vole|1962-11-21|tina62@example.net|{HOME}",
            f"vague|Chris|Vole|||{HOME}",
        ],
    ),
    "generations": (
        PEOPLE,
        [f"jr|Otis|Vole Jr|||{HOME}", f"sr|Otis|Vole Sr|||{HOME}", f"vague|Otis|Vole|||{HOME}"],
    ),
    "an e-mail decides between generations": (
        PEOPLE,
        [
            f"jr|Otis|Vole Jr|1990-03-04|ov90@example.org|{HOME}",
            f"sr|Otis|Vole Sr|1961-11-21|grandpa@example.net|{HOME}",
            f"jr|Otis|Vole||ov90@example.org|{HOME}",
        ],
    ),
    "tax ids": (
        TAXED,
        [
            f"one|Otis|Vole|536-90-4399|{HOME}",
            f"other|Otis|Vole|271-44-8106|{HOME}",
            f"vague|Otis|Vole||{HOME}",
        ],
    ),
    "sibling firms": (
        FIRMS,
        [
            f"two|Vole Growth Fund II LP||{HOME}",
            f"three|Vole Growth Fund III LP||{HOME}",
            f"vague|Vole Growth Fund||{HOME}",
        ],
    ),
}


def records_of(columns, rows):
    records = []
    for number, row in enumerate(rows):
        entity, *values = row.split("|")
        records.append(Change("a", f"{entity} {number}", dict(zip(columns, values, strict=True))))
    return records


def groups(label_of):
    found = defaultdict(list)
    for id, label in sorted(label_of.items()):
        found[label].append(id)
    return sorted(found.values())


def entities(records):
    return groups({each.id: each.id.split()[0] for each in records})


def clusters(resolver):
    return groups({r.id: each.cluster_id for each in resolver.clusters() for r in each.records})


@pytest.mark.parametrize("among_others", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES)
def test_clusters(case, among_others, tmp_path):
    columns, rows = CASES[case]
    own = records_of(columns, rows)
    others = crowd(columns, households=True) if among_others else []
    records = own + [Change("a", f"x{at}", row) for at, row in enumerate(others)]
    infer_spec(records, tmp_path / "dq.toml")
    found = resolve(tmp_path / "dq.toml", records)
    assert groups({each.id: found[each.id] for each in own}) == entities(own)


@pytest.fixture
def spec(tmp_path):
    infer_spec(records_of(*CASES["siblings"]), tmp_path / "dq.toml")
    return tmp_path / "dq.toml"


@pytest.fixture
def family(spec):
    with Resolver(spec) as resolver:
        for each in records_of(PEOPLE, [JAMES, JOHN, INITIAL]):
            resolver.upsert("a", each.id, each.fields)
        yield resolver


JAMES_ID, JOHN_ID, VAGUE_ID = "james 0", "john 1", "vague 2"
APART = [[JAMES_ID], [JOHN_ID], [VAGUE_ID]]
WITH_JAMES = [[JAMES_ID, VAGUE_ID], [JOHN_ID]]


@pytest.mark.parametrize(
    "case", ["siblings", "siblings of several records", "copies and spellings"]
)
def test_in_any_order(spec, case):
    records = records_of(*CASES[case])
    for order in Random(1).sample(list(permutations(records)), 12):
        with Resolver(spec) as resolver:
            for each in order:
                resolver.upsert("a", each.id, each.fields)
            assert clusters(resolver) == entities(records)


def test_it_joins_the_one_that_is_left_and_leaves_when_the_other_is_back(family):
    john = family.get("a", JOHN_ID).fields
    family.delete("a", JOHN_ID)
    assert clusters(family) == WITH_JAMES[:1]
    family.upsert("a", JOHN_ID, john)
    assert clusters(family) == APART


def test_rivals_that_prove_to_be_one_are_joined(family):
    family.decide("merge", [("a", JAMES_ID), ("a", JOHN_ID)], who="kim")
    assert clusters(family) == [[JAMES_ID, JOHN_ID, VAGUE_ID]]


def test_review_and_explain_give_the_reason(family):
    assert {(r.left.id, r.right.id, r.reason) for r in family.reviews(kind="refused")} == {
        (JAMES_ID, VAGUE_ID, AMBIGUOUS),
        (JOHN_ID, VAGUE_ID, AMBIGUOUS),
    }
    why = family.explain(("a", JAMES_ID), ("a", VAGUE_ID))
    assert why.reason == "refused" and AMBIGUOUS in why.summary
    assert "a:vague 2 matches both a:james 0 and a:john 1" in why.summary


@pytest.mark.parametrize(("answer", "about"), [("accept", JAMES_ID), ("reject", JOHN_ID)])
def test_a_stewards_answer_settles_it_until_it_is_undone(family, answer, about):
    decision = family.decide(answer, [("a", about), ("a", VAGUE_ID)], who="kim")
    assert clusters(family) == WITH_JAMES
    family.undo(decision.decision_id, who="kim")
    assert clusters(family) == APART


def test_a_stewards_merge_with_the_worse_fit_does_not_merge_the_rivals(family):
    family.upsert("a", VAGUE_ID, family.get("a", VAGUE_ID).fields | {"email": "jh94@example.net"})
    assert clusters(family) == [[JAMES_ID], [JOHN_ID, VAGUE_ID]]
    family.decide("merge", [("a", JAMES_ID), ("a", VAGUE_ID)], who="kim")
    assert clusters(family) == WITH_JAMES


def test_forgetting_one_whole_cluster_spares_the_other(family):
    erasure = family.forget("a", JAMES_ID, whole_cluster=True)
    assert [ref.id for ref in erasure.records] == [JAMES_ID]
    assert family.get("a", JOHN_ID)
