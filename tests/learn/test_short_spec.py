"""A learned spec lists its fields by use. All else follows, and `stream-dq spec` prints it."""

import random
import re
from pathlib import Path

import msgspec
import pytest
from typer.testing import CliRunner

from stream_dq import Resolver, SpecDocument, whole_spec
from stream_dq.api.specs import document_of, learned_document
from stream_dq.cli.learn import print_learned
from stream_dq.cli.main import app
from stream_dq.errors import SpecError
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import Corrections, Trained, read_trained
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec, parse_spec
from tests.learn.catalogues import albums, groceries, word
from tests.learn.tables import cryptic, faker, people, source
from tests.match.rig import resolve

ROOT = Path(__file__).parents[2]


def persons():
    chance, rows = random.Random(1), people(150)
    for row in rows:
        row |= {"trade": word(chance, 1)[:2], "mood": chance.choice(["calm", "cross", "busy"])}
    again = [row | {"email": "", "mood": chance.choice(["calm", "busy"])} for row in rows[:70]]
    return source("s", rows + again)


def firms():
    fake = faker()
    rows = [
        {"company": f"{fake.company()} LLC", "street": fake.street_address(), "zip": fake.zipcode()}
        | {"phone": fake.numerify("%%#-555-####")}
        for _ in range(150)
    ]
    return source("s", rows + [row | {"phone": ""} for row in rows[:60]])


def several_sources():
    rows = people(340)
    names = {"first_name": "Given", "last_name": "Surname", "dob": "Birth date", "email": "E-mail"}
    renamed = [{new: row[old] for old, new in names.items()} for row in rows]
    again = [row | {"email": ""} for row in rows[:90]]
    return source("crm", rows + again) + source("shop", renamed)


def weak_fields():
    chance = random.Random(1)
    columns = ["region", "sector", "grade", "level", "class", "status", "kind", "group"]
    rows = [{name: f"k{chance.choice('abcdefgh')}" for name in columns} for _ in range(200)]
    return source("s", rows + rows[:80])


def places():
    chance, rows = random.Random(1), []
    for _ in range(200):
        name = f"{word(chance)} {word(chance, 2)} park"
        where = {"latitude": chance.uniform(40, 50), "longitude": chance.uniform(-120, -70)}
        rows.append({"title": name} | {key: f"{each:.5f}" for key, each in where.items()})
    namesakes = [
        row | {"title": other["title"]} for row, other in zip(rows[150:], rows, strict=False)
    ]
    return source("a", rows[:150]) + source("b", rows[:120] + namesakes)


KINDS = {
    "places": places,
    "people": persons,
    "firms": firms,
    "sources": several_sources,
    "products": lambda: groceries(1)[0],
    "albums": lambda: albums(1)[0],
    "weak fields": weak_fields,
}


def clusters(path, records):
    members = {}
    for record, cluster in resolve(path, records).items():
        members.setdefault(cluster, set()).add(record)
    return set(map(frozenset, members.values()))


def settings(document):
    return Matcher(document_of(document)._spec).settings


@pytest.mark.parametrize("kind", KINDS)
def test_a_learned_spec_is_short_and_means_what_the_whole_one_does(kind, tmp_path):
    records, short, whole = KINDS[kind](), tmp_path / "dq.toml", tmp_path / "whole.toml"
    infer_spec(records, short)
    lines = short.read_text().splitlines()
    assert len(lines) <= 65
    assert max(map(len, lines)) <= 100
    assert "`stream-dq spec " in lines[0]
    whole_spec(short).save(whole)
    assert not load_spec(whole).match.lists_uses
    assert settings(whole) == settings(short)
    fitted = read_trained(load_spec(short)).levels
    for name, comparison in settings(short).comparisons.items():
        assert [level.test for level in comparison.levels] == list(fitted[name])
    found = clusters(short, records)
    assert found == clusters(whole, records)
    assert len(found) < 0.9 * len(records)


@pytest.mark.parametrize("kind", ["people", "places"])
def test_the_short_and_the_whole_spec_train_to_the_same_numbers(kind, tmp_path):
    records, short, whole = KINDS[kind](), tmp_path / "dq.toml", tmp_path / "other" / "dq.toml"
    infer_spec(records, short)
    whole_spec(short).save(whole)
    one, other = (train_spec(records, path)[0].read_text() for path in (short, whole))
    assert one == other


