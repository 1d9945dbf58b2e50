"""What golden records get right without rules. The records are invented and model-labelled."""

import random

import pytest

from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import prepare
from stream_dq.errors import SpecError
from stream_dq.files.values import flat_fields
from stream_dq.records import Change
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.flags import protective_value
from stream_dq.spec.loading import parse_spec
from stream_dq.survive.defaults import default_toml
from tests.scenarios.outputs import rows

APART = 'first.type = "given_name"\nlast.type = "surname"\n'
TOGETHER = 'name = { type = "name", columns = { given = "first", surname = "last" } }\n'
WHOLE = TOGETHER.replace('"last" }', '"last", whole = "full" }')
UPDATED = 'updated.type = "date"\n'
PHONES = 'home.type = "phone"\nwork.type = "phone"\n'
A, B, C = "(202) 555-0143", "(312) 555-0177", "(415) 555-0110"


def golden(text, *records, choices=(), rules=False):
    plan = Plan(parse_spec(f"[fields]\n{text}"))
    changes = [Change("crm", str(n), flat_fields(each)) for n, each in enumerate(records)]
    members = [arrival.member for arrival in prepare(plan, changes).arrivals]
    chosen = {column: members[number] for column, number in choices}
    values, origins = plan.survivor.survive(members, members[0], chosen, 1)
    assert all(value.isprintable() for value in values.values())
    return {column: each.rule for column, each in origins.items()} if rules else values


def people(*names):
    return [dict(zip(("first", "last"), name.split("/"), strict=True)) for name in names]


def golden_file(tmp_path, text):
    (tmp_path / "people.csv").write_text(text)
    dedupe([tmp_path / "people.csv"], tmp_path / "out")
    return rows(tmp_path / "out" / "golden.csv")


@pytest.mark.parametrize("fields", [APART, TOGETHER, WHOLE])
@pytest.mark.parametrize(
    ("names", "right"),
    [
        (["Okonkwo/Grace", "Grace/Okonkwo"], "Grace/Okonkwo"),
        (["Zhang/Wei", "Wei/Zhang", "Wei/Zhang"], "Wei/Zhang"),
        (["Xiao Ming/Liu", "Liu/Xiaoming", "Xiao Ming/Liu"], "Xiao Ming/Liu"),
        (["Whitcombe/Maragret", "Margaret/Whitcomb", "Margaret/Whitcomb"], "Margaret/Whitcomb"),
        (["Varnell/", "Ann/Varnell"], "Ann/Varnell"),
        (["Zhang/Zhang", "Wei/Zhang"], "Wei/Zhang"),
        (["Yang/Yang", "Yang/Yang", "Y/Yang"], "Yang/Yang"),
        (["Thomas/Thomas", "Thomas/"], "Thomas/Thomas"),
    ],
)
def test_swapped_names_are_put_right(fields, names, right):
    for records in (people(*names), people(*reversed(names))):
        values = golden(fields, *records)
        assert f"{values['first']}/{values['last']}" == right
        assert values.get("full") in (None, right.replace("/", " "))


@pytest.mark.parametrize("seed", range(30))
def test_swapping_a_few_records_changes_no_golden_value(seed):
    dice = random.Random(seed)
    usual = ["Oluwaseun/Adeyemi"] * 4
    names = [
        (dice.choice(["Oluwaseun", "Oluwasuen", "Seun"]), dice.choice(["Adeyemi", "Adeyemy"]))
        for _ in range(3)
    ]
    straight = people(*usual, *map("/".join, names))
    crossed = people(*usual, *("/".join(dice.sample(name, 2)) for name in names))
    text = APART + 'phone.type = "phone"\n[survive.rules]\nfirsts = { all_distinct = "first" }'
    assert golden(text, *crossed) == golden(text, *straight)


def test_a_rule_or_a_steward_says_which_order_is_right():
    records = people("Otis/Harlan", "Otis/Harlan", "Harlan/Otis")
    for record, year in zip(records, (2020, 2021, 2024), strict=True):
        record["updated"] = f"{year}-01-01"
    recent = '[survive.rules]\nfirst = { most_recent = "updated" }'
    assert golden(APART + UPDATED + recent, *records)["last"] == "Otis"
    assert golden(APART, *records, choices=[("last", 2)]) == {"first": "Harlan", "last": "Otis"}


