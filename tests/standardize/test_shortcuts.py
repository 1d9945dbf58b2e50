"""A shortcut gives exactly what the general path gives."""

import random

import pytest

from stream_dq.fields.registry import field_type
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer
from stream_dq.standardize.values import all_parts

ADDRESS = 'type = "address", columns = ["street", "city", "state", "zip"]'
FILES = {"classes.csv": "class,standard,words\nT,GATE,GT\nB,PO BOX,7 ELM\nD,N,VOLE\n"}
NAMES = "Ann|McCoy|MCCOY|Mccoy|x|Na|NaT|Null|Jr|Dr|Van|Vole|Or|Test|Zoë|O'Neil|Mary Ann|Strauß|xxx"
STREET_WORDS = (
    "Elm|Elm|McCoy|Vole|Wall|Lake|Hill|St|St|Road|Ave.|Gt|N|West|B|3rd|First|Ln,|Apt|Apt4|#4|12|4B|"
    "1/2|Fl|PO Box|Hwy|Rear|c/o|near|Peña|,|&|do not call|918273"
)
ENDINGS = "|| | | St| St| Ave NW| Rd Apt 4| Rd, #4|, Unit B| St, Reno| St, Rear| Ln, Ste |, "
SHAPES = {
    'type = "given_name"': [[NAMES]],
    'type = "surname"': [[NAMES]],
    'type = "surname", placeholders = ["vole"]': [[NAMES]],
    'type = "phone"': [
        [
            "||1|+1 |1-",
            "|(",
            "202|999|987|411|123|555",
            "|) |-|.",
            "555|654|999|012",
            "|-| ",
            "0143|0143|9999|3210|5555|014",
        ]
    ],
    'type = "email"': [
        [
            "ann|Ann.Vole|a+b|none|na|test|no-reply|nora|a..b",
            "@",
            "x|mail.example|none|a-b",
            ".com|.org|.de|.museum|",
        ]
    ],
    **{
        f'type = "date"{order}': [
            ["1900|1985|2000|1111|2099", "-|/|.", "01|1|02|11|13", "-|/", "01|9|11|29|31"]
        ]
        for order in ("", ", first_year = 1800")
    },
    **{
        f'type = "date", placeholders = ["1/1/1985"]{order}': [
            [
                "1|02|11|13|29|31|May|FEB|the",
                "/|-| ",
                "1|02|11|13|29|Sept|Mon",
                "/| |, ",
                "1900|1985|2000|1999",
            ]
        ]
        for order in ("", ", day_first = true", ", day_first = false")
    },
    **{
        ADDRESS + more: [
            [
                "12|12|7|007|4B|",
                " ",
                STREET_WORDS,
                " ",
                STREET_WORDS,
                ENDINGS,
                "|" * 40 + STREET_WORDS,
            ],
            ["Reno|Renno|Troy|Troy|ft worth|Saint Paul|San José|N/A|"],
            ["NV|NV|NV|NV|NV|NV|NV|NV|NV|NV|NV|NV|nv|Nevada|Texas|wa|ON|Nowhere|"],
            ["89501|" * 9 + "75220|02134|89501-1234|00000|99999|89501-|2134"],
        ]
        for more in ("", ', placeholders = ["Saint Paul", "12 Elm St"]')
    },
}


def made_up(pieces, chance):
    text = "".join(chance.choice(piece.split("|")) for piece in pieces)
    text = chance.choice([str, str, str.upper, str.lower])(text)
    if chance.random() < 0.15:
        place = chance.randrange(len(text) + 1)
        text = text[:place] + chance.choice(" \n-.1a²٣é\u212a") + text[place:]
    return text


@pytest.mark.parametrize("field", SHAPES)
def test_a_shortcut_agrees_with_the_general_path(field):
    rules = "[standardize.rules]\naddress.classes = 'classes.csv'\nname.classes = 'classes.csv'"
    spec = parse_spec(f"[fields]\nf = {{ {field}, complete = false }}\n{rules}", FILES)
    kind = field_type(spec, "f")
    shortcut = kind.shortcut()
    standardizer = Standardizer(spec, ["f", *(f"f.{part}" for part in shortcut.parts)])
    chance = random.Random(field)
    taken = 0
    for _ in range(2000):
        values = tuple(made_up(pieces, chance) for pieces in SHAPES[field])
        kind = standardizer.types_for(values)["f"]
        standard = kind.read(values)
        parts = all_parts(kind, standard)
        profile, shown, invalid = standardizer.standardize(values)
        assert profile == (standard.value, *(parts[part] for part in shortcut.parts)), values
        assert shown == standard.shown, values
        assert bool(invalid) == (standard.reason not in ("", "blank", "placeholder")), values
        taken += bool(shortcut.read(values if values[1:] else values[0]))
    assert taken > 30
