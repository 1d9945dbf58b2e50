"""The tables that we make in a database: their names, types and mark."""

import json
import random
from collections import Counter
from datetime import date
from decimal import Decimal

import pandas
import pytest

from stream_dq import dedupe
from stream_dq.errors import InputError
from stream_dq.files.database_writing import OwnTable
from stream_dq.files.schema import Column, Schema, Type
from stream_dq.runs.golden_columns import golden_columns
from stream_dq.spec.loading import parse_spec
from tests.tables.sql import read, run

SPEC = """
[fields]
name = { type = "name" }
born = { type = "date" }
joined = { type = "date", columns = ["day", "month", "year"] }
spend = { type = "amount" }
built = { type = "year" }
do_not_call = { type = "flag" }
emails = { type = "email", several = true, separator = "," }

[survive.rules]
number = "sequence"
birthday = { copy = "born" }
names = { all_distinct = "name" }
joined_names = { all_distinct = "name", separator = "|" }
"""


def fill(database, schema, rows, name="dq"):
    table = OwnTable(database, name, schema)
    with database.transaction() as connection:
        is_kept = table.prepare(connection)
        table.insert(connection, rows)
    return table, is_kept


def write_golden(database, **values):
    schema = Schema("golden", golden_columns(parse_spec(SPEC)), ("cluster_id",))
    values |= {"cluster_id": "c1", "cluster_size": 2}
    fill(database, schema, [list(map(values.get, schema.header))])


def filled(url):
    [row] = read(url, "dq_golden")
    return {name: value for name, value in list(row.items())[2:] if value is not None}


def test_golden_columns_have_the_types_of_their_fields_and_rules(database, url):
    write_golden(
        database,
        name="Ida Vole",
        born="1958-02-14",
        month="02",
        spend="1200.5",
        built="1984",
        do_not_call="STOP",
        emails='a@example.org; "b,c"@example.org',
        number="7",
        birthday="1958-02-14",
        names="I Vole; Ida Vole",
        joined_names="I Vole|Ida Vole",
    )
    assert filled(url) == {
        "name": "Ida Vole",
        "born": date(1958, 2, 14),
        "month": "02",
        "spend": Decimal("1200.5"),
        "built": 1984,
        "do_not_call": True,
        "emails": ["a@example.org", '"b,c"@example.org'],
        "number": 7,
        "birthday": date(1958, 2, 14),
        "names": ["I Vole", "Ida Vole"],
        "joined_names": "I Vole|Ida Vole",
    }


@pytest.mark.parametrize("born", ["1958", "1958-02-30", "19580214", "circa 1958"])
def test_a_value_that_does_not_fit_is_kept_beside_its_row(database, url, born):
    misfits = {"born": born, "spend": "NaN", "built": "9" * 30, "do_not_call": "maybe"}
    write_golden(database, name="Ida Vole", **misfits)
    row = filled(url)
    assert json.loads(row.pop("untyped_values")) == misfits
    assert row == {"name": "Ida Vole"}


def test_a_long_number_is_never_rounded(database, url):
    write_golden(database, spend="12345678901234567890")
    if database.kind == "sqlite":
        assert filled(url) == {"untyped_values": '{"spend":"12345678901234567890"}'}
    else:
        assert filled(url) == {"spend": Decimal("12345678901234567890")}


def test_any_names_and_values_stay_text(database, url):
    kept = ['say "hi"', "it's", "50%", "%(c0)s", ":c1", "a?b", "order", "x); DROP TABLE t; --", "é"]
    changed = ["ID", "xmin", "ü" * 40 + "1", "ü" * 40 + "2"]
    names = ["id", *kept, *changed]
    fill(database, Schema("t", [Column("id")], ("id",)), [["old"]])
    schema = Schema("t", list(map(Column, names)), ("id",))
    table, is_kept = fill(database, schema, [names, ["\\N\t\0", *[""] * (len(names) - 1)]])
    with database.transaction() as connection:
        assert is_kept and table.prepare(connection)
        table.delete(connection, [["old"], ["\\N\t\0"], ["' OR ''='"]])
    [row] = read(url, "dq_t")
    assert list(row.values()) == names
    assert list(row)[: -len(changed)] == ["id", *kept]
    assert max(len(name.encode()) for name in row) <= 63
    fill(database, Schema("t", [Column("id")], ("id",)), [])
    assert read(url, "dq_t") == [{"id": "id"}]