def test_a_file_of_swapped_names(tmp_path):
    found = golden_file(
        tmp_path,
        """id,first_name,last_name,dob,address
r1,Wei,Zhang,1984-03-17,"18 Larch St, Salem, OR 97301"
r2,Zhang,Wei,1984-03-17,"18 Larch Street, Salem, OR 97301"
r3,Xiao Ming,Liu,1979-11-23,"7 Finch Ave, Boise, ID 83702"
r4,Liu,Xiaoming,1979-11-23,"7 Finch Ave, Boise, ID 83702"
r5,Thi Lan,Nguyen,1990-06-30,"44 Mill Rd, Dayton, OH 45402"
r6,Nguyen,Thi Lan,1990-06-30,"44 Mill Rd, Dayton, OH 45402"
r7,Harlan,Otis,1961-02-14,"5 Sage Ct, Reno, NV 89501"
r8,Otis,Harlan,1961-02-14,"5 Sage Ct, Reno, NV 89501"
""",
    )
    names = [sorted([row["first_name"], row["last_name"]]) for row in found]
    assert sorted(names) == [
        ["Harlan", "Otis"],
        ["Liu", "Xiao Ming"],
        ["Nguyen", "Thi Lan"],
        ["Wei", "Zhang"],
    ]


def test_parts_and_their_whole_come_from_one_record():
    records = [{"full": "VARNELL, KELLY C"}, *people("Kelly/Varnell", "Kelleyann/Varnell")]
    assert golden(WHOLE, *records) == {
        "first": "Kelly",
        "last": "Varnell",
        "full": "Kelly C. Varnell",
    }
    assert golden(WHOLE, *records, choices=[("first", 2)])["full"] == "Kelleyann Varnell"


def test_a_fragment_of_an_address_votes_for_the_whole_one():
    text = """address.type = "address"
    address.columns = { street = "street", city = "city", state = "state", whole = "line" }"""
    fragment = {"city": "Argenta", "state": "IL"}
    assert golden(text, fragment, fragment, {"line": "8332 ALDER LANE, ARGENTA, IL 62501"}) == {
        "street": "8332 Alder Ln",
        **fragment,
        "line": "8332 Alder Ln, Argenta, IL 62501",
    }


def test_in_a_group_the_latest_choice_holds():
    text = 'address = { type = "address", columns = ["street", "city"] }'
    records = {"street": "1 Main St", "city": "Troy"}, {"street": "9 Elm St", "city": "Ada"}
    assert golden(text, *records, choices=[("street", 0), ("city", 1)]) == records[1]
    assert golden(text, *records, choices=[("city", 1), ("street", 0)]) == records[0]


@pytest.mark.parametrize(
    ("held", "right"),
    [
        ([(A, B), (B, A)], (A, B)),
        ([(A, B), (A, B), (B, A)], (A, B)),
        ([(A, ""), (B, A)], (B, A)),
        ([(A, A), (A, B)], (A, B)),
        ([(A, ""), ("", A)], (A, A)),
        ([(A, "555"), ("", A)], (A, A)),
    ],
)
def test_no_phone_is_shown_twice_while_another_is_lost(held, right):
    values = golden(PHONES, *({"home": home, "work": work} for home, work in held))
    assert (values["home"], values["work"]) == right


def test_a_repeat_that_the_latest_record_states_is_kept():
    text = PHONES + UPDATED + '[survive]\ndefault = { most_recent = "updated" }'
    old, new = {"home": B, "work": A, "updated": "2020-01-01"}, {"updated": "2024-01-01"}
    assert golden(text, old, new | {"home": A, "work": A})["home"] == A
    assert golden(text, old, new | {"home": A}, rules=True)["home"] == "not_repeated"


