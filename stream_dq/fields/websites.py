"""Websites, which are compared by their registered domain."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import dropwhile
from typing import TYPE_CHECKING

from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.evidence import (
    PROOF,
    SOME,
    Evidence,
    Sample,
    recognizes,
)
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.roles import Role, Row

if TYPE_CHECKING:
    from tldextract.tldextract import ExtractResult

_ADDRESS = re.compile(
    r"(?:[a-z]+:?//|https?:/?)?(?:www\d?\.(?=[^./]+\.))?(?P<host>[\w-]+(?:\.[\w-]+)+)\.?(?::\d+)?"
    r"(?P<path>/[^?#\s]*)?(?P<query>\?[^#\s]*)?(?:#\S*)?(?:[,;]? .*|[,;].*)?"
)
_ID = re.compile(r"[?&]((?:id|cid|v|q)=[^&]+)")
_ALIASES = {"fb.com": "facebook.com", "fb.me": "facebook.com", "x.com": "twitter.com"}
_SECTIONS = {"company", "companies", "in", "school", "showcase", "pages", "pg", "p", "people"}
_SECTIONS |= {"groups", "profile", "user", "users", "channel", "c", "u", "r", "biz", "shop", "str"}
_SECTIONS |= {"usr", "stores", "site", "view", "wiki", "organization", "maps", "place"}
"""On a shared host, what stands in a path before the owner's name."""
_SUBPAGES = {"", "about", "home", "posts", "photos", "videos", "reviews", "jobs", "contact"}
_RESERVED = ("example", "test")


class Website(FieldType, name="website"):
    identifies = "contact"
    is_unique = True
    libraries = ("tldextract", "idna")
    matching = (
        Role(
            name="website",
            levels=(Row("exact", 0.88, 2e-6, rarity=1), Row("edits <= 1", 0.02, 2e-5)),
            tight_keys=("{value}",),
            shared_by={"household": 0.5, "neighbours": 0.1, "branches": 0.9, "colleagues": 1.0},
            rank=55,
        ),
    )
    parts = ("host", "domain")

    def parse(self, text: str) -> Standard:
        found = _ADDRESS.fullmatch(text.lower().strip("<>\"' "))
        if not found:
            return Standard("", (text,), reason="bad_format")
        host = _in_unicode(found["host"])
        split = _splitter()(host)
        if not (split.domain and split.suffix):
            return Standard("", (text,), reason="bad_format")
        domain = f"{split.domain}.{split.suffix}"
        value = domain = _ALIASES.get(domain, domain)
        match _shared_hosts().get(domain):
            case "path":
                page = _page(found["path"] or "", found["query"] or "")
                value = page and f"{domain}/{page}"
            case "subdomain":
                value = split.subdomain and f"{split.subdomain.rpartition('.')[2]}.{domain}"
        return Standard(value, (text,), {"host": host, "domain": domain})


def _page(path: str, query: str) -> str:
    """What tells one owner on a shared host from the others; nothing for the host's own page."""
    steps = [step.lstrip("@") for step in path.split("/")]
    steps = list(dropwhile(_SUBPAGES.__contains__, reversed(steps)))[::-1]
    if set(steps) <= {"", *_SECTIONS}:
        steps = []
    found = _ID.search(query)
    return "/".join(filter(None, steps)) + (f"?{found[1]}" if found else "")


def _in_unicode(host: str) -> str:
    if "xn--" in host:
        with suppress(UnicodeError):
            return host.encode("ascii").decode("idna")
    return host


@cache
def _splitter() -> Callable[[str], "ExtractResult"]:
    from tldextract import TLDExtract

    # No URLs and no folder: it reads its bundled list, fetches nothing and writes nothing.
    return TLDExtract(
        cache_dir=None,
        suffix_list_urls=(),
        include_psl_private_domains=True,
        extra_suffixes=_RESERVED,
    )


@cache
def _shared_hosts() -> dict[str, str]:
    rows = read_rows(built_in("shared_hosts.csv"), ["owner_in", "hosts"])
    return {host: place for _, (place, hosts) in rows for host in hosts.split("|")}


@recognizes("website")
def _evidence(sample: Sample) -> Evidence:
    if sample.like(r"(?![\w.+'-]*@)\S*[\w-]{2}\.[^\W\d]{2}\S*") < SOME:
        return {}  # This spares e-mails and other columns the loading of the list of domains.
    valid = sample.parsed("website")
    return {"website": PROOF * valid} if valid >= SOME else {}