def test_a_longitude_stays_with_its_latitude(tmp_path):
    infer_spec(places(), tmp_path / "dq.toml")
    assert "km(longitude)" in settings(tmp_path / "dq.toml").comparisons["latitude"].levels[0].test


STORED = [*ROOT.glob("examples/**/*.toml"), *ROOT.glob("tests/release/specs/**/spec.toml")]


@pytest.mark.parametrize("path", sorted(STORED), ids=lambda path: str(path.relative_to(ROOT)))
def test_any_spec_can_be_written_out(path):
    before, whole = load_spec(path), whole_spec(path)
    assert settings(whole) == settings(path)
    assert msgspec.structs.replace(whole._spec, match=before.match) == before


FIELDS = """
[fields]
first = { type = "given_name" }
last = { type = "surname" }
ssn = { type = "tax_id" }
trade = { type = "category" }
town = { type = "city" }
[match]
"""
USES = FIELDS + 'identifying = ["first", "last", "ssn"]\nsupporting = ["trade"]\n'


def matching(more=""):
    return Matcher(parse_spec(USES + more)).settings


def test_only_the_listed_fields_are_compared():
    match = matching()
    assert "town" not in match.comparisons
    assert [name for name, each in match.comparisons.items() if each.supporting] == ["trade"]
    assert not any("trade" in key or "town" in key for key in match.passes[0].keys)


@pytest.mark.parametrize("which", ["exact", "1"])
def test_one_level_is_pinned_and_nothing_else_moves(which):
    plain, pinned = matching(), matching(f"levels.trade.{which} = {{ weight = 7 }}")
    assert pinned.comparisons.pop("trade").levels[0].weight == 7
    assert plain.comparisons.pop("trade").levels[0].weight is None
    assert pinned == plain


def test_one_level_gets_another_test():
    levels = matching('levels.trade.1.test = "edits <= 1"').comparisons["trade"].levels
    assert [(level.test, level.rarity) for level in levels] == [("edits <= 1", 1), ("else", 0)]


def test_comparisons_and_constraints_are_added_and_dropped_singly():
    plain = matching()
    changed = matching(
        'without = { comparisons = ["trade"], constraints = ["ssn"] }\n'
        "comparisons.town = {}\nconstraints.town = {}"
    )
    assert plain.comparisons.keys() ^ changed.comparisons.keys() == {"trade", "town"}
    assert plain.constraints.keys() ^ changed.constraints.keys() == {"ssn", "town"}
    assert matching("constraints = {}").constraints == {}
    own = 'without.constraints = ["ssn"]\nconstraints.ssn = { agree = "edits <= 2" }'
    assert matching(own).constraints["ssn"].agree == "edits <= 2"


def test_training_keeps_a_pin_and_fits_what_was_added(tmp_path):
    records, path = persons(), tmp_path / "dq.toml"
    infer_spec(records, path)
    more = "[match.levels]\nphone.1 = { m = 0.5 }\n[match.comparisons]\nmood = {}"
    path.write_text(f"{path.read_text()}\n{more}")
    trained = msgspec.json.decode(train_spec(records, path)[0].read_text(), type=Trained)
    assert settings(path).comparisons["phone"].levels[0].m == 0.5
    assert next(iter(trained.levels["phone"].values())).m == pytest.approx(0.5, abs=0.01)
    assert trained.levels["mood"]["exact"].u > 0.2


def test_titles_match_before_they_are_trained():
    spec = {"fields": {"title": {}}, "match": {"titles": ["title"]}}
    assert settings(whole_spec(spec)) == settings(spec)
    titles = ["Orlo KX-200 steel kettle", "ORLO steel kettle KX200", "Orlo KX-300 steel kettle"]
    with Resolver(spec) as resolver:
        ids = [resolver.upsert("s", str(n), {"title": t}).cluster_id for n, t in enumerate(titles)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIELDS + 'identifying = ["frist"]', 'match.identifying: "frist" is not a field.*"first"'),
        (USES + 'titles = ["trade"]', "in match.titles and again in match.supporting"),
        (USES + 'in_titles = ["trade"]', "needs match.titles"),
        (USES + 'without.constraints = ["sn"]', '"sn" is not a constraint.*"ssn"'),
        (USES + "levels.town.1 = { weight = 1 }", '"town" is not a comparison'),
        (USES + "levels.trade.3 = { weight = 1 }", 'match.levels.trade.*no level "3"'),
        (FIELDS + "levels.last.1 = { weight = 1 }", "lists none"),
        (FIELDS + 'supporting = ["trade"]\nwithout.comparisons = ["trade"]', "no comparison is"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SpecError, match=message):
        Matcher(parse_spec(text))


