"""Which record a caller's id names."""

from stream_dq.engine.commit.rows import NO_ENTRY
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.stages.erased import mark_key
from stream_dq.records import Ref, record_key


def stored_ref(tx: Transaction, given: Ref) -> Ref:
    """Blanks around an id are no part of it, as in a file or a message.

    A state may hold a record that was stored with them, though, and the same id still names it.
    Once that record is gone, its version keeps older upserts out, unless the bare id is in use.
    """
    bare = Ref(given.source, given.id.strip())
    if bare == given or not bare.id:
        return given
    given_key, bare_key = record_key(given.source, given.id), record_key(bare.source, bare.id)
    entries = tx.records.read([given_key, bare_key])
    if entries.get(given_key, NO_ENTRY).node:
        return given
    mark = tx.erasures.get(mark_key(given_key))
    is_remembered = given_key in entries or (mark and mark.versions)
    return given if is_remembered and bare_key not in entries else bare
