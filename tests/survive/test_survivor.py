import re
import sys
from pathlib import Path

import pytest

from stream_dq.errors import SpecError
from stream_dq.events import ValueOrigin
from stream_dq.records import StoredRecord
from stream_dq.spec.fields import Field
from stream_dq.spec.loading import parse_spec
from stream_dq.survive.defaults import default_toml
from stream_dq.survive.survivor import Survivor

FIELDS = """
version_field = "Row Version"
[fields]
name = {}
amount = { type = "number" }
updated = { type = "date" }
address = { type = "address", columns = ["street", "city", "state"] }
[sources.crm]
[sources.web]
"""
COLUMNS = parse_spec(FIELDS).columns


def survive(section, *records, choices=None):
    """Records are numbered from 0, and the first is the master."""
    members = []
    for number, record in enumerate(records):
        shown = tuple(record.get(column, "") for column in COLUMNS)
        raw = tuple(record.get("raw", {}).get(c, record.get(c, "")) for c in COLUMNS)
        invalid = sum(1 << COLUMNS.index(column) for column in record.get("invalid", ()))
        source = record.get("source", "crm")
        members.append(StoredRecord(source, str(number), raw, shown, invalid, record.get("others")))
    chosen = {column: members[number] for column, number in (choices or {}).items()}
    survivor = Survivor(parse_spec(f"{FIELDS}[survive]\n{section}"))
    return survivor.survive(members, members[0], chosen, 41)


def names(*texts):
    return [{"name": text} for text in texts]


@pytest.mark.parametrize(
    ("rules", "offered", "value", "rule"),
    [
        ("[]", ["", "Al", "Al"], "Al", "only_value"),
        ("[]", ["Albert", "Al", "Al"], "Al", "most_frequent"),
        ("[]", ["Al", "Albert"], "Albert", "longest"),
        ("[]", ["Cy", "Al"], "Al", "first_in_order"),
        ('"any"', ["", "Cy", "Al", "Al"], "Cy", "any"),
        ('"shortest"', ["", "Albert", "Al"], "Al", "shortest"),
        ('["shortest", "maximum"]', ["Al", "Cy", "Zelda"], "Cy", "maximum"),
        ('"maximum"', ["9", "10"], "10", "maximum"),
        ('"minimum"', ["-2.5", "-10", "3"], "-10", "minimum"),
        ('"minimum"', ["Zed", "al"], "al", "minimum"),
        ('"maximum"', ["1" * 24 + "1", "1" * 24 + "2"], "1" * 24 + "2", "maximum"),
        ('"most_frequent_with_blanks"', ["", "Al"], "Al", "most_frequent"),
        ('"master"', ["Al", "Cy", "Cy"], "Al", "master"),
        ('{ expression = "current.value % 5 > best.value % 5" }', "948", "4", "first_in_order"),
    ],
)
def test_rule_over_one_column(rules, offered, value, rule):
    values, origins = survive(f"rules.name = {rules}", *names(*offered))
    assert values == {"name": value}
    assert origins == {"name": ValueOrigin("crm", str(offered.index(value)), rule)}


def test_blanks_can_outvote_a_value():
    assert survive('default = "most_frequent_with_blanks"', *names("", "Al", "")) == ({}, {})


def test_a_placeholder_never_survives():
    record = {"raw": {"name": "N/A"}}
    assert survive('primary = "master"', record, record, choices={"name": 0}) == ({}, {})


def test_a_valid_value_beats_the_primary_record_and_the_majority():
    wrong = {"amount": "12x", "invalid": ["amount"]}
    values, origins = survive('primary = "master"', wrong, wrong, {"amount": "7"})
    assert (values["amount"], origins["amount"].rule) == ("7", "valid")
    assert survive("", wrong, {})[0] == {"amount": "12x"}


def test_the_rules_fill_what_the_primary_record_lacks():
    records = [{"name": "Albert", "amount": "1"}, {"amount": "2"}, {"name": "Al", "source": "web"}]
    values, origins = survive('primary = ["web", "crm"]\nrules.amount = "maximum"', *records)
    assert values == {"name": "Al", "amount": "2"}
    assert [each.rule for each in origins.values()] == ["primary", "maximum"]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (("2023-12-31", "12/31/2023"), ("2024-01-02", "1/2/2024")),
        (("2023-12-31", "2023-12-31"), ("2024", "2024")),
        (("2024", "2024"), ("2024-03", "March 2024")),
        (("2024-01-02", "2024-01-02T09:00:00.25"), ("2024-01-02", "2024-01-02T09:00:00.5")),
        (("2024-01-02", "1/2/2024 11:30 AM"), ("2024-01-02", "1/2/2024 1:05 PM")),
        (("2024-01-02", "1/2/2024 12:30 AM"), ("2024-01-02", "1/2/2024 1:05 AM")),
        (("2024-01-02", "1/2/2024 11:30 a.m."), ("2024-01-02", "1/2/2024 1:05 p.m.")),
        (("2024-01-03", "2024-01-03T01:00+09:00"), ("2024-01-02", "2024-01-02T20:00:00Z")),
        (("2024-01-02", "20240102T090000Z"), ("2024-01-02", "20240102T100000Z")),
        (("2024-01-02", "20240102090000"), ("2024-01-02", "20240102100000")),
    ],
)
def test_most_recent_reads_the_time_of_day_and_the_zone(earlier, later):
    records = [
        {"name": name, "updated": shown, "raw": {"updated": raw}}
        for name, (shown, raw) in [("Earlier", earlier), ("Later", later)]
    ]
    assert survive('default = { most_recent = "updated" }', *records)[0]["name"] == "Later"


