"""Users' own tables."""

import random
from itertools import permutations

import pytest

from stream_dq.errors import SpecError
from stream_dq.fields.parsing import rules
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.values import analyze_words
from tests.standardize.reading import pick, read


def with_rules(name, **tables):
    keys = ", ".join(f'{table} = "{table}.csv"' for table in tables)
    files = {f"{table}.csv": text for table, text in tables.items()}
    return parse_spec(f"fields.x = {{}}\nstandardize.rules.{name} = {{ {keys} }}", files)


PARTS = {
    "classes": "class,standard,words\nK,BOLT,BLT\nS,STEEL,STL|STAINLESS STEEL\nU,MM,MILLIMETRE",
    "patterns": "-- a size is a number and its unit\n$size = size=NU\n$size material=S? kind=K",
}


def test_a_rule_set_for_another_domain():
    spec = with_rules("part", **PARTS)
    found = read("part", "3.5 millimetre stainless steel blt", spec)
    assert pick(found, "value size material kind") == "3.5 MM STEEL BOLT|3.5 MM|STEEL|BOLT"
    unhandled = read("part", "blt, brass", spec)
    assert (unhandled["value"], unhandled["pattern"], unhandled["handled"]) == (
        "BOLT BRASS",
        "K,W",
        False,
    )


def test_word_analysis_shows_what_lacks_a_rule():
    analysis = analyze_words("part", "brass blt", with_rules("part", **PARTS))
    assert [word.text for word in analysis.tokens if not word.classified] == ["BRASS"]
    assert (analysis.pattern, analysis.handled) == ("WK", False)
    assert analyze_words("address", "12 Elm St, Reno NV")[1:] == ("NWT", True)


def test_users_classes_patterns_and_strip_lists_extend_a_built_in_set():
    spec = with_rules(
        "name",
        classes="class,words\nT,Admiralissimo",
        patterns="title=T surname:W given:W",
        strip="Gold Member\n",
    )
    found = read("name", "Admiralissimo Vole Otis gold member", spec)
    assert pick(found, "title given surname") == "ADMIRALISSIMO|OTIS|VOLE"
    assert read("name", "Dr Otis B Vole", spec)["surname"] == "VOLE"
    assert read("name", "Admiralissimo Vole")["title"] is None


@pytest.mark.parametrize(
    "table",
    ["from,to\nVP|V.P.,Vice President", '\r\n From ;TO\r\n\r\n"vp|v.p."; Vice President \r\n;\r\n'],
)
def test_a_replacement_map_changes_both_forms(table):
    found = read("job", "Senior V.P.", with_rules("job", replace=table))
    assert pick(found, "value display") == "SENIOR VICE PRESIDENT|Senior Vice President"


@pytest.mark.parametrize("gap", ["\u00a0", "\u202f", "\t", "\0 ", " \u200b"])
def test_an_odd_space_in_a_table_is_a_space(gap):
    spec = with_rules(
        "job",
        classes=f"class,standard,words\nK,HR,Human{gap}Resources",
        replace=f"from,to\nV{gap}P,Vice{gap}President\0",
        strip=f"on{gap}leave\n",
    )
    found = read("job", "V P Human Resources on leave", spec)
    assert pick(found, "value display") == "VICE PRESIDENT HR|Vice President Human Resources"


def test_a_replacement_is_shown_with_composed_accents():
    spec = with_rules("job", replace="from,to\nPres,Pra\u0308sident")
    assert read("job", "Pres", spec)["display"] == "Pr\u00e4sident"


def test_a_postal_reference_is_read_as_a_records_address_is():
    places = "postcode,city,state,street\n89501,<b>Old\u00a0Reno</b>&nbsp;,NV,<i>Elm</i>\u00a0St"
    text = 'fields.x = {}\nstandardize.postal.reference = "places.csv"'
    found = read("address", "12 Elm St, 89501", parse_spec(text, {"places.csv": places}))
    assert pick(found, "city verification") == "OLD RENO|street"


def test_a_postal_reference_without_rows_is_refused():
    text = 'fields.x = {}\nstandardize.postal.reference = "places.csv"'
    with pytest.raises(SpecError, match="has a header, but no rows"):
        read("address", "12 Elm St", parse_spec(text, {"places.csv": "postcode,city\n"}))


def test_variants_change_only_the_form_for_matching():
    spec = with_rules("name", variants="variant,master\nMohammed|Mohamad,Muhammad")
    assert pick(read("given_name", "MOHAMAD", spec), "value display") == "MUHAMMAD|Mohamad"
    assert read("name", "Vole, Mohammed", spec)["given"] == "MUHAMMAD"


def test_conflicting_variants_are_resolved_alike_in_any_order():
    pairs = [("JON", "JOHN"), ("JACK", "JOHN"), ("JON", "JONAS"), ("JAX", "JACK"), ("JOHN", "IAN")]
    for order in permutations(pairs):
        kept, dropped = rules.resolve_variants(order)
        assert kept == {"JON": "JOHN", "JACK": "JOHN"}
        assert set(dropped) == {
            ("JAX", "JACK", rules.MASTER_IS_VARIANT),
            ("JON", "JONAS", rules.OTHER_MASTER),
            ("JOHN", "IAN", rules.VARIANT_IS_MASTER),
        }


def test_no_master_stays_a_variant_and_no_pair_is_lost():
    chance = random.Random(1)
    for _ in range(200):
        pairs = {tuple(chance.sample("ABCDEF", 2)) for _ in range(8)}
        kept, dropped = rules.resolve_variants(pairs)
        assert not kept.keys() & kept.values()
        assert sorted([*kept.items(), *(each[:2] for each in dropped)]) == sorted(pairs)


@pytest.mark.parametrize(
    ("name", "tables", "message"),
    [
        ("job", {"classes": "class,words\n\nKind,bolt"}, "classes.csv, line 3: a class is one"),
        ("job", {"replace": "VP,Vice President"}, 'must start with the header "from,to"'),
        ("job", {"replace": "from,to\nVP,President, Vice"}, "line 2: too many cells"),
        ("job", {"replace": "Job titles\n\nfrom,to\nVP,a,b"}, "line 4: too many cells"),
        ("job", {"patterns": "\nkind=[K"}, "patterns.csv, line 2: this is no pattern"),
        ("job", {"patterns": "$size kind=K"}, r"\$size is not defined"),
        ("name", {"variants": "variant,master\nJon,"}, "the master is missing"),
        ("phone", {"strip": "home"}, "phone has no rule set"),
    ],
)
def test_a_faulty_table_is_named_with_its_line(name, tables, message):
    with pytest.raises(SpecError, match=message):
        read(name, "x", with_rules(name, **tables))
