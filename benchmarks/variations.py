"""Seeded changes to a labelled table of people or firms that should not change who matches whom.

Each takes rows and a seed, and gives new rows: `VARIATIONS["idle"](rows, 0)`.
"""

import csv
import random
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from faker import Faker

from stream_dq.records import Change, Origin


class Row(NamedTuple):
    file: str
    source: str
    id: str
    entity: str
    fields: dict[str, str]


Rows = list[Row]

_PLANS = ["Basic", "Standard", "Plus", "Premium", "Family"]
_REGIONS = ["North", "South", "East", "West", "Central"]
_NOTES = [
    "called about the invoice", "asked for a paper statement", "prefers the morning",
    "complaint closed", "moved from the old system", "wants a call back next week",
]  # fmt: skip
_HEADERS = {
    "given": r"(first|given)_?name",
    "surname": r"(last_?|sur)name",
    "number": r"(street|house)_number",
    "street": r"street(_name)?|addr(ess)?(_1)?",
    "street2": r"address_2",
    "unit": r"unit(_number)?",
    "city": r"city|suburb",
    "state": r"state",
    "postcode": r"zip(code)?|postcode",
    "phone": r"phone|mobile",
}
_OTHER_WORDS = {
    "email": "E-Mail Address", "dob": "Birth Date", "date_of_birth": "Born", "ssn": "Tax No",
    "sex": "Gender", "gender": "Sex", "city": "Town", "name": "Account Name",
    "company": "Organisation", "zip": "Postal Code", "website": "URL",
}  # fmt: skip


def shuffled(rows: Rows, seed: int = 0) -> Rows:
    return random.Random(seed).sample(rows, len(rows))


