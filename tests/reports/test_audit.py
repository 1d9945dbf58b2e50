"""An audit's intervals hold what `evaluate` would give, on the command line and in Python."""

import io
import json
import random
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import stream_dq
from stream_dq import InputError, Resolver
from stream_dq.cli import asking
from stream_dq.engine.engine import Engine
from stream_dq.records import Change
from stream_dq.reports.audit import survey as surveying
from stream_dq.reports.audit.estimates import estimate
from stream_dq.reports.audit.questions import Strata
from stream_dq.reports.audit.report import last_audit
from stream_dq.reports.evaluate import evaluate
from stream_dq.runs.answering import answerer_from
from stream_dq.runs.auditing import audit
from stream_dq.spec.loading import parse_spec
from tests.cli.running import command  # noqa: F401

SPEC = """
[fields]
name = { type = "text" }
code = { type = "text" }

[[match.passes]]
name = "code"
keys = ["code"]
rules = [{ name = "same", when = "exact(code)", score = 99 }]
match_cutoff = 85
clerical_cutoff = 60
"""
"""Only the code matches, so no key finds a duplicate that has another code."""


def invented(entities=200, large=0):
    """Of ten entities with two records, two have a second code, and one a stranger's."""
    chance, rows = random.Random(1), []
    for entity in range(entities):
        name = " ".join("".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(2))
        second = {0: f"x{entity}", 1: f"x{entity}", 2: f"k{entity + 1}"}.get(entity % 10)
        rows += [(name, f"k{entity}", entity), (name + "s", second or f"k{entity}", entity)]
    rows += [("huge holding company", f"huge{n % 4 == 0}", "huge") for n in range(large)]
    return [
        {"id": str(id), "name": name, "code": code, "entity": str(entity)}
        for id, (name, code, entity) in enumerate(rows)
    ]


def resolved(rows, state):
    """Gives the truth, and the score that `evaluate` gives."""
    with Engine.open(parse_spec(SPEC), str(state)) as engine:
        engine.apply([Change("s", r["id"], {"name": r["name"], "code": r["code"]}) for r in rows])
    with Resolver(state=state) as resolver:
        found = {("s", r.id): r.cluster_id for each in resolver.clusters() for r in each.records}
    truth = {("s", row["id"]): row["entity"] for row in rows}
    return truth, evaluate(found, truth)


@pytest.fixture
def state(tmp_path):
    return str(tmp_path / "state.db")


@pytest.mark.parametrize("large", [0, 100])
def test_the_intervals_hold_the_truth_though_no_key_finds_the_missed(state, large, monkeypatch):
    monkeypatch.setattr(surveying, "ANCHORS", 150)
    monkeypatch.setattr(surveying, "JOINED", 300)
    truth, scored = resolved(invented(large=large), state)
    assert scored.pairwise.recall < 0.75
    audits = [audit(state, answerer_from(truth), seed=seed) for seed in range(10)]
    assert {each.joined_pairs for each in audits} == {scored.found_pairs}
    for measure in "precision", "recall":
        true, found = getattr(scored.pairwise, measure), [getattr(e, measure) for e in audits]
        assert sum(each.low <= true <= each.high for each in found) >= 9
        assert np.mean([each.value for each in found]) == pytest.approx(true, abs=0.08)
        assert np.mean([each.high - each.low for each in found]) < 0.55


def test_finding_no_mistake_allows_for_more_where_there_are_many_doubtful_pairs():
    """60 questions usually find none of the one match in a hundred, which here halves recall."""

    def recall(apart_pairs, guess):
        draws = [Mock(pair=at, is_joined=at < 40, stratum=0) for at in range(100)]
        joined = Strata(np.array([1000.0]), np.array([-6.0]), None)
        apart = Strata(np.array([apart_pairs]), np.array([guess]), None)
        return estimate(joined, apart, draws, {at: at < 40 for at in range(100)})[1]

    doubtful, plain = recall(100_000.0, -6.6), recall(100_000.0, -20.0)
    assert doubtful.low < 0.5 < 0.95 < plain.low
    assert doubtful.high == plain.high == 1


