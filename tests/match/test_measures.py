import pytest

from stream_dq.match.measures import MEASURES
from tests.match.rig import Rig, fields

# The test, the type of its fields v and w, a pair that passes it and a pair that does not.
CASES = [
    ("exact(v)", "text", ("Oak Hall", "OAK  HALL"), ("Oak Hall", "Oak Hill")),
    ("exact(v.raw)", "text", ("Oak Hall", "Oak Hall"), ("Oak Hall", "OAK HALL")),
    ("differ(v)", "text", ("oak", "elm"), ("oak", "OAK")),
    ("present(v)", "text", ("oak", "elm"), ("oak", "")),
    ("prefix(v) >= 3", "text", ("marble", "margin"), ("marble", "mantle")),
    ("ending(v) >= 3", "text", ("marble", "treble"), ("marble", "mantle")),
    ("differing(v) <= 1", "text", ("abcde", "edcbx"), ("abcde", "abcxy")),
    ("hamming(v) <= 1", "text", ("abcde", "abcd"), ("abcde", "bcde")),
    ("hamming_right(v) <= 1", "text", ("abcde", "bcde"), ("abcde", "abcd")),
    ("edits(v) <= 1", "text", ("marble", "mabrle"), ("marble", "mantle")),
    ("similarity(v) >= 0.8", "text", ("marble", "marbl"), ("marble", "marb")),
    ("jaro(v) >= 0.94", "text", ("martha", "marhta"), ("dwayne", "duane")),
    ("jaro_winkler(v) >= 0.83", "text", ("dwayne", "duane"), ("dixon", "dicksonx")),
    ("shorter(v) >= 1", "text", ("chris", "christabel"), ("chris", "charles")),
    ("words(v) >= 1", "text", ("red oak hall", "hall red oak"), ("red oak hall", "red oak")),
    ("contained(v) >= 1", "text", ("red oak hall", "oak red"), ("red oak hall", "red elm")),
    ("date_parts(v) >= 2", "date", ("1980-03", "1980-03-04"), ("1980-03-05", "1980-03-04")),
    ("years_apart(v) <= 1", "date", ("1979", "1980-12-30"), ("1978-12-30", "1980-02-03")),
    ("phonetic(v)", "surname", ("Knight", "Night"), ("Knight", "King")),
    ("nickname(v)", "given_name", ("Bill", "William"), ("Bill", "Walter")),
    ("initial(v)", "given_name", ("W", "William"), ("Walter", "William")),
    ("partial(v)", "surname", ("Jones", "Smith-Jones"), ("Jones", "Smith-Janes")),
    ("swapped(v, w)", "text", ("ann|reed", "reed|anne"), ("ann|reed", "reed|paul")),
    ("crossed(v, w)", "text", ("ann|reed", "reed|"), ("ann|reed", "ann|reed")),
    ("respelled(v)", "given_name", ("Mohamed", "Muhammad"), ("Mohamed", "Mahmoud")),
    ("one_person(v)", "text", ("F Maria Vole", "M Marai Vole"), ("F Maria Vole", "M Mario Vole")),
    ("siblings(v, v.middle)", "given_name", ("Ida", "Freya"), ("Ida Freya", "Freya")),
    ("two_people(v)", "firm", ("Otis Vole", "Maria Vole"), ("Otis Vole", "Vole Roofing")),
    ("same_kind(v)", "text", ("Person Vole", "Firm Vole"), ("Person", "Firm Vole")),
    ("another_name(v)", "given_name", ("Mario", "Maria"), ("Marai", "Maria")),
    (
        "another_compound(v.compound)",
        "given_name",
        ("Jean-Luc", "Jean Marc"),
        ("Jean-Luc", "Jean L"),
    ),
    ("same_characters(v.script)", "name", ("陈静", "陳靜"), ("陈静", "陈晶")),
    ("other_script(v.script)", "name", ("山田太郎", "やまだ たろう"), ("山田太郎", "山田次郎")),
    ("same_serials(serials(v))", "firm", ("Fund IV", "Fund 4"), ("Fund IV", "Fund VI")),
    ("same_number(v)", "text", ("HRB 41127", "41127"), ("HRB 41127", "HRA 41127")),
    ("abbreviation(v)", "text", ("natl mfg", "national manufacturing"), ("natl mfg", "natl bank")),
    ("acronym(v)", "text", ("nvg", "north valve and gasket"), ("nvx", "north valve gasket")),
    ("days(v) <= 3", "date", ("1999-12-30", "2000-01-02"), ("1999-12-30", "2000-01-03")),
    ("days(v) <= 400", "date", ("1999-12-30", "2000-01-02"), ("1999-12-30", "1999")),
    ("day_month_swapped(v)", "date", ("1982-03-07", "1982-07-03"), ("1982-03-07", "1983-07-03")),
    ("difference(v) <= 2", "number", ("10", "11.5"), ("10", "12.5")),
    ("percent(v) <= 10", "number", ("100", "91"), ("100", "89")),
    ("in_range(v, w)", "number", ("101|199", "150|"), ("101|199", "200|")),
    (
        "in_range(v.number, v.number_high)",
        "address",
        ("101-199 Main St", "101 Main St"),
        ("101-199 Main St", "99 Main St"),
    ),
    ("km(v, w) <= 350", "number", ("51.5|-0.13", "48.86|2.35"), ("51.5|-0.13", "48.14|11.58")),
    ("overlap(v.raw) >= 0.5", "text", ("red; blue", "Blue,green"), ("red; blue", "green; grey")),
    ("overlap(each(v, w)) > 0", "text", ("red|blue", "|red"), ("red|blue", "green|grey")),
    ("exact(v) or exact(w) and differ(v)", "text", ("red|oak", "blue|oak"), ("red|oak", "|oak")),
    ("shared(v.raw) >= 2", "text", ("Al Lee; Bo Ng", "Ng Bo;Lee Al"), ("Al Lee; Bo Ng", "Bo Ng")),
    ("partial_slip(v)", "date", ("1982-03", "1983-03-17"), ("1982-03", "1991-03-17")),
    ("any_within(v)", "text", ("ax12 b7", "zax12"), ("ax12 b7", "ax13")),
    ("compatible(sizes(v.terms))", "text", ("tea 1 kg", "1000g tea"), ("tea 1 kg", "tea 500g")),
    ("compatible(sizes(v.terms))", "text", ("10.1 inch", "10 inch"), ("3.5 mm", "3 mm")),
    ("compatible(numbers(v.terms))", "text", ("boot 10", "10 boot"), ("boot 10", "boot 10.5")),
    ("compatible(colours(v.terms))", "text", ("grey cap", "cap gray"), ("grey cap", "red cap")),
    ("compatible(numbers(v.terms))", "text", ("Rocky II", "Rocky 2"), ("Rocky II", "Rocky 3")),
    ("same_length(v)", "text", ("oak", "elm"), ("oak", "pine")),
]


