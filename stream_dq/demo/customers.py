"""The reference workload: invented US customers, with duplicates and their truth.

It is what a CRM feed looks like: households that share a surname, an address and a phone; twins;
fathers and sons of one name; people who moved or married; typos, nicknames, mixed formats, blanks
and placeholders. Benchmarks rely on a seed giving the same records, so keep the order of draws.
"""

import random
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate, islice
from pathlib import Path

from faker.providers.person.en_US import Provider as Names
from nicknames import NickNamer

from stream_dq.fields.addresses.places import us_reference
from stream_dq.files.writing import open_csv

COLUMNS = [
    "first_name",
    "last_name",
    "street",
    "city",
    "state",
    "zip",
    "phone",
    "email",
    "dob",
    "updated_at",
]
STREET_TYPES = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Drive": "Dr", "Lane": "Ln"}
COMMON_STREETS = [
    "Main",
    "Oak",
    "Park",
    "Maple",
    "Cedar",
    "Elm",
    "Lake",
    "Hill",
    "Church",
    "Mill",
    "2nd",
    "3rd",
    "Washington",
]
MAIL_HOSTS = ["example.com", "example.org", "example.net", "mail.example.com"]
PHONE_FORMATS = ["{}{}{}", "({}) {}-{}", "{}-{}-{}", "+1 {} {} {}", "{}.{}.{}"]
DATE_FORMATS = ["%Y-%m-%d", "%Y-%m-%d", "%m/%d/%Y", "%d %b %Y"]
RECORDS_PER_PERSON = {1: 55, 2: 22, 3: 12, 4: 6, 6: 4, 10: 1}


@dataclass(frozen=True)
class Home:
    number: int
    street: str
    street_type: str
    unit: str
    city: str
    state: str
    zip: str
    phone: str


@dataclass(frozen=True)
class Person:
    first: str
    last: str
    suffix: str
    born: date
    phone: str
    email: str
    home: Home


def _weighted(shares: Mapping[str, float]) -> tuple[list[str], list[float]]:
    return list(shares), list(accumulate(shares.values()))


