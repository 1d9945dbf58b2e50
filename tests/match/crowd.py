"""A thousand ordinary rows to stand around a few hard ones, so that training has work to do."""

import random
from datetime import date

from faker import Faker

_BORN = ("1940-01-01", "2004-12-31")
_TRADES = ["Logistics", "Dental", "Roofing", "Foods", "Optics", "Printing", "Motors", "Supply"]


def crowd(columns, *, households, size=1000):
    """Rows with these columns. Half of the entities have further rows, with slips and gaps."""
    fake, chance = Faker("en_US"), random.Random(1)
    fake.seed_instance(1)
    rows, last = [], None
    while len(rows) < size:
        is_relative = households and last and "company" not in columns and chance.random() < 0.3
        last = _entity(fake, chance, last if is_relative else None)
        rows.append({column: last[column] for column in columns})
        for _ in range(chance.choice([0, 0, 1, 2])):
            rows.append({column: _worn(column, last[column], chance) for column in columns})
    return rows


def _entity(fake, chance, relative):
    gender = chance.choice("FM")
    first = fake.first_name_female() if gender == "F" else fake.first_name_male()
    home = relative or {
        "last_name": fake.last_name(),
        "phone": fake.numerify("$%#-$%#-####"),
        "address": f"{fake.street_address()}, {fake.city()}, OH {fake.zipcode_in_state('OH')}",
    }
    surname = home["last_name"]
    firm = f"{surname} {fake.last_name()} {chance.choice(_TRADES)}"
    return home | {
        "city": home["address"].split(", ")[-2],
        "zip": home["address"][-5:],
        "first_name": first,
        "name": f"{first} {surname}",
        "gender": gender,
        "sex": gender,
        "dob": fake.date_between_dates(*map(date.fromisoformat, _BORN)).isoformat(),
        "email": f"{first}.{surname}{chance.randrange(99)}@example.com".lower(),
        "company": f"{firm} {chance.choice(['Inc', 'LLC'])}",
        "website": f"www.{firm.replace(' ', '').lower()}.com",
        "tax_id": fake.ein(),
        "registration_number": fake.numerify("HRB %####"),
    }


def _worn(column, value, chance):
    is_name = column in ("name", "first_name", "last_name", "company")
    if chance.random() > 0.2:
        return value
    if not is_name:
        return ""
    place = chance.randrange(1, len(value))
    return value[:place] + value[place + 1 :]