def test_a_few_records_are_audited_whole(state):
    truth, scored = resolved(invented(3), state)
    found = audit(state, answerer_from(truth), seed=0)
    assert found.precision.value == scored.pairwise.precision
    assert found.recall.value == pytest.approx(scored.pairwise.recall, abs=0.001)


def test_an_audit_asks_once_about_a_pair_and_changes_no_cluster(state):
    truth, _ = resolved(invented(20), state)
    asked = []

    def answer(question):
        asked.append(frozenset([question.left.id, question.right.id]))
        return answerer_from(truth)(question)

    with Resolver(state=state) as resolver:
        before = resolver.status()
        found = audit(state, answer, seed=0)
        assert resolver.status() == before
    assert found.answers == len(asked) == len(set(asked)) and min(map(len, asked)) == 2
    assert found.mistakes
    for each in found.mistakes:
        assert (truth["s", each.left.id] == truth["s", each.right.id]) != each.is_joined
    with Engine.open(None, state) as engine:
        kept = last_audit(engine.store).audit
    assert (kept.recall, kept.mistakes) == (found.recall, [])


def test_it_describes_the_state_as_drawn_and_an_undone_answer_leaves_no_trace(state):
    truth, _ = resolved(invented(), state)
    plain, turns = audit(state, answerer_from(truth), seed=3), iter(range(1000))

    def answer(question):
        turn, right = next(turns), answerer_from(truth)(question)
        if turn == 1:
            with Resolver(state=state) as resolver:
                for id in range(50):
                    resolver.delete("s", str(id))
        return {0: "undo", 5: "no" if right == "yes" else "yes", 6: "undo"}.get(turn, right)

    found = audit(state, answer, seed=3)
    assert (found.precision, found.recall, found.records) == (plain.precision, plain.recall, 400)


def test_ctrl_c_reports_on_the_answers_so_far(state, command, monkeypatch):  # noqa: F811
    truth, _ = resolved(invented(), state)
    turns = iter(range(31))

    def ask(question):
        if next(turns) == 30:
            raise KeyboardInterrupt
        return answerer_from(truth)(question)

    monkeypatch.setattr(asking, "ask", ask)
    found = json.loads(command("audit", "--state", state, "--json", "--seed", 1).out)
    assert found["answers"] == 30
    assert 0 < found["recall"]["low"] < found["recall"]["value"] < found["recall"]["high"] < 1


def test_too_few_answers_give_no_figure_and_replace_none(state, command, monkeypatch):  # noqa: F811
    resolved(invented(20), state)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\nn\nq\n"))
    ran = command("audit", "--state", state, "--json")
    assert "Question 3" in ran.err
    assert json.loads(ran.out)["precision"] == {"value": None, "low": 0, "high": 1}
    with Engine.open(None, state) as engine:
        assert last_audit(engine.store) is None


def test_a_folder_of_dedupe_and_the_same_from_python(command):  # noqa: F811
    frame = pd.DataFrame(invented(50))
    frame[["id", "name", "code"]].to_csv("in.csv", index=False)
    frame[["id", "entity"]].to_csv("truth.csv", index=False)
    Path("dq.toml").write_text(SPEC)
    files = ["in.csv", "--out", "out", "--spec", "dq.toml"]
    command("dedupe", *files)
    shown = command("audit", *files, "--truth", "truth.csv", "--seed", 2).out
    found = stream_dq.audit("out/answers.db", truth=frame[["id", "entity"]], seed=2)
    assert f"{found.recall.low:.3f}" in shown and "wrongly joined" in shown
    Path("other.csv").write_text("id,entity\nnone,1\n")
    assert "answered no question" in command("audit", *files, "--truth", "other.csv").err


def test_a_state_with_no_match_and_one_with_no_pair(state):
    rows = [row | {"code": row["id"]} for row in invented(30)]
    resolved(rows[:1], state)
    with pytest.raises(InputError, match="no pair of records"):
        audit(state, lambda _: "yes")
    truth, _ = resolved(rows, state)
    found = audit(state, answerer_from(truth), seed=0)
    assert (found.precision.value, found.recall.value, found.recall.high) == (1, 0, 0)
