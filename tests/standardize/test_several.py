"""Fields of several values: reading them, and giving the raw record back."""

import random

import pytest

from stream_dq.engine.plan import Plan
from stream_dq.errors import RecordError, SpecError
from stream_dq.fields.several import MAX_ITEMS
from stream_dq.files.columns import check_columns
from stream_dq.files.values import flat_fields
from stream_dq.records import ITEM, Change
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer
from stream_dq.standardize.rows import RowWriter

EMAILS = 'type = "email", several = true, separator = ";", columns = ["home", "work", "emails.*"]'
PLACES = """type = "address", several = true, columns.street = ["street", "at.*.line1"], \
columns.city = ["city", "at.*.city"], columns.postcode = ["", "at.*.zip"]"""


def spec_of(field, more=""):
    return parse_spec(f"[fields]\nf = {{ {field} }}\n{more}")


def read(field, record, *parts, more=""):
    """Each part's items, each column's display forms, and the invalid columns."""
    spec = spec_of(field, more)
    values, _ = ColumnReader(spec).read("shop", flat_fields(record))
    profile, shown, invalid = Standardizer(spec, ["f", *parts]).standardize(values)
    return (
        [part.split(ITEM) for part in profile],
        {column: text.split(ITEM) for column, text in zip(spec.columns, shown, strict=True)},
        [column for bit, column in enumerate(spec.columns) if invalid >> bit & 1],
    )


def test_values_come_from_columns_cells_and_lists():
    record = {"home": "Zo@b.org; n/a", "Work": "al@c.com", "Emails": ["zo@b.org", None, "oops"]}
    parts, shown, invalid = read(EMAILS, record, "f.domain")
    assert parts == [["al@c.com", "oops", "zo@b.org"], ["c.com", "", "b.org"]]
    assert shown == {"home": ["zo@b.org"], "work": ["al@c.com"], "emails.*": ["oops", "zo@b.org"]}
    assert invalid == ["emails.*"]


@pytest.mark.parametrize("record", [{}, {"home": " ; ", "emails": [None, "none@none.com"]}])
def test_no_value_is_blank_in_every_part(record):
    assert read(EMAILS, record, "f.domain")[::2] == ([[""], [""]], [])


@pytest.mark.parametrize("seed", range(20))
def test_order_and_column_never_change_the_profile(seed):
    dice = random.Random(seed)
    field = EMAILS.replace('"email"', '"phone"')
    phones = ["518 555 0142", "(518) 555-0142 x7", "+44 20 7946 0958", "555", "n/a", ""]
    held = dice.choices(phones, k=5)

    def profile():
        dice.shuffle(held)
        a, b = sorted(dice.choices(range(6), k=2))
        record = {"home": ";".join(held[:a]), "work": ";".join(held[a:b]), "emails": held[b:]}
        return read(field, record, "f.extension")[0]

    assert profile() == profile() == profile()


def test_roles_go_together_by_position_and_by_index_across_gaps():
    record = {
        "street": "9 Oak Avenue",
        "city": "Troy",
        "at.11.line1": "1 Main Street",
        "at.11.zip": "12207",
        "AT.2.City": "Utica",
        "at.2.line1": "5 Elm Road",
    }
    field = PLACES + ", complete = false"
    parts, shown, _ = read(field, record, "f.number", "f.city", "f.postcode")
    assert parts[1:] == [["1", "5", "9"], ["", "UTICA", "TROY"], ["12207", "", ""]]
    assert shown["at.*.line1"] == ["1 Main St", "5 Elm Rd"]
    assert shown["at.*.city"] == ["", "Utica"]


def test_a_position_can_borrow_an_earlier_ones_column():
    field = """type = "name", several = true, columns.given = ["first", "first"], \
    columns.surname = ["last", "former.*"]"""
    record = {"first": "Ann", "last": "Lee", "former": ["Cho", "n/a", "Diaz"]}
    parts, shown, _ = read(field, record, "f.given", "f.surname")
    assert parts[1:] == [["ANN"] * 3, ["CHO", "DIAZ", "LEE"]]
    assert shown == {"first": ["Ann"], "last": ["Lee"], "former.*": ["Cho", "Diaz"]}


def test_derived_parts_are_those_of_each_item():
    one = [read('type = "surname"', {"f": name}, "f.soundex")[0][1][0] for name in ("Cho", "Diaz")]
    field = 'type = "surname", several = true, separator = "|"'
    assert read(field, {"f": "Diaz|Cho"}, "f.soundex")[0][1] == one


