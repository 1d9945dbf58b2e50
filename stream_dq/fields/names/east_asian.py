"""Chinese, Japanese and Korean names in their own scripts, where the surname comes first."""

import re
import unicodedata
from functools import cache

from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import squeeze

HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = "\u3041-\u3096\u30a1-\u30fa\u30fc"
HANGUL = "\uac00-\ud7a3"
_LONGEST = 6
"""A longer run of Han or Hangul characters is no person's name."""

_NAME = re.compile(f"[{HAN}{KANA}{HANGUL}]+(?: [{HAN}{KANA}{HANGUL}]+)*")
_ALL_KANA = re.compile(f"[{KANA}]+")
_KANA = re.compile(f"[{KANA}]")
_DRESSING = re.compile(r" ?\(.*\)$|(?<=..) ?(?:先生|女士|小姐|様|さん|殿|씨|님)$")
_FIRM = re.compile("公司|集团|集團|银行|銀行|医院|醫院|病院|大学|大學|会社|商事|회사|은행|병원")
_TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}


def native_name(text: str) -> str:
    """The name without honorifics, if it is written wholly in one of these scripts."""
    if text.isascii():
        return ""
    name = _DRESSING.sub("", unicodedata.normalize("NFKC", text).replace(",", " "))
    name = " ".join(name.split())
    return name if _NAME.fullmatch(name) and squeeze(name) else ""


def is_native_firm(name: str) -> bool:
    return bool(_FIRM.search(name)) or (len(script_of(name)) > _LONGEST and not _KANA.search(name))


def script_of(name: str) -> str:
    """The form in which two such names are compared."""
    return name.replace(" ", "").translate(_TO_HIRAGANA)


def split_native(name: str) -> tuple[str, str]:
    """The surname and the given name."""
    surname, _, given = name.partition(" ")
    if given or _ALL_KANA.fullmatch(name):
        return surname, given.replace(" ", "")
    listed = next((size for size in (3, 2) if name[:size] in _surnames()), 0)
    is_japanese = len(name) > 3 and not "\uac00" <= name[0] <= "\ud7a3"
    size = listed or (2 if is_japanese else 1)
    return name[:size], name[size:]


def romanize(name: str, part: str) -> str:
    """Some surnames have a customary spelling: 김 is Kim, not Gim."""
    return (part == "surname" and _surnames().get(name)) or squeeze(name)


@cache
def _surnames() -> dict[str, str]:
    rows = read_rows(built_in("east_asian_surnames.csv"), ["latin", "surnames"])
    return {name: latin for _, (latin, names) in rows for name in names.split("|")}
