"""What the parts of a person's name count for in matching, in whichever fields they stand."""

import re

from stream_dq.fields.roles import AllOf, AnyOf, Role, Row, SpecFields, each, either
from stream_dq.records import fold_column
from stream_dq.spec.fields import quote

APART = -14.0
"""The weight of what marks a relative. It outweighs a shared home, phone and e-mail, and is
pinned because a fit that took some relatives for matches would learn to forgive it."""

_IN_OWN_SCRIPT = "present({script})"
_SWAPPED = "swapped({given}, {surname})"

# The test for a spouse or a sibling. With one tax id, or with one birthday and names that are
# nothing alike, a name may just be wrong; how often it is, training can tell.
_RELATIVE = AllOf(
    [
        "differ({likely_gender}) and another_name or prefix >= 3 and another_compound({compound})",
        "blank({tax_id}) or differ({tax_id})",
        "blank({date}) or differ({date}) or prefix >= 2",
    ]
)

# An area is no proof of one home, so more must fit. Names with one initial are often forms of one
# name that no table lists, such as James and Jacob.
_TWINS_IN_ONE_AREA = AllOf(["exact({area})", "exact({surname})", "exact({date})", "prefix < 1"])

# The test for twins and other siblings. Sloppy files also hold duplicates with a wrong given name,
# but those share a tax id, or have a garbled name, or agree on no home. Twins' ids often run on,
# so another last digit is no slip.
_SIBLING = AllOf(
    [
        AnyOf(["exact({street})", "exact({phone})", "exact({email})", _TWINS_IN_ONE_AREA]),
        "siblings({middle})",
        "jaro_winkler({surname}) >= 0.88 or partial({surname})",
        "blank({tax_id}) or edits({tax_id}) > 2 or ending({tax_id}) < 1",
    ]
)
_TWINS_APART = APART - 10
"""It must also outweigh a shared birthday, sex, school and doctor."""

GIVEN = Role(
    name="given",
    value="{given}",
    levels=(
        Row("exact", 0.77, 0.005, rarity=1),
        Row(_SWAPPED, 0.01, 2e-6),
        Row(_RELATIVE, 1e-5, 1e-3, weight=APART),
        Row("initial", 0.04, 0.004),
        Row("nickname", 0.08, 0.003, rarity=0.5),
        Row("edits <= 1 and siblings({middle}) < 1", 0.06, 0.001, rarity=0.7),
        # It follows the close levels, since a record's former names reach the first that they can.
        Row(_SIBLING, 1e-5, 1e-3, weight=_TWINS_APART),
        Row("respelled or crossed({given}, second_word({compound}))", 0.002, 0.0002),
        # A name of one word may be either, and lands in the first column.
        Row("blank({surname}) and crossed({surname})", 5e-4, 1e-5),
        Row("jaro_winkler >= 0.88 or partial", 0.023, 0.003, rarity=0.5),
        Row("jaro_winkler >= 0.75", 0.007, 0.02),
    ),
    unless=_IN_OWN_SCRIPT,
    # Weights keep Mario from Maria, but only a constraint stops "M. Lucetti" from joining both.
    must_agree="one_person",
    constrained="{likely_gender} + compact({given}) + {person_details}",
    tight_keys=("unordered({given}, {surname})",),
    typical_keys=("{given} + {date}",),
    loose_keys=("first({given}, 1) + soundex({surname})", "{given} + {area}"),
    key_pieces=("{given}", "first({given}, 2)"),
    shared_by={"household": 0.02, "namesakes": 1.0},  # A household may have a junior.
    presets=("people",),
    rank=10,
)

MIDDLE = Role(
    name="middle",
    value="{middle}",
    levels=(
        Row("exact", 0.6, 0.03, rarity=1),
        Row("initial", 0.3, 0.03, rarity=1),
        # Maria Elena and Maria Luisa agree on nothing that tells sisters apart.
        Row("another_compound({compound}) and exact(first({given}, 1))", 1e-5, 1e-3, 0, APART - 4),
        Row("jaro_winkler >= 0.85 or partial", 0.05, 0.005),
    ),
    key_pieces=(),
    presets=("people",),
    rank=11,
)