@pytest.mark.parametrize(
    "record",
    [
        {"emails": "a@b.org;c@d.org"},
        {"Emails 1": "c@d.org", "emails[2]": "a@b.org"},
        {"home": '["a@b.org", null, "c@d.org"]'},
        {"home": "['a@b.org', 'c@d.org']", "work": "[]"},
    ],
)
def test_other_ways_to_write_a_list(record):
    assert read(EMAILS, record)[0] == [["a@b.org", "c@d.org"]]


def test_a_source_can_map_a_column_to_nested_lists():
    more = '[sources.shop]\ncolumns = { f = "people.*.mail.*" }'
    record = {"people": [{"mail": ["c@d.org", "a@b.org"]}, {"mail": ["e@f.org"]}]}
    parts = read('type = "email", several = true', record, more=more)[0]
    assert parts == [["a@b.org", "c@d.org", "e@f.org"]]


def test_a_long_list_is_shown_whole_and_compared_by_its_first_values():
    emails = [f"someone.number{n:03}@b.org" for n in range(MAX_ITEMS + 5)]
    parts, shown, invalid = read(EMAILS, {"home": ";".join(reversed(emails))})
    assert parts[0] == emails[:MAX_ITEMS]
    assert (shown["home"], invalid) == (emails, [])


def test_the_raw_record_comes_back_whole():
    reader = ColumnReader(spec_of(EMAILS))
    fields = {"home": "a; b", "work": "", "Emails.0": f"c{ITEM}d", "emails.7": "", "note": "x"}
    assert reader.raw_fields("shop", *reader.read("shop", fields)) == fields
    with pytest.raises(RecordError, match="same item"):
        reader.read("shop", {"emails.0": "a", "Emails_0": "b"})


def test_column_checks_know_lists():
    spec, warnings = spec_of(EMAILS), []
    head = [Change("shop", "1", {"home": "", "emails.3": "a@b.org"})]
    check_columns(ColumnReader(spec), "shop.jsonl", head, warnings.append)
    assert warnings == ["shop.jsonl lacks these columns, which count as blank: work."]
    writer = RowWriter(spec, ["emails.0", "emails.1"], "shop", parts=True)
    assert writer.absent_columns() == ["home", "work"]
    [row] = writer.rows({"emails.0": "C@d.org", "emails.1": "a@b.org"})
    assert dict(zip(writer.header, row, strict=True))["f_match"] == "a@b.org; c@d.org"


@pytest.mark.parametrize(
    ("present", "lacking"),
    [("line", ""), ("street city", ""), ("at.0.line1 at.0.city", ""), ("street", "city")],
)
def test_a_source_need_not_have_the_other_sources_shapes(present, lacking):
    field = """type = "address", several = true, columns.street = ["street", "at.*.line1"], \
    columns.city = ["city", "at.*.city"], columns.whole = ["line", ""]"""
    reader, warnings = ColumnReader(spec_of(field, "[sources.a]\n[sources.b]")), []
    head = [Change("a", "1", dict.fromkeys(present.split(), ""))]
    check_columns(reader, "a.csv", head, warnings.append)
    assert [each.rpartition(": ")[2] for each in warnings] == [f"{lacking}."] * bool(lacking)


def test_a_star_in_a_header_is_no_list():
    assert read('type = "email", columns = ["Email*"]', {"Email*": "a@b.org"})[0] == [["a@b.org"]]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ('separator = ";"', "Add several = true"),
        ('columns = ["tags.*"]', "every item of a list"),
        ('type = "address", columns.street = ["a", "b"]', "has a list of columns"),
        ('type = "name", several = true, split = true', "cannot go with split"),
        ('type = "name", several = true, columns = { given = ["a", "b"], surname = "c" }', "many"),
        ('type = "name", several = true, columns = { given = "a.*", surname = "c" }', "number of"),
        ('type = "name", several = true, columns = { givn = "a" }', "not a role"),
        ('several = true, columns = ["a", "a"]', "no column of its own"),
    ],
)
def test_misuse_is_a_spec_error(field, message):
    with pytest.raises(SpecError, match=f'field "f": .*{message}'):
        Standardizer(spec_of(field), [])


def test_a_source_cannot_map_a_single_value_to_a_list():
    with pytest.raises(SpecError, match="Give it several = true"):
        Plan(spec_of('type = "email"', '[sources.shop]\ncolumns = { f = "emails.*" }'))
