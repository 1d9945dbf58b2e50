"""Learning a spec that screens customers against a watch list.

Such files hold next to no true pairs, so no weight can be fitted to them. The weights here are set
for a job in which a miss costs more than a false alert. What is learned is which columns to
compare, and how common each word of a name is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.engine.plan import MATCH, Plan
from stream_dq.engine.queries.summaries import summarize_sources
from stream_dq.errors import InputError, RecordError, did_you_mean
from stream_dq.fields.registry import type_of
from stream_dq.fields.roles import each
from stream_dq.learn.columns.layout import Layout, infer_layout
from stream_dq.learn.columns.screened import Screened, screened_layout, sources_with
from stream_dq.learn.model.frequencies import learn_counts
from stream_dq.learn.model.outcome import MIN_MATCHES, as_text, untrained
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.null_parents import without_null_parents
from stream_dq.learn.report import FieldUse, Learned
from stream_dq.learn.reservoir import SAMPLE_SIZE, Sample, draw_sample
from stream_dq.match.aliases import FULL_BITS
from stream_dq.match.language import Compiler
from stream_dq.match.trained import Trained
from stream_dq.match.weights import midpoints
from stream_dq.records import Change, Profile
from stream_dq.spec.fields import quote
from stream_dq.spec.matching import (
    ELSE,
    Comparison,
    Level,
    Matching,
    Pass,
    Reference,
    WantedReference,
)
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import Source

KEYS_NOTE = "These find a name in any order and spelling, so long as one word sounds the same."

_PRIOR = -20.0
"""One in a thousand customers is on a list of a thousand. With the usual clerical cutoff a hit
takes 16 bits, which an equal name has. It does not follow the list's length, since a longer list
is no reason to pass over a name."""
_MAX_BLOCK = 200
_NAME_LIMITS = (0.9, 0.1)
_BIRTH_LEVELS = {
    # Two adults share a birthday once in 20,000 times, a month once in 700 and a year once in 60.
    "date_parts >= 3": 14,
    "date_parts >= 2": 9,
    "day_month_swapped": 8,
    "date_parts >= 1": 5,
    "edits <= 1 and days <= 3700": 3,  # A slip, unless it moves the date by more than ten years.
    "days <= 1100": -12,
    "years_apart <= 1": 0,  # A list that gives only a year often guesses it.
    "years_apart <= 3": -6,
    "years_apart > 3": -24,
    ELSE: 0,
}
_UNIQUE_LEVELS = {"exact and ending >= 6": 20, ELSE: 0}
"""An equal passport or phone is a hit by itself. Short codes agree by chance, and people have
several passports."""
_TRAIT_LEVELS = {
    "gender": {"exact": 0, ELSE: -2},
    "country": {"exact": 1, ELSE: -1},
    "city": {"exact": 3, ELSE: 0},
    "postcode": {"exact": 6, ELSE: 0},
    "address": {"exact": 10, ELSE: 0},
}
"""People move, and a list knows little, so these never rule out an equal name."""
_REGISTER_SHARE = 0.2
"""If this share of the data is surely in the reference, that is a register and no watch list."""
_RECORDS_TRIED = 1000


class WatchList(NamedTuple):
    spec: Spec
    """Without its trained numbers."""
    numbers: str
    learned: Learned


def sample_with_reference(changes: Iterable[Change], source: str) -> tuple[Sample, list[Change]]:
    """The usual sample, and the reference's first rows, of which that may hold none."""
    rows: list[Change] = []

    def noting_rows() -> Iterator[Change]:
        for change in changes:
            if change.source == source and not change.deleted and len(rows) < SAMPLE_SIZE:
                rows.append(change)
            yield change

    sample = draw_sample(noting_rows())
    if not rows:
        raise InputError(
            f'the reference "{source}" is not a source of these records. A file\'s source is its '
            f"name without the ending. {did_you_mean(source, sorted(sample.sources))}"
        )
    if sample.sources <= {source}:
        raise InputError(f'all the records are of the reference "{source}". Add a file of data.')
    return sample, rows


