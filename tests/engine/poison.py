"""Errors to inject: a user's functions, and a fault for each stage of a batch."""

import os
from pathlib import Path

from stream_dq.engine import batch
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.match.matcher import Matcher
from stream_dq.spec.columns import ColumnReader
from stream_dq.standardize.record import Standardizer
from stream_dq.survive.survivor import Survivor

SECRET = "hemlock"
FUNCTIONS = """
[match]
prior = -10
lookalikes = {}
passes = [{ name = "main", keys = ["key_of(last_name)"] }]
functions = { same = "tests.engine.poison:same", key_of = "tests.engine.poison:key_of" }
[match.comparisons]
first_name.levels = [{ test = "same", weight = 20 }, { test = "else", weight = -4 }]
"""


def key_of(name):
    if name.lower() == "badkey":
        raise KeyError(SECRET)
    return name


def same(left, right):
    names = {left.lower(), right.lower()}
    if "alone" in names or Path(os.environ.get("BROKEN_WHILE", "/-")).exists():
        raise ValueError(SECRET)
    if "paired" in names and len(names) > 1:
        raise SystemExit(SECRET)
    return len(names) == 1


def _given(*arguments):
    return repr(arguments)


def _records_of(*arguments):
    (tx,) = [each for each in arguments if isinstance(each, Transaction)]
    return repr(tx.records.written)


STAGES = {
    "columns": (ColumnReader, "read", _given),
    "standardize": (Standardizer, "standardize", _given),
    "keys": (Matcher, "keys", _given),
    "weigh": (Matcher, "score", _given),
    "entries": (batch, "update_entries", _given),
    "place": (batch, "place_records", _records_of),
    "erasures": (batch, "without_erased", _given),
    "changelog": (batch, "log_changes", _records_of),
    "results": (batch, "write_clusters", _records_of),
    "block": (batch, "update_blocks", _records_of),
    "common": (batch, "update_common_values", _records_of),
    "score": (batch, "score_links", _records_of),
    "cluster": (batch, "recluster", _records_of),
    "survive": (Survivor, "survive", _given),
    "outcomes": (batch, "tell_outcomes", _records_of),
    "reviews": (batch, "update_reviews", _records_of),
    "encode": (Transaction, "effects", _records_of),
}


WORKER_STAGES = {"decode": (Decoder, "read_row", _given), **STAGES}


def inject(monkeypatch, stage, *, always=False, secret=SECRET):
    """The stage raises for a record whose id and first name hold the secret, or for all."""
    owner, name, seen = WORKER_STAGES[stage]
    real = getattr(owner, name)

    def failing(*arguments, **options):
        if always or secret in seen(*arguments).lower():
            raise OverflowError(SECRET)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)
