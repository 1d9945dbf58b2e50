"""The review queue: what it asks, in which order, of whom, and what an answer does."""

import random

import pytest

from stream_dq import DecisionError, InputError, Resolver
from stream_dq.engine.stewardship import decisions
from stream_dq.engine.stewardship.queue import ReviewQueue

# Equal names weigh -2 bits, which is clerical. A phone adds 3, and an e-mail address 24.
SPEC = """
name = "NAME"

[fields]
first = { type = "text" }
last = { type = "text" }
email = { type = "text" }
phone = { type = "text" }
city = { type = "text" }

[sources]
a = {}
b = {}

[match]
prior = -10
lookalikes = {}
cohesion = COHESION
passes = [{ name = "main", keys = ["last", "email"] }]
constraints.city = {}

[match.comparisons]
first.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = 0 }]
last.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -4 }]
email.levels = [{ test = "exact", weight = 24 }, { test = "else", weight = 0 }]
phone.levels = [{ test = "exact", weight = 3 }, { test = "else", weight = 0 }]
"""


@pytest.fixture
def resolver(request, tmp_path, name, state):
    cohesion = str(getattr(request, "param", 0.2))
    (tmp_path / "spec.toml").write_text(SPEC.replace("NAME", name).replace("COHESION", cohesion))
    with Resolver(tmp_path / "spec.toml", state) as resolver:
        yield resolver


def add(resolver, email, count, first="Ann", last="Lee", source="a", **more):
    """One customer, as `count` records that differ."""
    fields = {"first": first, "last": last, "email": email}
    records = [
        (source, f"{email}{n}", fields | {"phone": f"{email}{n}"} | more) for n in range(count)
    ]
    resolver.upsert_many(records)
    return [each[:2] for each in records]


def shapes(reviews):
    return [(each.kind, *sorted((each.left_size, each.right_size))) for each in reviews]


def test_two_clusters_are_one_item_and_the_largest_stake_comes_first(resolver):
    for last, sizes in (("Ng", (1, 1)), ("Lee", (2, 3)), ("Roy", (1, 2))):
        add(resolver, f"x{last}", sizes[0], last=last)
        add(resolver, f"y{last}", sizes[1], last=last, source="b" if last == "Roy" else "a")
    assert resolver.status().reviews == 9
    assert shapes(resolver.reviews()) == [
        ("clerical", 2, 3),
        ("clerical", 1, 2),
        ("clerical", 1, 1),
    ]
    assert shapes(resolver.reviews(source="b")) == [("clerical", 1, 2)]
    assert shapes(resolver.reviews(kind="refused")) == []
    with pytest.raises(InputError, match='Did you mean "clerical"'):
        next(resolver.reviews(kind="clerica"))


@pytest.mark.parametrize("resolver", [0.9], indirect=True)
def test_accepting_joins_whole_clusters_or_is_refused(resolver, monkeypatch):
    ours, theirs = add(resolver, "x", 3), add(resolver, "y", 3)
    with monkeypatch.context() as patch, pytest.raises(DecisionError, match="would not stay"):
        patch.setattr(decisions, "MAX_RECORDS", 2)
        resolver.decide("accept", [ours[0], theirs[0]], who="ann")
    made = resolver.decide("accept", [ours[0], theirs[0]], who="ann")
    assert (len(made.records), len(made.companions)) == (2, 4)
    assert [each.size for each in resolver.clusters()] == [6]
    assert list(resolver.reviews()) == []
    resolver.undo(made.decision_id, who="ann")
    assert [each.size for each in resolver.clusters()] == [3, 3]


def test_a_forgotten_companion_leaves_the_decision(resolver):
    ours, theirs = add(resolver, "x", 2), add(resolver, "y", 2)
    resolver.decide("accept", [ours[0], theirs[0]], who="ann")
    resolver.forget(*ours[1])
    assert "x1" not in repr(resolver.decisions())
    assert [each.size for each in resolver.clusters()] == [3]


@pytest.mark.parametrize(("first", "second"), [("reject", "accept"), ("accept", "reject")])
def test_an_answer_about_the_same_customers_cannot_contradict_another(resolver, first, second):
    ours, theirs = add(resolver, "x", 2), add(resolver, "y", 2)
    resolver.decide(first, [ours[0], theirs[0]], who="ann", note="I rang her")
    with pytest.raises(DecisionError, match=rf"{first}, by ann\) about a:x0 and a:y0.*I rang her"):
        resolver.decide(second, [ours[1], theirs[1]], who="bob")


