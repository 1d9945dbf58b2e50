import random
import string
from collections import Counter

import pytest
from typer.testing import CliRunner

from stream_dq.cli.main import app
from stream_dq.demo.customers import write_workload
from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.learn.model.training import Training
from stream_dq.learn.reservoir import draw_sample
from stream_dq.match.trained import Trained, read_trained
from stream_dq.records import Change
from stream_dq.reports.evaluate import evaluate, read_labels
from stream_dq.spec.loading import load_spec, parse_spec
from tests.match.rig import Rig, changes, fields, resolve

KNOWN_M = {"a": 0.9, "b": 0.75, "c": 0.6, "email": 0.8}
KNOWN = f"""{fields(a="text", b="text", c="text", email="email")}
    [match]
    trained = "t.json"
    lookalikes = {{}}
    [match.comparisons]
    a.levels = [{{ test = "exact" }}]
    b.levels = [{{ test = "exact" }}]
    c.levels = [{{ test = "exact" }}]
    email.levels = [{{ test = "exact" }}]
"""


def known_world(entities):
    """Two records of each entity, which agree on each field as often as KNOWN_M says."""
    chance = random.Random(1)

    def draw():
        values = {name: f"v{chance.randrange(200)}" for name in "abc"}
        return values | {"email": f"u{chance.getrandbits(40)}@example.com"}

    records = []
    for entity in range(entities):
        first, fresh = draw(), draw()
        second = {n: (first if chance.random() < m else fresh)[n] for n, m in KNOWN_M.items()}
        records += [Change("s", f"{entity}.1", first), Change("s", f"{entity}.2", second)]
    chance.shuffle(records)
    return records


@pytest.mark.parametrize(("entities", "size"), [(1500, 3000), (30_000, 3000)])
def test_known_parameters_are_recovered_even_from_a_twentieth_of_the_file(entities, size):
    sample = draw_sample(known_world(entities), size)
    assert len(sample.records) <= size
    trained = Training(parse_spec(KNOWN), sample, Trained(), {}).outcome.trained
    assert trained.records == 2 * entities
    assert trained.matches_per_record == pytest.approx(1, abs=0.2)
    for name, m in KNOWN_M.items():
        assert trained.levels[name]["exact"].m == pytest.approx(m, abs=0.07)
    assert trained.levels["a"]["exact"].u == pytest.approx(1 / 200, rel=0.2)


def test_a_pinned_number_survives_training(tmp_path):
    path = tmp_path / "dq.toml"
    path.write_text(
        KNOWN.replace(
            'a.levels = [{ test = "exact"', 'a.levels = [{ test = "exact", m = 0.5, u = 0.125'
        )
    )
    train_spec(known_world(300), path)
    assert Rig(load_spec(path)).shares("x", "x")["a"] == 2


def test_labels_overrule_the_fit(tmp_path):
    path, records = tmp_path / "dq.toml", known_world(300)
    path.write_text(KNOWN)

    def verdicts(**labels):
        train_spec(records, path, **labels)
        return [Rig(load_spec(path)).verdict("x|x|x", other) for other in ("x|x|x", "x|x|y")]

    assert verdicts() == ["match", "match"]
    truth = {("", r.id): r.id.split(".")[0] + r.fields["c"] for r in records}
    assert verdicts(truth=truth) in (["match", "clerical"], ["match", "none"])
    with pytest.raises(InputError, match="labels none"):
        verdicts(truth={("", "nobody"): "1"})


def test_the_sample_holds_the_last_version_of_each_live_record():
    stream = [Change("s", "1", {"a": "old"}), Change("s", "2", {}), Change("s", "1", {"a": "new"})]
    sample = draw_sample([*stream, Change("s", "2", {}, deleted=True)])
    assert [record.fields for record in sample.records] == [{"a": "new"}]