def test_a_chosen_phone_stays_and_the_other_column_gives_way():
    records = {"home": A, "work": B}, {"home": A, "work": B}, {"home": B, "work": A}
    assert golden(PHONES, *records, choices=[("home", 2)]) == {"home": B, "work": A}


def test_a_column_named_for_the_field_holds_what_plain_columns_have_no_room_for():
    text = 'phones = { type = "phone", several = true, columns = ["home", "work"] }'
    values = golden(text, {"home": A, "work": B}, {"home": C, "work": A})
    assert values == {"home": A, "work": B, "phones": f"{A}; {B}; {C}"}
    assert golden('tel = { type = "phone", several = true }', {"tel": A}, {"tel": B}) == {
        "tel": A,
        "all_tel": f"{A}; {B}",
    }


def test_a_list_of_addresses_stays_parallel_and_takes_in_the_plain_one():
    text = """at = { type = "address", several = true, complete = false, columns = { \
    street = ["street", "at.*.line"], city = ["city", "at.*.city"] } }"""
    shop = {"at": [{"line": "9 Elm Street"}, {"line": "1 MAIN ST", "city": "TROY"}]}
    crm = [{"street": "1 Main Street", "city": "Troy"}, {"street": "5 Oak Rd", "city": "Ada"}]
    assert golden(text, shop, *crm) == {
        "street": "1 Main St",
        "city": "Troy",
        "at.*.line": "1 Main St; 5 Oak Rd; 9 Elm St",
        "at.*.city": "Troy; Ada; ",
    }
    ruled = golden(text + '\n[survive.rules]\nat = "shortest"', shop, *crm)
    assert (ruled["street"], ruled["at.*.city"]) == ("5 Oak Rd", "Troy; ")


def test_a_record_that_has_only_lists_fills_the_plain_columns_too():
    text = """at = { type = "address", several = true, complete = false, columns = { \
    street = ["street", "at.*.line"], city = ["city", "at.*.city"], whole = ["line", ""] } }"""
    elm, main = {"line": "9 Elm St", "city": "Ada"}, {"line": "1 Main St", "city": "Troy"}
    values = golden(text, {"at": [main, elm]}, {"at": [elm]})
    assert [values[c] for c in ("street", "city", "line")] == ["9 Elm St", "Ada", "9 Elm St, Ada"]


def test_former_names_keep_to_their_own_list():
    text = """names = { type = "name", several = true, columns = { \
    given = ["first", "first"], surname = ["last", "former.*"] } }"""
    one, other = people("Ann/Lee", "Ann/Lee")
    values = golden(text, one | {"former": ["Diaz"]}, other | {"former": ["Cho", "Diaz"]})
    assert values == one | {"former.*": "Cho; Diaz", "names": "Ann Cho; Ann Diaz; Ann Lee"}


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (True, "opt_out EmailOptOut optedout DoNotCall donotemail DNC unsubscribed is_deceased"),
        (True, "no_marketing consent_withdrawn Werbesperre keine_Werbung verstorben Décédé"),
        (True, "ne_pas_contacter no_contactar fallecido non_contattare deceduto não_contatar"),
        (True, "falecido niet_bellen overleden afgemeld nie_dzwonić zmarły sprzeciw"),
        (False, "opt_in smsOptIn marketing_consent newsletter can_email email_ok is_alive"),
        (False, "Werbeeinwilligung consentement acepta_publicidad consenso_privacy not_opted_out"),
        (False, "consentimento toestemming zgoda_marketingowa non_opposition"),
        (None, "is_vip deadline adopting phone_no email_verified primary_contact total active"),
    ],
)
def test_a_flags_name_tells_which_value_protects(value, names):
    assert {name: protective_value(name) for name in names.split()} == dict.fromkeys(
        names.split(), value
    )


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize(("column", "out", "back"), [("dnc", "Y", "N"), ("opt_in", "nein", "ja")])
@pytest.mark.parametrize(
    ("opted_out", "came_back", "is_lifted"),
    [
        (["2020-01-01"], "2021-01-01", True),
        (["2020-01-01 09:00"], "2020-01-01 10:00", True),
        (["2020-01-01"], "2020-01-01 10:00", False),
        (["2020-01-01"], "2020-01-01", False),
        (["2020-01-01", "2022-01-01"], "2021-01-01", False),
        (["2020-01-01", ""], "2021-01-01", False),
        (["2020-01-01"], "", False),
    ],
)
def test_only_a_later_record_lifts_an_opt_out(
    written, column, out, back, opted_out, came_back, is_lifted
):
    text = f'{column}.type = "flag"\n{UPDATED}'
    learned = default_toml(parse_spec(f"[fields]\n{text}").fields)
    assert 'unless_later = "updated" }' in learned
    text += learned if written else '[survive]\nprimary = "master"'
    records = [{column: back, "updated": came_back}] * 3 + [{"updated": "2030-01-01"}]
    records += [{column: out, "updated": each} for each in opted_out]
    assert golden(text, *records)[column] == (back if is_lifted else out)


