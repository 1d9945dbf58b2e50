"""Which fields say who a record is, which can only support them, and which say nothing new."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from statistics import mean, pstdev
from typing import NamedTuple

import numpy as np
from rapidfuzz.fuzz import token_set_ratio

from stream_dq.fields.base import Identifies
from stream_dq.fields.parsing.terms import terms_of
from stream_dq.fields.presets import compared_in
from stream_dq.fields.registry import type_of
from stream_dq.fields.texts import TEXT
from stream_dq.learn.columns.headers import read_header
from stream_dq.learn.columns.layout import Columns, Layout
from stream_dq.learn.model.blocking import Indexes, encode
from stream_dq.spec.fields import Field
from stream_dq.standardize.values import reader_for

MAX_SUPPORTING = 20
MIN_AGREEMENT = 0.25
"""A field on which fewer of an entity's records agree describes something else."""
_MAX_PAIRS = 400
_MIN_PAIRS = 12
_MANY_CODES = 5

Values = Mapping[str, Sequence[str]]
"""Each field's text in each row of a sample."""


class Selection(NamedTuple):
    titles: list[str]
    """The fields that hold a record's title, if it has nothing more exact to go by."""
    identifying: dict[str, Field]
    """Empty if only all the supporting fields together say who a record is."""
    supporting: dict[str, Field]
    unused: dict[str, str]
    """The other fields, each with the reason."""
    warnings: list[str]

    def without(self, unrelated: Collection[str]) -> "Selection":
        supporting = {n: each for n, each in self.supporting.items() if n not in unrelated}
        reasons = dict.fromkeys(unrelated, "matching records agree on it no more than others do")
        return self._replace(supporting=supporting, unused=self.unused | reasons)


def select_fields(layout: Layout, columns: Columns) -> Selection:
    unused = dict(layout.left_out)
    unused |= dict.fromkeys(_of(layout.fields, "flag"), "a yes or no does not say who someone is")
    fields = {n: f for n, f in layout.fields.items() if n not in unused} or layout.fields
    values = {name: _texts(field, name, columns) for name, field in fields.items()}
    own = {n: f for n, f in fields.items() if _identifies(n, layout, values[n])}
    for each in compared_in(own):
        if each.role is TEXT:  # A second city or surname plays no role.
            del own[each.name]
    titles = _titles(fields, own, values)
    has_a_code = bool(_of(own, "product_code", "identifier"))
    if titles and not has_a_code and _are_remarks(titles, fields, values):
        titles, own = [], {}
    elif titles:
        own = {n: f for n, f in fields.items() if n in titles or f.type == "product_code"}
    elif not _identifying_by("name", own):
        # Without a name, the most telling text has to stand in for one.
        own |= {name: fields[name] for name in _by_promise(_of(fields, "text"), values)[:1]}
    if not any(map(_can_stand_alone, own.values())):
        return Selection([], {}, dict(list(fields.items())[:MAX_SUPPORTING]), unused, [])
    for name in list(_codes_of_other_things(own, values)):
        del own[name]
    rest = sorted((n for n in fields if n not in own), key=lambda n: -_variety(values[n]))
    names = [values[name] for name in titles or _identifying_by("name", own) or list(own)[:1]]
    # Beside a title, weights are fitted together, which allows for what the title already says.
    leaders = [] if titles else list(own)
    unused |= _dependents(leaders, rest, fields, values, [*map(" ".join, zip(*names, strict=True))])
    rest = [name for name in rest if name not in unused]
    unused |= dict.fromkeys(rest[MAX_SUPPORTING:], f"{MAX_SUPPORTING} other fields say more")
    supporting = {name: field for name, field in fields.items() if name in rest[:MAX_SUPPORTING]}
    unused = {name: why for name, why in unused.items() if name not in own}
    return Selection(titles, own, supporting, unused, list(_people_or_firms(own, values)))


def _can_stand_alone(field: Field) -> bool:
    """A gender or a birth date narrows down who a record is, but does not tell."""
    kind = type_of(field)
    return kind.identifies in ("name", "contact") or kind.is_unique or field.type == "text"


