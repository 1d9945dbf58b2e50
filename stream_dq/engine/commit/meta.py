"""What a state says about itself: the spec and the release that made it, and its flags."""

import secrets
from hashlib import blake2b

from msgspec import Struct, json, to_builtins
from msgspec.structs import replace

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import StateError
from stream_dq.spec.model import Spec
from stream_dq.spec.upgrading import upgraded, with_free_rule_names
from stream_dq.standardize.libraries import Stamp, changes_since, stamps_for
from stream_dq.standardize.record import VERSION
from stream_dq.store.base import FORMAT_VERSION, Commit, Store
from stream_dq.store.memory import MemoryStore

IDENTITY = b"identity"
SPEC = b"spec"
PUBLISHING = b"publishing"
"""There from when a worker first starts. Events go to the outbox from then on."""
REBUILDING = b"rebuilding"
"""There while a migration holds other writers off. migration/phases.py has its values."""
SWITCHING = b"switching"
"""That row's value while a rebuild holds writers back, which they wait out."""
ANNOUNCING = b"announcing"
"""There until all that a rebuild or a recovery changed is published (see announcements.py)."""
SILENTLY = b"silently"
"""That row's value if no worker had published the state, so that nobody needs the differences."""
COPYING = b"copying"
"""The only row of a state that is being copied, until that has ended."""
COMMON = b"common"
HAS_ERASURES = b"erasures"
"""There once a record was forgotten. Until then no batch need look for marks."""
UNBOUNDED = b"unbounded"
"""That row's value while some mark waits for a worker to note where the input ends."""
NOTES_EDITION = b"notes"
"""There once a steward has written a note. It is random, and changes with any note."""
RATES = b"rates"
"""How often each source's records have each problem (see quality/windows.py)."""
NOTE_PREFIX = b"note "


class Identity(Struct):
    state_id: str
    fingerprint: str
    standardizers: int
    format: int = 1
    libraries: dict[str, Stamp] = {}

    @property
    def is_readable(self) -> bool:
        """Whether its rows mean what this release takes them to."""
        return (self.standardizers, self.format) == (VERSION, FORMAT_VERSION)

    @property
    def is_current(self) -> bool:
        """Whether this program would store the same rows for the same records."""
        return self.is_readable and not any(changes_since(self.libraries))

    def refusal(self, store: Store) -> StateError:
        """Why a state that is not current cannot be used, and what to do."""
        cure = "`stream-dq rebuild` on it first, which keeps its ids and decisions."
        if not self.is_readable:
            return StateError(
                f"the state at {store.address} was stored and standardized by another release. "
                f"Run {cure}"
            )
        return StateError(
            f"the state at {store.address} was standardized with "
            f"{', and with '.join(changes_since(self.libraries))}. Equal records might no longer "
            f"match. Install what the state was made with, or run {cure}"
        )


class CommonCounts(Struct):
    """Written whenever a value becomes common or ceases to be, which restarts others' batches."""

    edition: str = ""
    """Random, and different each time."""
    by_field: dict[str, int] = {}


decode_identity = json.Decoder(Identity).decode
_decode_counts = json.Decoder(CommonCounts).decode


def common_counts(tx: Transaction) -> CommonCounts:
    row = tx.meta.get(COMMON)
    return _decode_counts(row) if row else CommonCounts()


def fingerprint(spec: Spec) -> str:
    """Comments, spacing and line ends do not count. The order of fields and passes does."""
    content = to_builtins(replace(spec, path=""))
    content["files"] = {name: text.splitlines() for name, text in sorted(spec.files.items())}
    return blake2b(json.encode(content), digest_size=12).hexdigest()


def identity_rows(spec: Spec, state_id: str, *, is_lasting: bool = True) -> dict[bytes, bytes]:
    """A state that ends with this process need not spend time on stamping the libraries."""
    libraries = stamps_for(spec) if is_lasting else {}
    identity = Identity(state_id, fingerprint(spec), VERSION, FORMAT_VERSION, libraries)
    return {IDENTITY: json.encode(identity), SPEC: json.encode(replace(spec, path=""))}


def meta_rows(store: Store) -> dict[bytes, bytes]:
    return dict(row for page in store.scan("meta") for row in page)


def stored_identity(store: Store) -> Identity | None:
    (row,) = store.read("meta", [IDENTITY])
    return decode_identity(row) if row else None


def stored_spec(store: Store) -> Spec:
    (row,) = store.read("meta", [SPEC])
    if row is None:
        _refuse_unfinished_copy(store)
        raise StateError(f"the state at {store.address} is empty.")
    return upgraded(with_free_rule_names(json.decode(row, type=Spec)))


def first_commit(store: Store, spec: Spec) -> Commit | None:
    """What makes an empty store a state. None if another process has done so meanwhile."""
    if store.position() == 0:
        is_lasting = not isinstance(store, MemoryStore)
        return Commit({"meta": identity_rows(spec, secrets.token_hex(8), is_lasting=is_lasting)})
    if stored_identity(store) is None:
        _refuse_unfinished_copy(store)
        raise StateError(f"part of the state at {store.address} is gone. Restore a backup.")
    return None


def check_spec(store: Store, identity: Identity, spec: Spec) -> None:
    expected = identity.fingerprint
    if not identity.is_readable:
        # Its release may have had other defaults, and its spec is migrated as it is read.
        expected = fingerprint(stored_spec(store))
    if fingerprint(spec) != expected and not _is_kept_copy(spec, stored_spec(store)):
        raise StateError(
            f'the state "{spec.name}" at {store.address} was made with another spec, or has '
            "been rebuilt with one. Give --spec that file, or start a worker without --spec. To "
            "move the state to this spec, run `stream-dq rebuild` with it."
        )


def _is_kept_copy(spec: Spec, stored: Spec) -> bool:
    """Whether they differ only in the trained file's name, as the copy that `train` keeps does."""
    names = {spec.match.trained: stored.match.trained}
    files = {names.get(name, name): text for name, text in spec.files.items()}
    renamed = replace(spec, files=files, match=replace(spec.match, trained=stored.match.trained))
    return fingerprint(renamed) == fingerprint(stored)


def _refuse_unfinished_copy(store: Store) -> None:
    if Transaction(store).meta.get(COPYING):
        raise StateError(
            f"the state at {store.address} is a copy that has not ended. If `stream-dq copy` was "
            "cut short, run it again."
        )
