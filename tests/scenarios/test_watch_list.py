"""Screening customers against a watch list, from the files with no spec to a hit's whole life."""

import json

import pandas
import pytest

import stream_dq
from stream_dq import InputError, Resolver
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.decisions import all_decisions, decide, import_decisions
from stream_dq.engine.stewardship.erasure import forget
from stream_dq.engine.stewardship.reviews import HIT, HIT_AGAIN
from stream_dq.files.changes import read_changes
from stream_dq.files.ids import IdColumns
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.migration.verify import verify
from stream_dq.records import ITEM, Change, Ref
from stream_dq.reports.evaluate import evaluate_files
from stream_dq.reports.tune.tuning import tune
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import load_spec
from stream_dq.spec.matching import WantedReference
from stream_dq.spec.sources import Source
from tests.release.test_manual import follow
from tests.scenarios.outputs import rows, write_rows
from tests.scenarios.watch_lists import SHAPES, people, write_files
from tests.web.support import serve_command

LIST = WantedReference("list")
MOST_FALSE_ALERTS = 2
CUSTOMER, ENTRY = Ref("clients", "c"), Ref("list", "e")
RAMIRO = {"account_holder": "Ramiro Quiroga", "born": "21/06/1963"}
LISTED = {"subject": "QUIROGA BELMONTE, Ramiro", "geboren": "1963"}


def screen(files, id_column, out):
    return dedupe(files, out, ids=[id_column], reference=LIST).learned


def hits_in(folder):
    return [(row["left_id"], row["right_id"]) for row in rows(folder / "clerical.csv")]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_planted_hit_is_found_once_and_little_else(tmp_path, shape):
    files, id_column, truth = write_files(tmp_path, shape)
    learned = screen(files, id_column, tmp_path / "out")
    hits = hits_in(tmp_path / "out")
    assert truth <= set(hits)
    assert len(hits) <= len(truth) + MOST_FALSE_ALERTS
    assert not learned.warnings


def test_rows_that_share_an_id_are_one_entry(tmp_path):
    lines = ["1,Ann,Vole,a,", "2,Tom,Finch,a,", "1,,Quill,b,", "2,,,,true", "1,Ada,Vole,a,"]
    (path := tmp_path / "list.csv").write_text("\n".join(["id,first,last,set,__deleted", *lines]))
    sources = {"list": Source(further_rows=("First", "last"))}
    deleted, entry = read_changes([path], sources=sources, on_warning=pytest.fail)
    assert (deleted.id, deleted.deleted) == ("2", True)
    assert {name: text.split(ITEM) for name, text in entry.fields.items()} == {
        "first": ["Ann", "", "Ada"],
        "last": ["Vole", "Quill", "Vole"],
        "set": ["a; b"],
    }


def test_a_list_that_holds_no_customer_raises_no_alert(tmp_path):
    files, id_column, _ = write_files(tmp_path, "list column", with_hits=False)
    screen(files, id_column, tmp_path / "out")
    assert hits_in(tmp_path / "out") == []
    assert load_spec(tmp_path / "out" / "spec.toml").reference.mode == "screen"


def test_link_screens_only_if_it_is_asked_to(tmp_path):
    files, _, truth = write_files(tmp_path, "further rows")
    clients, listed = (pandas.read_csv(path, dtype=str) for path in files)
    screened = stream_dq.link(clients, listed, mode="screen")
    assert truth <= set(zip(screened.review.left_id, screened.review.right_id, strict=True))
    assert screened.matches.empty

    register = pandas.DataFrame(people(["en_US"], 200, 1), columns=["first", "last", "dob"])
    linked = stream_dq.link(register[:120], register[100:])
    assert len(linked.matches) >= 19 and "same_name" not in linked.spec.text


def test_learning_tells_a_watch_list_from_a_register():
    register = pandas.DataFrame(people(["en_US"], 200, 1), columns=["first", "last", "dob"])
    for clients, mode in ((register[:100], "best"), (register[:5], "screen")):
        spec = stream_dq.learn_spec({"clients": clients, "list": register}, reference="list")
        assert f'mode = "{mode}"' in spec.text


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (WantedReference("lists"), 'not a source of these records.*Did you mean "list"'),
        (WantedReference("codes", "screen"), 'no column of "codes" seems to hold names'),
    ],
)
def test_a_reference_that_cannot_serve_is_refused(tmp_path, wanted, message):
    changes = [Change("clients", "1", RAMIRO), Change("list", "1", LISTED)]
    changes += [Change("codes", str(n), {"amount": f"{n}.50"}) for n in range(5)]
    with pytest.raises(InputError, match=message):
        infer_spec(changes, tmp_path / "spec.toml", reference=wanted)
    with pytest.raises(InputError, match="Add a file of data"):
        infer_spec(changes[1:2], tmp_path / "spec.toml", reference=LIST)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watch")
    files, id_column, truth = write_files(folder, "list column")
    screen(files, id_column, folder / "out")
    return folder / "out", files, truth


@pytest.fixture
def engine(learned):
    with Engine.open(load_spec(learned[0] / "spec.toml"), None) as engine:
        engine.start_publishing()
        yield engine


def send(engine, ref, fields):
    """Gives what is published of hits."""
    events = engine.apply([Change(ref.source, ref.id, fields or {}, not fields)]).events
    assert not [topic for topic, *_ in events if topic == "matches"]
    told = [json.loads(value) for topic, _, value in events if topic == "clerical"]
    return [(each["status"], each["reason"]) for each in told]


