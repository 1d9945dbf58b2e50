import json
import random
from itertools import combinations
from statistics import mean

import pytest
from typer.testing import CliRunner

from stream_dq.cli.evaluate import commands
from stream_dq.errors import InputError
from stream_dq.reports.evaluate import Score, evaluate, evaluate_files

CLUSTERS = "source,id,cluster_id\na,1,x\na,2,x\nb,3,x\nb,4,y\n"


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_their_definitions(seed):
    draw = random.Random(seed)
    found, truth = ({n: str(draw.randrange(8)) for n in range(30)} for _ in range(2))
    found_pairs, true_pairs = (
        {(a, b) for a, b in combinations(labels, 2) if labels[a] == labels[b]}
        for labels in (found, truth)
    )
    groups = [
        [{other for other in labels if labels[other] == labels[n]} for labels in (found, truth)]
        for n in truth
    ]
    result = evaluate(found, truth)
    right = len(found_pairs & true_pairs)
    assert result.pairwise.precision == pytest.approx(right / len(found_pairs))
    assert result.pairwise.recall == pytest.approx(right / len(true_pairs))
    assert result.pairwise.f1 == pytest.approx(2 * right / (len(found_pairs) + len(true_pairs)))
    assert result.b_cubed.precision == pytest.approx(mean(len(f & t) / len(f) for f, t in groups))
    assert result.b_cubed.recall == pytest.approx(mean(len(f & t) / len(t) for f, t in groups))


def test_records_that_rightly_stand_alone_score_in_full():
    assert evaluate({1: "a", 2: "b"}, {1: "x", 2: "y"}).pairwise == Score(1, 1, 1)


def test_a_missing_record_costs_recall_and_an_unlabelled_one_nothing():
    result = evaluate({1: "a", 2: "a", 9: "a"}, {1: "x", 2: "x", 3: "x", 4: "x"})
    assert (result.pairwise.precision, result.pairwise.recall) == (1, 1 / 6)
    assert (result.missing, result.unlabelled) == (2, 1)


@pytest.fixture
def score(tmp_path):
    def score(truth, clusters=CLUSTERS):
        (tmp_path / "clusters.csv").write_text(clusters)
        (tmp_path / "truth.csv").write_text(truth)
        score.warnings = []
        return evaluate_files(tmp_path, tmp_path / "truth.csv", score.warnings.append)

    return score


@pytest.mark.parametrize(
    "truth",
    ["id,entity\n1,p\n2,p\n3,q\n4,q\n", "Source;ID;Entity\na;1;p\na;2;p\nb;3;q\nb;4;q\n"],
)
def test_a_truth_file_with_or_without_sources(score, truth):
    assert score(truth).pairwise == Score(1 / 3, 1 / 2, 0.4)
    assert score.warnings == []


@pytest.mark.parametrize("mark", ["?", "-", "NULL", "#N/A", "unknown"])
def test_records_marked_as_unknown_are_not_one_entity(score, mark):
    result = score(f"id,entity\n1,p\n2,p\n3,{mark}\n4,{mark}\n")
    assert (result.records, result.true_pairs, result.pairwise.f1) == (2, 1, 1)
    assert f"whose entity is '{mark}' count as having none" in score.warnings[0]


def test_an_entity_is_one_however_it_is_spaced_or_composed(score):
    result = score("id,entity\n1,José Peña\n2,Jose\u0301\u00a0 Peña\n3,q\n4,q\n")
    assert (result.entities, score.warnings) == (2, [])


def test_entities_that_differ_only_in_case_stay_two_with_a_warning(score):
    assert score("id,entity\n1,Ann Lee\n2,ANN LEE\n3,q\n4,q\n").entities == 3
    assert "'Ann Lee' and 'ANN LEE' (and perhaps others) count as two" in score.warnings[0]


def test_ids_missing_on_either_side_are_named(score):
    score("id,entity\n1,p\n2,p\n3,\n7,q\n")
    assert "lacks 1 of the 3 records" in score.warnings[0]
    assert "('7')" in score.warnings[0]
    assert "no entity for 2 of the 4 records" in score.warnings[1]
    assert "('b:3', 'b:4')" in score.warnings[1]


@pytest.mark.parametrize(
    ("truth", "clusters", "cause"),
    [
        ("id,entity\n1,p\n", CLUSTERS + "b,1,y\n", "'1' is ambiguous.*sources 'a' and 'b'"),
        ("source,id,entity\na,1,p\nb,1,q\n", "id,cluster_id\n1,x\n", "'1' is ambiguous"),
        ("id,entity\n1,p\n1,q\n", CLUSTERS, "line 3: the id '1' has the entity 'q'"),
        ("source,id,entity\ncrm,1,p\n", CLUSTERS, "no record in common.*'a:1'.*'crm:1'"),
        ("id,person\n1,p\n", CLUSTERS, 'no "entity" column. It has: id, person'),
        ("id,entity\n1,p\n2\n3,q\n", CLUSTERS, "line 3: the header has 2 cells"),
        ("left,right\n1,2\n", CLUSTERS, 'no "id" column.*a row for each record.*under "entity"'),
        ("id,entity\n", CLUSTERS, "has no row"),
        ("id,entity\n1,?\n", CLUSTERS, "names no entity"),
    ],
)
def test_files_that_cannot_be_compared(score, truth, clusters, cause):
    with pytest.raises(InputError, match=cause):
        score(truth, clusters)


def test_the_command(score, tmp_path):
    score("id,entity\n1,p\n2,p\n3,q\n4,q\n")
    arguments = [str(tmp_path / "clusters.csv"), "--truth", str(tmp_path / "truth.csv")]
    text = CliRunner().invoke(commands, arguments).stdout
    assert text.splitlines()[1].split() == ["pairwise", "0.3333", "0.5000", "0.4000"]
    assert "1 right, 2 wrong, 1 missed" in text
    result = json.loads(CliRunner().invoke(commands, [*arguments, "--json"]).stdout)
    assert result["b_cubed"]["recall"] == 0.75
