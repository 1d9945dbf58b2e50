"""Scoring clusters against the truth, pairwise and B-cubed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar, get_args
from unicodedata import normalize

from msgspec import Struct

from stream_dq.errors import InputError
from stream_dq.fields.parsing.placeholders import is_placeholder
from stream_dq.files.ids import find_column
from stream_dq.files.options import UNSTATED, FileOptions, Format
from stream_dq.files.reading import open_table
from stream_dq.files.table import Input, Table
from stream_dq.records import Reject
from stream_dq.reporting import Warn, log_warning
from stream_dq.reports.pages.rendering import render

K = TypeVar("K", bound=Hashable)
Key = tuple[str, str]
"""A source, or "" where the file names none, and an id."""


_LOOKED_UP = "looked_up_as"
"""In the result of a look-up, this column and not the cluster says which records go together."""


class Score(Struct, frozen=True):
    precision: float
    recall: float
    f1: float


class Evaluation(Struct, frozen=True):
    """How well a result's clusters agree with the truth."""

    pairwise: Score
    b_cubed: Score
    records: int
    """Those in the truth. Only they are scored."""
    clusters: int
    entities: int
    found_pairs: int
    true_pairs: int
    correct_pairs: int
    missing: int
    """Records in the truth but in no cluster. Each is scored as standing alone."""
    unlabelled: int
    """Records in a cluster but not in the truth."""

    def _repr_html_(self) -> str:
        return render("pages/evaluation.html", evaluation=self)


def evaluate(found: Mapping[K, str], truth: Mapping[K, str]) -> Evaluation:
    """Compare each record's cluster with its entity. A share of no pairs at all counts as 1."""
    labels = [(found.get(key, (key,)), entity) for key, entity in truth.items()]
    overlaps = Counter(labels)
    clusters = Counter(cluster for cluster, _ in labels)
    entities = Counter(truth.values())
    correct, found_pairs, true_pairs = (_pairs(c.values()) for c in (overlaps, clusters, entities))
    purity = sum(n * n / clusters[cluster] for (cluster, _), n in overlaps.items())
    coverage = sum(n * n / entities[entity] for (_, entity), n in overlaps.items())
    missing = sum(key not in found for key in truth)
    return Evaluation(
        pairwise=score_of(_share(correct, found_pairs), _share(correct, true_pairs)),
        b_cubed=score_of(_share(purity, len(truth)), _share(coverage, len(truth))),
        records=len(truth),
        clusters=len(clusters),
        entities=len(entities),
        found_pairs=found_pairs,
        true_pairs=true_pairs,
        correct_pairs=correct,
        missing=missing,
        unlabelled=len(found) - (len(truth) - missing),
    )