def test_a_flags_own_rules_and_other_flags_are_left_alone():
    text = APART + 'dnc.type = "flag"\nvip.type = "flag"\n[survive.rules]\ndnc = "most_frequent"'
    no, yes = {"dnc": "no", "vip": "no"}, {"dnc": "yes", "vip": "yes"}
    assert golden(text, no, no, yes) == no
    with pytest.raises(SpecError, match="takes true or false"):
        golden(text + '\nvip = { sticky = "maybe" }')


def test_a_file_with_opt_outs(tmp_path):
    text = """id,first_name,last_name,email,phone,do_not_email
1,Otis,Varnell,otis@example.org,478-555-0120,false
2,Otis,Varnell,otis@example.org,478-555-0120,true
3,Lenna,Whitcombe,lenna@example.net,503-555-0141,true
4,Lenna,Whitcombe,lenna@example.net,503-555-0141,false
5,Rhea,Abbot,rhea@example.com,937-555-0110,false
"""
    flags = {row["first_name"]: row["do_not_email"] for row in golden_file(tmp_path, text)}
    assert flags == {"Otis": "true", "Lenna": "true", "Rhea": "false"}
    assert "do_not_email = { sticky = true }" in (tmp_path / "out" / "spec.toml").read_text()


@pytest.mark.parametrize(
    ("column", "out", "back"),
    [
        ("sms_opt_out", "STOP", "no"),
        ("dnc", "Y - by letter", "N"),
        ("newsletter", "unsubscribed", "yes"),
        ("Einwilligung", "widerrufen", "ja"),
        ("status", "Deceased", "active"),
        ("contact_preference", "ne pas contacter", "courrier"),
    ],
)
def test_an_opt_out_in_words_survives_until_it_is_lifted(tmp_path, column, out, back):
    lines = [f"first_name,last_name,email,updated,{column}"]
    for person, day in [("Otis,Varnell,otis@example.org", 1), ("Rhea,Abbot,rhea@example.net", 9)]:
        lines += [f"{person},2020-01-05,{out}", *[f"{person},2020-01-0{day},{back}"] * 2]
        lines += [f"{person},2021-01-01,"]
    found = {row["first_name"]: row[column] for row in golden_file(tmp_path, "\n".join(lines))}
    assert found == {"Otis": out, "Rhea": back}


@pytest.mark.parametrize(
    ("type", "whole", "damaged"),
    [
        ("surname", "Müller", "M?ller"),
        ("surname", "Müller", "MÃ¼ller"),
        ("given_name", "José", "Jos?"),
        ("name", "Łukasz Wójcik", "?ukasz W??jcik"),
        ("firm", "Bäckerei Vole", "B\ufffdckerei Vole"),
        ("city", "Köln", "K\ufffdln"),
        ("address", "Südweg 4, 50667 Köln", "S?dweg 4, 50667 K?ln"),
    ],
)
def test_damaged_text_never_beats_the_clean_form(type, whole, damaged):
    text = f'x.type = "{type}"'
    assert golden(text, {"x": damaged}, {"x": damaged}, {"x": whole}) == {"x": whole}
    assert golden(text, {"x": damaged})["x"] in (whole, damaged.replace("??", "?"))