def test_a_sample_stands_for_the_live_records_of_a_change_log_and_not_its_changes():
    once = [Change("s", str(n), {"a": f"value {n}"}) for n in range(100)]
    deletes = [Change("s", str(n), {}, deleted=True) for n in range(30)]
    assert draw_sample(once, 20).total == 100
    assert draw_sample(once * 5, 20).total == 100
    assert draw_sample(once[30:] + deletes, 20).total == 70
    assert draw_sample(once + once[:1] * 1000, 20).total == 100
    assert draw_sample(once * 2 + deletes * 2 + once[:10], 20).total == 80


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workload")
    write_workload(2000, folder, seed=5)
    records = list(read_changes([folder / "records.csv"]))
    assert infer_spec(records, folder / "dq.toml").warnings == []
    return folder, records


def test_households_stay_apart_and_their_members_are_found(workload):
    folder, records = workload
    truth = {id: each for (_, id), each in read_labels(folder / "truth.csv", ["entity"]).items()}
    assert evaluate(resolve(folder / "dq.toml", records), truth).pairwise.f1 > 0.98


def test_training_weighs_a_rare_surname_above_a_common_one(workload):
    spec = load_spec(workload[0] / "dq.toml")
    frequencies = read_trained(spec).frequencies["last_name"]
    common = max((each.fields["last_name"].upper() for each in workload[1]), key=frequencies.of)
    weights = [Rig(spec).shares(*[f"|{name}"] * 2)["last_name"] for name in (common, "Qux")]
    assert weights[0] + 2 < weights[1]


def test_init_is_deterministic_never_overwrites_and_train_refits(workload, tmp_path):
    folder, spec = workload[0], tmp_path / "dq.toml"
    arguments = [str(folder / "records.csv"), "--spec", str(spec)]
    assert CliRunner().invoke(app, ["init", *arguments]).exit_code == 0
    for name in ("dq.toml", "dq.trained.json"):
        assert (tmp_path / name).read_text() == (folder / name).read_text()
    assert "--force" in str(CliRunner().invoke(app, ["init", *arguments]).exception)
    labels = ["--truth", str(folder / "truth.csv")]
    assert CliRunner().invoke(app, ["train", *arguments, *labels]).exit_code == 0
    assert load_spec(spec).files != load_spec(folder / "dq.toml").files
    assert spec.read_text() == (folder / "dq.toml").read_text()


def word(chance):
    return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(3))


def mistype(text, chance):
    at = chance.randrange(1, len(text))
    return text[:at] + chance.choice(string.ascii_lowercase) + text[at + chance.randrange(2) :]


@pytest.mark.parametrize("others", [0, 600])
def test_one_firm_in_a_thousand_spellings_stays_together(others, tmp_path):
    chance, spellings = random.Random(2), set()
    while len(spellings) < 1000:
        spellings.add(mistype(mistype("Brindlewood Logistics", chance), chance))
    rows = [f"{name} Inc|400 Dock St, Tacoma, WA 98402" for name in sorted(spellings)]
    rows += [
        f"{word(chance)} {word(chance)} LLC|{n + 1} {word(chance)} St, Tacoma, WA 98402"
        for n in range(others)
    ]
    records = changes("company|address", rows)
    infer_spec(records, tmp_path / "dq.toml")
    found = resolve(tmp_path / "dq.toml", records)
    assert max(Counter(found[str(n)] for n in range(1000)).values()) >= 950
    assert len({found[str(n)] for n in range(999, len(rows))}) == others + 1


def test_people_who_share_one_phone_number_stay_apart(tmp_path):
    chance = random.Random(3)
    givens, surnames = ([word(chance) for _ in range(count)] for count in (30, 60))
    rows = [
        f"{chance.choice(givens)}|{chance.choice(surnames)}|{n + 1} {word(chance)} St|202-555-0143"
        f"|{chance.randint(1940, 2000)}-{chance.randint(1, 12)}-{chance.randint(1, 28)}"
        for n in range(1500)
    ]
    records = changes("first_name|last_name|street|phone|dob", rows)
    infer_spec(records, tmp_path / "dq.toml")
    assert len(set(resolve(tmp_path / "dq.toml", records).values())) >= 1498
