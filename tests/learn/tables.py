"""Invented tables for the tests of column inference."""

import random
from datetime import date

from faker import Faker

from benchmarks.variations import Row
from stream_dq.learn.columns.layout import infer_layout
from stream_dq.records import Change, Origin
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

BORN = date(1940, 1, 1), date(2000, 1, 1)


def faker(locale="en_US", seed=1):
    fake = Faker(locale)
    fake.seed_instance(seed)
    return fake


def source(name, rows, file=None):
    """Records as a file with no id column gives them."""
    return [
        Change(name, str(n), dict(row), origin=Origin(file or f"{name}.csv", n + 1))
        for n, row in enumerate(rows, 1)
    ]


def cryptic(*columns):
    return [{f"c{n}": v for n, v in enumerate(row, 1)} for row in zip(*columns, strict=True)]


def layout_of(*sources):
    layout, _ = infer_layout([record for each in sources for record in each])
    Standardizer(Spec(layout.fields, sources=layout.sources), [])  # It makes a valid spec.
    return layout


def types_of(rows):
    return [field.type for field in layout_of(source("s", rows)).fields.values()]


def people(count, seed=1):
    fake = faker(seed=seed)
    return [
        {
            "first_name": fake.first_name(),
            "last_name": fake.last_name(),
            "dob": fake.date_between_dates(*BORN).isoformat(),
            "email": fake.email(),
            "phone": fake.numerify("%%#-555-####"),
            "street": f"{fake.building_number()} {fake.last_name()} Street",
            "city": fake.random_element(["Dayton", "Toledo", "Akron", "Canton", "Lima", "Parma"]),
            "state": "OH",
            "zip": fake.numerify("4####"),
        }
        for _ in range(count)
    ]


def labelled(count, seed=1):
    """People with up to three records each, in which a value is blank now and then."""
    rng = random.Random(seed)
    return [
        Row(
            "people",
            "people",
            f"r{n}-{copy}",
            str(n),
            {c: "" if rng.random() < 0.1 else value for c, value in person.items()},
        )
        for n, person in enumerate(people(count, seed))
        for copy in range(rng.randint(1, 3))
    ]


def pick(rows, **columns):
    """Each row under new names. A value is a column's name, or a function of the row."""
    return [
        {name: how(row) if callable(how) else row[how] for name, how in columns.items()}
        for row in rows
    ]
