"""Invented inputs for the wide timings, unlike the reference workload in country and in shape.

They are only ever timed. Nothing in the product may be fitted to them, and so they have no truth.
"""

import csv
import random
import string
from datetime import date, timedelta
from itertools import accumulate, islice

from faker import Faker

COPIES = {1: 60, 2: 25, 3: 10, 5: 5}
"""Of a hundred entities, how many have this many records."""
SWITCHBOARD = "020 7946 0018"
SOURCE_HEADERS = {
    "members": {},
    "donors": {"name": "donor", "address": "street_address", "phone": "telephone"},
    "tickets": {"name": "customer_name", "email": "email_address", "born": "date_of_birth"},
}


class Inventor:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.faker = Faker("en_GB", use_weighting=False)
        self.faker.seed_instance(seed)
        self._words = [self.word() for _ in range(20_000)]
        # Zipf's law, as in real text: a few words are everywhere, and most are rare.
        self._word_weights = list(accumulate(1 / rank for rank in range(10, len(self._words) + 10)))

    def word(self):
        pick = self.random.choice
        syllables = range(self.random.randint(2, 4))
        return "".join(pick("bcdfghklmnprstvz") + pick("aeiou") for _ in syllables)

    def words(self, count):
        return self.random.choices(self._words, cum_weights=self._word_weights, k=count)

    def code(self, letters, digits):
        characters = self.random.choices(string.ascii_uppercase, k=letters)
        return "".join(characters + self.random.choices(string.digits, k=digits))

    def day(self, first_year, years):
        return str(date(first_year, 1, 1) + timedelta(self.random.randrange(365 * years)))

    def person(self):
        given, surname = self.faker.first_name(), self.faker.last_name()
        return {
            "name": f"{given} {surname}",
            "address": f"{self.random.randint(1, 240)} {self.faker.street_name().title()}",
            "town": self.faker.city(),
            "postcode": self.faker.postcode(),
            "phone": f"07{self.random.randint(400, 999)} {self.code(0, 6)}",
            "email": f"{given[0]}{surname}{self.code(0, 3)}@example.org".lower(),
            "born": self.day(1940, 65),
        }

    def account(self):
        """A person with what a billing system adds. With the id, that makes 30 columns."""
        pick = self.random.choice
        return self.person() | {
            "employer": self.faker.company(),
            "job": self.faker.job(),
            "work_phone": f"0161 {self.random.randint(200, 999)} {self.code(0, 4)}",
            "work_email": f"{self.word()}@{self.word()}.example.com",
            "website": f"www.{self.word()}.example.com",
            "delivery_address": f"{self.random.randint(1, 240)} {self.faker.street_name().title()}",
            "delivery_town": self.faker.city(),
            "delivery_postcode": self.faker.postcode(),
            "account_number": self.code(2, 8),
            "loyalty_card": self.code(0, 12),
            "opened": self.day(2005, 18),
            "last_order": self.day(2023, 2),
            "orders": str(self.random.randint(0, 90)),
            "balance": f"{self.random.uniform(0, 900):.2f}",
            "credit_limit": pick(["500", "1000", "2500"]),
            "plan": pick(["basic", "plus", "family"]),
            "channel": pick(["web", "shop", "phone", "post"]),
            "status": pick(["active", "active", "lapsed"]),
            "newsletter": pick(["yes", "no"]),
            "language": pick(["en", "en", "en", "cy"]),
            "branch": pick(self._words[:40]).title(),
            "notes": " ".join(self.words(6)),
        }

    def product(self):
        brand = self.random.choice(self._words[-300:]).title()
        size = f"{self.random.choice([2, 8, 16, 64, 250])} {self.random.choice(['GB', 'ml', 'mm'])}"
        words = self.words(self.random.randint(3, 9))
        return {
            "title": " ".join([brand, *words[:2], self.code(2, 4), *words[2:], size]),
            "brand": brand,
            "price": f"{self.random.lognormvariate(3.5, 1):.2f}",
        }

    def blurred(self, text):
        """As another clerk might have entered it."""
        luck, words = self.random.random(), text.split()
        if luck < 0.4 and len(words) > 4:
            del words[self.random.randrange(1, len(words))]
            return " ".join(words)
        if luck < 0.06 and len(text) > 4:
            at = self.random.randrange(1, len(text))
            return text[:at] + text[at + 1 :]
        if luck > 0.92:
            return ""
        return text.upper() if luck > 0.85 else text

    def records(self, invent, count):
        def endless():
            while True:
                entity = invent()
                yield entity
                (copies,) = self.random.choices(list(COPIES), list(COPIES.values()))
                for _ in range(copies - 1):
                    yield {column: self.blurred(text) for column, text in entity.items()}

        rows = list(islice(endless(), count))
        self.random.shuffle(rows)
        return [{"id": f"r{number}"} | row for number, row in enumerate(rows)]


def write(path, rows, renamed=None):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow((renamed or {}).get(column, column) for column in rows[0])
        writer.writerows(row.values() for row in rows)


def write_inputs(folder, count):
    """Products and accounts cost far more each than people do, so there are half as many."""
    folder.mkdir(parents=True, exist_ok=True)
    inventor = Inventor(seed=count)
    people = inventor.records(inventor.person, count)
    write(folder / "people.csv", people)
    write(folder / "switchboard.csv", [each | {"phone": SWITCHBOARD} for each in people])
    for number, (source, headers) in enumerate(SOURCE_HEADERS.items()):
        write(folder / f"{source}.csv", people[number :: len(SOURCE_HEADERS)], headers)
    write(folder / "products.csv", inventor.records(inventor.product, count // 2))
    write(folder / "accounts.csv", inventor.records(inventor.account, count // 2))
