"""E-mail addresses. Only their form is checked: nothing is looked up."""

import re

from stream_dq.fields.base import FieldType, Shortcut, Standard
from stream_dq.fields.evidence import (
    PROOF,
    SOME,
    Evidence,
    Sample,
    recognizes,
)
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.roles import Role, Row

_PLAIN = re.compile(
    r"([a-z0-9_+-]+(?:\.[a-z0-9_+-]+)*)@((?:[a-z0-9]+(?:-[a-z0-9]+)*\.)+(com|org|net|edu|[a-z]{2}))"
)
_WRAPPED = re.compile(r"[^<>]*<([^<>]+@[^<>]+)>")
_NOBODY = re.compile(
    r"no|none|na|n/a|n\.a|null|nil|unknown|nobody|noone|test|x{2,}|asdf|fake|dummy|declined|refused"
    r"|email|(?:no|not|donot|do[-_.]not)[-_.]?(?:e?mail|reply|given|provided|available|address)"
)
_SOMEBODY = re.compile(rf"(?!(?:{_NOBODY.pattern})@){_PLAIN.pattern}")
_ALWAYS_NOBODY = re.compile(r"none|n/a|null|unknown|nobody|declined|refused|(?:no|do)[-_.a-z]{4,}")


class Email(FieldType, name="email"):
    identifies = "contact"
    is_unique = True
    crosses_columns = True
    libraries = ("email_validator", "idna")
    matching = (
        Role(
            name="email",
            levels=(
                Row("exact", 0.7, 1e-7, rarity=1),
                Row("edits <= 2 and exact(digits({value})) and prefix >= 2", 0.03, 1e-6),
                # Namesakes have similar addresses, so a fitted weight would count names twice.
                Row("edits <= 2 or exact(mailbox({value}))", 0.02, 1e-3, weight=3.0),
            ),
            tight_keys=("{value}",),
            key_pieces=("{value}", "first({value}, 6)"),
            shared_by={"household": 0.09, "neighbours": 0.1, "branches": 0.3},
            rank=51,
        ),
    )
    parts = ("user", "domain", "tld")
    placeholders = Placeholders("contact")
    repeats = False

    def shortcut(self) -> Shortcut:
        return Shortcut(self.parts, _read_commonest)

    def parse(self, text: str) -> Standard:
        address = text.lower()
        if len(address) <= 64 and (plain := _PLAIN.fullmatch(address)):
            user, domain, tld = plain.groups()
            reason = ""
        else:
            address, reason = _validate(_unwrap(address))
            user, _, domain = address.rpartition("@") if "@" in address else (address, "", "")
            tld = domain.rpartition(".")[2] if "." in domain else ""
        if not address or (_NOBODY.fullmatch(user) and _is_nobody(user, domain)):
            return self.missing()
        parts = {"user": user, "domain": domain, "tld": tld}
        return Standard(address, (text if reason else address,), parts, reason)


def _read_commonest(text: str) -> tuple[str, ...] | None:
    address = text.lower()
    if len(address) <= 64 and (found := _SOMEBODY.fullmatch(address)):
        user, domain, tld = found.groups()
        return address, user, domain, tld, address
    return None


def _is_nobody(user: str, domain: str) -> bool:
    """Na and Test may be somebody's name or job, unless the domain is made up too."""
    host = domain.partition(".")[0]
    return bool(_ALWAYS_NOBODY.fullmatch(user) or _NOBODY.fullmatch(host) or host == "example")


def _unwrap(text: str) -> str:
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    return text.replace("mailto:", "").strip(" '\"<>;,.").replace(" @", "@").replace("@ ", "@")


def _validate(address: str) -> tuple[str, str]:
    """The normal form and no reason, or a form for matching and the reason."""
    from email_validator import EmailNotValidError, validate_email

    try:
        checked = validate_email(address, check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return address, "bad_format"
    has_top_level = len(checked.domain.partition(".")[2]) > 1
    return checked.normalized.lower(), "" if has_top_level else "bad_format"


@recognizes("email")
def _evidence(sample: Sample) -> Evidence:
    marked = sample.like(r".{0,60}\S@\S.{0,60}")
    if marked < SOME:
        return {}
    # Even a mistyped address is plainly one, so its parts count and not its validity.
    complete = sample.parsed(
        "email", lambda email: email.parts.get("tld") and " " not in email.value
    )
    return {"email": PROOF * complete}
