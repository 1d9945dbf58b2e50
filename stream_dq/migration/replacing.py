"""The one procedure by which `rebuild` and `recover` replace a state.

1. Fill a second state beside the first, from its records (following.py) or from the topics
   (kafka/admin/refilling.py). Its clusters have passing ids, and its events go nowhere.
2. Name its clusters after those that subscribers know, and store each difference as an
   announcement (naming.py).
3. Switch: the first state takes the second's tables at one stroke.
4. Publish the announcements, and then mend households and relations (announcing.py).

These hold throughout, and are why a run that is killed at any point can simply be run again:

- Until the switch the first state keeps its results, and nothing about the second is published.
- Fresh ids come from the first state's counter, so no id is given twice, whichever state lasts.
- The switch is refused if either state has moved from the position at which they were compared.
- The first state keeps its position, log and outbox, so event ids go on rising.
- What remains of step 4 is stored by the switch itself. An announcement leaves the state in the
  commit that puts its events in the outbox, so any process may go on, and each goes out once.

`copy` has only steps 1 and 3, since it changes no result (transfer.py).
"""

import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import partial

from stream_dq.engine.commit.fence import check_fence
from stream_dq.engine.commit.meta import (
    ANNOUNCING,
    COMMON,
    NOTES_EDITION,
    PUBLISHING,
    RATES,
    SILENTLY,
    fingerprint,
    identity_rows,
    meta_rows,
    stored_identity,
)
from stream_dq.engine.commit.publishing import restart_backlog_stage
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.errors import LossError, StateError, UnavailableError
from stream_dq.migration.relating import RELATING, START
from stream_dq.store.base import TABLES, Store, Table
from stream_dq.store.opening import SECOND_STATE, open_store

LASTING_TABLES: list[Table] = ["retired", "rejects", "erasures"]
"""They tell of the past, which cannot be worked out from the live records."""

_PASSING_IDS = 10**15
"""Until they are named, new clusters are numbered from here, clear of the old ones."""


def open_second_state(state: str, plan: Plan, *, resume: bool = True) -> Engine:
    """What an earlier run left is kept if it was built the same way."""
    name = plan.spec.name + SECOND_STATE
    with closing(open_store(state, name)) as store:
        left = None
        # On a cluster it counts as damaged once a switch has taken its tables.
        with suppress(LossError):
            left = stored_identity(store) if resume else None
        if left and left.is_current and left.fingerprint == fingerprint(plan.spec):
            # The new id stops that run, should it still be going.
            write_alone(store, partial(_set_meta, identity_rows(plan.spec, secrets.token_hex(8))))
        else:
            store.destroy()
    return second_state(plan, open_store(state, name))


def second_state(plan: Plan, store: Store) -> Engine:
    """Its clusters have passing ids, so it keeps no households or relations."""
    plan = copy(plan)
    plan.ties = None
    new = Engine(plan, store)
    if not store.counters().get(CLUSTER_IDS):
        store.reserve(CLUSTER_IDS, _PASSING_IDS)
    return new


def switch(
    old: Store, position: int, new: Engine, meta: Mapping[bytes, bytes], kept: Collection[Table]
) -> None:
    """Give `old` this `meta`, and all but the `kept` of the second state's tables.

    Other writers must be held off, since a batch that has begun would not notice the switch.
    """
    meta = {**meta, ANNOUNCING: b"yes" if PUBLISHING in meta else SILENTLY}
    if new.spec.households or new.spec.has_relations or old.count("ties"):
        meta[RELATING] = START

    def finish(tx: Transaction) -> None:
        _set_meta(meta, tx)
        restart_backlog_stage(tx)

    new.rates.settle(new.writer)
    new.writer.write_alone(finish)
    finished = new.store.position()
    tables = [table for table in TABLES if table not in kept]
    with old.exclusive():
        # A state that is being destroyed loses its identity first, and may keep its position.
        is_whole = new.store.position() == finished and stored_identity(new.store) is not None
        is_switched = is_whole and old.adopt(position, new.store, tables)
    if not is_switched:
        raise StateError(
            f"the state at {old.address} changed at the last moment, or another rebuild or "
            "recovery of it is running. Run the command again."
        )
    with after_the_switch():
        write_alone(old, _break_log)


@contextmanager
def after_the_switch() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        raise UnavailableError(
            f"the state has its new results, and what changed is yet to be published. But {error}"
        ) from error


def _set_meta(rows: Mapping[bytes, bytes], tx: Transaction) -> None:
    """In place of all but the rows that the second state has worked out for itself."""
    for key in meta_rows(tx.store).keys() | rows.keys():
        if key not in (COMMON, NOTES_EDITION, RATES):
            tx.meta.write(key, rows.get(key))


def _break_log(tx: Transaction) -> None:
    """This tells whoever follows the log that it does not list what has changed."""
    check_fence(tx)
    tx.skipped_positions = 1
