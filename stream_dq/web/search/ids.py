"""The clusters that a text names by an id: in any case, and as the pages print it."""

import re
from collections.abc import Iterable, Iterator

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.commit.clusters import with_all_records
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.finding import find_cluster, find_records
from stream_dq.engine.queries.related import find_household
from stream_dq.records import Ref, parse_record_key
from stream_dq.web.search.index import WordIndex

_ID = re.compile(r"(?:cluster )?(c[0-9]+)|(?:household )?(h[0-9]+)")


def id_words(cluster: StoredCluster) -> set[str]:
    """What the index holds for the ids of a cluster that has all its records."""
    return {_id_word(member.id) for member in members_of(cluster.nodes)}


def stored_id(text: str) -> str:
    """A cluster's or a household's: "Cluster C9" is "c9". Empty if the text is no such id."""
    found = _ID.fullmatch(_folded(text))
    return (found[1] or found[2]) if found else ""


def cluster_by_id(tx: Transaction, text: str) -> StoredCluster | None:
    return find_cluster(tx, stored_id(text))


def named_clusters(
    tx: Transaction, index: WordIndex, text: str, sources: Iterable[str]
) -> list[str]:
    """An id as it is stored comes first, and is found even before the index is built."""
    readings = list(_readings(text, sorted(sources)))
    clusters = [each.cluster for each in find_records(tx, readings).values()]
    if cluster := cluster_by_id(tx, text):
        clusters.insert(0, cluster)
    clusters += _holders_in_any_case(tx, index, readings)
    ids = [cluster.id for cluster in clusters]
    return list(dict.fromkeys(ids + _household_members(tx, text)))


def _household_members(tx: Transaction, text: str) -> list[str]:
    id = stored_id(text)
    household = find_household(tx, id) if id else None
    return household.cluster_ids if household else []


def _readings(text: str, sources: Iterable[str]) -> Iterator[Ref]:
    """An id alone, `crm:7`, `crm 7`, or a record's heading: `source crm · id 7`."""
    yield parse_record_key(text)
    for source in sources:
        yield Ref(source, text)
        name = re.escape(source)
        prefix = rf"source\s+{name}\s*·\s*id\s+|{name}\s*[:\s]\s*"
        if found := re.match(prefix, text, re.IGNORECASE):
            yield Ref(source, text[found.end() :])


def _holders_in_any_case(
    tx: Transaction, index: WordIndex, refs: Iterable[Ref]
) -> Iterator[StoredCluster]:
    wanted = {(ref.source, _id_word(ref.id)) for ref in refs}
    held = index.similarities({word: 1 for _, word in wanted})
    proposed = sorted(f"c{number}" for numbers, _ in held for number in numbers)
    for cluster in tx.clusters.read(proposed).values():
        members = members_of(with_all_records(tx, cluster).nodes)
        if any((each.source, _id_word(each.id)) in wanted for each in members):
            yield cluster


def _id_word(id: str) -> str:
    """No word of a value starts with this mark."""
    return f"#{_folded(id)}"


def _folded(text: str) -> str:
    """A page shows any run of white space as one space."""
    return " ".join(text.casefold().split())