@pytest.mark.parametrize(
    ("born", "listed", "is_hit"),
    [
        ("21/06/1963", "1914-06-21", False),
        ("21/06/1963", "1913-06-21", False),
        ("21/06/2012", "1963", False),
        ("21/06/1963", "1964-11-02", False),
        ("21/06/1963", "1963-06-27", True),
        ("21/06/1963", "1940-01-05; 1963-06-21", True),
        ("21/06/1963", "not known", True),
    ],
)
def test_birth_dates_that_are_far_apart_outweigh_an_equal_name(engine, born, listed, is_hit):
    send(engine, CUSTOMER, RAMIRO | {"born": born})
    assert bool(send(engine, ENTRY, {"subject": "Ramiro Quiroga", "geboren": listed})) == is_hit


@pytest.mark.parametrize("ref", [CUSTOMER, ENTRY])
@pytest.mark.parametrize("then", [None, {"account_holder": "Ann Vole", "subject": "Tom Finch"}])
def test_a_hit_is_published_once_and_closed_when_either_record_changes_or_goes(engine, ref, then):
    assert send(engine, CUSTOMER, RAMIRO) == []
    assert send(engine, ENTRY, LISTED) == [("open", HIT)]
    assert send(engine, CUSTOMER, RAMIRO | {"segment": "gold"}) == []
    assert send(engine, ENTRY, LISTED | {"known_as": "El Tigre"}) == []
    assert engine.status().reviews == 1
    assert send(engine, ref, then) == [("closed", HIT)]
    assert engine.status().reviews == 0


def test_a_cleared_hit_opens_again_when_its_evidence_grows(engine):
    send(engine, CUSTOMER, RAMIRO)
    send(engine, ENTRY, LISTED)
    decide(engine, "reject", [CUSTOMER, ENTRY], who="ann")
    assert send(engine, ENTRY, LISTED | {"known_as": "El Tigre"}) == []
    assert send(engine, ENTRY, LISTED | {"geboren": "1963-06"}) == [("open", HIT_AGAIN)]
    decide(engine, "reject", [CUSTOMER, ENTRY], who="ann")
    assert engine.status().reviews == 0
    exact = LISTED | {"geboren": "1963-06-21"}
    assert send(engine, ENTRY, exact) == [("open", HIT_AGAIN)]
    assert verify(engine).differences == 0

    with Engine.open(engine.spec, None) as other:
        import_decisions(other, all_decisions(engine))
        send(other, ENTRY, LISTED)
        assert send(other, CUSTOMER, RAMIRO) == []
        assert send(other, ENTRY, exact) == [("open", HIT_AGAIN)]

    decide(engine, "accept", [CUSTOMER, ENTRY], who="bo")
    assert [each.undone_by for each in all_decisions(engine)] == ["bo", "bo", ""]
    assert engine.status().reviews == 0


def test_erasing_a_customer_closes_the_hit(engine):
    send(engine, CUSTOMER, RAMIRO)
    send(engine, ENTRY, LISTED)
    forget(engine, [CUSTOMER])
    assert (engine.store.count("reviews"), engine.store.count("lookups")) == (0, 0)


def test_every_hit_is_in_the_queue_and_a_check_screens_without_storing(learned):
    with Resolver(learned[0] / "spec.toml") as resolver:
        for id in ("e1", "e2"):
            resolver.upsert("list", id, LISTED)
        candidates = resolver.check(RAMIRO, source="clients").candidates
        assert sorted(each.record.id for each in candidates) == ["e1", "e2"]
        resolver.upsert("clients", "c", RAMIRO)
        assert [each.kind for each in resolver.reviews()] == ["clerical"] * 2
        resolver.decide("accept", [CUSTOMER, ("list", "e1")], who="ann")
        assert [each.right.id for each in resolver.reviews()] == ["e2"]
        assert HIT in resolver.explain(CUSTOMER, ("list", "e2")).summary


def test_tune_evaluate_and_the_overview_agree(learned, tmp_path):
    out, files, truth = learned
    entities = dict(sorted(truth)[1:])  # So that one hit is a false alert.
    labels = [
        {"id": r["id"], "entity": entities.get(r["id"], r["id"])}
        for r in rows(out / "clusters.csv")
    ]
    labelled = write_rows(tmp_path / "truth.csv", labels)
    evaluation = evaluate_files(out, labelled)
    assert evaluation.pairwise.recall == 1 > evaluation.pairwise.precision > 0.85

    report = tune(files, load_spec(out / "spec.toml"), 10_000, truth_file=labelled)
    assert report.accuracy.clusters == evaluation
    assert report.total.clerical == len(hits_in(out))
    assert len({trial.score for trial in report.cutoffs.trials}) > 1

    dedupe(files, tmp_path, out / "spec.toml", state := str(tmp_path / "state.db"))
    with serve_command("--state", state) as client:
        page = client.send("GET", "/").text
        assert HIT[1:] in client.send("GET", "/review").text
    assert f"Records with a hit</span><b>{evaluation.found_pairs}</b>" in page


def test_the_manuals_example(tmp_path):
    follow("docs/how-to/watch-list.md", tmp_path)
    files = [tmp_path / "customers.csv", tmp_path / "watchlist.csv"]
    with pytest.raises(InputError, match='the spec in use has the reference "watchlist"'):
        dedupe(files, tmp_path, state=str(tmp_path / "screening.db"), reference=LIST)


def test_training_counts_words_again_and_keeps_the_weights(learned, tmp_path):
    out, files, _ = learned
    (spec := tmp_path / "spec.toml").write_text((out / "spec.toml").read_text())
    numbers, _ = train_spec(read_changes(files, ids=IdColumns(["ref"])), spec)
    assert numbers.read_text() == (out / "spec.trained.json").read_text()
