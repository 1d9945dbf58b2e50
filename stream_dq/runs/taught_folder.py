"""Teaching on the folder that `dedupe` wrote: the state that it needs, and the files afterwards."""

from collections.abc import Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import msgpack
from msgspec.structs import replace

from stream_dq.engine.commit.meta import fingerprint
from stream_dq.engine.engine import Engine
from stream_dq.errors import InputError
from stream_dq.files.options import FileOptions
from stream_dq.files.reading import open_table
from stream_dq.files.table import Input
from stream_dq.files.writing import make_folder, write_whole
from stream_dq.learn.model.answers import with_corrections
from stream_dq.match.trained import Corrections, read_trained
from stream_dq.migration.rebuild import rebuild
from stream_dq.reporting import Reporter, ignore
from stream_dq.runs.dedupe import dedupe
from stream_dq.runs.destinations import export_to
from stream_dq.runs.outputs import CsvFolder
from stream_dq.runs.previous_spec import SPEC
from stream_dq.spec.loading import load_spec
from stream_dq.spec.model import Spec

STATE = "answers.db"
"""In the folder. It holds the files' records and the answers about them."""
_FILES = "files taught"


def state_for(
    files: Sequence[Input],
    out: Path,
    spec: Path | None,
    ids: Sequence[str],
    options: FileOptions,
    reporter: Reporter,
) -> str:
    """The folder's state, into which the files are resolved unless it has them already."""
    state, digest = out / STATE, _digest(files)
    if spec is None and (out / SPEC).exists():
        spec = out / SPEC
    households = _has_households(out)
    given = load_spec(spec) if spec else None
    if given and households:
        given = replace(given, households=True)
    if state.exists():
        with Engine.open(None, str(state)) as engine:
            is_of_files = engine.remember(_FILES, digest) == digest
            has_answers, held = engine.store.count("decisions") > 0, fingerprint(engine.spec)
        if is_of_files:
            if given and fingerprint(given) != held:
                rebuild(str(state), given, reporter=reporter)
            return str(state)
        if has_answers:
            raise InputError(
                f"{state} holds answers about other files, or about these before they changed. "
                f"To go on with its records, give --state {state} in place of the files. To "
                "start afresh, move it away."
            )
    # It gets its name only when it is whole, so that a killed run leaves no half of a state.
    make_folder(out)
    with TemporaryDirectory(dir=out, prefix=".loading-") as scratch:
        new = str(Path(scratch, STATE))
        dedupe(
            files,
            out,
            given,
            new,
            ids=ids,
            options=options,
            households=households,
            reporter=reporter,
            may_number=True,
        )
        with Engine.open(None, new) as engine:
            engine.remember(_FILES, digest)
        Path(new).replace(state)
    return str(state)


def write_result(state: str, name: str | None, out: Path, reporter: Reporter) -> None:
    with Engine.open(None, state, name) as engine:
        export_to(engine, CsvFolder(out), reporter)


def write_numbers(state: str, name: str | None, path: Path) -> Path | None:
    """Put the state's numbers beside the spec at `path`, unless that is another spec by now."""
    with Engine.open(None, state, name) as engine:
        taught = engine.spec
    answers = read_trained(taught).corrections.answers
    if not (answers and path.exists()):
        return None
    spec = load_spec(path)
    if not spec.match.trained or _untaught(spec) != _untaught(taught):
        return None
    if read_trained(spec).corrections.answers > answers:  # As after `train --truth`.
        return None
    target = path.parent / spec.match.trained
    write_whole(target, taught.files[taught.match.trained].encode())
    return target


def _has_households(out: Path) -> bool:
    """`dedupe --households` leaves no mark in a given spec. A user's own file must be spared."""
    path = CsvFolder(out).path("households")
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline().strip() == "cluster_id,household_id"


def _untaught(spec: Spec) -> str:
    """Households change no weight, so the same numbers serve with and without them."""
    return fingerprint(with_corrections(replace(spec, path="", households=False), Corrections()))


def _digest(files: Sequence[Input]) -> str:
    """A file's name is part of it, since that names its source."""
    parts = [each.name + _content_digest(each) for each in files]
    return sha256("".join(sorted(parts)).encode(errors="replace")).hexdigest()


def _content_digest(path: Input) -> str:
    if not isinstance(path, Path):
        digest = sha256()
        with open_table(path, on_warning=ignore) as table:
            for row in table:
                digest.update(msgpack.encode(row))
        return digest.hexdigest()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Save the records in one, and name that.")
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()