def half(rows: Rows, seed: int = 0) -> Rows:
    return shuffled(rows, seed)[: len(rows) // 2]


def reversed_columns(rows: Rows, seed: int = 0) -> Rows:
    return [row._replace(fields=dict(reversed(row.fields.items()))) for row in rows]


def cryptic(rows: Rows, seed: int = 0) -> Rows:
    """Each file's headers become c1, c2, ..., so one header means other things in other files."""
    names = {
        file: {column: f"c{at}" for at, column in enumerate(columns_of(own), 1)}
        for file, own in by_file(rows).items()
    }
    return [
        row._replace(fields={new: row.fields.get(old, "") for old, new in names[row.file].items()})
        for row in rows
    ]


def idle(rows: Rows, seed: int = 0) -> Rows:
    """Adds columns that are drawn anew for each record, and so say nothing of who it is."""
    rng = random.Random(seed)

    def drawn() -> dict[str, str]:
        return {
            "plan": rng.choice(_PLANS),
            "newsletter": rng.choice(["true", "false"]),
            "in_arrears": "Y" if rng.random() < 0.05 else "N",
            "premium": f"{rng.lognormvariate(4, 0.6):.2f}",
            "renewal_year": str(rng.randint(2019, 2027)),
            "notes": rng.choice(_NOTES) if rng.random() < 0.4 else "",
            "row_uuid": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        }

    return [row._replace(fields=row.fields | drawn()) for row in rows]


def correlated(rows: Rows, seed: int = 0) -> Rows:
    """Adds a branch and an employer, each in several columns, that many entities share.

    Half of the entities keep one branch in all their records, and the others get one for each
    record. The same goes for the employer.
    """
    rng, fake = random.Random(seed), Faker("en_US")
    fake.seed_instance(seed)
    branches = [
        {
            "branch": f"{fake.city()} Office",
            "branch_phone": fake.numerify("%%#-555-0###"),
            "agent_name": f"{fake.first_name()} {fake.last_name()}",
            "region": rng.choice(_REGIONS),
        }
        for _ in range(max(3, min(40, len(rows) // 40)))
    ]
    employers = [
        {
            "employer": f"{fake.last_name()} {fake.company_suffix()}",
            "employer_street": fake.street_address(),
            "employer_city": fake.city(),
            "employer_postcode": fake.postcode(),
        }
        for _ in range(max(3, min(500, len(rows) // 15)))
    ]

    def drawn(row: Row, kind: str, choices: Sequence[dict[str, str]]) -> dict[str, str]:
        own = random.Random(f"{seed} {kind} {row.entity}")
        return (own if own.random() < 0.5 else rng).choice(choices)

    return [
        row._replace(fields=row.fields | drawn(row, "b", branches) | drawn(row, "e", employers))
        for row in rows
    ]


def split(rows: Rows, seed: int = 0) -> Rows:
    """Deals the rows into two files, of which the second has another shape. Nothing is lost.

    Several sources are dealt whole, so that one without duplicates stays so.
    """
    rng = random.Random(seed)
    sources = sorted({row.source for row in rows})
    dealt = []
    for row in rows:
        is_second = sources.index(row.source) % 2 if len(sources) > 1 else rng.random() < 0.5
        file = f"{row.file}_{'b' if is_second else 'a'}"
        fields = _reshaped(row.fields, rng) if is_second else row.fields
        source = row.source if len(sources) > 1 else file
        dealt.append(row._replace(file=file, source=source, fields=fields))
    return dealt


def dealt(rows: Rows, seed: int = 0) -> Rows:
    """Into two sources at random, so that both hold duplicates."""
    rng = random.Random(seed)
    names = rng.choices(["first", "second"], k=len(rows))
    return [
        row._replace(file=name, source=name, id=f"{row.source}-{row.id}")
        for row, name in zip(rows, names, strict=True)
    ]


def orders(rows: Rows, seed: int = 0) -> Rows:
    """Each row is an order with six codes of its own, and ten orders were exported twice."""
    rng = random.Random(seed)
    columns = ["order_no", "invoice_no", "tracking_no", "payment_ref", "basket_id", "voucher"]
    ordered = []
    for row in rows:
        codes = {name: f"{name[:2].upper()}{rng.randrange(10**8, 10**9)}" for name in columns}
        ordered.append(row._replace(fields=row.fields | codes))
    return ordered + [row._replace(id=f"{row.id}-again") for row in rng.sample(ordered, 10)]


def repeated(rows: Rows, seed: int = 0) -> Rows:
    """A tenth of the rows were exported twice."""
    again = random.Random(seed).sample(rows, len(rows) // 10)
    return rows + [row._replace(id=f"{row.id}-again") for row in again]


def one_each(rows: Rows, seed: int = 0) -> Rows:
    """One row of each entity. With `repeated`, the only duplicates are then exact copies."""
    return list({row.entity: row for row in rows}.values())


def _reshaped(fields: dict[str, str], rng: random.Random) -> dict[str, str]:
    rest = dict(fields)
    named = {
        role: column
        for role, words in _HEADERS.items()
        for column in reversed(fields)
        if re.fullmatch(words, column.lower())
    }

    def take(*roles: str) -> str:
        return _joined(" ", (rest.pop(named[role]) for role in roles if role in named))

    new = {}
    if {"given", "surname"} <= named.keys():
        # The comma stays where one part is blank, since it tells which part the other is.
        whole = f"{take('surname')}, {take('given')}".upper().strip()
        new["Customer Name"] = "" if whole == "," else whole
    if "street" in named and named.keys() & {"city", "postcode"}:
        street, unit = take("number", "street"), take("unit")
        unit = f"# {unit}" if unit[:1].isdigit() else unit
        lines = [_joined(" ", [street, unit]), take("street2"), take("city")]
        new["Mailing Address"] = _joined(", ", [*lines, take("state", "postcode")])
    if "phone" in named:
        phones = rng.sample([take("phone"), ""], 2)
        new |= dict(zip(["Home Phone", "Work Phone"], phones, strict=True))
    for column, value in reversed(rest.items()):
        new[_OTHER_WORDS.get(column.lower()) or f"Cust {column.replace('_', ' ').title()}"] = value
    return new


def _joined(separator: str, pieces: Iterable[str]) -> str:
    return separator.join(filter(None, map(str.strip, pieces)))


VARIATIONS: dict[str, Callable[[Rows, int], Rows]] = {
    "idle": idle,
    "correlated": correlated,
    "cryptic": cryptic,
    "split": split,
    "dealt": dealt,
    "orders": orders,
    "repeated": repeated,
    "one_each": one_each,
    "shuffled": shuffled,
    "half": half,
    "reversed": reversed_columns,
}


def by_file(rows: Rows) -> dict[str, Rows]:
    files: dict[str, Rows] = {}
    for row in rows:
        files.setdefault(row.file, []).append(row)
    return files


def columns_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.fields))


def as_changes(rows: Rows) -> list[Change]:
    return [Change(row.source, row.id, row.fields, origin=Origin(row.file, 0)) for row in rows]


def write(rows: Rows, folder: Path) -> list[Path]:
    """Writes truth.csv and a CSV file for each of the rows' files. Gives the paths of those."""
    truth = [{"source": row.source, "id": row.id, "entity": row.entity} for row in rows]
    _write_csv(folder / "truth.csv", ["source", "id", "entity"], truth)
    return [
        _write_csv(
            folder / f"{file}.csv",
            ["id", "source", *columns_of(own)],
            ({"id": row.id, "source": row.source} | row.fields for row in own),
        )
        for file, own in by_file(rows).items()
    ]


def _write_csv(path: Path, header: list[str], rows: Iterable[dict[str, str]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, header)
        writer.writeheader()
        writer.writerows(rows)
    return path
