"""Writes data/zip_codes.txt and data/zip_cities.txt: `python -m tests.standardize.zip_codes`.

The product reads these, not the `zipcodes` package, whose first answer takes most of a second and
55 MB. New files change standard forms, so they need a new version of the standardizers.
"""

from collections import defaultdict
from importlib.metadata import distribution
from pathlib import Path

import zipcodes

from stream_dq import fields
from stream_dq.fields.addresses.areas import city_name

CREDIT = """\
Selected from the zipcodes package {version} by Sean Pianka, with names in their form for matching.
Its sources are the USPS, unitedstateszipcodes.org and, for coordinates, GeoNames
(https://www.geonames.org, under https://creativecommons.org/licenses/by/4.0/). Its licence:

{licence}"""
COLUMNS = {
    "zip_codes.txt": "ZIP code, state, cities (preferred first), latitude, longitude, and the "
    "city as written if the code has streets",
    "zip_cities.txt": "a city's name, and the state and number of each ZIP code that accepts it",
}


def tables():
    """The sorted lines of each file."""
    places, codes_of = [], defaultdict(list)
    for row in sorted(zipcodes.list_all(), key=lambda row: row["zip_code"]):
        names = [*dict.fromkeys(map(city_name, [row["city"], *row["acceptable_cities"]]))]
        point = [row["lat"], row["long"]] if float(row["lat"] or 0) else ["", ""]
        written = row["city"] if row["zip_code_type"] == "STANDARD" else ""
        cells = [row["zip_code"], row["state"], "|".join(names), *point, written]
        assert all(names) and "," not in "".join(cells), row
        places.append(",".join(cells))
        for name in names:
            codes_of[name].append(f"{row['state']} {row['zip_code']}")
    cities = sorted(",".join([name, *codes]) for name, codes in codes_of.items())
    return {"zip_codes.txt": places, "zip_cities.txt": cities}


if __name__ == "__main__":
    package = distribution("zipcodes")
    licence = package.read_text("licenses/LICENSE.txt").strip()
    credit = CREDIT.format(version=package.version, licence=licence)
    for name, lines in tables().items():
        notes = f"Each line has: {COLUMNS[name]}.\n\n{credit}"
        header = [f"# {line}".rstrip() for line in notes.splitlines()]
        path = Path(fields.__file__).parent / "data" / name
        path.write_text("\n".join([*header, "", *lines, ""]), encoding="utf-8")
