"""Which columns are taken to hold other records' ids."""

from random import Random

import pytest

from stream_dq.learn.relations import with_relations
from stream_dq.records import Change
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import Source


def relations(total=None, **tables):
    """Each table maps its ids to their fields."""
    records = [Change(s, id, row) for s, rows in tables.items() for id, row in rows.items()]
    spec = Spec({}, sources=dict.fromkeys(tables, Source()))
    sources = with_relations(spec, records, total or len(records)).sources
    return {(name, *each) for name, own in sources.items() for each in own.relations.items()}


def counted(count, **columns):
    return {str(n): {name: make(n) for name, make in columns.items()} for n in range(1, count + 1)}


def test_codes_are_recognized_by_their_values_whatever_the_header():
    firms = {f"A-{n:04}": {"c3": f"A-{n // 9:04}" if n % 5 == 1 else ""} for n in range(50)}
    people = {
        f"P-{n:04}": {
            "works at": f"A-{n % 70:04}",
            "OwnerId": f"U-{n % 5:04}",
            "own": f"P-{n:04}",
            "sites.0": "A-0001",
            "sites.1": "A-0002",
        }
        for n in range(200)
    }
    assert relations(firms=firms, people=people) == {
        ("firms", "c3", "firms"),
        ("people", "works at", "firms"),
        ("people", "sites.*", "firms"),
    }


@pytest.mark.parametrize(
    "column, target",
    [
        *[(name, "companies") for name in ("company_id", "CompanyID", "companyid", "Company")],
        *[(name, "companies") for name in ("account_no", "employer_id", "parent_company_id")],
        *[(name, "employees") for name in ("manager_id", "ReportsTo", "referred_by")],
        *[(name, None) for name in ("age", "companies", "company_size", "number_of_companies")],
        *[(name, None) for name in ("store_id", "employee_no")],
    ],
)
def test_small_numbers_need_a_header_that_names_their_source(column, target):
    employees = counted(200, **{column: lambda n: f"{1 + n * 7 % 40}.0"})
    found = relations(companies=counted(50), employees=employees)
    assert found == ({("employees", column, target)} if target else set())


def test_row_numbers_are_not_taken_for_the_ids_in_a_column():
    customers = counted(50, customer_id=lambda n: str(51 - n))
    orders = counted(200, customer_id=lambda n: str(1 + n % 50))
    assert relations(customers=customers, orders=orders) == set()


def test_a_sample_that_holds_few_of_the_records_named():
    random = Random(1)
    firms = {f"A-{n:05}": {} for n in random.sample(range(10_000), 500)}
    people = {f"P-{n}": {"account": f"A-{random.randrange(10_000):05}"} for n in range(1000)}
    assert relations(30_000, firms=firms, people=people) == {("people", "account", "firms")}
