"""Asking about two records, in the terminal and of a truth file."""

import io

import pytest

from stream_dq.cli.asking import ask
from stream_dq.engine.views import Record
from stream_dq.runs.answering import Question, answerer_from


def record(id, source="crm", **fields):
    return Record(source, id, "c1", fields, {"shown": " ".join(fields.values())}, [])


QUESTION = Question(
    record("1", name="Ann \x1b[2J[bold]Lee", city="Leeds", fax=""),
    record("2", name="Anne Lee", city="LEEDS", fax=""),
)


@pytest.mark.parametrize(
    ("typed", "reply"), [("y\n", "yes"), ("what\nNo\n", "no"), ("\nu\n", "undo"), ("", "quit")]
)
def test_a_reply_is_a_letter_or_a_word(monkeypatch, typed, reply):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert ask(QUESTION) == reply


def test_differences_are_marked_and_values_stay_text(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("s\n"))
    ask(QUESTION)
    shown = capsys.readouterr().out
    (marked,) = [line for line in shown.splitlines() if "≠" in line]
    assert "[bold]Lee" in marked
    assert "LEEDS" in shown
    assert "\x1b" not in shown
    assert "fax" not in shown


def test_the_truth_answers_only_about_records_that_it_has():
    answer = answerer_from({("", "1"): "a", ("crm", "2"): "a", ("web", "2"): "b"})
    others = [record("2"), record("2", "web"), record("3")]
    assert [answer(Question(record("1"), other)) for other in others] == ["yes", "no", "skip"]
