import json
import random
import subprocess
from collections import Counter

import pytest
from typer.testing import CliRunner

from stream_dq.cli.tune import commands
from stream_dq.demo.customers import write_workload
from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError
from stream_dq.reports.evaluate import evaluate_files
from stream_dq.reports.tune.export import write_report
from stream_dq.reports.tune.report import Figures, FullBlock, KeyFigures
from stream_dq.reports.tune.tuning import tune
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import load_spec, parse_spec
from tests.engine import worlds
from tests.reports.test_investigate import Page
from tests.scenarios.crowds import PEOPLE_SPEC
from tests.scenarios.outputs import rows, write_rows
from tests.services import program

SPEC = """
[fields]
name = {}
town = {}
code = {}

[match]
prior = -5
clerical_cutoff = -3
max_block = 4
lookalikes = {}
comparisons.name.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -2 }]
comparisons.town.levels = [{ test = "exact", m = 0.8, u = 0.2 }, { test = "else", weight = -1 }]

[[match.passes]]
name = "weights"
keys = ["name", "town"]

[[match.passes]]
name = "codes"
enabled = false
keys = ["code"]
rules = [{ name = "code", when = "exact(code)", score = 90 }]
"""
# 1 and 2 are equal. Both weigh -2 against 3, and 4 and 5 weigh -1. Five nodes crowd Salem.
RECORDS = """id,name,town,code
1,ann,salem,
2,ann,salem,
3,ann,tulsa,x
4,bo,,x
5,bo,salem,
6,cy,salem,
7,di,salem,
8,ed,salem,
"""
TRUTH = "id,entity\n1,a\n2,a\n3,a\n4,b\n5,c\n6,d\n7,e\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in {"spec.toml": SPEC, "in.csv": RECORDS, "truth.csv": TRUTH}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def small(folder, **options):
    return tune([folder / "in.csv"], parse_spec(SPEC), 100, **options)


def run(*arguments):
    arguments = ["--spec", "spec.toml", *arguments]
    return CliRunner().invoke(commands, arguments, catch_exceptions=False)


def test_figures_worked_by_hand(folder):
    report = small(folder, truth_file=folder / "truth.csv")
    assert report.total == Figures(3, 1, 2 + 7, matches=1, clerical=2, residuals=6)
    assert report.keys == [
        KeyFigures("name", 2, 0, 2, 2, 0, 0),
        KeyFigures("town", 1, 1, 5, 7, 0, 0),
    ]
    assert report.fullest_blocks == [FullBlock("town = SALEM", 5)]
    (only,) = report.passes
    bins = {b.low: b for b in only.histogram if b.no_link + b.clerical + b.match}
    assert {low: (b.no_link, b.clerical) for low, b in bins.items()} == {
        -5: (7, 0),
        -2: (0, 1),
        -1: (0, 1),
    }
    assert [(bins[low].precision, bins[low].recall) for low in (-2, -1)] == [(0.5, 1), (0, 0)]
    match, clerical = only.cutoffs
    assert (match.weight, clerical.weight, match.above) == (0, -3, [])
    assert [(pair.weight, pair.same_entity) for pair in clerical.above] == [(-1, False), (-2, True)]
    assert clerical.above[1].weights == {"name": 4, "town": -1, "prior": -5}
    assert [(s.name, s.clerical, s.no_link) for s in only.shares][:2] == [
        ("name", 4, -2),
        ("town", -0.5, 2),
    ]
    assert [[level.weight for level in each.levels] for each in report.fields] == [[4, -2], [2, -1]]
    assert [[r.id for r in each.records] for each in report.largest_clusters] == [["1", "2"]]
    scored = report.accuracy.clusters
    assert (scored.pairwise.precision, scored.pairwise.recall, scored.unlabelled) == (1, 1 / 3, 1)


def test_a_switched_off_pass_runs_alone(folder):
    assert small(folder).passes_not_run == ["codes"]
    report = small(folder, only_pass="codes")
    assert ([each.name for each in report.passes], report.passes_not_run) == (
        ["codes"],
        ["weights"],
    )
    assert [[r.id for r in each.records] for each in report.largest_clusters] == [["3", "4"]]
    with pytest.raises(InputError, match='Did you mean "codes"'):
        small(folder, only_pass="code")