def test_a_stale_decision_is_told_what_happened_and_who_did_it(resolver):
    ours, theirs, others = (add(resolver, email, 2) for email in "xyz")

    def refusal(change):
        seen = resolver.cluster_of(*theirs[0])
        change()
        with pytest.raises(DecisionError) as error:
            revisions = {seen.cluster_id: seen.revision}
            resolver.decide("reject", [theirs[0], others[0]], who="bob", revisions=revisions)
        return str(error.value)

    assert "the record a:y2 arrived" in refusal(lambda: add(resolver, "y", 3))
    merged = refusal(lambda: resolver.decide("accept", [ours[0], theirs[0]], who="ann"))
    assert "became part of" in merged and "(accept, by ann)" in merged
    assert "cy undid decision 1" in refusal(lambda: resolver.undo(1, who="cy"))


def test_with_nothing_near_the_cutoff_the_model_is_tested(resolver):
    ours, theirs = add(resolver, "x", 2, phone="shared"), add(resolver, "y", 3, phone="shared")
    add(resolver, "p", 1, "Bo", "Ng"), add(resolver, "q", 1, "Cy", "Ng")
    add(resolver, "sure", 2, "Di", "Roy")
    assert resolver.status().reviews == 0
    weak, near = resolver.reviews()
    assert shapes([weak, near]) == [("weak_link", 2, 3), ("near_miss", 1, 1)]
    resolver.decide("reject", [weak.left, weak.right], who="ann")
    assert [resolver.cluster_of(*each[0]).size for each in (ours, theirs)] == [2, 3]
    resolver.decide("accept", [near.left, near.right], who="ann")
    assert list(resolver.reviews()) == []


def test_between_duplicate_free_sources_a_pair_is_judged_beside_its_rivals(tmp_path):
    spec = SPEC.replace("COHESION", "0.2").replace("= {}\nb = {}", "= FREE\nb = FREE")
    (tmp_path / "spec.toml").write_text(spec.replace("FREE", "{ duplicate_free = true }"))
    with Resolver(tmp_path / "spec.toml") as resolver:
        # Three pairs of equal weight: one alone, one beside a stranger, one beside a namesake.
        for last, other in (("Lee", None), ("Ng", "Bo"), ("Roy", "Ann")):
            add(resolver, f"a{last}", 1, last=last), add(resolver, f"b{last}", 1, "Ann", last, "b")
            if other:
                add(resolver, f"c{last}", 1, other, last, "b")
        values = {e.left.id: e.value for e in resolver.reviews(kind="clerical")}
        assert values["aLee0"] > values["aNg0"] > values["aRoy0"]

        # However strong a match is, it is a toss-up if another is as strong.
        for id, source in (("1", "a"), ("2", "b"), ("3", "b"), ("4", "a"), ("5", "b")):
            last = "Fox" if id < "4" else "Day"
            fields = {"first": "Di", "last": last, "email": last, "phone": id}
            resolver.upsert(source, id, fields)
        (weak,) = resolver.reviews(kind="weak_link")
        assert (weak.left.id, weak.value) == ("1", pytest.approx(0.5))


def test_two_stewards_are_never_given_the_same_cluster(resolver):
    for email, size in (("x", 3), ("y", 3), ("z", 2)):
        add(resolver, email, size)
    add(resolver, "p", 1, last="Ng"), add(resolver, "q", 1, last="Ng")
    first = next(resolver.reviews(who="ann"))
    assert shapes([first]) == [("clerical", 3, 3)]
    assert shapes(resolver.reviews(who="bob")) == [("clerical", 1, 1)]
    assert next(resolver.reviews(who="ann")) == first


def test_a_queue_that_follows_the_log_equals_a_fresh_one(resolver):
    chance, engine = random.Random(1), resolver._engine
    choices = {"first": "AB", "last": "CDE", "email": ["", *"pqrstuvw"], "phone": "123"}
    kinds = set()
    for step in range(120):
        fields = {name: chance.choice(values) for name, values in choices.items()}
        city = chance.choice(["", "", "", "Troy", "Rome"])
        resolver.upsert("a", str(chance.randrange(25)), fields | {"city": city})
        if step % 5 == 0:
            resolver.delete("a", str(chance.randrange(25)))
        queue = list(resolver.reviews())
        assert queue == ReviewQueue(engine.plan).items(engine.store)
        kinds.update(each.kind for each in queue)
        if queue and step % 12 == 0:
            item = chance.choice(queue)
            resolver.decide(chance.choice(["accept", "reject"]), [item.left, item.right], who="t")
    assert len(kinds) == 4


def test_asking_again_reads_only_what_changed(resolver, monkeypatch):
    for n in range(100):
        add(resolver, f"x{n}.", 1, last=f"L{n}"), add(resolver, f"y{n}.", 1, last=f"L{n}")
    head = next(resolver.reviews())
    resolver.decide("reject", [head.left, head.right], who="ann")
    store, read = resolver._engine.store, []
    original = store.read
    monkeypatch.setattr(store, "read", lambda t, keys: read.extend(keys) or original(t, keys))
    monkeypatch.setattr(store, "scan", None)
    assert len(list(resolver.reviews())) == 99
    assert len(read) < 40