def _codes_of_other_things(own: Mapping[str, Field], values: Values) -> Iterator[str]:
    """The codes on which plain duplicates differ, as the numbers of one customer's orders do."""
    names = [values[name] for name in _identifying_by("name", own)]
    details = [*_identifying_by("contact", own), *_of(own, "date")]
    if not (names and details):
        return
    whole_names = [" ".join(row).strip() for row in zip(*names, strict=True)]
    duplicates: set[tuple[int, int]] = set()
    for detail in details:
        last: dict[tuple[str, str], int] = {}
        for row, both in enumerate(zip(whole_names, values[detail], strict=True)):
            if all(both) and both in last:
                duplicates.add((last[both], row))
            last[both] = row
    # A row that was exported twice agrees on everything, and so shows nothing.
    rows = list(zip(*(values[name] for name in own), strict=True))
    for name in _of(own, "identifier", "product_code"):
        codes = values[name]
        pairs = [(a, b) for a, b in duplicates if codes[a] and codes[b] and rows[a] != rows[b]]
        agreed = [codes[a] == codes[b] for a, b in pairs]
        seldom_agrees = len(agreed) >= _MIN_PAIRS and mean(agreed) < MIN_AGREEMENT
        holders = {row for row, code in zip(rows, codes, strict=True) if code}
        is_never_shared = len(holders) == len(set(codes) - {""})
        if seldom_agrees or is_never_shared:
            yield name


def _people_or_firms(own: Mapping[str, Field], values: Values) -> Iterator[str]:
    """Nothing in a table of firms with a person each says which of the two it lists."""
    if _of(own, "gender", "date"):
        return
    for person, firm in product(_of(own, "name", "surname")[:1], _of(own, "firm")[:1]):
        if _fill([*map(all, zip(values[person], values[firm], strict=True))]) > 0.5:
            yield (
                f'most records name both a person, in "{person}", and a firm, in "{firm}". They '
                "are matched as people, so two people at one firm stay apart. To match the firms, "
                "leave out the person's columns."
            )


def _of(fields: Mapping[str, Field], *types: str) -> list[str]:
    return [name for name, field in fields.items() if field.type in types]


def _identifying_by(way: Identifies, fields: Mapping[str, Field]) -> list[str]:
    return [name for name, field in fields.items() if type_of(field).identifies == way]


def _texts(field: Field, name: str, columns: Columns) -> list[str]:
    cells = zip(*(columns[column] for column in field.column_names(name)), strict=True)
    return [" ".join(" ".join(row)[:500].upper().split()) for row in cells]


def _fill(values: Sequence[object]) -> float:
    return sum(map(bool, values)) / len(values)


def _variety(values: Sequence[str]) -> float:
    return len(set(values)) * _fill(values)


def _identifies(name: str, layout: Layout, values: Sequence[str]) -> bool:
    field = layout.fields[name]
    if not type_of(field).identifies or name in layout.owners:
        return False
    if field.type in ("identifier", "reference"):
        # One that no two records share could only tell records apart.
        return len(set(values) - {""}) < sum(map(bool, values))
    return field.type != "date" or _is_birth_date(name, field, values)


def _is_birth_date(name: str, field: Field, values: Sequence[str]) -> bool:
    """Births lie decades apart. The dates of orders and contracts do not."""
    headers = [read_header(each) for each in (name, *field.column_names(name))]
    if any("BIRTH" in c.name.upper() for header in headers for c in header.concepts):
        return True
    reader = reader_for("date")
    years = [reader.read([text]).value[:4] for text in [v for v in values if v][:300]]
    known = [int(year) for year in years if year.isdigit()]
    return len(field.columns) == 3 or (len(known) > 1 and pstdev(known) >= 8)


def _titles(fields: Mapping[str, Field], own: Mapping[str, Field], values: Values) -> list[str]:
    """None for people and firms that have more than a name to be known by."""
    people = [values[name] for name in _of(own, "given_name", "surname", "name")]
    mostly_people = bool(people) and _fill([*map(any, zip(*people, strict=True))]) >= 0.8
    contacts = _identifying_by("contact", own) + (_of(own, "date") if mostly_people else [])
    names = _of(own, "name", "firm")
    # A product or an article has a web address too.
    contacts = [name for name in contacts if names or own[name].type != "website"]
    if _of(own, "given_name", "surname") or any(_fill(values[n]) >= 0.2 for n in contacts):
        return []
    ranked = _by_promise([*names, *_of(fields, "text")], values)
    titles = [name for name in ranked if not fields[name].several][:1]
    # Where a file mixes kinds of thing, each kind has its title in a column of its own.
    for name in ranked[1:]:
        untitled = [not any(row) for row in zip(*(values[n] for n in titles), strict=True)]
        alone = sum(
            bool(value) and blank for value, blank in zip(values[name], untitled, strict=False)
        )
        if alone > max(0.8 * sum(map(bool, values[name])), 0.02 * len(untitled)):
            titles.append(name)
    is_person = all(fields[name].type == "name" for name in titles)
    return [] if is_person else titles


