import random
import tomllib

import msgspec
import pytest

from stream_dq.records import Member
from stream_dq.spec.loading import parse_spec
from stream_dq.spec.model import Spec
from stream_dq.survive.derived import DERIVED
from stream_dq.survive.rules import RULES
from stream_dq.survive.survivor import Survivor
from tests.survive import oracle
from tests.survive.rules import EVERY_RULE, EVERY_RULE_WITH_PRIMARY, FIELDS

POOLS = {
    "first": ["Ann", "Robert", "Bob", "Rob", "ROB", "Annabel"],
    "last": ["Harlan", "Harlen", "Lee", "Li", "Okonkwo", "Marsh"],
    "phone": ["9", "10", "10.0", "-3", "x12"],
    "email": ["a@x.org", "b@x.org", "ab@x.org"],
    "dob": ["1965-03-04", "1980-01-02", "1985-12-31", "1995-06-07"],
    "updated": ["2023-11-30", "2024-01-02", "2024-02-01"],
}
CHOOSING = [
    *('"any"', '"longest"', '"shortest"', '"most_frequent"', '"most_frequent_with_blanks"'),
    *('"most_complete"', '"master"', '{ most_recent = "updated" }', '{ least = "phone" }'),
    '{ greatest = "first" }',
    '{ source_priority = ["c", "a"] }',
    '{ rank = "first", order = ["rob", "", "Ann"] }',
    '{ where = "phone", equal = 10 }',
    '{ where = "phone", greater = 9 }',
    '{ where = "email", not_equal = "" }',
    '{ where = "dob", less = "1985-12-31" }',
    '{ expression = "current.updated >= best.updated" }',
    "{ expression = \"current.source == 'b' and length(current.first) > 3\" }",
    '{ function = "tests.survive.rules:prefer_even_length" }',
]


def random_cluster(rng):
    members = []
    for number in range(rng.choice([1, 2, 2, 3, 3, 4, 5, 7, 18])):
        shown = tuple(rng.choice(pool) if rng.random() < 0.75 else "" for pool in POOLS.values())
        invalid = sum(1 << n for n, value in enumerate(shown) if value and rng.random() < 0.08)
        members.append(Member(rng.choice("abc"), str(number), shown, shown, invalid))
    members.sort(key=lambda member: (member.source, member.id))
    chosen = rng.sample(list(POOLS), rng.choice([0, 0, 0, 1, 3]))
    return members, rng.choice(members), {c: rng.choice(members) for c in chosen}, rng.randrange(99)


def random_section(rng):
    def rules(pool):
        return f"[{', '.join(rng.sample(pool, rng.randrange(4)))}]"

    primary = rng.choice(['""', '""', '""', '"master"', '["b", "a"]'])
    group = rng.sample(list(POOLS), rng.choice([0, 2, 3]))
    lines = ["[survive]", f"primary = {primary}", f"default = {rules(CHOOSING)}"]
    lines += [f"groups.together = {group}", f"rules.together = {rules(CHOOSING)}"] if group else []
    for column in POOLS:
        if column not in group and rng.random() < 0.6:
            own = rules([*CHOOSING, '"minimum"', '"maximum"'])
            own = rng.choice([own] * 6 + ['"all_distinct"', '"sequence"'])
            lines.append(f"rules.{column} = {own}")
    lines.append('rules.second_copy = { copy = "first_copy" }')
    lines.append(f'rules.first_copy = {{ copy = "{rng.choice(list(POOLS))}" }}')
    return "\n".join(lines)


def compare(section, rng, rounds):
    """The names of the rules that settled some value."""
    spec = parse_spec(FIELDS + section)
    # A state keeps its spec as JSON, which must not change what the rules mean.
    survivor = Survivor(msgspec.json.decode(msgspec.json.encode(spec), type=Spec))
    table = tomllib.loads(section).get("survive", {})
    used = set()
    for _ in range(rounds):
        cluster = random_cluster(rng)
        values, origins = survivor.survive(*cluster)
        found = {c: (values[c], each.source, each.id, each.rule) for c, each in origins.items()}
        assert found == oracle.golden(table, spec.columns, *cluster), (section, cluster)
        assert list(values) == list(origins) == [c for c in survivor.columns if c in values]
        used |= {each.rule.split()[0] for each in origins.values()}
    return used


def test_default_rules():
    used = compare("", random.Random(1), 600)
    assert used == {"only_value", "valid", "most_frequent", "longest", "first_in_order", "steward"}


def test_every_rule_settles_some_value():
    assert compare(EVERY_RULE, random.Random(2), 1000) >= {*RULES, *DERIVED}


def test_every_rule_behind_a_primary_record():
    assert "primary" in compare(EVERY_RULE_WITH_PRIMARY, random.Random(3), 100)


@pytest.mark.parametrize("seed", range(4))
def test_random_rules(seed):
    rng = random.Random(seed)
    for _ in range(25):
        compare(random_section(rng), rng, 12)
