"""A state that is hard to show: 32 columns, a cluster of 300, long values and other scripts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import count
from operator import gt

from stream_dq import Resolver
from tests.services.pipeline import Pipeline, wait_for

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
def workers_at_work(spec, brokers, url, **fields):
    """Two of them. Fed through Kafka, they add, merge and delete people whom no test looks for."""
    stop = threading.Event()

    def feed():
        for n in count():
            person = {"first": "Busy", "last": f"W{n}", "email": f"w{n}@example.net", **fields}
            arriving = [(f"w{copy}-{n}", person) for copy in range(2)]
            pipeline.send([*arriving, *((f"w{copy}-{n - 30}", None) for copy in range(2))])
            if stop.wait(0.05):
                return

    with Pipeline(spec, brokers, url) as pipeline, ThreadPoolExecutor(1) as pool:
        pipeline.create_topics()
        workers = pipeline.start_workers(2)
        feeding = pool.submit(feed)
        try:
            wait_for_writes(workers)
            yield pipeline
            wait_for_writes(workers)
        finally:
            stop.set()
        feeding.result()
        assert [each.process.poll() for each in workers] == [None, None]


def wait_for_writes(workers):
    """A worker that runs but is stuck would leave the pages with nothing to race against."""

    def written():
        return [each.metric("stream_dq_records_total") for each in workers]

    before = written()
    wait_for(lambda: all(map(gt, written(), before)), "every worker to write")


def workers_if_on_redis(request, spec, state, **fields):
    if not state.startswith("redis"):
        return nullcontext()
    return workers_at_work(spec, request.getfixturevalue("brokers"), state, **fields)