@pytest.mark.parametrize("undated", ["", "n/a"])
def test_a_record_without_a_date_is_not_older(undated):
    dated = [{"name": "Old", "updated": "1999-01-01"}] * 3 + [
        {"name": "New", "updated": "2015-01-01"}
    ]
    records = dated + [{"name": "Any", "updated": undated}] * 2
    assert survive('default = { most_recent = "updated" }', *records)[0]["name"] == "Any"


def test_most_recent_reads_the_version_field():
    records = [
        {"name": name, "others": {"row_version": version}}
        for name, version in [("Ninth", "9"), ("Ten", "10"), ("Eighth", "8")]
    ]
    assert survive('default = { most_recent = "Row Version" }', *records)[0] == {"name": "Ten"}


MAIN = {"street": "1 Main St", "city": "Troy", "state": "NY"}
ELM = {"street": "200 Elm Avenue", "city": "Ada"}


def test_an_address_comes_whole_from_one_record():
    assert survive("", MAIN, ELM, ELM)[0] == ELM
    assert survive("groups.address = []", MAIN, ELM, ELM)[0] == ELM | {"state": "NY"}


def test_fragments_of_an_address_vote_for_the_whole():
    assert survive("", {"state": "NY"}, {"state": "NY"}, MAIN, ELM, ELM)[0] == MAIN


def test_an_address_with_a_bad_part_loses_to_a_whole_one_but_not_to_a_fragment():
    flawed = MAIN | {"invalid": ["state"]}
    assert survive("", flawed, flawed, ELM)[0] == ELM
    assert survive("", flawed, {"state": "OH"})[0] == MAIN


def test_a_choice_brings_its_group_and_copies_follow_it():
    section = 'rules.town = { copy = "city" }'
    values, origins = survive(section, MAIN, MAIN, ELM, choices={"street": 2})
    assert values == ELM | {"town": "Ada"}
    assert origins["city"] == ValueOrigin("crm", "2", "steward")
    assert origins["town"] == ValueOrigin("crm", "2", "copy")


def test_a_choice_of_a_record_without_the_value_leaves_it_to_the_rules():
    assert survive("", *names("Al", ""), choices={"name": 1})[0] == {"name": "Al"}


def test_made_columns():
    section = """
    rules.label = { copy = "number" }
    rules.number = "sequence"
    rules.aliases = { all_distinct = "name", separator = "|" }
    """
    values, _ = survive(section, *names("Cy", "Al", "Cy", ""))
    assert values == {"name": "Cy", "label": "41", "number": "41", "aliases": "Al|Cy"}
    survivor = Survivor(parse_spec(f"{FIELDS}[survive]{section}"))
    assert survivor.columns == (*COLUMNS, "label", "number", "aliases")
    assert survivor.history_columns == {"label", "number"}


def test_all_distinct_leaves_no_value_out():
    values, _ = survive('rules.name = "all_distinct"', *names(*map(str, range(1500))))
    assert len(values["name"].split("; ")) == 1500


def test_a_golden_record_too_long_to_publish_loses_only_its_longest_value_s_end():
    long_names = names(*(f"{n:03}".ljust(200_000, "x") for n in range(6)))
    values, origins = survive('rules.every = { all_distinct = "name" }', *long_names)
    assert (len(values["name"]), len(values["every"])) == (200_000, 800_000)
    assert origins["every"].rule == "all_distinct (first 800000 of 1200010 characters)"


def test_a_column_s_rules_come_before_its_field_s():
    section = 'groups.address = []\nrules.city = "longest"\nrules.address = "shortest"'
    assert survive(section, MAIN, ELM)[0] == MAIN


