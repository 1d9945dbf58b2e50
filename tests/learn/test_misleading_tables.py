"""Tables in which the easy reading is the wrong one: relatives, second persons, variants."""

import random

import pytest
from typer.testing import CliRunner

from stream_dq.cli.main import app
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from stream_dq.reports.evaluate import evaluate
from tests.learn.catalogues import mistype, word
from tests.learn.tables import faker, layout_of, people, pick, source
from tests.match.rig import resolve


def run(entities, folder):
    """Each entity is a list of rows."""
    rows = [(str(entity), row) for entity, own in enumerate(entities) for row in own]
    records = [Change("s", str(at), row) for at, (_, row) in enumerate(rows)]
    truth = {str(at): entity for at, (entity, _) in enumerate(rows)}
    learned = infer_spec(records, folder / "dq.toml")
    return learned, evaluate(resolve(folder / "dq.toml", records), truth).pairwise


@pytest.mark.parametrize("more", [[], ["email"], ["email", "dob"]])
def test_relatives_who_share_all_their_contacts_are_not_learned_as_matches(more, tmp_path):
    chance, everyone, entities = random.Random(1), people(450), []
    for at, person in enumerate(everyone):
        row = everyone[at - at % 3] | {name: person[name] for name in ("first_name", "dob")}
        row = {name: row[name] for name in ("first_name", "last_name", "street", "phone", *more)}
        moved = row | {"street": f"{at} Mill Road"} if chance.random() < 0.2 else row
        entities.append([row, moved][: chance.choice([1, 1, 2])])
    _, score = run(entities, tmp_path)
    assert score.precision > 0.9 and score.recall > 0.95


def test_a_second_person_keeps_the_columns_that_are_headed_like_their_name():
    def name(row):
        return f"{row['first_name']} {row['last_name']}"

    own = pick(people(150), px_name=name, tel="phone", dob="dob", street="street")
    others = pick(people(100, seed=2), ec_name=name, ec_phone="phone")
    rows = [others[at % 100] | row for at, row in enumerate(own)]
    assert layout_of(source("s", rows)).owners.keys() == {"ec_name", "ec_phone"}


def test_doctors_and_short_codes_are_not_streets():
    fake = faker()
    rows = [
        {"c1": f"Dr. {fake.first_name()} {fake.last_name()}", "c2": fake.bothify("K##.#")}
        for _ in range(80)
    ]
    assert "address" not in {each.type for each in layout_of(source("s", rows)).fields.values()}


@pytest.mark.parametrize("header", ["contact_name", "full_name"])
def test_firms_with_a_person_each_are_matched_as_firms_or_the_run_says_not(header, tmp_path):
    fake, chance = faker(), random.Random(2)
    entities = [
        [
            {"supplier": f"{firm} Foods Ltd", header: fake.name(), "street": each["street"]}
            for _ in range(chance.choice([1, 1, 2]))
        ]
        for each in people(150)
        for firm in [word(chance)]
    ]
    learned, score = run(entities, tmp_path)
    warned = any("matched as people" in each for each in learned.warnings)
    assert (score.f1 > 0.95, warned) == (header == "contact_name", header == "full_name")


@pytest.mark.parametrize("same", [True, False])
def test_dates_under_vague_headers_are_lined_up_only_if_one_entitys_agree(same):
    rows = people(120)
    dates = [row["dob"] for row in (rows if same else people(120, seed=2))]
    ours = pick(rows, last_name="last_name", email="email", street="street", date="dob")
    theirs = pick(rows, surname="last_name", mail="email", address="street")
    theirs = [row | {"Date": date} for row, date in zip(theirs, dates, strict=True)]
    fields = layout_of(source("a", ours), source("b", theirs)).fields
    assert sum(field.type == "date" for field in fields.values()) == (1 if same else 2)


def test_a_date_of_creation_is_not_lined_up_with_one_of_change():
    rows = people(60)
    tables = {
        header: source(header, pick(rows, email="email", **{header: "dob"}))
        for header in ("created", "updated_at", "LastModifiedDate")
    }
    layout = layout_of(*tables.values())
    assert layout.fields.keys() == {"email", "created", "lastmodifieddate"}
    assert layout.sources["updated_at"].columns == {"LastModifiedDate": "updated_at"}


def test_titles_that_are_mostly_codes_are_lined_up_under_any_headers():
    fake = faker()
    goods = [(fake.bothify("???###").upper(), fake.word()) for _ in range(400)]
    ours = [{"name": f"Orlo {code} cordless drill"} for code, _ in goods[:220]]
    theirs = [{"item": f"Cordless drill by Orlo, {code}"} for code, _ in goods[190:]]
    assert len(layout_of(source("a", ours), source("b", theirs)).fields) == 1


def test_the_cutoff_does_not_fall_below_a_crowd_of_variants(tmp_path):
    chance = random.Random(3)
    entities = [
        [{"title": f"{estate} {grape} {year}"}, {"title": f"{year} {estate} {grape} wine"}]
        for estate in (f"Domaine {word(chance)}" for _ in range(50))
        for grape in chance.sample(["Merlot", "Syrah", "Riesling", "Gamay"], 2)
        for year in chance.sample(range(2015, 2021), 2)
    ]
    assert run(entities, tmp_path)[1].f1 > 0.95


def test_the_songs_of_one_album_stay_apart(tmp_path):
    chance, entities = random.Random(4), []
    words = [word(chance, 2) for _ in range(250)]
    for _ in range(40):
        album = {"artist": f"The {word(chance)}", "year": str(chance.randint(1960, 2020))}
        for _ in range(6):
            title = " ".join(chance.sample(words, 2))
            endings = chance.choices(["", "", "", " (live)"], k=chance.randint(1, 3))
            entities.append([{"song": title + ending} | album for ending in endings])
    assert run(entities, tmp_path)[1].f1 > 0.95


def test_firms_of_one_name_in_two_cities_stay_apart(tmp_path):
    chance, entities = random.Random(5), []
    for at in range(200):
        name = f"{word(chance, 4)} {chance.choice(['Dental', 'Roofing', 'Freight'])}"
        for city in chance.sample(["Boston", "Denver", "Austin", "Seattle"], 1 + (at % 8 == 0)):
            names = f"{name} LLC", mistype(name, chance) if at % 5 == 0 else name
            entities.append([{"company": each, "city": city} for each in names])
    _, score = run(entities, tmp_path)
    assert score.precision > 0.98 and score.recall > 0.9


def test_a_source_is_not_said_to_lack_a_column_that_it_never_had(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("name,phone\nAnn Lee,312-555-0101\n")
    (tmp_path / "b.csv").write_text("name,email\nAnn Lee,ann@lee.org\n")
    first = CliRunner().invoke(app, ["dedupe", "a.csv", "b.csv", "--out", "one"])
    assert first.exit_code == 0 and "lacks" not in first.output
    (tmp_path / "a.csv").write_text("name\nAnn Lee\n")
    later = CliRunner().invoke(app, ["dedupe", "a.csv", "--spec", "one/spec.toml", "--out", "two"])
    assert "count as blank: phone." in later.output
