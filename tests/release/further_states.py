"""The states that a set holds beside "dq", for the rows that plain clustering does not write."""

import stream_dq
from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.spec.loading import load_spec
from tests.learn import test_answers
from tests.services.pipeline import stream_dq_in

HOMES = """
name = "homes"
households = true

[fields]
name = { type = "name" }
phone = { type = "phone", on_invalid = "blank" }
email = { type = "email" }
born = { type = "date" }
home = { type = "address", columns = ["street", "city", "state", "zip"] }

[sources]
accounts = { relations = { parent = "accounts" } }
contacts = { relations = { account = "accounts" } }

[match]
common_limit = 3

[quality.rules]
plausible = { field = "born", check = 'born >= "1900"' }
"""
ORDERS = """
name = "orders"
fields = { account = { type = "text" }, parcel = { type = "text" } }

[[match.passes]]
name = "main"
keys = ["account"]
rules = [{ name = "same", when = "exact(account) or exact(parcel)", score = 99 }]
"""
COLUMNS = ["name", "phone", "email", "born", "street", "city", "state", "zip"]
ALDER, MILL = "12 Alder St|Dayton|OH|45402", "40 Mill Rd|Peoria|IL|61602"
FIRM = "Quillon Hardware Inc|309-555-0120|||300 Dock St|Peoria|IL|61602"
ROBERT = f"Robert Okonski|202-555-0143|robert@okonski.example|1961-02-14|{ALDER}"
ERASED = f"Otis Varnell|918-555-0120|otis@varnell.example|1950-07-04|{MILL}"


def fields(line, **more):
    return dict(zip(COLUMNS, line.split("|"), strict=True), **more)


def fill_homes(folder, state):
    """Households, relations, problems, a common value, a large cluster and an erasure."""
    (folder / "homes.toml").write_text(HOMES)
    with Engine.open(load_spec(folder / "homes.toml"), state) as engine:
        engine.start_publishing()
    marta = "Marta Okonski|555-12||1963-05-02|"
    callers = ["Ada Quill", "Wen Castell", "Priya Harlan", "Ivo Brandt", "Noor Ingleby"]
    with Resolver(state=state, name="homes") as resolver:
        rejects = resolver.upsert_many(
            [
                ("accounts", "A1", fields("Quillon Holdings Inc|||||||")),
                ("accounts", "A2", fields(FIRM, parent="A1")),
                ("contacts", "robert", fields(ROBERT, account="A2")),
                ("contacts", "marta", fields(marta + MILL, account="not yet")),
                ("contacts", "edith", fields("Edith Vela||edith@|1875-11-30||||")),
                ("contacts", "otis", fields(ERASED)),
                *[("contacts", each, fields(f"{each}|937-555-0100||||||")) for each in callers],
                *[("accounts", f"copy{number}", fields(FIRM)) for number in range(70)],
            ]
        )
        assert not rejects
        resolver.forget("contacts", "otis")
        resolver.upsert("contacts", "marta", fields(marta + ALDER, account="not yet"))


def fill_screening(folder, state):
    """A learned watch list. One hit is cleared, one is confirmed and one waits."""
    (folder / "customers.csv").write_text(
        "id,first_name,last_name,dob\n"
        "1,Yuliya,Tkachova,1984-09-30\n"
        "2,Ramiro,Quiroga,1963-06-21\n"
        "3,Leopold,Vandersteen,1950-05-12\n"
    )
    (folder / "listed.csv").write_text(
        "id,name,aliases,dob\n"
        'a,"TKACHOVA, Iuliia Petrivna",,1984\n'
        'b,"BELMONTE, Esteban",El Tigre; Ramiro QUIROGA,1962 to 1964\n'
        'c,"VANDERSTEEN, Leopold",,1950-05-12\n'
    )
    listed = ["--reference", "listed", "--reference-mode", "screen", "--name", "screening"]
    stream_dq_in(
        folder, "dedupe", "customers.csv", "listed.csv", *listed, "--state", state, "--out", "hits"
    )
    with Resolver(state=state, name="screening") as resolver:
        resolver.decide("reject", [("customers", "1"), ("listed", "a")], who="test")
        resolver.decide("accept", [("customers", "2"), ("listed", "b")], who="test")


def fill_taught(folder, state):
    """The answers of a lesson, the model that they taught to compare artists, and an audit."""
    (folder / "taught.toml").write_text(f'name = "taught"\n{test_answers.SPEC}')
    with Resolver(folder / "taught.toml", state) as resolver:
        resolver.upsert_many((each.source, each.id, each.fields) for each in test_answers.discs(50))

    def answer(question):
        return question.left.fields["artist"] == question.right.fields["artist"]

    stream_dq.teach(state, answer, who="test", questions=40, name="taught")
    stream_dq.audit(state, answer, questions=20, name="taught", seed=1)


def fill_orders(folder, state):
    """One customer with so many differing records that their cluster is stored in pages."""
    (folder / "orders.toml").write_text(ORDERS)
    with Resolver(folder / "orders.toml", state) as resolver:
        orders = [{"account": "A7", "parcel": f"P{number}"} for number in range(210)]
        resolver.upsert_many(("shop", each["parcel"], each) for each in orders)
        assert resolver.status().clusters == 1


FILLERS = {
    "homes": fill_homes,
    "screening": fill_screening,
    "taught": fill_taught,
    "orders": fill_orders,
}
