"""The libraries whose answers are part of standard forms, and how to tell that one has changed.

A state keeps a stamp of each, since records that were standardized with other answers no longer
meet their equals. No library is imported to make a stamp, so opening a state stays quick.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from xxhash import xxh3_64

from stream_dq.fields.registry import type_of
from stream_dq.spec.model import Spec


class Library(NamedTuple):
    distributions: tuple[str, ...]
    """The names that it is installed under."""
    by_type: bool = False
    """Whether only the field types that list it among their `libraries` ask it."""
    is_small: bool = False
    """Whether it is a dozen portable files, which are compared in place of its version."""


class Stamp(Struct, frozen=True, array_like=True):
    version: str
    digest: str = ""


LIBRARIES = {
    "anyascii": Library(("anyascii",)),
    "babel": Library(("babel",)),
    "email_validator": Library(("email-validator",), by_type=True, is_small=True),
    "ftfy": Library(("ftfy",), is_small=True),
    "i18naddress": Library(("google-i18n-address",)),
    # email_validator and tldextract ask it about domains that are not ASCII.
    "idna": Library(("idna",), by_type=True, is_small=True),
    "jellyfish": Library(("jellyfish",)),
    "nicknames": Library(("nicknames",), is_small=True),
    "phonenumbers": Library(("phonenumberslite", "phonenumbers"), by_type=True),
    "stdnum": Library(("python-stdnum",), by_type=True),
    "tldextract": Library(("tldextract",), by_type=True, is_small=True),
}
"""By the name that each is imported under."""
UNICODE = "Python's Unicode"
"""Its tables say which characters are letters, and give their capitals and accents."""

_VERSION_FILES = ("_version.py", "version.py", "package_data.py")
_VERSION_LINE = re.compile(rb"^__version__\b.*$", re.MULTILINE)


def stamps_for(spec: Spec) -> dict[str, Stamp]:
    """Of the installed libraries that the spec's standard forms can depend on."""
    asked: set[str] = set()
    for field in spec.fields.values():
        asked.update(type_of(field).libraries)
    stamps = {UNICODE: installed(UNICODE)}
    for name, library in LIBRARIES.items():
        if not library.by_type or name in asked:
            stamps[name] = installed(name)
    return stamps


def changes_since(stamps: Mapping[str, Stamp]) -> Iterator[str]:
    """A phrase for each library whose answers may differ from those that were stamped."""
    for name, then in stamps.items():
        now = installed(name)
        if (then.digest or then.version) == (now.digest or now.version):
            continue
        if then.version == now.version:
            yield f"other files of {name} {then.version} than those installed here"
        else:
            yield f"{name} {then.version}, where this program has {now.version or 'none'}"


@cache
def installed(name: str) -> Stamp:
    if name == UNICODE:
        return Stamp(unicodedata.unidata_version)
    # A state that another release stamped may name a library that this one does not know.
    library = LIBRARIES.get(name, Library(()))
    versions = []
    for distribution in library.distributions:
        if found := next(iter(distributions(name=distribution)), None):
            versions.append(found.version)
    return Stamp(" and ".join(dict.fromkeys(versions)), _digest(name) if library.is_small else "")


def _digest(package: str) -> str:
    """Of its code and data but not its version number, which alone changes no answer."""
    found = find_spec(package)
    if found is None or found.origin is None:
        return ""
    folder, digest = Path(found.origin).parent, xxh3_64()
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        if path.is_file() and path.suffix != ".pyc" and path.name not in _VERSION_FILES:
            digest.update(path.relative_to(folder).as_posix().encode())
            digest.update(_VERSION_LINE.sub(b"", path.read_bytes()))
    return digest.hexdigest()