def median(contenders):
    return sorted(contenders, key=lambda each: int(each.values["amount"]))[len(contenders) // 2]


def returns_text(contenders):
    return contenders[0].value


def exits(contenders):
    sys.exit(contenders[0].value)


def function(name):
    return f'{{ function = "tests.survive.test_survivor:{name}" }}'


def test_a_function_picks_a_record():
    records = [{"name": f"N{amount}", "amount": amount} for amount in ("1", "30", "7")]
    values, origins = survive(f"rules.name = {function('median')}", *records)
    assert (values["name"], origins["name"].rule) == ("N7", "function")


@pytest.mark.parametrize(
    ("rule", "failure"),
    [
        (function("median"), "function failed: ValueError"),
        (function("exits"), "function failed: SystemExit"),
        (function("returns_text"), "function failed: it must return records that it was given"),
        (
            '{ expression = "current.name + 1 > 2" }',
            "expression failed: its arithmetic has no answer",
        ),
    ],
)
def test_a_failing_rule_gives_no_preference_and_says_so(rule, failure):
    values, origins = survive(f'rules.name = [{rule}, "shortest"]', *names("Albert", "Al"))
    assert (values["name"], origins["name"].rule) == ("Al", f"shortest ({failure})")


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ('rules.name = "longset"', 'rules.name: "longset" is not a rule. Did you mean "longest"?'),
        ('rules.name = { most_resent = "updated" }', 'Did you mean "most_recent"?'),
        ("rules.name = {}", "is not a rule"),
        ('rules.nmae = "longest"', 'Did you mean "name"?'),
        ('default = "most_recent"', 'default: the rule "most_recent" needs { most_recent = "'),
        ('default = { most_recent = "update" }', 'Did you mean "updated"?'),
        ('default = { longest = "name" }', 'Write just "longest"'),
        ('default = { least = "amount", greatest = "name" }', "its own braces"),
        ('default = { least = ["amount"] }', "takes one value"),
        ('default = { rank = "name" }', "needs { order = "),
        ('default = { where = "name" }', "needs one of equal"),
        ('default = { where = "name", equals = "x" }', 'Did you mean "equal"?'),
        ('default = { where = "amount", greater = "lots" }', '"lots" is not a number'),
        ('default = { where = "updated", less = "3/4/2020" }', "YYYY-MM-DD"),
        ('default = { source_priority = "crm" }', "takes a list"),
        ('default = { source_priority = ["cmr"] }', '"cmr" is not listed in [sources]'),
        ('primary = ["wbe"]', 'survive.primary: "wbe" is not listed'),
        ('default = "sequence"', "belongs to one column"),
        ('default = "maximum"', "survive together"),
        ('default = { function = "no_such_module:f" }', "cannot load the function"),
        ('default = { expression = "current.nam > best.name" }', 'Did you mean "current.name"?'),
        ('rules.city = "longest"', 'survives with the group "address"'),
        ('rules.address = "all_distinct"', "is a group"),
        ('rules.name = ["longest", "all_distinct"]', "must be the only rule"),
        ('rules.names = "all_distinct"', 'Did you mean "name"?'),
        ('rules.cluster_id = "sequence"', "already have a column"),
        ('rules.x = { copy = "nam" }', 'Did you mean "name"?'),
        ('rules.x = { copy = "y" }\nrules.y = { copy = "x" }', "x -> y -> x"),
        ('groups.g = ["name", "amont"]', 'Did you mean "amount"?'),
        ('groups.g = ["name", "city"]\ngroups.h = ["address"]', 'already in the group "g"'),
        ('groups.name = ["amount", "updated"]', "has this name"),
    ],
)
def test_a_mistake_is_named(section, message):
    with pytest.raises(SpecError, match=re.escape(message)):
        survive(section, {})


def test_an_unreadable_expression_is_refused_as_the_spec_is_parsed():
    with pytest.raises(SpecError, match=r"survive\.rules\.name: cannot read the expression"):
        parse_spec(FIELDS + '[survive.rules]\nname = { expression = "current.name = 1" }')


@pytest.mark.parametrize(
    ("name", "type", "is_used"),
    [
        ("updated_at", "date", True),
        ("LastModified", "date", True),
        ('Last "Seen"', "date", True),
        ("as_of", "date", True),
        ("dob", "date", False),
        ("created_at", "date", False),
        ("updated_by", "text", False),
    ],
)
def test_a_new_spec_prefers_the_latest_update(name, type, is_used):
    section = default_toml({name: Field(type=type)})
    spec = parse_spec(f"[fields.'{name}']\ntype = '{type}'\n{section}")
    assert Survivor(spec).columns == (name,)
    dated = [{"most_recent": name}, "most_frequent", {"greatest": name}, "longest"]
    assert list(spec.survive.default) == (dated if is_used else ["most_frequent", "longest"])


def test_a_new_spec_keeps_the_usual_name_and_takes_the_latest_phone():
    fields = {"last": "surname", "phone": "phone", "updated": "date"}
    text = "".join(f'{name}.type = "{type}"\n' for name, type in fields.items())
    section = default_toml({name: Field(type=type) for name, type in fields.items()})
    rows = [("Vela", "1", "2020-01-01"), ("Vela", "1", "2021-01-01"), ("Vlea", "2", "2022-01-01")]
    members = [StoredRecord("a", str(n), row, row) for n, row in enumerate(rows)]
    survivor = Survivor(parse_spec(f"[fields]\n{text}{section}"))
    values, _ = survivor.survive(members, members[0], {}, 1)
    assert (values["last"], values["phone"]) == ("Vela", "2")


def test_the_manual_s_example_is_a_working_spec():
    manual = (Path(__file__).parents[2] / "docs/reference/golden-records.md").read_text(
        encoding="utf-8"
    )
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    assert Survivor(parse_spec(example)).columns[-2:] == ("all_emails", "customer_number")