def test_a_column_that_changes_its_type_loses_its_values(database, url):
    fill(database, Schema("t", [Column("id"), Column("n")]), [["a", "one"]])
    _, is_kept = fill(database, Schema("t", [Column("id"), Column("n", Type.INTEGER)]), [["b", 2]])
    assert not is_kept
    assert read(url, "dq_t") == [{"id": "a", "n": None}, {"id": "b", "n": 2}]


@pytest.mark.parametrize("type", Type)
def test_a_table_is_recognized_again_as_it_is(database, type):
    schema = Schema("t", [Column("id"), Column("value", type)], ("id",))
    assert [fill(database, schema, [], "x" * 64)[1] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("made", ["TABLE dq_t (id TEXT)", "VIEW dq_t AS SELECT 'mine' AS id"])
def test_what_took_the_name_of_our_dropped_table_is_not_ours(database, url, made):
    schema = Schema("t", [Column("id")])
    fill(database, schema, [])
    run(url, "DROP TABLE dq_t", f"CREATE {made}")
    with pytest.raises(InputError, match='"dq_t" that stream-dq did not make'):
        fill(database, schema, [])


def test_a_column_that_the_user_added_is_never_dropped(database, url):
    schema = Schema("t", [Column("id"), Column("note")], ("id",))
    fill(database, schema, [["a", "ours"]])
    # It even has the name of one that was ours.
    run(url, "ALTER TABLE dq_t DROP COLUMN note", "ALTER TABLE dq_t ADD COLUMN note TEXT")
    run(url, "UPDATE dq_t SET note = 'mine'")
    for wanted in (schema, Schema("t", [Column("id")], ("id",))):
        with pytest.raises(InputError, match='did not make the column "note"'):
            fill(database, wanted, [])
    assert read(url, "dq_t") == [{"id": "a", "note": "mine"}]


def test_an_upsert_changes_the_rows_that_are_there_and_adds_the_others(database, url):
    columns = [Column("source"), Column("id", Type.RECORD_ID), Column("n", Type.INTEGER)]
    # Random digits, since PostgreSQL compresses a key before it measures it.
    long = random.Random(1).randbytes(4000).hex()
    ids = [*map(str, range(1500)), "nul\0", f"{long}a", f"{long}b"]
    schema = Schema("things", columns, ("source", "id"))
    table, _ = fill(database, schema, [("a", id, 1) for id in ids])

    with database.transaction() as connection:
        table.upsert(connection, [(source, id, 2) for source in "ab" for id in ids[1:]])
        table.delete(connection, [("b", id) for id in ids[:-1]])

    found = Counter((row["source"], row["n"]) for row in read(url, "dq_things"))
    assert found == {("a", 1): 1, ("a", 2): len(ids) - 1, ("b", 2): 1}


def test_an_upsert_stores_each_type_as_an_insert_does(database, url):
    odd = '"%s" :c1 \\ {é,\0'
    columns = [*golden_columns(parse_spec(SPEC)), Column(odd)]
    schema = Schema("golden", columns, ("cluster_id",))
    values = {"cluster_id": "c1", "cluster_size": 2, "born": "0958-02-14", "built": "circa 1984"}
    values |= {"spend": "-1200.50", "do_not_call": "no", "emails": f"{odd}; NULL", odd: odd}
    row = list(map(values.get, schema.header))
    fill(database, schema, [row], "inserted")
    table, _ = fill(database, schema, [["c1", 9, *["1"] * (len(columns) - 2)]])

    with database.transaction() as connection:
        table.upsert(connection, [row])

    assert read(url, "dq_golden") == read(url, "inserted_golden")


@pytest.mark.parametrize("rules", [{}, {"notes": "longest"}])
def test_an_item_that_holds_the_separator_of_lists_stays_one_item(url, rules):
    fields = {
        "email": {"type": "email"},
        "notes": {"type": "text", "several": True, "separator": "|"},
        "remark": {"type": "text"},
    }
    spec = {"fields": fields, "survive": {"rules": rules | {"all": {"all_distinct": "remark"}}}}
    record = {"email": "i@example.org", "notes": "call first; no post|vip", "remark": "late; paid"}
    dedupe(pandas.DataFrame([record]), spec=spec, out=url)
    row = filled(url)
    assert row["notes"] == ["call first, no post", "vip"]
    assert (row["all"], row["remark"]) == (["late, paid"], "late; paid")
