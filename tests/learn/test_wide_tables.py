"""Columns that do not identify must cost nothing, and a doubtful fit must say so."""

import random

import pytest
from typer.testing import CliRunner

from benchmarks.accuracy import labelled_rows
from benchmarks.variations import VARIATIONS, as_changes
from stream_dq.cli.main import app
from stream_dq.demo.customers import write_workload
from stream_dq.learn.infer import infer_spec
from stream_dq.match.matcher import Matcher
from stream_dq.records import Change
from stream_dq.reports.evaluate import evaluate
from stream_dq.spec.loading import load_spec
from tests.learn.catalogues import mistype, word
from tests.match.rig import changes, resolve


def run(rows, folder, **options):
    records = as_changes(rows)
    learned = infer_spec(records, folder / "dq.toml", **options)
    truth = {row.id: row.entity for row in rows}
    return learned, evaluate(resolve(folder / "dq.toml", records), truth).pairwise


def firm_files(folder):
    """Firms with branches, which share a name, and with neighbours, who share an address."""
    chance, records, truth = random.Random(4), ["id,company,street,city,phone"], ["id,entity"]
    towns, streets = ([word(chance) for _ in range(count)] for count in (12, 80))
    address = ""
    for firm in range(330):
        name = f"{word(chance)} {chance.choice(['Dental', 'Roofing', 'Foods', 'Freight'])}"
        for branch in range(chance.choice([1, 1, 1, 3])):
            if branch or not address or chance.random() < 0.9:
                street = f"{chance.randint(1, 900)} {chance.choice(streets)} St"
                address = f"{street},{chance.choice(towns)}"
            phone = f"503-{chance.randint(200, 999)}-{chance.randint(1000, 9999)}"
            for _ in range(chance.choice([1, 2, 3])):
                typed = mistype(name, chance) if chance.random() < 0.2 else f"{name} LLC"
                truth.append(f"{len(records)},{firm}.{branch}")
                records.append(
                    f"{len(records)},{typed},{address},{phone * (chance.random() < 0.7)}"
                )
    (folder / "records.csv").write_text("\n".join(records))
    (folder / "truth.csv").write_text("\n".join(truth))


@pytest.fixture(scope="module", params=["people", "firms"])
def table(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    write_workload(1200, folder, seed=7) if request.param == "people" else firm_files(folder)
    rows = list(labelled_rows(folder))
    return rows, *run(rows, folder)


def test_the_plain_table_is_right(table):
    _, learned, score = table
    assert score.precision > 0.98 and score.recall > 0.97
    assert learned.warnings == []


@pytest.mark.parametrize("variation", ["idle", "correlated", "cryptic", "split", "orders", "dealt"])
def test_a_variation_costs_no_more_than_a_hundredth(table, variation, tmp_path):
    rows, _, plain = table
    assert run(VARIATIONS[variation](rows, 0), tmp_path)[1].f1 >= plain.f1 - 0.01


def test_columns_that_describe_one_branch_count_once_and_noise_not_at_all(table, tmp_path):
    chance, rows = random.Random(1), []
    for row in table[0]:
        branch = random.Random(row.entity).randrange(15)
        more = {"office": f"Office {'ABCDEFGHIJKLMNO'[branch]}", "desk": f"D{branch * 7}"}
        more |= {"mood": chance.choice(["calm", "cross", "busy"]), "active": "true"}
        rows.append(row._replace(fields=row.fields | more))
    uses = {each.name: each for each in run(rows, tmp_path)[0].fields}
    assert sorted(uses[name].use for name in ("office", "desk")) == ["not compared", "supports"]
    assert "count once" in uses["office"].reason + uses["desk"].reason
    assert uses["mood"].use == uses["active"].use == "not compared"
    assert "CROSS" not in (tmp_path / "dq.trained.json").read_text()


def test_shared_flags_join_nobody_in_a_file_too_small_to_train_on(tmp_path):
    people = ["Karen|Miller|km@a.org", "Karen|Dunphy|kd@b.net", "Otis|Miller|"]
    rows = [f"{each}|false|false|no|0" for each in people]
    records = changes("first_name|last_name|email|vip|banned|gift|trial", rows)
    infer_spec(records, tmp_path / "dq.toml")
    assert len(set(resolve(tmp_path / "dq.toml", records).values())) == 3


def test_a_spec_learned_from_a_thirtieth_is_no_worse_than_the_untrained_one(tmp_path):
    write_workload(12_000, tmp_path, seed=3)
    rows = list(labelled_rows(tmp_path))
    records, truth, path = as_changes(rows), {r.id: r.entity for r in rows}, tmp_path / "dq.toml"
    infer_spec(records[:400], path)
    learned = evaluate(resolve(path, records), truth).pairwise.f1
    lines = path.read_text().partition("[match]")[0].splitlines()
    path.write_text("\n".join(line for line in lines if "updated_at" not in line))
    assert learned >= evaluate(resolve(path, records), truth).pairwise.f1 - 0.002 > 0.98


def test_fields_that_say_too_little_earn_a_warning(tmp_path):
    chance = random.Random(2)
    given, last = ["Ann", "Mary", "John", "Paul", "Ruth", "Mark"], ["Smith", "Jones", "Brown"]
    rows = [f"{chance.choice(given)}|{chance.choice(last)}|Dayton" for _ in range(400)]
    warnings = infer_spec(changes("first_name|last_name|city", rows), tmp_path / "dq.toml").warnings
    assert "stream-dq teach" in warnings[0]


@pytest.mark.parametrize(("borrowed", "kept"), [(0, True), (0.3, False)])
def test_a_constraint_goes_only_if_sure_matches_break_it_and_never_in_silence(
    borrowed, kept, tmp_path
):
    chance, records = random.Random(5), []
    for n in range(300):
        person = {"first_name": word(chance, 2), "last_name": word(chance)}
        person |= {"email": f"{word(chance)}@example.com", "phone": f"503-555-{1000 + n}"}
        for copy in range(2):
            number = n + 1000 * (copy and chance.random() < borrowed)
            ssn = "{}-{}-{}".format(
                *map(random.Random(number).randint, (100, 10, 1000), (600, 99, 9999))
            )
            records.append(Change("s", f"{n}.{copy}", person | {"ssn": ssn}))
    warnings = infer_spec(records, tmp_path / "dq.toml").warnings
    assert ("ssn" in Matcher(load_spec(tmp_path / "dq.toml")).settings.constraints) == kept
    assert any('differ on "ssn"' in each for each in warnings) != kept


@pytest.mark.parametrize("command", [["init", "--spec"], ["dedupe", "--out"]])
def test_the_commands_show_each_column(command, tmp_path):
    write_workload(500, tmp_path, seed=1)
    arguments = [command[0], str(tmp_path / "records.csv"), command[1], str(tmp_path / "out")]
    printed = " ".join(CliRunner().invoke(app, arguments).output.split())
    assert "first_name given_name identifies" in printed
    assert "Not compared (the spec says why): updated_at." in printed
