"""A type in one new file is recognized and compared, and takes no column that is not its own."""

import json
import random
import subprocess
import sys

from tests.learn.tables import people, pick

NEW_MODULE = """
import re

from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.identifiers import Identifier


class Plate(Identifier, name="plate"):
    header_words = ("plate", "Kennzeichen")

    def parse(self, text):
        value = text.upper().replace(" ", "")
        is_valid = re.fullmatch(r"[A-Z]{2}\\d\\d[A-Z]{3}", value)
        return Standard(value, (text,), reason="" if is_valid else "bad_format")


class Ship(FieldType, name="ship"):
    header_words = ("ship name", "vessel")

    def parse(self, text):
        return Standard(text.upper(), (text,))
"""

# In a process of its own, since a type stays registered.
PROGRAM = """
import json, sys
import stream_dq.fields

stream_dq.fields.__path__.append(sys.argv[1])

from stream_dq.fields.presets import preset_matching
from stream_dq.learn.infer import infer_fields
from stream_dq.records import Change

rows = json.load(sys.stdin)
fields = infer_fields(Change("s", str(n), row) for n, row in enumerate(rows)).fields
types = {name: field.type for name, field in fields.items()}
json.dump([types, list(preset_matching(fields).comparisons)], sys.stdout)
"""


def test_a_new_type_is_known_by_its_header_or_by_a_strict_parser(tmp_path):
    rng = random.Random(1)

    def letters(count):
        return "".join(rng.choices("BCDFGHKLMNPRSTVW", k=count))

    def plate(_):
        return f"{letters(2)}{rng.randint(10, 99)} {letters(3)}"

    rows = pick(
        people(60),
        c1="first_name",
        c2="last_name",
        c3=plate,
        kennzeichen_nr=plate,
        shipName=lambda row: f"Lady {row['first_name']}",
        c6=lambda _: f"{letters(6)} {letters(5)} {letters(7)}",
        plate="phone",
        vessel="email",
    )
    (tmp_path / "vehicles.py").write_text(NEW_MODULE)
    command = [sys.executable, "-c", PROGRAM, str(tmp_path)]
    done = subprocess.run(command, input=json.dumps(rows), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    types, compared = json.loads(done.stdout)
    assert types == {
        "c1": "given_name",
        "c2": "surname",
        "c3": "plate",
        "kennzeichen_nr": "plate",
        "shipname": "ship",
        "c6": "text",
        "plate": "phone",
        "vessel": "email",
    }
    assert {"c3", "kennzeichen_nr", "shipname"} <= set(compared)