def test_the_weights_shown_include_what_answers_taught():
    corrections = Corrections(scales={"trade": 2}, levels={"trade": {"exact": 1}}, keys=("town",))
    numbers = msgspec.json.encode(Trained(corrections=corrections)).decode()
    spec = parse_spec(USES + 'trained = "n.json"', {"n.json": numbers})
    whole = whole_spec(SpecDocument("", spec))
    assert re.search(r'comparisons.trade\][^#]*"exact".*# 1: \+7.0', whole.text)
    assert "# Answers added the key town" in whole.text
    assert settings(whole) == Matcher(spec).settings


def test_the_command_prints_the_same_from_a_file_and_from_a_state(tmp_path):
    path, state, out = tmp_path / "dq.toml", tmp_path / "dq.db", tmp_path / "new" / "whole.toml"
    infer_spec(persons()[:40], path)
    Resolver(path, state).close()
    printed = CliRunner().invoke(app, ["spec", str(path)]).stdout
    assert printed == CliRunner().invoke(app, ["spec", "--state", str(state)]).stdout
    assert re.search(r'\{ test = "exact".*# 1: \+\d', printed)
    CliRunner().invoke(app, ["spec", "--state", str(state), "--out", str(out)])
    assert settings(out) == settings(path)
    assert "exists" in str(
        CliRunner().invoke(app, ["spec", str(path), "--out", str(path)]).exception
    )


def test_the_spec_and_the_report_say_which_sources_are_duplicate_free(tmp_path):
    learned = infer_spec(several_sources(), tmp_path / "dq.toml")
    text = (tmp_path / "dq.toml").read_text()
    assert re.search(r"crm\]\n# .*may hold duplicates.*\nduplicate_free = false", text)
    assert re.search(r"shop\]\n# .*to be duplicate-free.*\nduplicate_free = true", text)
    assert ["--has-duplicates shop" in each for each in learned.guesses] == [True]
    assert learned.remarks()[-1] == "May hold duplicates: crm."


def test_guesses_from_values_alone_are_named(tmp_path):
    rows = people(40)
    plain = [{name: row[name] for name in ("last_name", "email")} for row in rows]
    unnamed = cryptic(*([row[name] for row in rows] for name in ("last_name", "email")))
    assert infer_spec(source("a", plain), tmp_path / "dq.toml").guesses == []
    (typed,) = infer_spec(source("b", unnamed), tmp_path / "dq.toml").guesses
    assert '"c1" (surname), "c2" (email)' in typed
    both = infer_spec(source("a", plain) + source("b", unnamed), tmp_path / "dq.toml")
    assert '"last_name" = "c1", "email" = "c2"' in both.guesses[-1]


@pytest.mark.parametrize(("days", "is_named"), [(12, True), (28, False)])
def test_a_date_order_that_the_values_do_not_show_is_named(days, is_named, tmp_path):
    rows = [row | {"dob": f"{n % days + 1}/3/19{50 + n}"} for n, row in enumerate(people(40))]
    records = [Change("s", str(n), row) for n, row in enumerate(rows)]
    guesses = infer_spec(records, tmp_path / "dq.toml").guesses
    assert ["is read with the month first" in each for each in guesses] == [True] * is_named


def test_the_terminal_and_the_notebook_put_the_guesses_first(tmp_path, capsys):
    rows = [{"<b>": row["email"], "surname": row["last_name"], "vip": "no"} for row in people(40)]
    learned = infer_spec(source("s", rows), tmp_path / "dq.toml")
    print_learned(learned)
    page = learned_document(tmp_path / "dq.toml", learned)._repr_html_()
    for shown in (capsys.readouterr().out, page):
        assert shown.index("Check:") < shown.index("identifies") < shown.index("says why): vip.")
    assert "&lt;b&gt;&#34; (email)" in page
