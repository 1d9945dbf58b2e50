"""What an address and its parts count for in matching, in whichever fields they stand.

Street, city and postcode change together when someone moves. So where both records have a street,
one comparison weighs them all, and a wider area counts only where no narrower one agrees.
"""

from stream_dq.fields.roles import (
    AT_ONE_ADDRESS,
    EVERY_PRESET,
    AllOf,
    AnyOf,
    Role,
    Row,
    SpecFields,
    Test,
    either,
)

SHARED_PLACE = dict.fromkeys(AT_ONE_ADDRESS, 1.0)
ON_BOTH_STREETS = "present({address}.line)"
_AREA = SHARED_PLACE | {"milieu": 0.5, "colleagues": 0.9}
_BARE_NUMBER = "exact(digits({street})) and shorter({street}) >= 1"
"""45 Street is 45th Street."""


def _blank_or_equal(value: str) -> str:
    return f"blank({value}) or exact({value})"


ADDRESS_TESTS: dict[str, Test] = {
    "same_street": AnyOf(["similarity({street}) >= 0.7", "partial({street})", _BARE_NUMBER]),
    # 45th and 46th Street are near each other, but share no house.
    "same_house": AllOf(
        ["exact({address}.number) and same_street", _blank_or_equal("digits({street})")]
    ),
    "same_unit": _blank_or_equal("{address}.unit"),
    "same_kind_of_street": AllOf(
        [
            _blank_or_equal("{address}.street_type"),
            _blank_or_equal("either({address}.pre_direction, {address}.post_direction)"),
        ]
    ),
    "same_door": "same_house and same_unit and same_kind_of_street or exact({address}.po_box)",
    # Every road has a number 24. So a number counts only if no two roads are named: one record
    # has none, or has the other's on its second line.
    "lines_swapped": "crossed(first({street}, 4), first({address}.extra, 4))",
    "same_house_number": "exact({address}.number) and (blank({street}) or lines_swapped)",
    "same_town": "similarity({city}) >= 0.8",
    "same_area": "exact({postcode}) or same_town or blank({postcode}) and blank({city})",
}

ADDRESS = Role(
    name="address",
    value="{address}.line",
    levels=(
        Row("same_area and (exact or same_door)", 0.7, 1e-7, rarity=1),
        Row("same_area and same_house", 0.005, 1e-5),
        Row("same_house", 0.02, 1e-5),
        Row("same_area and same_street and blank({address}.number)", 0.02, 1e-5),
        Row("same_area and same_street", 0.02, 5e-5),
        Row("same_area and same_house_number", 0.01, 2e-5),
        Row("exact({postcode})", 0.03, 0.001),
        # Many files are of one region. Until training has counted, its towns say nothing.
        Row("same_town", 0.045, 0.055),
        Row("same_street", 0.005, 0.007),
    ),
    tight_keys=("{house} + first(either({street}, {value}), 3)",),
    typical_keys=("{address}.po_box + {area}",),
    loose_keys=("{house} + {area}",),
    key_pieces=("{house}", "first({street}, 4)"),
    shared_by=SHARED_PLACE | {"colleagues": 0.9},
    presets=EVERY_PRESET,
    rank=30,
)

# Thousands live in an area, so it is evidence only beside a name or a birth date.
POSTCODE = Role(
    name="postcode",
    value="{postcode}",
    levels=(
        Row("exact", 0.75, 0.0005, rarity=1),
        Row("edits <= 1", 0.05, 0.003),
        Row("prefix >= 3", 0.05, 0.01),
    ),
    unless=AnyOf([ON_BOTH_STREETS, "{nameless}"]),
    key_pieces=("{value}", "first({value}, 3)"),
    shared_by=_AREA,
    presets=EVERY_PRESET,
    rank=31,
)

CITY = Role(
    name="city",
    value="{city}",
    levels=(
        Row("exact", 0.7, 0.01, rarity=1),
        Row("similarity >= 0.7 or partial", 0.07, 0.002, rarity=0.7),
    ),
    unless=AnyOf([ON_BOTH_STREETS, "prefix({postcode}) >= 3", "{nameless}"]),
    shared_by=_AREA,
    presets=EVERY_PRESET,
    rank=32,
)

STATE = Role(
    name="state",
    value="{state}",
    levels=(Row("exact", 0.85, 0.1, rarity=1),),
    unless=AnyOf([ON_BOTH_STREETS, "exact({postcode})", "exact({city})", "{nameless}"]),
    key_pieces=(),
    shared_by=_AREA | {"branches": 0.5},
    presets=EVERY_PRESET,
    rank=33,
)

COUNTRY = Role(
    name="country",
    levels=(Row("exact", 0.95, 0.3),),
    unless=AnyOf([ON_BOTH_STREETS, "exact({postcode})", "exact({city})", "exact({state})"]),
    shared_by=SHARED_PLACE | {"branches": 0.9},
    presets=EVERY_PRESET,
    rank=34,
)


def place_values(fields: SpecFields) -> dict[str, str]:
    """An address's own column for a part comes before a field of that type, and that before
    what can be found in the address's text."""
    own_columns: set[str] = set()
    for name in fields.names("address")[:1]:
        if isinstance(columns := fields.fields[name].columns, dict):
            own_columns.update(columns)

    def area(part: str) -> str:
        in_address = fields.first("address", part)
        return in_address if part in own_columns else fields.first(part) or in_address

    return {
        "street": fields.first("address", "street"),
        "house": either(fields.first("address", "number"), fields.first("address", "po_box")),
        "postcode": area("postcode"),
        "city": area("city"),
        "state": "" if "state" in own_columns else fields.first("state"),
        "area": either(area("postcode"), area("city")),
    }