class Population:
    """Draws households, and the records that their members leave behind."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.nicknames = NickNamer()
        self.towns = list(us_reference().towns())
        self.random.shuffle(self.towns)
        self.town_weights = list(accumulate(1 / (rank + 200) for rank in range(len(self.towns))))
        self.firsts, self.first_weights = _weighted(Names.first_names)
        self.lasts, self.last_weights = _weighted(Names.last_names)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def first_name(self) -> str:
        return self.random.choices(self.firsts, cum_weights=self.first_weights)[0]

    def surname(self) -> str:
        """One of the thousand commonest, or one from a long tail."""
        if self.chance(0.4):
            return self.random.choices(self.lasts, cum_weights=self.last_weights)[0]
        head, tail = self.random.choices(self.lasts, k=2)
        return head[:4] + tail[-3:].lower()

    def phone(self) -> str:
        area = self.random.choice([202, 212, 213, 303, 305, 312, 404, 415, 512, 617, 702, 713])
        return f"{area}{self.random.randint(220, 989)}{self.random.randint(0, 9999):04}"

    def home(self) -> Home:
        city, state, zip_code = self.random.choices(self.towns, cum_weights=self.town_weights)[0]
        return Home(
            number=int(10 ** self.random.uniform(0.5, 4)),
            street=self.random.choice(COMMON_STREETS) if self.chance(0.3) else self.surname(),
            street_type=self.random.choice(list(STREET_TYPES)),
            unit=str(self.random.randint(1, 40)) if self.chance(0.2) else "",
            city=city,
            state=state,
            zip=zip_code,
            phone=self.phone(),
        )

    def person(self, first: str, last: str, born: date, home: Home, suffix: str = "") -> Person:
        mailbox = self.random.choice([f"{first}.{last}", f"{first[0]}{last}", f"{last}{first[0]}"])
        email = f"{mailbox}{self.random.randint(1, 999)}@{self.random.choice(MAIL_HOSTS)}".lower()
        return Person(first, last, suffix, born, self.phone(), email, home)

    def household(self) -> list[Person]:
        home, last = self.home(), self.surname()
        born = date(1935, 1, 1) + timedelta(self.random.randrange(45 * 365))
        head = self.person(self.first_name(), last, born, home)
        members = [head]
        if self.chance(0.35):
            partner_born = born + timedelta(self.random.randint(-1800, 1800))
            members.append(self.person(self.first_name(), last, partner_born, home))
        if self.chance(0.15):
            child_born = born + timedelta(self.random.randint(19 * 365, 27 * 365))
            first, suffix = (head.first, "Jr") if self.chance(0.1) else (self.first_name(), "")
            members.append(self.person(first, last, child_born, home, suffix))
            if self.chance(0.05):
                members.append(self.person(self.first_name(), last, child_born, home))
        return members

    def mistype(self, text: str, probability: float) -> str:
        if len(text) < 4 or not self.chance(probability):
            return text
        at = self.random.randrange(1, len(text) - 1)
        stray = self.random.choice(string.digits if text[at].isdigit() else string.ascii_lowercase)
        dropped, swapped = text[at + 1], text[at + 1] + text[at]
        return text[:at] + self.random.choice([dropped, swapped, stray + dropped]) + text[at + 2 :]

    def or_blank(self, text: str, probability: float, placeholder: str = "") -> str:
        if not self.chance(probability):
            return text
        return placeholder if self.chance(0.1) else ""

    def street_line(self, home: Home) -> str:
        street_type = STREET_TYPES[home.street_type] if self.chance(0.6) else home.street_type
        line = f"{home.number} {self.mistype(home.street, 0.06)} {street_type}"
        if home.unit and self.chance(0.8):
            line += self.random.choice([" Apt ", " #", ", Unit "]) + home.unit
        return line

    def record(self, person: Person) -> list[str]:
        first, last, home = person.first, person.last, person.home
        if self.chance(0.1):
            first = self.random.choice(
                sorted(self.nicknames.nicknames_of(first)) or [first]
            ).title()
        elif self.chance(0.03):
            first = first[0]
        first, last = self.mistype(first, 0.06), self.mistype(last, 0.06)
        if self.chance(0.01):
            first, last = last, first
        if person.suffix and self.chance(0.7):
            last += f" {person.suffix}"
        born = person.born
        if self.chance(0.04):
            born += timedelta(self.random.choice([-365, -10, -1, 1, 10, 365]))
        digits = self.mistype(home.phone if self.chance(0.3) else person.phone, 0.03)
        phone = self.random.choice(PHONE_FORMATS).format(digits[:3], digits[3:6], digits[6:])
        address = [self.street_line(home), self.mistype(home.city, 0.03), home.state, home.zip]
        values = [
            first,
            last,
            *([""] * 4 if self.chance(0.08) else address),
            self.or_blank(phone, 0.25, "000-000-0000"),
            self.or_blank(self.mistype(person.email, 0.03), 0.3, "none@example.com"),
            self.or_blank(born.strftime(self.random.choice(DATE_FORMATS)), 0.2, "1900-01-01"),
            str(date(2020, 1, 1) + timedelta(self.random.randrange(2000))),
        ]
        return [value.upper() for value in values] if self.chance(0.2) else values

    def records(self) -> Iterator[tuple[list[str], str, int]]:
        """Yield (values, person, household) without end."""
        counts, weights = list(RECORDS_PER_PERSON), list(RECORDS_PER_PERSON.values())
        household = 0
        while True:
            household += 1
            for position, person in enumerate(self.household()):
                for _ in range(self.random.choices(counts, weights)[0]):
                    yield self.record(person), f"{household}.{position}", household
                    if self.chance(0.08):
                        person = replace(person, home=self.home())
                    if self.chance(0.01):
                        person = replace(person, last=self.surname())


def write_workload(count: int, folder: Path, seed: int) -> None:
    """Write records.csv, and truth.csv with each id's person ("entity") and household."""
    population = Population(seed)
    rows = list(islice(population.records(), count))
    population.random.shuffle(rows)
    with (
        open_csv(folder / "records.csv", ["id", *COLUMNS]) as records,
        open_csv(folder / "truth.csv", ["id", "entity", "household"]) as truth,
    ):
        records.write_rows([f"r{n}", *values] for n, (values, _, _) in enumerate(rows))
        truth.write_rows([f"r{n}", person, home] for n, (_, person, home) in enumerate(rows))
