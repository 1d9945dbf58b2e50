"""Built-in levels for each kind of value, with the m and u that hold until training."""

from collections.abc import Mapping
from functools import reduce

from msgspec.structs import replace

from stream_dq.match.roles import Roles
from stream_dq.spec.matching import ELSE, Comparison, Level

Row = tuple[str, float, float] | tuple[str, float, float, float]
"""A level's test, m, u and, if its weight follows the value's frequency, rarity."""


APART = -14.0
"""The weight of what marks a relative. It outweighs a shared home, phone and e-mail, and is
pinned because a fit that took some relatives for matches would learn to forgive it."""


def comparison(
    value: str, *rows: Row, unless: str = "", pinned: Mapping[str, float] | None = None
) -> Comparison:
    """Rows with a blank test are left out. The last level takes what remains of m and u."""
    levels = [Level(test, m, u, None, *rarity) for test, m, u, *rarity in rows if test]
    m, u = (1 - sum(row[at] for row in rows) for at in (1, 2))  # type: ignore[misc]
    levels.append(Level(ELSE, round(m, 6), round(u, 6)))
    weights = pinned or {}
    return Comparison(
        value, tuple(replace(lv, weight=weights.get(lv.test)) for lv in levels), unless
    )


def _swapped(roles: Roles) -> str:
    both = roles.given and roles.surname
    return both and f"swapped({roles.given}, {roles.surname})"


def _in_own_script(roles: Roles) -> list[str]:
    return [f"present({roles.script})"] if roles.script else []


def _relative(roles: Roles) -> str:
    """The test for a spouse or a sibling. With one tax id, or with one birthday and names that
    are nothing alike, a name may just be wrong; how often it is, training can tell."""
    tests = [
        f"differ({roles.likely_gender()}) and another_name"
        f" or prefix >= 3 and another_compound({roles.compound})",
        *(f"blank({id}) or differ({id})" for id in roles.values("tax_id")[:1]),
        *(f"blank({day}) or differ({day}) or prefix >= 2" for day in roles.values("date")[:1]),
    ]
    return " and ".join(f"({test})" for test in tests) if tests[1:] else tests[0]


def given_name(roles: Roles) -> Comparison:
    relative = _relative(roles)
    second = f"crossed({roles.given}, second_word({roles.compound}))"
    return comparison(
        roles.given,
        ("exact", 0.77, 0.005, 1),
        (_swapped(roles), 0.01, 2e-6),
        (relative, 1e-5, 1e-3),
        ("initial", 0.04, 0.004),
        ("nickname", 0.08, 0.003, 0.5),
        ("edits <= 1", 0.06, 0.001, 0.7),
        (f"respelled or {second}", 0.002, 0.0002),
        # A name of one word may be either, and lands in the first column.
        (roles.surname and f"blank({roles.surname}) and crossed({roles.surname})", 5e-4, 1e-5),
        ("jaro_winkler >= 0.88 or partial", 0.023, 0.003, 0.5),
        ("jaro_winkler >= 0.75", 0.007, 0.02),
        unless=" or ".join(_in_own_script(roles)),
        pinned={relative: APART},
    )


def middle_name(roles: Roles) -> Comparison:
    # Maria Elena and Maria Luisa agree on nothing that tells sisters apart.
    relative = f"another_compound({roles.compound}) and exact(first({roles.given}, 1))"
    return comparison(
        roles.middle,
        ("exact", 0.6, 0.03, 1),
        ("initial", 0.3, 0.03, 1),
        (roles.compound and relative, 1e-5, 1e-3),
        ("jaro_winkler >= 0.85 or partial", 0.05, 0.005),
        pinned={relative: APART - 4},
    )


def surname(roles: Roles) -> Comparison:
    root = roles.root
    # Read without its country, the first of two surnames is a middle name.
    one_of_two = f" or crossed({roles.middle})" if roles.middle else ""
    swapped = [f"differ and {_swapped(roles)}"] if roles.given else []
    return comparison(
        roles.surname,
        ("exact", 0.85, 0.001, 1),
        (f"exact({root}) or exact(without_umlauts(compact({roles.surname})))", 0.005, 1e-5, 0.7),
        ("edits <= 1", 0.065, 0.0004, 0.7),
        (f"partial({root}){one_of_two}", 0.012, 0.0003, 0.5),
        (f"prefix >= 4 and similarity({root}) < 0.5", 0.0005, 0.001),
        ("jaro_winkler >= 0.9 or partial", 0.0125, 0.0003, 0.5),
        ("edits <= 2 or phonetic", 0.015, 0.004),
        (roles.given and f"crossed({roles.given})", 0.002, 0.0005),
        unless=" or ".join([*swapped, *_in_own_script(roles)]),
    )


