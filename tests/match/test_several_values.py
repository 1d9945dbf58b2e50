import pytest

from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from tests.match.rig import Rig, resolve

SPEC = """
[fields]
mail = { type = "email", several = true, separator = ";", columns = ["mail", "other"] }
home = { type = "address", several = true, separator = ";" }
ssn = { type = "tax_id", several = true, separator = ";" }
"""
ONE, TWO = "12 Elm St, Troy, NY 12180", "40 Oak Ave, Ada, OH 45810"


@pytest.fixture(scope="module")
def rig():
    return Rig(SPEC)


@pytest.mark.parametrize("others", ["b@x.org", "z@x.org;b@x.org", "q@y.net|b@x.org"])
def test_the_best_pair_of_values_decides_wherever_they_stand(rig, others):
    assert rig.shares("a@x.org|b@x.org", others) == rig.shares("b@x.org", "b@x.org")
    assert rig.meet("a@x.org|b@x.org", others)


def test_a_shared_value_is_found_at_the_end_of_two_long_lists(rig):
    ours, theirs = (";".join(f"{side}{n}@x.org" for n in range(60)) for side in "ab")
    shared = rig.shares(f"{ours};z@x.org", f"{theirs};z@x.org")
    assert shared == rig.shares("z@x.org", "z@x.org")


def test_the_parts_of_different_addresses_are_not_mixed(rig):
    mixed = rig.shares(f"||{ONE};{TWO}", "||12 Oak Ave, Troy, NY 12180")
    assert rig.shares(f"||{ONE};{TWO}", f"||{TWO}")["home"] > mixed["home"] + 5


@pytest.mark.parametrize(
    ("theirs", "holds"),
    [
        (f"b@x.org||{TWO}", True),
        (f"c@x.org||{TWO}", False),
        ("b@x.org||12 Oak Ave, Troy, NY 12180", False),
    ],
)
def test_a_level_may_read_several_lists_but_one_value_of_each(theirs, holds):
    test = "exact(mail) and (exact(home.number) and exact(home.street))"
    rig = Rig(f"""{SPEC}nick = {{ type = "text" }}
        [match.comparisons.nick]
        levels = [{{ test = "{test}", weight = 5 }}, {{ test = "else", weight = -5 }}]
    """)
    many = ";".join(f"a{n}@x.org" for n in range(12))
    shares = rig.shares(f"{many};b@x.org||{ONE};{TWO}||Jo", f"{theirs}||Al")
    assert shares["nick"] == (5 if holds else -5)


def test_a_constraint_holds_only_if_no_two_values_agree(rig):
    def conflict(*sides):
        return rig.matcher.conflict(
            *(set(rig.matcher.marks(rig.profile(f"|||{s}"))) for s in sides)
        )

    assert conflict("541-62-7310;203-44-1985", "203-44-1985") is None
    assert conflict("541-62-7310;203-44-1985", "377-15-6042") == "different ssn"


def test_the_text_as_received_does_not_depend_on_the_order():
    rig = Rig(SPEC + '[match.comparisons.mail]\nvalue = "mail.raw"')
    assert rig.profile("B@x.org;a@x.org") == rig.profile("a@x.org|B@x.org")


def test_nested_lists_match_in_any_order_without_a_spec(tmp_path):
    line = '{{"id":"{}","name":{{"first":"{}","last":"{}"}},"emails":["{}"]}}\n'.format
    (tmp_path / "people.jsonl").write_text(
        line(1, "Ada", "Quill", 'ada.q@example.com","aq77@example.org')
        + line(2, "Ada", "Quill", 'aq77@example.org","ada.q@example.com')
        + line(3, "Robert", "Varnell", "rv@example.com")
    )
    records = list(read_changes([tmp_path / "people.jsonl"]))
    infer_spec(records, tmp_path / "dq.toml")
    found = resolve(tmp_path / "dq.toml", records)
    assert found["1"] == found["2"] != found["3"]