@pytest.mark.parametrize("world", worlds.WORLDS)
def test_the_figures_are_those_of_dedupe(world, tmp_path, monkeypatch):
    draw, records = random.Random(world), []
    fields = worlds.make_spec(**worlds.WORLDS[world]).fields
    for _ in range(150):
        records.append(worlds.random_fields(draw, records, fields))
    numbered = [{"id": n, "source": draw.choice("ab"), **each} for n, each in enumerate(records)]
    path, out = write_rows(tmp_path / "in.csv", numbered), tmp_path / "out"
    (spec := tmp_path / "spec.toml").write_text(worlds.spec_text(**worlds.WORLDS[world]))
    report = tune([path], load_spec(spec), 1000)
    write_report(report, tmp_path / "page.html")

    verdicts, score = Counter(), Plan.score

    def counting_score(plan, profiles, pairs, *, ignore_keys=False):
        scores = score(plan, profiles, pairs, ignore_keys=ignore_keys)
        if not ignore_keys:
            verdicts.update(zip(scores.pass_index.tolist(), scores.verdict.tolist(), strict=True))
        return scores

    monkeypatch.setattr(Plan, "score", counting_score)
    status = dedupe([path], out, spec).status

    assert (report.total.comparisons, report.total.overflows > 0) == (verdicts.total(), True)
    looks_up = report.mode in ("best", "ties", "duplicates", "screen")
    assert looks_up or report.total.overflows == status.overflowed_keys
    names = ["matches", "reference_duplicates"] if looks_up else ["pairs"]
    matches = Counter(row["pass"] for name in names for row in rows(out / f"{name}.csv"))
    clerical = Counter(row["pass"] for row in rows(out / "clerical.csv"))
    for index, each in enumerate(report.passes):
        assert (each.figures.matches, each.figures.clerical) == (
            matches[each.name],
            clerical[each.name],
        )
        for verdict, name in enumerate(["no_link", "clerical", "match"]):
            assert sum(getattr(b, name) for b in each.histogram) == verdicts[index, verdict]
        for cutoff in each.cutoffs:
            # Each term of a weighted score is rounded on its own.
            assert all(pair.weight >= cutoff.weight - 0.02 for pair in cutoff.above)
            assert all(pair.weight < cutoff.weight + 0.02 for pair in cutoff.below)
    if report.reference_source:
        residuals = rows(out / "data_residuals.csv") + rows(out / "reference_residuals.csv")
    else:
        residuals = [row for row in rows(out / "clusters.csv") if row["cluster_size"] == "1"]
    assert report.total.residuals == report.passes[-1].figures.residuals == len(residuals)


def test_accuracy_equals_evaluate_and_a_large_file_is_sampled(folder):
    write_workload(600, folder, seed=3)
    (folder / "spec.toml").write_text(PEOPLE_SPEC)
    arguments = ["records.csv", "--truth", "truth.csv", "--json"]
    whole = json.loads(run(*arguments).stdout)
    dedupe([folder / "records.csv"], folder / "out", folder / "spec.toml")
    expected = evaluate_files(folder / "out", folder / "truth.csv").pairwise
    assert whole["accuracy"]["clusters"]["pairwise"]["f1"] == expected.f1
    assert whole == json.loads((folder / "tune.json").read_text())
    assert whole["sampled_from"] is None
    assert "This is a sample" not in (folder / "tune.html").read_text()

    part = json.loads(run(*arguments, "--sample", "200").stdout)
    assert (part["sampled_from"], part["accuracy"]["clusters"]["missing"]) == (600, 0)
    assert 150 < part["records"] <= 200
    assert f"This is a sample: {part['records']} of 600" in (folder / "tune.html").read_text()


@pytest.mark.parametrize(
    ("file", "text", "arguments", "message"),
    [
        ("other.csv", "id,a,b\n1,2,3\n", ["other.csv"], "none of the spec's columns"),
        ("other.csv", "id,name\n", ["other.csv"], "no records"),
        ("truth.csv", "id,entity\nz,a\n", ["in.csv", "--truth", "truth.csv"], "names none"),
        ("other.csv", RECORDS, ["in.csv", "other.csv", "--truth", "truth.csv"], "ambiguous"),
        ("in.json", '[{"name": "ann"}]', ["in.json", "--out", "in.html"], "would overwrite"),
        ("in.csv", RECORDS, ["in.csv", "--out", "in.csv"], "would overwrite"),
    ],
)
def test_bad_input_is_named(folder, file, text, arguments, message):
    (folder / file).write_text(text)
    with pytest.raises(InputError, match=message):
        run(*arguments)
    assert (folder / file).read_text() == text