def learn_watch_list(
    sample: Sample, rows: Sequence[Change], wanted: WantedReference
) -> WatchList | None:
    """None if the reference is better served by weights that are fitted to its true pairs."""
    if wanted.mode not in (None, "screen"):  # With no steward, a namesake must not be a match.
        return None
    source, ids = wanted.source, {row.id for row in rows}
    records = [*rows, *(r for r in sample.records if r.source != source or r.id not in ids)]
    screened = screened_layout(infer_layout(without_null_parents(records))[0])
    layout, is_asked_for = screened.layout, wanted.mode == "screen"
    if nameless := sorted(layout.sources.keys() - sources_with(layout, screened.names)):
        if is_asked_for:
            raise InputError(
                f'a watch list is matched by name, and no column of "{nameless[0]}" seems to hold '
                'names. Call that column "name", or write a spec.'
            )
        return None
    if _lists_contacts(layout, rows) and not is_asked_for:
        return None

    spec = Spec(layout.fields, sources=layout.sources, match=_matching(screened, source))
    if len(ids) < len(rows):
        spec = _with_further_rows(spec, screened, source)
    plan = Plan(spec)
    profiles = _profiles(plan, records)
    numbers = _numbers(plan, profiles, records)
    if not is_asked_for:
        found, tried = _sure_hits(plan, profiles, source)
        if found >= max(_REGISTER_SHARE * tried, MIN_MATCHES):
            return None
    spec = replace(spec, reference=Reference(source, "screen"))
    return WatchList(spec, numbers, _report(spec, screened, plan, wanted))


def weighs_aliases(spec: Spec) -> bool:
    comparisons = spec.match.comparisons.values()
    return any("same_name" in level.test for each in comparisons for level in each.levels)


def recounted(spec: Spec, records: Sequence[Change]) -> str:
    """The trained numbers of such a spec, which are only its counts."""
    plan = Plan(untrained(spec))
    return _numbers(plan, _profiles(plan, records), records)


def _lists_contacts(layout: Layout, rows: Sequence[Change]) -> bool:
    """A register of customers has most people's e-mail or phone, and a watch list has few."""
    source = rows[0].source
    for name in _shared_fields(layout, source):
        if layout.fields[name].type in ("email", "phone"):
            members = [m for column in layout.found[name].columns for m in column.members]
            filled = [m.filled / len(m.rows) for m in members if source in m.sources]
            if max(filled) > 0.5:
                return True
    return False


def _shared_fields(layout: Layout, reference: str) -> Iterator[str]:
    """Those that the reference and the data both fill with the entity's own values."""
    for name in layout.fields:
        sources = sources_with(layout, [name])
        is_own = name not in layout.left_out and name not in layout.owners
        if is_own and reference in sources and len(sources) > 1:
            yield name


def _matching(screened: Screened, reference: str) -> Matching:
    layout, names = screened.layout, _all_of(screened.names)
    # The weight runs straight from one level's to the next, so it is the name's own evidence.
    tests = [*(f"same_name >= {limit}" for limit in _NAME_LIMITS), ELSE]
    weights = [round(FULL_BITS * point, 2) for point in midpoints(_NAME_LIMITS)]
    by_name = _comparison(names, dict(zip(tests, weights, strict=True)))
    comparisons, keys = {"name": replace(by_name, graded=True)}, [f"name_keys({names})"]
    if screened.births:
        comparisons["birth_date"] = _comparison(each(*map(quote, screened.births)), _BIRTH_LEVELS)
        keys.append(each(*map(quote, screened.births)))
    for name in _shared_fields(layout, reference):
        field = layout.fields[name]
        if type_of(field).is_unique and name not in comparisons:
            comparisons[name] = _comparison(quote(name), _UNIQUE_LEVELS)
            keys.append(quote(name))
        elif field.type in _TRAIT_LEVELS and name not in comparisons:
            comparisons[name] = _comparison(quote(name), _TRAIT_LEVELS[field.type])
    return Matching(
        prior=_PRIOR,
        max_block=_MAX_BLOCK,
        comparisons=comparisons,
        lookalikes={},
        constraints={},
        passes=(Pass("main", tuple(keys)),),
    )