def script(roles: Roles) -> Comparison:
    """Different names share a romanization, and one character apart is another name."""
    return comparison(
        roles.script,
        ("exact", 0.95, 2e-5, 1),
        ("same_characters", 0.02, 2e-6),
        ("other_script", 0.02, 0.02),
        pinned={"other_script": 0.0, ELSE: APART},
    )


def title(roles: Roles) -> Comparison:
    """Mr. and Mrs. J. Vole are two people."""
    unless = roles.gender and f"exact({roles.gender})"
    pinned = {"exact": 0.0, ELSE: APART - 4}
    return comparison(roles.title, ("exact", 0.999, 0.5), unless=unless, pinned=pinned)


def serial(roles: Roles) -> Comparison:
    """Fund II and Fund III share all else, so nothing else may outweigh their numbers."""
    pinned = {"same_serials": 0.0, ELSE: -40.0}
    return comparison(roles.serial, ("same_serials", 0.999, 0.1), pinned=pinned)


def suffix(roles: Roles) -> Comparison:
    return comparison(roles.suffix, ("exact", 0.99, 0.5, 1))


def gender(roles: Roles) -> Comparison:
    unless = roles.given and f"exact({roles.given}) and prefix({roles.given}) >= 2"
    return comparison(roles.gender, ("exact", 0.98, 0.5, 1), unless=unless)


def kind(roles: Roles) -> Comparison:
    """A person is not the firm at the same address."""
    return comparison(roles.kind, ("exact", 0.998, 0.9))


def firm(value: str) -> Comparison:
    return comparison(
        value,
        ("exact", 0.55, 2e-5, 1),
        (f"exact(without_umlauts(compact(in_digits({value}))))", 0.01, 5e-7),
        ("words >= 0.99", 0.03, 1.5e-6),
        ("similarity >= 0.88 or words >= 0.9", 0.16, 2e-5),
        ("acronym or abbreviation", 0.04, 2e-5),
        ("contained >= 0.9", 0.1, 2e-4),
        ("words >= 0.65 or similarity >= 0.75", 0.06, 5e-4),
        ("contained >= 0.5", 0.03, 0.005),
        ("contained >= 0.25", 0.01, 0.02),
    )


def address_tests(roles: Roles) -> dict[str, str]:
    field, zone, town = roles.address, roles.postcode, roles.city
    direction = f"either({field}.pre_direction, {field}.post_direction)"
    details = [f"{field}.street_type", direction, f"digits({field}.street)"]

    def agree(value: str) -> str:
        return f"blank({value}) or exact({value})"

    return {
        "same_street": f"similarity({field}.street) >= 0.7 or partial({field}.street)",
        "same_house": f"exact({field}.number) and same_street",
        "same_unit": agree(f"{field}.unit"),
        "same_kind_of_street": " and ".join(f"({agree(value)})" for value in details),
        "same_door": f"same_house and same_unit and same_kind_of_street or exact({field}.po_box)",
        "same_town": f"similarity({town}) >= 0.8",
        "same_area": f"exact({zone}) or same_town or blank({zone}) and blank({town})",
    }


def address(roles: Roles) -> Comparison:
    """One comparison for street, city and postcode, which change together when someone moves."""
    field = roles.address
    return comparison(
        f"{field}.line",
        ("same_area and (exact or same_door)", 0.7, 1e-7, 1),
        ("same_area and same_house", 0.005, 1e-5),
        ("same_house", 0.02, 1e-5),
        (f"same_area and same_street and blank({field}.number)", 0.02, 1e-5),
        ("same_area and same_street", 0.02, 5e-5),
        (f"same_area and exact({field}.number)", 0.01, 2e-5),
        (f"exact({roles.postcode})", 0.03, 0.001),
        ("same_town", 0.04, 0.01),
        ("same_street", 0.005, 0.002),
    )


def _on_both_streets(roles: Roles) -> list[str]:
    return [f"present({roles.address}.line)"] if roles.address else []


def postcode(roles: Roles) -> Comparison:
    return comparison(
        roles.postcode,
        ("exact", 0.75, 0.0005, 1),
        ("edits <= 1", 0.05, 0.003),
        ("prefix >= 3", 0.05, 0.01),
        unless=" or ".join(_on_both_streets(roles)),
    )


def city(roles: Roles) -> Comparison:
    near = [f"prefix({roles.postcode}) >= 3"] if roles.postcode else []
    return comparison(
        roles.city,
        ("exact", 0.7, 0.01, 1),
        ("similarity >= 0.7 or partial", 0.07, 0.002, 0.7),
        unless=" or ".join([*_on_both_streets(roles), *near]),
    )