def rule(test, type):
    return Rig(f"""{fields(v=type, w=type)}
        [match]
        functions = {{ same_length = "tests.match.rig:same_length" }}
        passes = [{{ name = "only", keys = ["v"], rules = [{{ name = "r", when = "{test}" }}] }}]
    """)


@pytest.mark.parametrize(("test", "type", "passing", "failing"), CASES, ids=[c[0] for c in CASES])
def test_a_measure_agrees_only_where_it_should_and_never_on_a_blank(test, type, passing, failing):
    rig = rule(test, type)
    assert rig.verdict(*passing) == rig.verdict(*reversed(passing)) == "match"
    assert rig.verdict(*failing) == rig.verdict(*reversed(failing)) == "none"
    assert rig.verdict("", "") == rig.verdict(passing[0], "") == "none"


def test_blank_holds_when_either_side_lacks_the_value():
    rig = rule("blank(v)", "text")
    assert [rig.verdict("oak", other) for other in ("", "oak")] == ["match", "none"]


def test_every_measure_has_a_case():
    assert set(MEASURES) - {case[0].split("(")[0] for case in CASES} == {"blank"}


def test_a_rare_word_counts_for_more_than_a_common_one():
    counts = '{"words": {"v": {"typical": 1e-4, "rare": 1e-4, "values": {"BAKERY": 0.3}}}}'
    rig = Rig(
        f"""{fields(v="text")}
        [match]
        trained = "t.json"
        passes = [{{ name = "p", rules = [{{ name = "r", when = "words(v) >= 0.7" }}] }}]""",
        {"t.json": counts},
    )
    assert rig.verdict("Zelko Bakery", "Zelko") == "match"
    assert rig.verdict("Zelko Bakery", "Bakery") == "none"
