"""What learning finds out with no flag: which sources hold duplicates, and what identifies."""

import random
from collections import Counter

import pytest
from typer.testing import CliRunner

from benchmarks.accuracy import labelled_rows
from benchmarks.variations import Row, as_changes, correlated, dealt, idle, orders, write
from stream_dq.cli.main import app
from stream_dq.demo.customers import write_workload
from stream_dq.errors import InputError
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.match.matcher import Matcher
from stream_dq.match.weights import level_bits
from stream_dq.records import Change
from stream_dq.reports.evaluate import evaluate
from stream_dq.spec.loading import load_spec
from tests.learn.catalogues import groceries, mistype, word
from tests.match.rig import resolve


@pytest.fixture(scope="module")
def customers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    write_workload(2000, folder, seed=3)
    return list(labelled_rows(folder))


@pytest.fixture(scope="module")
def systems(customers):
    """A customer's first record is in the clean system, and all the others in the dirty one."""
    seen, rows = Counter(), []
    for row in customers:
        name = "dirty" if seen[row.entity] else "clean"
        seen[row.entity] += 1
        rows.append(row._replace(file=name, source=name))
    return rows


def free_in(path):
    return {name for name, each in load_spec(path).sources.items() if each.duplicate_free}


def learn(records, truth, folder):
    infer_spec(records, folder / "dq.toml")
    return evaluate(resolve(folder / "dq.toml", records), truth).pairwise


def test_it_is_learned_for_each_source(systems, tmp_path):
    learned = infer_spec(as_changes(systems), tmp_path / "dq.toml")
    assert learned.duplicate_free == {"clean": True, "dirty": False}
    assert free_in(tmp_path / "dq.toml") == {"clean"}


