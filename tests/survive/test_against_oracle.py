import random
import tomllib

import msgspec
import pytest

from stream_dq.records import ITEM, StoredRecord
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
        members.append(StoredRecord(rng.choice("abc"), str(number), shown, shown, invalid))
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
    elsewhere = {"sticky", "most_precise", "unless_faulty"}
    assert compare(EVERY_RULE, random.Random(2), 1000) >= {*RULES, *DERIVED} - elsewhere


def test_every_rule_behind_a_primary_record():
    assert "primary" in compare(EVERY_RULE_WITH_PRIMARY, random.Random(3), 100)


@pytest.mark.parametrize("seed", range(4))
def test_random_rules(seed):
    rng = random.Random(seed)
    for _ in range(25):
        compare(random_section(rng), rng, 12)


@pytest.mark.parametrize("lists", [[], ["more.*"], ["more.*", "old.*"]], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_several_values_and_opt_outs(lists, seed):
    rng, plain = random.Random(seed), ["home", "work", "other"]
    emails = [f"{user}@x.org" for user in ("a", "b", "cc", "dd", "e")]
    pools = [["true", "false", "true", "false", "see note"], POOLS["updated"], *[emails] * 3]
    default = ["[]", '{ most_recent = "updated" }', '{ source_priority = ["c", "a"] }'][seed]
    section = f"""[survive]
    default = {default}
    primary = {'"master"' if len(lists) == seed == 1 else '""'}
    rules.stop = {{ sticky = {"true" if lists else "false"}, unless_later = "updated" }}
    {'rules."old.*" = "longest"' if len(lists) == seed == 2 else ""}"""
    spec = parse_spec(f"""[fields]
    stop.type = "flag"
    updated.type = "date"
    emails = {{ type = "email", several = true, columns = {plain + lists} }}
    {section}""")
    survivor, table, used = Survivor(spec), tomllib.loads(section)["survive"], set()
    for _ in range(300):
        members = []
        for number in range(rng.choice([2, 2, 3, 5])):
            shown = [rng.choice(pool) if rng.random() < 0.7 else "" for pool in pools]
            invalid = sum(1 << n for n in (2, 3, 4) if shown[n] and rng.random() < 0.08)
            invalid |= shown[0] == "see note"
            shown += [ITEM.join(sorted(rng.sample(emails, rng.randrange(3)))) for _ in lists]
            members.append(
                StoredRecord("abc"[number // 2], str(number), (*shown,), (*shown,), invalid)
            )
        choices = {c: rng.choice(members) for c in rng.sample(plain + lists, rng.choice([0, 0, 2]))}
        cluster = members, rng.choice(members), choices, 0
        values, origins = survivor.survive(*cluster)
        found = {c: (values[c], each.source, each.id, each.rule) for c, each in origins.items()}
        assert found == oracle.golden(table, spec.columns, *cluster, ("emails", plain, lists))
        used |= {each.rule for each in origins.values()}
    assert used >= {"sticky", "not_repeated", "all_distinct"}


@pytest.mark.parametrize("group", [[], ["vip", "note"]], ids=str)
@pytest.mark.parametrize(
    "default",
    [
        '["most_frequent", "master"]',
        '"most_frequent_with_blanks"',
        '{ where = "vip", equal = true }',
        '{ rank = "vip", order = ["N", ""] }',
        '{ greatest = "vip" }',
    ],
)
def test_spellings_of_a_flag(default, group):
    rng = random.Random(default)
    section = f"[survive]\ndefault = {default}\n" + (f"groups.both = {group}" if group else "")
    spec = parse_spec(f'[fields]\nvip.type = "flag"\nnote.type = "text"\n{section}')
    survivor, table = Survivor(spec), tomllib.loads(section)["survive"]
    for _ in range(200):
        rows = [(rng.choice(["", *oracle.FLAGS]), rng.choice(["", "a", "b"])) for _ in range(6)]
        members = [StoredRecord("a", str(n), row, row) for n, row in enumerate(rows)]
        cluster = members, rng.choice(members), {}, 0
        values, origins = survivor.survive(*cluster)
        found = {c: (values[c], each.source, each.id, each.rule) for c, each in origins.items()}
        assert found == oracle.golden(table, spec.columns, *cluster, flags=["vip"]), rows


@pytest.mark.parametrize("primary", ["", "master"])
def test_deleted_records_and_columns_that_follow_others(primary):
    flag, rng = ["Y", "N", "N", "true", "false"], random.Random(5)
    pools = dict.fromkeys(["gone", "bounced", "dead"], flag)
    pools |= {"email": POOLS["email"], "died": POOLS["updated"]}
    pools["dob"] = ["1971", "1971-01-01", "1971-08", "1971-08-19", "1985-12-31"]
    types = ["flag", "flag", "flag", "email", "date", "date"]
    fields = "".join(f'{name}.type = "{type}"\n' for name, type in zip(pools, types, strict=True))
    section = f"""[survive]
    primary = "{primary}"
    deleted = ["gone"]
    rules.email = {{ unless_faulty = "bounced" }}
    rules.bounced = [{{ describes = "email" }}, {{ sticky = true }}]
    rules.dead = [{{ sticky = true }}, {{ implied_by = "died" }}]"""
    spec = parse_spec(f"[fields]\n{fields}{section}")
    survivor, table, used = Survivor(spec), tomllib.loads(section)["survive"], set()
    for _ in range(400):
        members = []
        for number in range(rng.choice([1, 2, 3, 5])):
            row = tuple(rng.choice(pool) if rng.random() < 0.7 else "" for pool in pools.values())
            members.append(StoredRecord("a", str(number), row, row))
        choices = {c: rng.choice(members) for c in rng.sample(list(pools), rng.choice([0, 0, 1]))}
        cluster = members, rng.choice(members), choices, 0
        values, origins = survivor.survive(*cluster)
        found = {c: (values[c], each.source, each.id, each.rule) for c, each in origins.items()}
        assert found == oracle.golden(table, spec.columns, *cluster, flags=list(pools)[:3])
        used |= {each.rule for each in origins.values()}
    assert used >= {"not_deleted", "describes", "implied_by", "unless_faulty", "most_precise"}


def condensed(survivor, members, kept):
    """The first record of each variant with their number, and the `kept` records on their own."""
    firsts = {}
    for member in members:
        key = member.id if member in kept else survivor.variant(member)
        first = firsts.setdefault(key, msgspec.structs.replace(member, copies=0))
        first.copies += 1
    return list(firsts.values())


@pytest.mark.parametrize("seed", range(4))
def test_one_record_can_stand_for_all_of_its_variant(seed):
    rng, saved = random.Random(seed), 0
    for _ in range(25):
        section = rng.choice([random_section(rng), "", '[survive]\ndefault = { greatest = "id" }'])
        survivor = Survivor(parse_spec(FIELDS + section))
        for _ in range(10):
            models = random_cluster(rng)[0][:4]
            members = []
            for number in range(rng.randrange(2, 14)):
                model = rng.choice(models)
                shown = model.shown
                if rng.random() < 0.2:
                    shown = shown[1], shown[0], *shown[2:]
                raw = (*shown[:-1], shown[-1] + rng.choice(["", "", " 10:30"]))
                members.append(StoredRecord(model.source, str(number), raw, shown, model.invalid))
            members.sort(key=lambda member: (member.source, member.id))
            master, chosen = rng.choice(members), rng.choice(members)
            choices = rng.choice([{}, {}, {"phone": chosen}])
            few = condensed(survivor, members, [master, *choices.values()])
            saved += len(members) - len(few)
            whole = survivor.survive(members, master, choices, 1)
            assert survivor.survive(few, master, choices, 1) == whole, (section, members)
    assert saved > 100
