"""A state that is hard to show: 32 columns, a cluster of 300, long values and other scripts."""

import threading
from contextlib import contextmanager
from itertools import count

from stream_dq import Resolver

EXTRAS = [f"extra_{number:02}" for number in range(22)]
SPEC = """
name = "NAME"

[fields]
first = { type = "text" }
last = { type = "text" }
email = { type = "email" }
dob = { type = "date" }
address = { type = "address", columns = { street = "street", city = "city", postcode = "zip" } }
spent = { type = "amount" }
size = { type = "text" }
remarks_from_the_last_conversation_with_the_customer = { type = "text" }
EXTRAS

[sources.crm]
[sources.web]
columns = { last = "Family Name" }

[match]
prior = -10
lookalikes = {}
passes = [{ name = "main", keys = ["last", "email"] }]

[match.comparisons]
first.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -4 }]
last.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -4 }]
email.levels = [{ test = "exact", weight = 19 }, { test = "else", weight = 0 }]
""".replace("EXTRAS", "\n".join(f'{column} = {{ type = "text" }}' for column in EXTRAS))

REMARKS = "remarks_from_the_last_conversation_with_the_customer"
LONG = "Asked to be called in the morning, and never about the old account. " * 40
NAMES = [
    ("伟", "王"),
    ("威", "汪"),
    ("민준", "김"),
    ("タロウ", "ヤマダ"),
    ("محمد", "عبد الرحمن"),
    ("Наталья", "Жукова"),
    ("Paul", "Éluard"),
    ("Søren", "Ørsted"),
    ("Joe", "Zane"),
    ("Mary Ann", "Abbot"),
]


def records():
    filled = {column: f"value of {column}" for column in EXTRAS}
    for n in range(300):
        fields = {"first": "Ada", "last": "Quill", "email": "ada@example.com", **filled}
        yield (
            "crm",
            f"ada-{n:03}",
            fields
            | {
                REMARKS: [LONG, "x" * 900, "来电询问发票。" * 60][n % 3],
                EXTRAS[-1]: "rare" if n == 40 else "usual",
            },
        )
    harlan = {"first": "Bill", "last": "Harlan", "email": "bill@example.com"}
    yield "crm", "h1", harlan | {"street": "12 Elm St", "city": "Albany", "zip": "12207"}
    yield "crm", "h2", harlan | {"zip": "10001"}
    yield "a-source-that-the-spec-does-not-list", "0f8fad5b-d9cb-469f-a165-70867728950e", harlan
    yield "crm", "h4", {"first": "Bill", "last": "Harlan"}
    for n, (first, last) in enumerate(NAMES):
        yield "web", f"n{n}", {"first": first, "Family Name": last, "size": "XL"}
    for n in range(260):
        dob = ["", "unknown date", f"{1880 + n % 40}-03-04", "1899"][n % 4]
        yield "crm", f"p{n}", {"last": f"Person{n}", "dob": dob, "spent": f"${n % 50}.50"}


def fill(folder, url, name):
    (folder / "wide.toml").write_text(SPEC.replace("NAME", name))
    with Resolver(folder / "wide.toml", url) as resolver:
        assert resolver.upsert_many(records()) == []


@contextmanager
def writers_at_work(url, name, writers=2):
    """They add, merge and delete people whom no test looks for, through the workers' engine."""
    stop, failures, started = threading.Event(), [], threading.Barrier(writers + 1)

    def write(writer):
        try:
            with Resolver(state=url, name=name) as resolver:
                for n in count():
                    person = {"first": "Busy", "last": f"W{n}", "email": f"w{n}@example.net"}
                    resolver.upsert("crm", f"w{writer}-{n}", person)
                    resolver.delete("crm", f"w{writer}-{n - 30}")
                    if n == 0:
                        started.wait()
                    if stop.wait(0.05):
                        return
        except Exception as error:
            failures.append(error)
            started.abort()

    threads = [threading.Thread(target=write, args=[each]) for each in range(writers)]
    for thread in threads:
        thread.start()
    try:
        started.wait()
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert failures == []
