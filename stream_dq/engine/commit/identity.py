"""Which spec a state was made with, kept in the state itself."""

import secrets
from hashlib import blake2b

from msgspec import Struct, json, to_builtins
from msgspec.structs import replace

from stream_dq.errors import StateError
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import VERSION
from stream_dq.store.base import Commit, Store

IDENTITY = b"identity"
SPEC = b"spec"
PUBLISHING = b"publishing"
REBUILDING = b"rebuilding"


class Identity(Struct):
    state_id: str
    fingerprint: str
    standardizers: int


def fingerprint(spec: Spec) -> str:
    """Comments, spacing and line ends do not count. The order of fields and passes does."""
    content = to_builtins(replace(spec, path=""))
    content["files"] = {name: text.splitlines() for name, text in sorted(spec.files.items())}
    return blake2b(json.encode(content), digest_size=12).hexdigest()


def identity_rows(spec: Spec, state_id: str) -> dict[bytes, bytes | None]:
    identity = Identity(state_id, fingerprint(spec), VERSION)
    return {IDENTITY: json.encode(identity), SPEC: json.encode(replace(spec, path=""))}


def stored_spec(store: Store) -> Spec:
    (row,) = store.read("meta", [SPEC])
    if row is None:
        raise StateError(f"the state at {store.address} is empty.")
    return json.decode(row, type=Spec)


def claim_state(store: Store, spec: Spec) -> bytes:
    """The state's identity row, after checking it against `spec` or, in a new state, writing it."""
    while (row := store.read("meta", [IDENTITY])[0]) is None:
        with store.exclusive():
            if store.position() == 0:
                store.commit(0, Commit({"meta": identity_rows(spec, secrets.token_hex(8))}))
            elif store.read("meta", [IDENTITY]) == [None]:
                raise StateError(f"part of the state at {store.address} is gone. Restore a backup.")
    if decode_identity(row).fingerprint != fingerprint(spec):
        raise StateError(
            f'the state "{spec.name}" at {store.address} was made with another spec. Use that '
            "spec, or move the state to this one with `stream-dq rebuild`."
        )
    return row


decode_identity = json.Decoder(Identity).decode