def _pairs(sizes: Iterable[int]) -> int:
    return sum(size * (size - 1) // 2 for size in sizes)


def _share(part: float, whole: int) -> float:
    return part / whole if whole else 1.0


def score_of(precision: float, recall: float) -> Score:
    total = precision + recall
    return Score(precision, recall, 2 * precision * recall / total if total else 0.0)


def evaluate_files(
    clusters: Input, truth: Input, on_warning: Warn = log_warning, options: FileOptions = UNSTATED
) -> Evaluation:
    """Score a file of `id,cluster_id` (or a folder's clusters) by one of `id,entity`."""
    if isinstance(clusters, Path) and clusters.is_dir():
        clusters = _clusters_in(clusters)
    found = read_labels(clusters, [_LOOKED_UP, "cluster_id", "entity"], on_warning)
    wanted = read_truth(truth, on_warning, options)
    if not _has_sources(wanted):
        found = _without_sources(found, wanted, clusters, truth)
    elif not _has_sources(found):
        wanted = _without_sources(wanted, found, truth, clusters)
    if found.keys().isdisjoint(wanted):
        raise InputError(
            f"{clusters} and {truth} have no record in common. "
            f"The first has {_examples(found)}; the second has {_examples(wanted)}."
        )
    if missing := [key for key in wanted if key not in found]:
        on_warning(
            f"{clusters} lacks {len(missing):,} of the {len(wanted):,} records in {truth} "
            f"({_examples(missing)}). Each is scored as standing alone."
        )
    if unlabelled := [key for key in found if key not in wanted]:
        on_warning(
            f"{truth} gives no entity for {len(unlabelled):,} of the {len(found):,} records in "
            f"{clusters} ({_examples(unlabelled)}). They are not scored."
        )
    return evaluate(found, wanted)


def _clusters_in(folder: Path) -> Path:
    """The latest, since runs may have written both formats there."""
    paths = [folder / f"clusters.{format}" for format in get_args(Format)]
    written = [path for path in paths if path.exists()]
    return max(written, key=lambda path: path.stat().st_mtime_ns, default=paths[0])


def read_truth(path: Input, on_warning: Warn, options: FileOptions = UNSTATED) -> dict[Key, str]:
    """A person may have typed it, and `teach` makes lasting decisions of what it says."""
    labels = read_labels(path, ["entity", "cluster_id"], on_warning, options)
    entities = dict.fromkeys(labels.values())
    # Else all the records that are marked "?" or "NULL" would be one entity.
    if unknown := dict.fromkeys(filter(is_placeholder, entities)):
        if len(unknown) == len(entities):
            raise InputError(f"{path} names no entity. It has only {_some(unknown)}.")
        labels = {key: label for key, label in labels.items() if label not in unknown}
        on_warning(f"{path}: records whose entity is {_some(unknown)} count as having none.")
    _warn_of_spellings(path, [each for each in entities if each not in unknown], on_warning)
    return labels


def _warn_of_spellings(path: Input, entities: Iterable[str], on_warning: Warn) -> None:
    """They are not made one, since some systems' ids differ only in letter case."""
    spellings: dict[str, str] = {}
    for entity in entities:
        first = spellings.setdefault(entity.casefold().rstrip("."), entity)
        if first != entity:
            on_warning(
                f"{path}: {first!r} and {entity!r} (and perhaps others) count as two entities. "
                "If they are one, spell them alike."
            )
            return


def read_labels(
    path: Input,
    names: Sequence[str],
    on_warning: Warn = log_warning,
    options: FileOptions = UNSTATED,
) -> dict[Key, str]:
    """Each record's label, from the first of the columns `names` that the file has."""
    labels: dict[Key, str] = {}
    with open_table(path, on_warning=on_warning, options=options) as table:
        id_column, label_column = _needed_columns(table, names)
        source_column = find_column(table, "source")
        for row in table:
            if isinstance(row, Reject):
                raise InputError(f"{path}, line {row.origin.offset}: {row.reason}")
            source = row.fields[source_column].strip() if source_column else ""
            id = row.fields[id_column].strip()
            label = " ".join(normalize("NFC", row.fields[label_column]).split())
            if not id:
                raise InputError(f"{path}, line {row.line}: the id is empty")
            if label and labels.setdefault((source, id), label) != label:
                advice = (
                    "" if source_column else ' If ids repeat across sources, add a "source" column.'
                )
                raise InputError(
                    f"{path}, line {row.line}: the id {id!r} has the {label_column} {label!r} "
                    f"here, but {labels[source, id]!r} above.{advice}"
                )
    if not labels:
        raise InputError(f'{path} has no row with a value for "{label_column}".')
    return labels


def _needed_columns(table: Table, names: Sequence[str]) -> tuple[str, str]:
    """That of the ids, and the first of `names` that the table has."""
    id_column = find_column(table, "id")
    label_column = next(filter(None, (find_column(table, name) for name in names)), None)
    if id_column and label_column:
        return id_column, label_column
    label = next(name for name in names if name != _LOOKED_UP)
    wanted = label if id_column else "id"
    raise InputError(
        f'{table.name} has no "{wanted}" column. It has: {", ".join(table.columns) or "none"}. '
        f'It needs a row for each record, with its id under "id", and under "{label}" a value '
        "that the records of one entity share."
    )


def _has_sources(labels: Mapping[Key, str]) -> bool:
    return any(source for source, _ in labels)


def _without_sources(
    labels: Mapping[Key, str], others: Mapping[Key, str], path: Input, other_path: Input
) -> dict[Key, str]:
    """Key by id alone those records that `others`, which has no sources, names."""
    sources: dict[str, str] = {}
    for source, id in labels:
        if ("", id) in others and sources.setdefault(id, source) != source:
            raise InputError(
                f"The id {id!r} is ambiguous: {path} has it in the sources {sources[id]!r} and "
                f'{source!r}. Give {other_path} a "source" column.'
            )
    return {("" if id in sources else source, id): label for (source, id), label in labels.items()}


def _examples(keys: Iterable[Key]) -> str:
    return _some(f"{source}:{id}" if source else id for source, id in keys)


def _some(texts: Iterable[str]) -> str:
    names = [repr(text) for text in islice(texts, 4)]
    return ", ".join(names[:3]) + (" and more" if len(names) > 3 else "")