SURNAME = Role(
    name="surname",
    value="{surname}",
    levels=(
        Row("exact", 0.85, 0.001, rarity=1),
        Row("exact({root}) or exact(without_umlauts(compact({surname})))", 0.005, 1e-5, rarity=0.7),
        Row("edits <= 1", 0.065, 0.0004, rarity=0.7),
        # Read without its country, the first of two surnames is a middle name.
        Row(AnyOf(["partial({root})", "crossed({middle})"]), 0.012, 0.0003, rarity=0.5),
        Row("prefix >= 4 and similarity({root}) < 0.5", 0.0005, 0.001),
        Row("jaro_winkler >= 0.9 or partial", 0.0125, 0.0003, rarity=0.5),
        Row("edits <= 2 or phonetic", 0.015, 0.004),
        Row("crossed({given})", 0.002, 0.0005),
    ),
    unless=AnyOf([f"differ and {_SWAPPED}", _IN_OWN_SCRIPT]),
    tight_keys=("soundex({surname}) + {date}",),
    typical_keys=("soundex({surname}) + {area}",),
    key_pieces=(
        "{surname}",
        "soundex({surname})",
        "last({surname}, 3)",
        "either({surname}, {given})",
        "unordered({given}, {surname})",
        "first({given}, 1) + soundex({surname})",
    ),
    shared_by={"household": 0.8, "namesakes": 1.0},
    presets=("people", "households"),
    rank=12,
)

SUFFIX = Role(
    name="suffix",
    value="{suffix}",
    levels=(Row("exact", 0.99, 0.5, rarity=1),),
    must_agree="exact",
    key_pieces=(),
    presets=("people",),
    rank=13,
)

# A person is not the firm whose address, phone and e-mail they use.
KIND = Role(
    name="kind",
    value="{kind}",
    levels=(
        Row("prefix >= 4", 0.998, 0.9, weight=0.0),
        # A firm that was read as a person. No other comparison sees that the names agree.
        Row("same_kind", 0.001, 1e-6, weight=10.0),
    ),
    disagreement=-40.0,
    must_agree="same_kind",
    key_pieces=(),
    presets=("people",),
    rank=15,
)

# Different names share a romanization, and one character apart is another name.
SCRIPT = Role(
    name="script",
    value="{script}",
    levels=(
        Row("exact", 0.95, 2e-5, rarity=1),
        Row("same_characters", 0.02, 2e-6),
        Row("other_script", 0.02, 0.02, weight=0.0),
    ),
    disagreement=APART,
    tight_keys=("{script}",),
    shared_by={"household": 0.02},
    presets=("people",),
    rank=100,
)

# Mr. and Mrs. J. Vole are two people.
TITLE = Role(
    name="title",
    value="{title}",
    levels=(Row("exact", 0.999, 0.5, weight=0.0),),
    disagreement=APART - 4,
    unless="exact({gender})",
    must_agree="any_within",
    constrained="{stated_gender}",
    presets=("people",),
    rank=101,
)

PERSON = (GIVEN, MIDDLE, SURNAME, SUFFIX, KIND, SCRIPT, TITLE)


def is_middle_name(column: str) -> bool:
    return bool(re.search(r"mid|second|^m_?(i|name|nm)$", fold_column(column)))


def name_values(fields: SpecFields) -> dict[str, str]:
    """A part is read from a field of its own if the record fills that, or from the whole name."""
    givens: list[str] = []
    middles: list[str] = []
    for name in fields.names("given_name"):
        (middles if is_middle_name(name) else givens).append(quote(name))
    own_given = givens[0] if givens else ""

    def of_given(part: str) -> str:
        return either(own_given and f"{own_given}.{part}", fields.first("name", part))

    given = either(own_given, fields.first("name", "given"))
    surname = either(fields.first("surname"), fields.first("name", "surname"))
    title = of_given("title") and f"title_gender({of_given('title')}, {given})"
    gender = fields.first("gender")
    own_script = fields.first("surname", "script")
    joined_script = own_script and own_given and f"compact({own_script} + {own_given}.script)"
    middle = either(*middles) or fields.first("name", "middle") or of_given("middle")
    firm = either(fields.first("firm"), "" if own_given else fields.first("name", "firm"))
    any_name = either(given, surname, firm)
    details = each(f"compact({surname})", fields.first("tax_id"), fields.first("date"))
    return {
        "given": given,
        "middle": middle,
        "surname": surname,
        "root": either(fields.first("surname", "root"), fields.first("name", "root")),
        "suffix": fields.first("surname", "suffix") or fields.first("name", "suffix"),
        "compound": of_given("compound"),
        "script": either(joined_script, fields.first("name", "script")),
        "title": title,
        "stated_gender": either(gender and f"{gender} + {title}", title),
        # The given name's own part heeds the spec's table of genders, which the function cannot.
        "likely_gender": either(gender, title, of_given("gender"), f"name_gender({given})"),
        "person_details": surname and details,
        "kind": _kind(given, surname, firm),
        "firm": firm,
        # The test that one of two records says nothing about whose it is.
        "nameless": any_name and f"blank({either(any_name, fields.first('date'))})",
    }


def _kind(given: str, surname: str, firm: str) -> str:
    """Blank unless the fields can hold both people and firms."""
    if not firm or not (given or surname):
        return ""
    return f"kind_of({given or surname}, {surname or given}, {firm})"
