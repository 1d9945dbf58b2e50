"""The numbers that tell sibling firms apart: Fund II and Fund III, Trust 2021-A and 2021-B."""

import re
from collections import Counter

_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_CARDINALS = "ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN ELEVEN TWELVE"
_ORDINALS = "FIRST SECOND THIRD FOURTH FIFTH SIXTH SEVENTH EIGHTH NINTH TENTH"
_GERMAN_ORDINALS = "ERSTE ZWEITE DRITTE VIERTE FUNFTE SECHSTE SIEBTE ACHTE NEUNTE ZEHNTE"
_OTHER_ORDINALS = (
    "PREMIERE DEUXIEME TROISIEME QUATRIEME CINQUIEME",
    "PRIMERA SEGUNDA TERCERA CUARTA",
    "PRIMA SECONDA TERZA QUARTA",
    "PRIMEIRA SEGUNDA TERCEIRA",
    "EERSTE TWEEDE DERDE VIERDE VIJFDE",
    "PIERWSZA DRUGA TRZECIA CZWARTA PIATA",
)
_NUMBERS = {"X" * (number // 10) + _UNITS[number % 10]: str(number) for number in range(1, 40)}
_NUMBERS |= {
    word: str(number)
    for words in (_CARDINALS, _ORDINALS, _GERMAN_ORDINALS, *_OTHER_ORDINALS)
    for number, word in enumerate(words.split(), 1)
}
_CLOSING = {
    word: str(number)
    for words in (
        "EINS ZWEI DREI VIER FUNF SECHS SIEBEN ACHT NEUN ZEHN",
        "UN DEUX TROIS QUATRE CINQ SIX SEPT HUIT NEUF DIX",
        "UNO DOS TRES CUATRO CINCO SEIS SIETE OCHO NUEVE DIEZ",
        "UNO DUE TRE QUATTRO CINQUE SEI SETTE OTTO NOVE DIECI",
        "UM DOIS TRES QUATRO CINCO SEIS SETE OITO NOVE DEZ",
        "EEN TWEE DRIE VIER VIJF ZES ZEVEN ACHT NEGEN TIEN",
        "JEDEN DWA TRZY CZTERY PIEC SZESC SIEDEM OSIEM DZIEWIEC DZIESIEC",
    )
    for number, word in enumerate(words.split(), 1)
}
"""DOS and OTTO are other words too, so these are numbers only where they end a name."""
_TENS = {"TWENTY", "THIRTY", "FORTY", "FIFTY", "SIXTY", "SEVENTY", "EIGHTY", "NINETY", "HUNDRED"}
_SERIES = {"FUND", "FONDS", "SERIES", "SERIE", "CLASS", "TRUST", "TRANCHE", "PHASE", "BLOCK"}
_SERIES |= {"PORTFOLIO", "HOLDINGS", "PARTNERS", "PROJECT", "BUILDING", "TOWER", "LOT", "UNIT"}
"""After these, a lone letter is a serial."""
_DIGITS = re.compile(r"0*(\d+)(?:ST|ND|RD|TH|([A-Z]))?")
_GLUED = re.compile(r"(?<=[A-Z]{2})(?=\d+$)|(?<=\d)[-./](?=\d)")


def in_digits(name: str) -> str:
    """The name with each number in digits: "FUND II" and "FUND TWO" are "FUND 2"."""
    return " ".join(word for word, _ in _read(name))


def serials(name: str) -> str:
    return " ".join(word for word, is_serial in _read(name) if is_serial)


def same_serials(left: str, right: str) -> bool:
    """One name may hold more numbers than the other, such as a year, but no other ones."""
    ours, theirs = Counter(left.split()), Counter(right.split())
    is_regrouped = left.replace(" ", "") == right.replace(" ", "")
    return is_regrouped or ours <= theirs or theirs <= ours


def _read(name: str) -> list[tuple[str, bool]]:
    """Each word, and whether it is a serial."""
    words = _GLUED.sub(" ", name).split()
    found: list[tuple[str, bool]] = []
    for place, word in enumerate(words):
        before, after_number = found[-1] if found else ("", False)
        in_series = after_number or before in _SERIES
        if digits := _DIGITS.fullmatch(word):
            found += [(each, True) for each in digits.groups() if each]
        elif len(word) == 1 and not (word in _NUMBERS and place and place == len(words) - 1):
            found.append((_NUMBERS.get(word, word) if in_series else word, in_series))
        elif word in _NUMBERS and before not in _TENS:
            found.append((_NUMBERS[word], True))
        elif word in _CLOSING and 0 < place == len(words) - 1:
            found.append((_CLOSING[word], True))
        else:
            found.append((word, False))
    return found
