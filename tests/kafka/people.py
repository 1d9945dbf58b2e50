"""Invented people, of whom no two match."""

import random
import string

FIELDS = """
[fields]
first_name = { type = "given_name" }
last_name = { type = "surname" }
dob = { type = "date" }
email = { type = "email" }
phone = { type = "phone" }
"""


def person(number):
    draw = random.Random(number)
    first, last = ("".join(draw.choices(string.ascii_lowercase, k=8)).title() for _ in range(2))
    born = f"{draw.randint(1940, 2005)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"
    return {"first_name": first, "last_name": last, "dob": born, "email": f"{last}@example.com"}


def pairs(numbers):
    """Two messages for each person."""
    return [(f"{copy}{number}", person(number)) for number in numbers for copy in "ab"]


def clusters_of(numbers):
    return {frozenset({f"records:a{number}", f"records:b{number}"}) for number in numbers}


def assert_each_event_once_and_in_order(messages):
    ids = [dict(message.headers())["event_id"] for message in messages]
    assert ids, "there are no events"
    assert ids == sorted(set(ids))
