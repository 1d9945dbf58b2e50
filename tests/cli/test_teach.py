"""`stream-dq teach`, and the same from Python."""

import csv
import io
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import stream_dq
from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.learn.retraining import learn_from_answers
from tests.cli.running import clusters
from tests.learn.test_answers import SPEC, discs

RECORDS = discs(60)
TRUTH = {each.id: each.id.removesuffix(".a").removesuffix(".b") for each in RECORDS}
TEACH = ["teach", "discs.csv", "--out", "result", "--spec", "dq.toml"]


@pytest.fixture
def hint(command):
    """Runs a plain `dedupe`, and gives the command that it ends with."""
    rows = [["id", *RECORDS[0].fields], *([each.id, *each.fields.values()] for each in RECORDS)]
    for name, table in {"discs.csv": rows, "truth.csv": [("id", "entity"), *TRUTH.items()]}.items():
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows(table)
    Path("dq.toml").write_text(SPEC.replace("[match]\n", '[match]\ntrained = "t.json"\n'))
    Path("t.json").write_text("{}")
    return shlex.split(command("dedupe", *TEACH[1:]).out.splitlines()[-1])[1:]


def is_right(folder):
    return len(found := clusters(Path(folder))) == len(set(TRUTH.values())) and all(
        len({TRUTH[id] for _, id in cluster}) == 1 for cluster in found
    )


def standing(state="result/answers.db"):
    with Resolver(state=state) as resolver:
        return [each for each in resolver.decisions() if not each.undone_when]


def test_the_hint_of_dedupe_puts_right_the_pairs_that_nobody_saw(command, hint):
    assert hint == TEACH
    assert not is_right("result")
    assert "artist" in command(*hint, "--truth", "truth.csv", "--questions", 20).out
    assert is_right("result")
    assert len(standing()) == 20
    command("dedupe", "discs.csv", "--out", "again", "--spec", "dq.toml")
    assert is_right("again")
    with Engine.open(None, "result/answers.db") as engine:
        assert learn_from_answers(engine).spec == engine.spec
    assert "taught_artist" in command("explain", "--state", "result/answers.db", "1.a", "1.b").out
    command("tune", "discs.csv", "--spec", "dq.toml", "--out", "tune.html")
    command("verify", "--state", "result/answers.db")


def test_undo_asks_again_and_skip_decides_nothing(command, hint, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("u\ns\ny\nu\nn\nq\n"))
    ran = command(*hint, "--who", "ann")
    asked = [line for line in ran.out.splitlines() if "discs:" in line]
    assert asked[0] == asked[1] != asked[2] == asked[4] != asked[3] == asked[5]
    assert [(each.kind, each.who) for each in standing()] == [("reject", "ann")]
    assert "no answer of this lesson to undo" in ran.err


def test_a_skipped_pair_is_not_asked_again(command, hint):
    command("dedupe", *TEACH[1:], "--state", "state.db")
    asked = []

    def answer(question):
        asked.append(frozenset([question.left.id, question.right.id]))
        return "skip" if len(asked) > 1 else False

    stream_dq.teach("state.db", answer, who="ann")
    assert len(asked) == len(set(asked)) > 10


def test_a_killed_lesson_loses_no_answer(command, hint):
    program = [sys.executable, "-u", "-c", "from stream_dq.cli.main import run; run()", *hint]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(program, **pipes) as lesson:
        print("n\nn\nn", file=lesson.stdin, flush=True)
        assert any(line.startswith("Question 4") for line in lesson.stdout)
        lesson.kill()
    assert len(standing()) == 3
    command(*hint, "--truth", "truth.csv", "--questions", 2)
    assert len(standing()) == 5


def test_answers_are_never_applied_to_a_changed_file(command, hint):
    lines = Path("discs.csv").read_text().splitlines()
    Path("discs.csv").write_text("\n".join(line.partition(",")[2] for line in lines))
    Path("truth.csv").write_text("id,entity\n" + "".join(f"{n},{n}\n" for n in range(200)))
    command(*hint, "--truth", "truth.csv", "--questions", 1)
    Path("discs.csv").write_text("\n".join(line.partition(",")[2] for line in lines[::2]))
    assert "holds answers about other files" in command(*hint, expect=1).err
    assert len(standing()) == 1


def test_python_learns_what_the_command_learns(command, hint):
    for state in ("command.db", "function.db", "frame.db"):
        command("dedupe", *TEACH[1:], "--state", state)
    command("teach", "--state", "command.db", "--truth", "truth.csv", "--questions", 20)

    def answer(question):
        return TRUTH[question.left.id] == TRUTH[question.right.id]

    taught = stream_dq.teach("function.db", answer, who="ann", questions=20)
    assert (taught.answers, taught.is_applied) == (20, True)
    truth = pd.DataFrame({"id": list(TRUTH), "entity": list(TRUTH.values())})
    assert not stream_dq.teach(
        "frame.db", truth=truth, who="ann", questions=20, apply=False
    ).is_applied
    assert stream_dq.teach("frame.db", who="ann", questions=0).is_applied
    specs = []
    for state in ("command.db", "function.db", "frame.db"):
        with Engine.open(None, state) as engine:
            specs.append(engine.spec)
    assert specs[0] == specs[1] == specs[2]
    with pytest.raises(stream_dq.InputError, match="an answer is"):
        stream_dq.teach("frame.db", lambda question: None, who="ann")


@pytest.mark.parametrize("rows", ["", "1,alpha,ann,x\n", "1,alpha,ann,x\n2,omega,bob,y\n3,,,\n"])
def test_records_with_nothing_in_common_raise_no_question(command, hint, rows):
    Path("discs.csv").write_text(f"id,title,artist,shelf\n{rows}")
    ran = command(*hint, expect=0 if rows else 1)
    assert "decisions: 0." in ran.out if rows else "no records to learn from" in ran.err


@pytest.mark.parametrize(
    "settings",
    [
        '[[match.passes]]\nname = "r"\nkeys = ["title"]\n'
        'rules = [{ name = "same", when = "exact(title)", score = 60 }]\nclerical_cutoff = 50',
        "[match]\nclerical_cutoff = -20\nmatch_cutoff = 50\n[sources.a]\n[sources.b]\n"
        '[reference]\nsource = "a"',
    ],
    ids=["rules", "look-up"],
)
def test_other_kinds_of_matching_get_the_queues_questions(command, hint, settings):
    Path("dq.toml").write_text(SPEC[: SPEC.index("[match]")] + settings)
    lines = [f"{'ba'[e.id.endswith('a')]},{e.id},{','.join(e.fields.values())}" for e in RECORDS]
    Path("discs.csv").write_text("\n".join(["source,id,title,artist,shelf", *lines]))
    command(*hint, "--truth", "truth.csv", "--questions", 12)
    assert len(standing()) == 12
