"""What follows from the field types alone: comparisons, lookalikes, constraints and keys."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce

from stream_dq.match import priors
from stream_dq.match.language import quote
from stream_dq.match.roles import Roles
from stream_dq.spec.fields import Field
from stream_dq.spec.matching import (
    Blocking,
    Comparison,
    Constraint,
    Lookalike,
    Matching,
    Pass,
    Preset,
)

_PLACE = {"address", "postcode", "city", "state", "country", "location"}
_PERSON = {"given", "middle", "surname", "suffix", "gender", "kind", "title", "script"}
_BY_TYPE: dict[str, Callable[[str], Comparison]] = {
    "date": priors.date,
    "email": priors.email,
    "identifier": priors.identifier,
    "tax_id": priors.identifier,
    "number": priors.number,
    "website": priors.website,
    "company_number": priors.code,
    "product_code": priors.code,
    "year": priors.year,
    "age": priors.age,
    "amount": priors.amount,
    "category": priors.category,
}
_EACH = "each({}, {})".format
_MUST_AGREE = {
    "tax_id": "edits <= 2",
    "suffix": "exact",
    "serial": "same_serials",
    "company_number": "same_number",
    "product_code": "exact",
}
# By role, how often two lookalikes hold the same value.
_CIRCUMSTANCES = {"text": 0.3, "number": 0.3, "identifier": 0.1}
_AT_ONE_ADDRESS = dict.fromkeys(_PLACE, 1.0) | _CIRCUMSTANCES | {"kind": 0.5}
_AT_ONE_ADDRESS |= {"category": 0.3, "amount": 0.3, "year": 0.3}
_HOUSEHOLD = _AT_ONE_ADDRESS | {"surname": 0.8, "phone": 0.6, "email": 0.09, "tax_id": 0.02}
_HOUSEHOLD |= {"given": 0.02, "script": 0.02, "date": 0.03}  # Juniors and twins.
_HOUSEHOLD |= {"website": 0.5, "company_number": 0.5}  # Colleagues.
_NEIGHBOURS = _AT_ONE_ADDRESS | {"phone": 0.1, "email": 0.1, "website": 0.1}
_BRANCHES = _CIRCUMSTANCES | {"firm": 0.9, "phone": 0.3, "email": 0.3, "tax_id": 0.9, "state": 0.5}
_BRANCHES |= {"website": 0.9, "company_number": 0.9, "country": 0.9}
_MILIEU = dict.fromkeys(["text", "number", "postcode", "city", "state"], 0.5)


def preset_matching(
    fields: Mapping[str, Field], preset: Preset | None = None, blocking: Blocking = "typical"
) -> Matching:
    roles = Roles(fields)
    found = [each for each in comparisons_by_role(roles) if _suits(each[1], preset)]
    role_of = {name: role for name, role, _ in found}
    comparisons = {name: comparison for name, _, comparison in found}
    return Matching(
        tests=priors.address_tests(roles) if roles.address else {},
        comparisons=comparisons,
        lookalikes=_lookalikes(role_of),
        constraints={
            name: _constraint(role, comparisons[name].value)
            for name, role in role_of.items()
            if role in _MUST_AGREE
        }
        | dict(_between_relatives(roles, role_of)),
        passes=(Pass("main", _keys(roles, found, blocking)),),
    )


def _constraint(role: str, value: str) -> Constraint:
    if role == "company_number":  # HRA 41127 is not HRB 41127.
        value = f"either({value}.register + {value}, {value})"
    return Constraint(value, _MUST_AGREE[role])


def _between_relatives(
    roles: Roles, role_of: Mapping[str, str]
) -> Iterator[tuple[str, Constraint]]:
    """Weights keep Mario from Maria, but only a constraint stops "M. Lucetti" from joining both."""
    for name, role in role_of.items():
        if role == "given" and roles.surname:
            details = [
                f"compact({roles.surname})",
                *roles.values("tax_id")[:1],
                *roles.values("date")[:1],
            ]
            person = [roles.likely_gender(), f"compact({roles.given})", reduce(_EACH, details)]
            yield name, Constraint(" + ".join(person), "one_person")
        elif role == "title":
            stated = f"either({roles.gender} + {roles.title}, {roles.title})"
            yield name, Constraint(stated if roles.gender else roles.title, "any_within")


def comparisons_by_role(roles: Roles) -> Iterator[tuple[str, str, Comparison]]:
    """Each with its name and its role."""
    for role, value, make in [
        ("given", roles.given, priors.given_name),
        ("middle", roles.middle, priors.middle_name),
        ("surname", roles.surname, priors.surname),
        ("suffix", roles.suffix, priors.suffix),
        ("gender", roles.gender, priors.gender),
        ("kind", roles.kind, priors.kind),
        ("firm", roles.firm, lambda roles: priors.firm(roles.firm)),
        ("address", roles.address, priors.address),
        ("postcode", roles.postcode, priors.postcode),
        ("city", roles.city, priors.city),
        ("state", roles.state, priors.state),
    ]:
        if value:
            yield roles.label(value, role), role, make(roles)
    for name in roles.names("country"):
        yield name, "country", priors.country(roles, quote(name))
    for latitude, longitude in roles.locations():
        yield latitude, "location", priors.location(roles, quote(latitude), quote(longitude))
    if phones := roles.values("phone"):
        yield roles.names("phone")[0], "phone", priors.phone(*phones)
    for type, make_for in _BY_TYPE.items():
        for name in roles.names(type):
            yield name, type, make_for(quote(name))
    for name in roles.others():
        yield name, "text", priors.text(quote(name))
    # These are blank in most files, and come last so that no key is sought in them first.
    for role, value, make in [
        ("script", roles.script, priors.script),
        ("title", roles.title, priors.title),
        ("serial", roles.serial, priors.serial),
    ]:
        if value:
            yield roles.label(value, role), role, make(roles)


def _suits(role: str, preset: Preset | None) -> bool:
    match preset:
        case "addresses":
            return role in _PLACE
        case "households":
            return role in {*_PLACE, "surname", "phone"}
        case "firms":
            return role not in _PERSON
        case "people":
            return role not in ("firm", "serial")
    return True


def _lookalikes(role_of: Mapping[str, str]) -> dict[str, Lookalike]:
    roles = set(role_of.values())
    texts = [name for name, role in role_of.items() if role == "text"]
    # Where nothing has a name, the first text says what a record is about.
    titles = [] if roles & {"given", "surname", "firm"} else texts[:1]

    def shares(by_role: Mapping[str, float]) -> dict[str, float]:
        return {n: by_role[r] for n, r in role_of.items() if r in by_role and n not in titles}

    found = {}
    if "given" in roles:
        # A sample with few households must not teach that a home and an e-mail are one person's.
        least = 0.2 if {"address", "email"} <= roles else 0.01
        found["household"] = Lookalike(shares(_HOUSEHOLD), 1.0, min_rate=least)
        if "phone" in roles:
            found["switchboard"] = Lookalike(shares({"phone": 1.0}), 30.0)
    elif (titles or roles & {"firm", "surname"}) and roles & _PLACE:
        found["neighbours"] = Lookalike(shares(_NEIGHBOURS), 0.5)
    if "firm" in roles and "address" in roles:
        # No fit can tell a branch from a firm that moved, and branches are far commoner.
        found["branches"] = Lookalike(shares(_BRANCHES), 0.5, min_rate=0.5)
    if len(shares(_MILIEU)) > 1 and shares(_CIRCUMSTANCES):
        # Columns of unknown meaning may go together, as a trade does with a town.
        found["milieu"] = Lookalike(shares(_MILIEU), 1.0)
    return found


def _keys(
    roles: Roles, found: list[tuple[str, str, Comparison]], blocking: Blocking
) -> tuple[str, ...]:
    def of(*wanted: str) -> list[str]:
        return [comparison.value for _, role, comparison in found if role in wanted]

    def joined(*choices: list[str]) -> list[str]:
        return [" + ".join(each[0] for each in choices)] if all(choices) else []

    def cut(form: str, *wanted: str) -> list[str]:
        return [form.format(value) for value in of(*wanted)]

    area = [f"either({', '.join(of('postcode', 'city'))})"] * (len(of("postcode", "city")) == 2)
    area = area or of("postcode", "city")
    house = [f"either({roles.address}.number, {roles.address}.po_box)"] * bool(roles.address)
    sound, initial = cut("soundex({})", "surname"), cut("first({}, 1)", "given")
    full_name = [f"unordered({roles.given}, {roles.surname})"] * (len(of("given", "surname")) == 2)
    tight = [
        *of("tax_id", "identifier", "email", "firm", "website", "company_number", "product_code"),
        *(reduce(_EACH, roles.values("phone")) for _ in of("phone")),
        *joined(house, cut(f"first(either({roles.address}.street, {{}}), 3)", "address")),
        *joined(sound, of("date")),
        *full_name,
        *of("script"),
    ]
    typical = [
        *joined([f"{roles.address}.po_box"] * bool(roles.address), area),
        *joined(sound, area),
        *joined(of("given"), of("date")),
        *joined(cut("first({}, 4)", "firm"), area),
        *(f"first({quote(a)}, 5) + first({quote(b)}, 5)" for a, b in roles.locations()),
        *(of("text") if len(tight) < 3 else []),
    ]
    loose = [
        *joined(house, area),
        *joined(initial, sound),
        *joined(of("given"), area),
        *of("date"),
        *cut("initials({})", "firm"),
        *cut("each_word({})", "firm", "text"),
    ]
    keys = {"tight": tight, "typical": tight + typical, "loose": tight + typical + loose}[blocking]
    return tuple(dict.fromkeys(keys or [comparison.value for _, _, comparison in found]))