def _are_remarks(titles: Sequence[str], fields: Mapping[str, Field], values: Values) -> bool:
    """A text that most records lack, beside many codes, is a comment and no title."""
    if any(fields[n].type != "text" or read_header(n).is_title for n in titles):
        return False
    is_titled = [*map(any, zip(*(values[name] for name in titles), strict=True))]
    return _fill(is_titled) < 0.5 and len(fields) - len(titles) >= _MANY_CODES


def _by_promise(names: Sequence[str], values: Values) -> list[str]:
    """Likeliest title first: by its header, or else full, varied and of a title's length."""

    def promise(name: str) -> float:
        texts = [terms_of(text).split() for text in values[name][:: len(values[name]) // 1000 + 1]]
        filled = [words for words in texts if any(map(str.isalpha, words))]
        # Its longest words stay the same when a text is abbreviated or reordered.
        cores = Counter(frozenset(sorted(words, key=len)[-2:]) for words in filled)
        detail = len(filled) ** 2 / (sum(count * count for count in cores.values()) or 1)
        length = mean(map(len, filled or [[]]))
        header = read_header(name)
        hint = 4.0 if header.is_title else 1
        hint /= 4 if header.mentions("description", "note", "author", "venue") else 1
        fit = min(length / 2, 1, (15 / (length or 1)) ** 2)
        return float(hint * fit * detail**0.5 * (len(filled) / len(texts)) ** 2)

    scores = {name: promise(name) for name in names}
    return sorted((name for name in names if scores[name]), key=lambda name: -scores[name])


def _dependents(
    own: Sequence[str],
    rest: Sequence[str],
    fields: Mapping[str, Field],
    values: Values,
    names: Sequence[str],
) -> dict[str, str]:
    """The fields that go with an earlier one, as a branch's phone does with the branch."""
    codes = {name: encode(values[name]) for name in [*own, *rest]}
    pairs = {name: _strangers_who_share(each, names) for name, each in codes.items()}
    kept, found = list(own), {}
    for name in rest:
        leaders = (
            other
            for other in kept
            if (codes[other][codes[name] > 0] > 0).sum() >= 0.7 * (codes[name] > 0).sum()
            and (
                _follows(codes[name], pairs[other])
                or (other not in own and _follows(codes[other], pairs[name]))
            )
        )
        if fields[name].type not in ("latitude", "longitude") and (leader := next(leaders, "")):
            found[name] = f"it goes with {leader}, and the two count once"
        else:
            kept.append(name)
    return found


def _strangers_who_share(codes: Indexes, names: Sequence[str]) -> Indexes:
    """Some pairs of rows that hold one value under unlike names."""
    order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes))
    pairs = np.column_stack([order[:-1], order[1:]])
    pairs = pairs[(codes[pairs[:, 0]] == codes[pairs[:, 1]]) & (codes[pairs[:, 0]] > 0)]
    spread = pairs[:: len(pairs) // _MAX_PAIRS + 1]
    unlike = [token_set_ratio(names[a], names[b]) < 50 for a, b in spread.tolist()]
    return np.asarray(spread[np.array(unlike, bool)])


def _follows(codes: Indexes, pairs: Indexes) -> bool:
    """Whether these pairs mostly agree on a field, beyond what any two rows would."""
    left, right = codes[pairs[:, 0]], codes[pairs[:, 1]]
    both = (left > 0) & (right > 0)
    if both.sum() < _MIN_PAIRS:
        return False
    counts = np.bincount(codes)[1:]
    chance = ((counts / counts.sum()) ** 2).sum()
    surely = (left == right)[both].mean() - 1 / np.sqrt(both.sum())
    return bool(chance < 0.9 and surely - chance > 0.5 * (1 - chance))