def state(roles: Roles) -> Comparison:
    finer = [f"exact({value})" for value in (roles.postcode, roles.city) if value]
    unless = " or ".join([*_on_both_streets(roles), *finer])
    return comparison(roles.state, ("exact", 0.85, 0.1, 1), unless=unless)


def country(roles: Roles, value: str) -> Comparison:
    finer = [f"exact({area})" for area in (roles.postcode, roles.city, roles.state) if area]
    unless = " or ".join([*_on_both_streets(roles), *finer])
    return comparison(value, ("exact", 0.95, 0.3), unless=unless)


def location(roles: Roles, latitude: str, longitude: str) -> Comparison:
    """Coordinates are mostly worked out from the address, and then only repeat it."""
    return comparison(
        latitude,
        (f"km({longitude}) <= 0.05", 0.6, 2e-5),
        (f"km({longitude}) <= 0.5", 0.2, 5e-4),
        (f"km({longitude}) <= 5", 0.1, 0.01),
        (f"km({longitude}) <= 50", 0.05, 0.08),
        unless=" or ".join([*_on_both_streets(roles), f"blank({longitude})"]),
    )


def date(value: str) -> Comparison:
    return comparison(
        value,
        ("exact", 0.88, 5e-5, 1),
        ("day_month_swapped", 0.02, 2e-5),
        ("edits <= 1", 0.05, 0.001, 0.5),
        ("partial", 0.01, 0.001),
        ("partial_slip", 0.001, 0.001),
        ("days <= 31", 0.01, 0.003),
        ("edits <= 2", 0.015, 0.02),
        ("days <= 400", 0.007, 0.03),
    )


def phone(value: str, *others: str) -> Comparison:
    """Several phone columns make one comparison, since a number may stand in any of them."""
    every = reduce("each({}, {})".format, others, value)
    return comparison(
        reduce("either({}, {})".format, others, value),
        ("exact", 0.6, 1e-6, 1),
        *([(f"overlap({every}) > 0", 0.15, 3e-6)] if others else []),
        ("edits <= 1 or partial", 0.04, 1e-5),
    )


def email(value: str) -> Comparison:
    similar = f"edits <= 2 or exact(mailbox({value}))"
    return comparison(
        value,
        ("exact", 0.7, 1e-7, 1),
        (f"edits <= 2 and exact(digits({value})) and prefix >= 2", 0.03, 1e-6),
        (similar, 0.02, 1e-3),
        # Namesakes have similar addresses, so a fitted weight would count their names twice.
        pinned={similar: 3.0},
    )


def identifier(value: str) -> Comparison:
    return comparison(
        value, ("exact", 0.92, 1e-7, 1), ("edits <= 1", 0.04, 2e-5), ("edits <= 2", 0.01, 1e-3)
    )


def website(value: str) -> Comparison:
    return comparison(value, ("exact", 0.88, 2e-6, 1), ("edits <= 1", 0.02, 2e-5))


def code(value: str) -> Comparison:
    """Registers and makers count upwards, so a near miss is as often the next one as a slip."""
    return comparison(value, ("exact", 0.95, 1e-7, 1), ("edits <= 1", 0.02, 1e-3))


def year(value: str) -> Comparison:
    return comparison(value, ("exact", 0.85, 0.05), ("difference <= 1", 0.09, 0.08))


def age(value: str) -> Comparison:
    """Two records of one person may be years apart."""
    return comparison(value, ("difference <= 1", 0.7, 0.06), ("difference <= 5", 0.22, 0.14))


def amount(value: str) -> Comparison:
    return comparison(value, ("exact", 0.35, 0.05), ("percent <= 20", 0.3, 0.2))


def category(value: str) -> Comparison:
    """No rarity: a rare plan or status is still shared by many."""
    return comparison(value, ("exact", 0.8, 0.25))


def number(value: str) -> Comparison:
    return comparison(
        value,
        ("exact", 0.85, 0.02, 1),
        ("difference <= 1", 0.05, 0.03),
        ("percent <= 5", 0.03, 0.05),
    )


def text(value: str) -> Comparison:
    return comparison(
        value,
        ("exact", 0.6, 0.001, 1),
        ("similarity >= 0.85 or words >= 0.9", 0.15, 0.001, 0.7),
        ("contained >= 0.9", 0.08, 0.003),
        ("words >= 0.6 or similarity >= 0.7", 0.06, 0.005),
        ("words >= 0.3", 0.04, 0.03),
    )