def _all_of(fields: Sequence[str]) -> str:
    return f"all({each(*map(quote, fields))})"


def _comparison(value: str, weights: Mapping[str, float]) -> Comparison:
    return Comparison(value, tuple(Level(test, weight=bits) for test, bits in weights.items()))


def _with_further_rows(spec: Spec, screened: Screened, reference: str) -> Spec:
    """The list repeats an entry's id, with another name or birth date on each row."""
    own = []
    for name, found in screened.layout.found.items():
        for column in found.columns if spec.fields[name].several else ():
            own += [member.name for member in column.members if reference in member.table_sources]
    source = replace(spec.sources[reference], further_rows=tuple(own), version_field="")
    return replace(spec, sources=spec.sources | {reference: source})


def _profiles(plan: Plan, records: Sequence[Change]) -> list[tuple[str, Profile]]:
    """Each with its source."""
    profiles = []
    for record in records:
        with suppress(RecordError):  # The run that follows rejects it, and says why.
            values, _ = plan.columns.read(record.source, record.fields)
            profiles.append((record.source, plan.quality.profile(values, record.source)))
    return profiles


def _numbers(plan: Plan, profiles: Sequence[tuple[str, Profile]], records: Sequence[Change]) -> str:
    """The plan's matcher learns the counts too."""
    matcher, values = plan.matcher, {}
    for text in [*matcher.counts.words, *matcher.counts.grams]:
        compiler = Compiler(plan.spec, matcher.settings, Trained())
        read = compiler.reader(text)
        places = [matcher.parts.index(part) for part in compiler.parts]
        values[text] = [read(tuple(profile[at] for at in places)) for _, profile in profiles]
    words, grams = learn_counts(plan.spec, matcher.counts, values)
    trained = Trained(words=words, grams=grams, sources=summarize_sources(plan.spec, records))
    return as_text(trained)


def _sure_hits(
    plan: Plan, profiles: Sequence[tuple[str, Profile]], reference: str
) -> tuple[int, int]:
    """How many of some data records match a reference record, and how many were tried."""
    listed = [profile for source, profile in profiles if source == reference]
    data = [profile for source, profile in profiles if source != reference]
    data = data[:: len(data) // _RECORDS_TRIED + 1]
    blocks: dict[bytes, list[int]] = {}
    for row, keys in enumerate(plan.matcher.keys(listed)):
        for key in keys:
            blocks.setdefault(key, []).append(row)
    pairs = []
    for row, keys in enumerate(plan.matcher.keys(data), len(listed)):
        met = Counter(other for key in keys for other in blocks.get(key, [])[:_MAX_BLOCK])
        pairs += [(row, other) for other, _ in met.most_common(3)]
    left, right = np.array(pairs, np.intp).reshape(-1, 2).T
    verdicts = plan.matcher.score([*listed, *data], left, right).verdict
    return len(set(left[verdicts == MATCH].tolist())), len(data)


def _report(spec: Spec, screened: Screened, plan: Plan, wanted: WantedReference) -> Learned:
    uses = []
    for name, field in spec.fields.items():
        members = [m for column in screened.layout.found[name].columns for m in column.members]
        use = FieldUse(
            name, field.type, list(dict.fromkeys(m.name for m in members)), "identifies", ""
        )
        if name not in plan.matcher.parts:
            use = replace(use, use="not compared", reason="screening cannot use it")
        elif field.type in _TRAIT_LEVELS:
            use = replace(use, use="supports")
        uses.append(use)
    guesses = []
    if not wanted.mode:
        guesses.append(
            f'"{wanted.source}" seems to be a watch list, so every hit waits for review. To match '
            'records without review, give the mode "best".'
        )
    if spec.sources.get(wanted.source, Source()).further_rows:
        guesses.append(
            f'Rows of "{wanted.source}" with one id are read as one, with all its names.'
        )
    warnings = []
    if undated := sorted(spec.sources.keys() - sources_with(screened.layout, screened.births)):
        warnings.append(
            f'no column of "{undated[0]}" seems to hold birth dates, so every namesake is a hit.'
        )
    return Learned(uses, Quality(), warnings, screened.layout.hints, {}, guesses)