def test_two_duplicates_in_a_hundred_rows_are_enough_for_a_no(systems, tmp_path):
    dirty = [at for at, row in enumerate(systems) if row.source == "dirty"]
    moved = set(random.Random(1).sample(dirty, (len(systems) - len(dirty)) // 50))
    rows = [r._replace(source="clean") if at in moved else r for at, r in enumerate(systems)]
    infer_spec(as_changes(rows), tmp_path / "dq.toml")
    assert free_in(tmp_path / "dq.toml") == set()


def test_rows_dealt_at_random_make_no_such_source(customers, tmp_path):
    infer_spec(as_changes(dealt(customers)), tmp_path / "people.toml")
    chance = random.Random(2)
    products = [Change(chance.choice("xy"), each.id, each.fields) for each in groceries(1)[0]]
    infer_spec(products, tmp_path / "products.toml")
    assert free_in(tmp_path / "people.toml") == free_in(tmp_path / "products.toml") == set()


def test_the_user_overrules_it_either_way(systems, tmp_path):
    files = map(str, write(systems, tmp_path))
    stated = ["--has-duplicates", "clean", "--duplicate-free-source", "dirty"]
    result = CliRunner().invoke(app, ["init", *files, "--spec", str(tmp_path / "s.toml"), *stated])
    assert result.exit_code == 0, result.output
    assert free_in(tmp_path / "s.toml") == {"dirty"}


def test_an_unknown_source_is_refused(systems, tmp_path):
    with pytest.raises(InputError, match='Did you mean "clean"'):
        infer_spec(as_changes(systems), tmp_path / "dq.toml", duplicate_free={"claen": True})


def test_codes_that_only_together_say_who_someone_is_link_two_surveys(tmp_path):
    chance, records, truth = random.Random(5), [], {}
    sizes = {"region": 20, "town": 6, "school": 8, "job": 9, "sector": 7, "rooms": 6, "cohort": 60}
    for person in range(1500):
        codes = {name: str(chance.randint(1, size)) for name, size in sizes.items()}
        for wave in "ab" if person % 3 else chance.choice("ab"):
            if chance.random() < 0.3:
                codes = codes | {"job": str(chance.randint(1, sizes["job"]))}
            truth[f"{wave}{person}"] = str(person)
            records.append(Change(wave, f"{wave}{person}", codes))
    assert learn(records, truth, tmp_path).f1 > 0.93


def test_a_short_name_is_found_after_two_slips(tmp_path):
    chance, records, truth = random.Random(6), [], {}
    for firm in range(400):
        name = word(chance) + word(chance).lower()
        for source, typed in ("a", name), ("b", mistype(mistype(name, chance), chance)):
            truth[f"{source}{firm}"] = str(firm)
            records.append(Change(source, f"{source}{firm}", {"company": typed}))
    assert learn(records, truth, tmp_path).f1 > 0.95


def test_a_value_that_moved_into_the_title_is_compared_there(tmp_path):
    chance, records, truth = random.Random(7), [], {}
    titles = [f"{word(chance)} {word(chance)}" for _ in range(150)]
    for song in range(600):
        title, artist = chance.choice(titles), f"{word(chance)} {word(chance)}"
        apart, moved = {"title": title, "artist": artist}, {"title": f"{artist} - {title}"}
        for source, fields in ("a", apart), ("b", chance.choice([apart, moved | {"artist": ""}])):
            truth[f"{source}{song}"] = str(song)
            records.append(Change(source, f"{source}{song}", fields))
    assert learn(records, truth, tmp_path).f1 > 0.97


def test_namesakes_with_their_own_birth_dates_and_homes_stay_apart(customers, tmp_path):
    first = {row.entity: row.fields for row in reversed(customers)}
    entities = sorted(first)
    named_after = dict(zip(entities[:150], entities[150:], strict=False))
    rows = []
    for row in customers:
        model = first[named_after[row.entity]] if row.entity in named_after else row.fields
        kept = {name: text for name, text in row.fields.items() if name not in ("email", "phone")}
        names = {name: model[name] for name in ("first_name", "last_name")}
        if kept["dob"] and kept["street"]:
            rows.append(row._replace(fields=kept | names))
    assert learn(as_changes(rows), {row.id: row.entity for row in rows}, tmp_path).precision > 0.97


def test_closer_agreement_never_weighs_less(customers, tmp_path):
    infer_spec(as_changes(customers[:600]), tmp_path / "dq.toml")
    comparisons = Matcher(load_spec(tmp_path / "dq.toml")).settings.comparisons
    for name in "address", "phone":
        bits = [level_bits(each) for each in comparisons[name].levels if each.weight is None]
        assert bits[0] > max(bits) - 0.05 and bits[-1] < min(min(bits) + 0.05, 0)


def coded(count):
    """Five codes, on all of which two strangers agree once in 50,000 times."""
    chance = random.Random(8)
    sizes = {"region": 20, "town": 6, "school": 8, "job": 9, "rooms": 6}
    return [{name: str(chance.randint(1, n)) for name, n in sizes.items()} for _ in range(count)]


def test_a_few_codes_merge_no_strangers_and_raise_a_doubt(tmp_path):
    records = [Change("a", str(at), codes) for at, codes in enumerate(coded(300))]
    learned = infer_spec(records, tmp_path / "dq.toml")
    assert "strangers may agree by chance" in learned.warnings[0]
    truth = {each.id: each.id for each in records}
    assert evaluate(resolve(tmp_path / "dq.toml", records), truth).pairwise.precision == 1


@pytest.mark.parametrize("listed", [1, 25, 150])
def test_a_short_clean_list_does_not_lower_the_cutoff_inside_a_long_one(listed, tmp_path):
    people, records, truth = coded(400), [], {}
    for source, persons in ("long", [*range(400), *range(40)]), ("short", range(400)[-listed:]):
        for at, person in enumerate(persons):
            truth[f"{source}{at}"] = str(person)
            records.append(Change(source, f"{source}{at}", people[person]))
    infer_spec(records, tmp_path / "dq.toml", duplicate_free={"short": True})
    assert evaluate(resolve(tmp_path / "dq.toml", records), truth).pairwise.f1 > 0.8


@pytest.mark.filterwarnings("error")
def test_one_row_of_codes_gives_a_spec(tmp_path):
    learned = infer_spec([Change("a", "1", coded(1)[0])], tmp_path / "dq.toml")
    assert "too few matches" in learned.warnings[0]


def test_sources_with_only_blank_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="no fields to match on"):
        infer_spec([Change(source, "1", {"x": ""}) for source in "ab"], tmp_path / "dq.toml")


def test_half_a_coordinate_is_refused(tmp_path):
    records = [Change("a", str(at), {"latitude": f"40.{at}731"}) for at in range(40)]
    with pytest.raises(InputError, match="nothing to compare: latitude"):
        infer_spec(records, tmp_path / "dq.toml")


def test_a_few_records_do_not_replace_the_numbers_trained_on_many_codes(tmp_path):
    records = [Change(s, str(at), codes) for s in "ab" for at, codes in enumerate(coded(300))]
    infer_spec(records, tmp_path / "dq.toml", duplicate_free=True)
    before = (tmp_path / "dq.trained.json").read_text()
    target, learned = train_spec(records[:10], tmp_path / "dq.toml")
    assert target.read_text() == before
    assert "earlier numbers are kept" in learned.warnings[0]


def test_a_given_spec_is_overruled_for_all_sources(tmp_path):
    rows, spec = tmp_path / "people.csv", tmp_path / "dq.toml"
    rows.write_text("id,name,email\n1,Ida Vole,ida@vole.net\n2,Ida Vole,ida@vole.net\n")
    CliRunner().invoke(app, ["init", str(rows), "--spec", str(spec), "--duplicate-free"])
    for flags, clusters in ([], 2), (["--not-duplicate-free"], 1):
        out = tmp_path / f"out{clusters}"
        result = CliRunner().invoke(
            app, ["dedupe", str(rows), "--spec", str(spec), "--out", str(out), *flags]
        )
        assert result.exit_code == 0, result.output
        assert len((out / "golden.csv").read_text().splitlines()) == 1 + clusters


def test_codes_that_only_repeated_rows_share_do_not_identify(customers, tmp_path):
    once = list({row.entity: row for row in customers[:400]}.values())
    learned = infer_spec(as_changes(orders(once)), tmp_path / "dq.toml")
    assert [each.use for each in learned.fields if each.name == "voucher"] == ["not compared"]


def test_files_that_were_pasted_together_keep_one_field_for_each_name(customers, tmp_path):
    german = {"first_name": "Vorname", "last_name": "Nachname", "dob": "Geburtsdatum"}
    records, truth = [], {}
    for at, row in enumerate(customers[:600]):
        fields = dict.fromkeys(german.values(), "") | row.fields
        for english in german if at % 2 else ():
            fields[german[english]], fields[english] = fields[english], ""
        records.append(Change("all", row.id, fields))
        truth[row.id] = row.entity
    assert learn(records, truth, tmp_path).f1 > 0.95
    columns = {frozenset(each.columns) for each in load_spec(tmp_path / "dq.toml").fields.values()}
    assert columns >= set(map(frozenset, german.items()))


def test_lookalikes_inside_one_source_count_for_less_than_partners_across_two(tmp_path):
    """Each fund is in the register once, and the feed has it under a shorter name. The feed's
    names of one family are therefore more alike than the register's."""
    chance, records, truth = random.Random(8), [], {}
    for _ in range(60):
        family = f"{word(chance, 4)} {word(chance, 4)}"
        for fund in (word(chance, 2) for _ in range(chance.choice([1, 1, 3]))):
            names = [("register", f"{family} {fund} {word(chance)} {word(chance)}")]
            names += [("feed", f"{family} {fund}")] * chance.choice([1, 1, 2])
            for source, name in names:
                truth[id := str(len(records))] = family + fund
                records.append(Change(source, id, {"title": name}))
    infer_spec(records, tmp_path / "dq.toml", duplicate_free={"register": True, "feed": False})
    assert load_spec(tmp_path / "dq.toml").match.comparisons["same_source"].levels[0].weight < 0
    assert evaluate(resolve(tmp_path / "dq.toml", records), truth).pairwise.f1 > 0.95
    # Training again, and fitting to labels, both read a spec that compares the source.
    train_spec(records, tmp_path / "dq.toml", truth={("", id): each for id, each in truth.items()})
    assert evaluate(resolve(tmp_path / "dq.toml", records), truth).pairwise.f1 > 0.95


def as_rows(records, truth):
    return [Row(each.source, each.source, each.id, truth[each.id], each.fields) for each in records]


def test_columns_that_say_nothing_weigh_nothing_beside_a_title(tmp_path):
    rows = idle(as_rows(*groceries(3)))
    learned = infer_spec(as_changes(rows), tmp_path / "dq.toml")
    assert {each.name for each in learned.compared} == {"product", "gtin", "price"}


def test_an_amount_and_a_remark_do_not_take_over_from_a_surveys_codes(tmp_path):
    records = [Change(s, f"{s}{at}", codes) for s in "ab" for at, codes in enumerate(coded(600))]
    truth = {each.id: each.id[1:] for each in records}
    assert learn(as_changes(idle(as_rows(records, truth))), truth, tmp_path).f1 > 0.95
    match = load_spec(tmp_path / "dq.toml").match
    assert not match.titles and not {"premium", "notes"} & set(match.supporting)


def test_another_firm_does_not_take_over_from_a_title(tmp_path):
    records, truth = groceries(3)
    named = [Change(r.source, r.id, {"name": r.fields["product"].lower()}) for r in records]
    infer_spec(as_changes(correlated(as_rows(named, truth))), tmp_path / "dq.toml")
    assert load_spec(tmp_path / "dq.toml").match.titles == ("name",)


def test_a_sparse_description_beside_a_stock_number_is_no_remark(tmp_path):
    chance, records = random.Random(4), []
    for at, codes in enumerate(coded(300)):
        described = f"{word(chance)} {word(chance)} with {word(chance)}" if at % 5 < 2 else ""
        fields = codes | {"mpn": f"KX-{1000 + at}", "description": described}
        records += [Change("a", f"{at}{copy}", fields | {"shelf": copy}) for copy in "xy"]
    infer_spec(records, tmp_path / "dq.toml")
    assert "mpn" in load_spec(tmp_path / "dq.toml").match.identifying