def test_one_record_and_a_reject_still_give_a_page(folder):
    (folder / "in.csv").write_text("id,name,town,code\n1,ann,,\n,bo,,\n")
    report = json.loads(run("in.csv", "--truth", "truth.csv", "--json", "--out", "new").stdout)
    assert (report["records"], report["rejects"], report["total"]["comparisons"]) == (1, 1, 0)
    assert "Every record stands alone" in (folder / "new/tune.html").read_text()


def test_the_page_stands_alone_and_keeps_text_as_text(folder):
    markup = "'><script>document.title=1</script><img src=x>{{ 7*7 }}"
    (folder / "in.csv").write_text(RECORDS.replace("ann", markup))
    run("in.csv", "--truth", "truth.csv", "--out", "page.html")
    browser = [program("chromium"), "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={folder / 'b'}", "--dump-dom", (folder / "page.html").as_uri()]
    shown = subprocess.run(browser, capture_output=True, text=True, timeout=60, check=True)
    page = Page(shown.stdout)
    assert {markup, "33.3%", "clerical from −3.0", "town = SALEM"} <= set(page.texts)
    assert "-2 to -1.75 bits, same entity: 1" in page.texts
    assert not page.tags & {"script", "img", "link"}
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))


def test_each_nearby_cutoff_scores_as_dedupe_and_evaluate_would(folder):
    (folder / "truth.csv").write_text(TRUTH.replace("5,c", "5,b"))
    table = small(folder, truth_file=folder / "truth.csv").cutoffs
    assert len({each.score.f1 for each in table.trials}) > 1
    for each in table.trials:
        cutoffs = f"match_cutoff = {each.cutoff}\nclerical_cutoff = {min(each.cutoff, -3)}"
        (folder / "moved.toml").write_text(SPEC.replace("clerical_cutoff = -3", cutoffs))
        dedupe([folder / "in.csv"], folder / "out", folder / "moved.toml")
        assert each.score == evaluate_files(folder / "out", folder / "truth.csv").pairwise
    assert table.changes == ["match_cutoff = -2 under [match]"]  # There record 3 joins 1 and 2.
    assert table.advice in run("in.csv", "--spec", "spec.toml", "--truth", "truth.csv").stdout


def test_without_a_truth_a_cutoff_that_is_too_strict_for_the_weights_is_found(tmp_path):
    write_workload(300, tmp_path, 1)
    dedupe([tmp_path / "records.csv"], tmp_path)
    text = (tmp_path / "spec.toml").read_text()
    strict = text.replace('name = "main"', 'name = "main"\nmatch_cutoff = 6')
    (tmp_path / "spec.toml").write_text(strict)
    table = tune([tmp_path / "records.csv"], load_spec(tmp_path / "spec.toml"), 1000).cutoffs
    assert table.estimated and table.recommended < table.current == 6
    assert {each.score for each in table.trials} == {None}
    assert table.changes == [f'match_cutoff = {table.recommended:g} in the pass "main"']


@pytest.mark.parametrize(
    ("cutoff", "advice"),
    [
        (8, "-2 is best"),
        (20, "-2 is better, and a lower cutoff may be better still"),
        (45, "-2 is best"),  # No row near it has a match.
    ],
)
def test_the_edge_of_the_table_is_never_called_best(folder, cutoff, advice):
    """Each step of 3 bits down joins one more true pair, until all are joined at -2."""
    levels = ", ".join(f'{{ test = "edits <= {n}", weight = {21 - 3 * n} }}' for n in range(8))
    spec = parse_spec(f"""
        fields = {{ name = {{}}, town = {{}} }}
        [match]
        prior = -1.5
        match_cutoff = {cutoff}
        clerical_cutoff = -3
        lookalikes = {{}}
        passes = [{{ name = "main", keys = ["town"] }}]
        comparisons.name.levels = [{levels}, {{ test = "else", weight = -30 }}]
    """)
    records, truth = ["id,name,town"], ["id,entity"]
    for n in range(8):
        records += f"a{n},{'a' * 12},town{n}", f"b{n},{'b' * n + 'a' * (12 - n)},town{n}"
        truth += f"a{n},{n}", f"b{n},{n}"
    (folder / "in.csv").write_text("\n".join(records))
    (folder / "truth.csv").write_text("\n".join(truth))
    table = tune([folder / "in.csv"], spec, 100, truth_file=folder / "truth.csv").cutoffs
    assert advice in table.advice
