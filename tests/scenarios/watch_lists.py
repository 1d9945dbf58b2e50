"""Invented watch lists in several shapes, with customers among whom some are listed."""

import random
from datetime import date, timedelta

from faker import Faker

from tests.scenarios.outputs import write_rows

# Each is a customer's given name, surname and birth date, and the list's names and birth date.
HITS = [
    ("Serguei", "Chtcherbina", "1966-02-11", ["Sergey Ivanovich Shcherbina"], "1966-02-11"),
    ("Yuliya", "Tkachova", "1984-09-30", ["Юлія Ткачова"], "1984"),
    ("Khaled", "Mansour", "1977-05-05", ["خالد منصور"], "1977-05-05"),
    ("عمر", "الفاروقي", "1970-11-23", ["Omar al-Farouqi"], "1970-11"),
    ("Jian Hua", "Luo", "1969-07-14", ["罗建华"], "1969-07-14"),
    ("Tae-sik", "Hwang", "1961-03-08", ["HWANG Taesik"], ""),
    ("Nikos", "Stavrakis", "1955-12-02", ["Νίκος Σταυράκης"], "1955-12-02"),
    ("Oyelaran", "Folasade", "1988-04-17", ["Folasade Oyelaran"], ""),
    ("Ramiro", "Quiroga", "1963-06-21", ["Ramiro Esteban Quiroga Belmonte"], "1962 to 1964"),
    ("Dagny", "Ostrander", "1979-01-26", ["Dagny Lindqvist", "D. Lind", "Dagny Ostrander"], ""),
    ("Bill", "Thackeray", "1958-08-19", ["William Thackeray"], "circa 1957"),
    ("Abdelaziz", "Benyamina", "1974-10-03", ["Abd al-Aziz Ben Yamina"], "1974-03-10"),
    ("Tomasz", "Wisniewksi", "1981-02-27", ["Tomasz Wiśniewski"], "1981-02-21"),
    ("Farrukh", "Dzhuraev", "", ["Farruh Juraev"], "1986-07-07"),
    ("H.", "Obermueller", "1949-09-09", ["Heinrich Obermüller"], "1949-09-09"),
    ("Aleksei", "Zhuravlev", "1980-07-09", ["Alexeï Jouravliov"], "1980"),
    ("Ahmad", "Abu Zaid", "", ["Ahmed Abuzeid"], ""),
    ("Pieter", "Vandenberg", "1959-11-19", ["Pieter van den Berg"], ""),
    ("Fatima", "Al Qahtani", "1981-01-21", ["فاطمة القحطاني"], "1981"),
    ("Mahmoud", "Elsayed", "1990-01-15", ["Anwar Tayeb", "Mahmud El Sayed"], "1989; 1990"),
]
FIRM_HITS = [
    ("Blue Heron Shipping Ltd", ["BLUE HERON SHIPPING COMPANY LIMITED"]),
    ("Vostok Trans LLC", ["ООО «Восток Транс»"]),
    ("Kestrel Optics", ["Falcon Instruments GmbH", "Kestrel Optics FZE"]),
    ("Tarmacorex S.A.", ["TARMACOREX"]),
]
STRANGERS = [
    ("Leopold", "Vandersteen", "1999-05-12", ["Leopold Vandersteen"], "1950-05-12"),
    ("Marisol", "Etxeberria", "1994-03-03", ["Marisol Etxeberria"], "1945"),
    ("Anselm", "Brightwater", "1972-06-18", ["Cordelia Brightwater"], "1972"),
]


def people(locales, count, seed):
    chance, fakers = random.Random(seed), [Faker(locale) for locale in locales]
    for number, faker in enumerate(fakers):
        faker.seed_instance(seed + number)
    for _ in range(count):
        faker = chance.choice(fakers)
        born = date(1940, 1, 1) + timedelta(chance.randrange(23_000))
        yield faker.first_name(), faker.last_name(), born.isoformat()


def entries(count):
    """Listed people who are no customers: their names, and what is known of their birth."""
    chance = random.Random(3)
    others = people(["ru_RU", "es_MX", "tr_TR", "de_DE", "ar_AA", "en_US"], 3 * count, 30)
    for _ in range(count):
        own = [next(others) for _ in range(chance.choice([1, 1, 2, 3]))]
        born = own[0][2][: chance.choice([10, 10, 7, 4, 0])]
        yield [f"{given} {surname}" for given, surname, _ in own], born


def in_a_list_column(id, names, born):
    return [{"ref": id, "subject": names[0], "known_as": " | ".join(names[1:]), "geboren": born}]


def on_further_rows(id, names, born):
    first = {"id": id, "Name": names[0], "Name Type": "primary", "Date of Birth": born}
    further = {"Name Type": "aka", "Date of Birth": ""}
    return [first, *(first | further | {"Name": name} for name in names[1:])]


def in_columns_of_their_own(id, names, born):
    *given, surname = names[0].split()
    aliases = dict(zip(["AKA 1", "AKA 2"], [*names[1:], "", ""], strict=False))
    listed = f"20{len(names[0]) % 20:02}-03-{len(surname) + 10}"
    row = {"uid": id, "Family Name": surname, "Given Names": " ".join(given), **aliases}
    return [row | {"Listed On": listed, "Birth": born, "Regime": "Arms" if born else "Fraud"}]


def in_parts(id, given, surname, born, firm):
    return {"id": id, "forename": given, "surname": surname, "company": firm, "birth_date": born}


def whole(id, given, surname, born, firm):
    day_first = "/".join(reversed(born.split("-")))
    holder = firm or f"{given} {surname}"
    return {"id": id, "account_holder": holder, "born": day_first, "segment": "retail"}


SHAPES = {
    "list column": (whole, in_a_list_column, "ref"),
    "further rows": (in_parts, on_further_rows, "id"),
    "own columns": (in_parts, in_columns_of_their_own, "uid"),
}


def write_files(folder, shape, customers=300, listed=100, with_hits=True):
    """Gives the two files, the list's id column, and the pairs of ids that are true hits."""
    customer_row, list_rows, id_column = SHAPES[shape]
    ours = [(*each, "") for each in people(["en_US", "en_GB", "es_ES", "de_DE"], customers, 10)]
    theirs = list(entries(listed))
    firms = Faker("en_US")
    firms.seed_instance(5)
    ours += [("", "", "", firms.company()) for _ in range(customers // 10)]
    theirs += [([f"{firms.word().title()} Trading LLC"], "") for _ in range(listed // 10)]
    for given, surname, born, names, listed_born in STRANGERS:
        ours.append((given, surname, born, ""))
        theirs.append((names, listed_born))
    planted = [((*each[:3], ""), each[3:]) for each in HITS]
    planted += [(("", "", "", firm), (names, "")) for firm, names in FIRM_HITS]
    truth = set()
    for customer, entry in planted if with_hits else ():
        truth.add((f"k{len(ours)}", f"e{len(theirs)}"))
        ours.append(customer)
        theirs.append(entry)
    customer_rows = [customer_row(f"k{at}", *each) for at, each in enumerate(ours)]
    rows = [row for at, each in enumerate(theirs) for row in list_rows(f"e{at}", *each)]
    files = write_rows(folder / "clients.csv", customer_rows), write_rows(folder / "list.csv", rows)
    return files, id_column, truth
