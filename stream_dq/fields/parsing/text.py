"""What every type does to text: folding it for matching, and tidying it for display."""

import html
import re
import unicodedata

from anyascii import anyascii

MAX_LENGTH = 2000
"""Only this many characters of a value are parsed and compared, which bounds the time taken."""

_NOT_ALPHANUMERIC = re.compile(r"[^A-Z0-9]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff\ud800-\udfff]")
_NOT_ASCII_TWICE = re.compile(r"[^\x00-\x7f]{2}|[ÂÃ] |[\x80-\x9f]")
"""A garbled character is two or more, though a space may have replaced the second."""
STAND_IN = "ǝ"
"""Holds the place of a lost letter while its word is read. It folds to E."""
_LOST = re.compile(r"\ufffd+|(?<![\d?])\?{1,3}(?=[^\W\d_])|(?<=[^\W\d_]{2})\?{1,2}(?![?\w])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SPREADSHEET_INTEGER = re.compile(r"([+-]?\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.0{1,2})?")
_SCIENTIFIC = re.compile(r"(\d[.,]\d+|\d(?=[eE]\+))[eE]\+?(\d\d?)")
_ATTRIBUTES = r"(?:\s[^<>=]*=[^<>]*|\s*/?)"
_INLINE_TAG = re.compile(
    rf"</?(?:a|b|i|u|em|strong|span|font|small|mark|sub|sup|nobr|img){_ATTRIBUTES}>", re.IGNORECASE
)
"""Tags are known by name, since "<unknown>" and "Ann <ann@example.com>" hold none."""
_BLOCK_TAG = re.compile(
    rf"</?(?:br|hr|p|div|h[1-6]|li|ul|ol|td|th|tr|html|body){_ATTRIBUTES}>", re.IGNORECASE
)
ENTITY = (
    r"&(?:amp;)*(?:amp|AMP|lt|gt|quot|apos|nbsp|shy|[lr][sd]quo|[nm]dash|hellip|reg|copy|trade|deg"
    r"|euro|pound|szlig|[aoAO][eE]lig|[a-zA-Z](?:acute|grave|uml|circ|tilde|cedil|ring|slash|caron)"
    r"|#\d{1,7}|#[xX][0-9a-fA-F]{1,6})"
)
"""Without its semicolon. Only the usual ones, since HTML's whole list also has "&IT" and "&PR"."""
_WHOLE_ENTITY = re.compile(f"{ENTITY};")
_LETTERS = re.compile(r"[^\W_]+(?:['’][sS]\b)?")


def tidy(text: str) -> str:
    """As much of a text as is parsed, tidied and without HTML."""
    return tidy_whole(without_html(text[:MAX_LENGTH]))


def without_html(text: str) -> str:
    """As a browser shows it: "<b>O&#39;Neil</b>" is "O'Neil", and "<br>" is a line break."""
    while "<" in text or ("&" in text and ";" in text):
        plain = _WHOLE_ENTITY.sub(lambda found: html.unescape(found[0]), text)
        plain = _BLOCK_TAG.sub("\n", _INLINE_TAG.sub(_unless_a_letter, plain))
        if plain == text:
            break
        text = plain  # Exports escape what was escaped already, as in "&amp;amp;".
    return text


def _unless_a_letter(tag: re.Match[str]) -> str:
    """In "Unit <B>" nothing is closed, so that is no tag."""
    return tag[0] if len(tag[0]) == len("<b>") and "</" not in tag.string else ""


def tidy_whole(text: str) -> str:
    """Composed, with single spaces and nothing invisible."""
    if not text.isascii():
        text = repair(text)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _CONTROL.sub(" ", _INVISIBLE.sub("", text)))
    return " ".join(text.split())


def repair(text: str) -> str:
    """Text as it was before it was decoded in the wrong encoding: "MÃ¼ller" is "Müller"."""
    if not _NOT_ASCII_TWICE.search(text):
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)


def with_stand_ins(text: str) -> str:
    """So that "J?rg", whose letter an export lost, stays one word."""
    return _LOST.sub(STAND_IN, text) if any(map(str.isalpha, text)) else text


def to_ascii(text: str) -> str:
    return text if text.isascii() else anyascii(text)[:MAX_LENGTH]


def fold(text: str) -> str:
    """Upper-case ASCII words, without punctuation: "O'Brien-Núñez" is "OBRIEN NUNEZ"."""
    text = to_ascii(text).upper()
    if text.isalnum():
        return text
    words = text.split()
    if "".join(words).isalnum():
        return " ".join(words)  # This takes half the time of the pattern.
    return _NOT_ALPHANUMERIC.sub(" ", text.replace("'", "").replace("`", "")).strip()


def squeeze(text: str) -> str:
    """Only the letters and digits."""
    return fold(text).replace(" ", "")


def is_filler(digits: str) -> bool:
    """True for digits typed only to get past a form: 9999999, 123456789."""
    return not digits.strip(digits[:1]) or digits in {
        "12345678", "123456789", "1234567890", "0123456789", "987654321", "9876543210",
    }  # fmt: skip


def undo_spreadsheet(text: str) -> str:
    """A whole number as it was before a spreadsheet made it "1,234.0", "'1234" or "1.234E+3"."""
    if text.startswith(("'", '="')):
        text = text.strip("'=\" ")
    if "." not in text and "," not in text:
        return text
    if found := _SPREADSHEET_INTEGER.fullmatch(text):
        return found[1].replace(",", "")
    if (found := _SCIENTIFIC.fullmatch(text)) and len(found[1]) == int(found[2]) + 2:
        return found[1][0] + found[1][2:]  # Every digit is still there.
    return text


def lost_digits(text: str) -> bool:
    """True for a long number that a spreadsheet rounded, as in 2.03E+09."""
    return _SCIENTIFIC.fullmatch(text) is not None


def proper_case(text: str) -> str:
    """Capitalize text that was typed in one case. Mixed case is somebody's choice, and stays."""
    if text.isupper() or text.islower():
        if text.isalpha():
            return _capitalize(text)
        return _LETTERS.sub(lambda word: _capitalize(word[0]), text)
    return text


def turkish_case(word: str) -> str:
    """Capitalize a word by Turkish rules, in which İ pairs with i, and I has no dot."""
    lower = word.replace("İ", "i").replace("I", "ı").lower()
    return lower[:1].replace("i", "İ").upper() + lower[1:]


def _capitalize(word: str) -> str:
    if "İ" in word or "ı" in word:
        return turkish_case(word)
    word = word.capitalize()
    return "Mc" + word[2:].capitalize() if word.startswith("Mc") and len(word) > 3 else word
