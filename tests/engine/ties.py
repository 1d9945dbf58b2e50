"""Households and relations worked out from scratch, and a world of records that has both.

It shares nothing with the product but the clusters: each value below comes with its meaning.
"""

import json
from collections import Counter, defaultdict
from itertools import combinations

from tests.engine.worlds import PROBABILISTIC, VALUES, make_spec
from tests.survive.rules import FIELDS

DOORS = {
    "1 Main St": "main",
    "1 Main Street": "main",
    "9 Elm Rd Apt 2": "elm 2",
    "9 Elm Road #2": "elm 2",
    "9 Elm Rd Apt 7": "elm 7",
    "5 Oak Ave": "oak",
    "77 Mill Ln": "mill",
    "300 Dock St Suite 4": "suite",
    "": None,
}
SURNAMES = {
    "Harlan": {"Harlan"},
    "Harlen": {"Harlan"},
    "Okonski": {"Okonski"},
    "Vela": {"Vela"},
    "Okonski-Vela": {"Okonski", "Vela"},
    "Ng": {"Ng"},
    "Brandt": {"Brandt"},
    "": set(),
}
RELATIONS = {"a": {"account": "b", "boss": "a"}, "b": {"Parent Id": "b"}}
TIED_FIELDS = f"""{FIELDS}
firm = {{ type = "firm" }}
home = {{ type = "address", columns = ["street", "zip"] }}
account = {{ type = "reference" }}
"""
SOURCES = """
a = { relations = { account = "b", boss = "a" } }
b = { relations = { "Parent Id" = "b" } }
"""
FIRM = '[match.comparisons.firm]\nlevels = [{ test = "exact", weight = 1 }]\n'
ADDRESS = """
[match.comparisons.home]
value = "home.line"
levels = [{ test = "exact and exact(home.postcode)", weight = 1 }]
"""


def tied_spec(name="dq", *, households=True, relations=True, compares_homes=True, **more):
    more.setdefault("match", "match_cutoff = 5")
    more["passes"] = FIRM + (ADDRESS if compares_homes else "") + PROBABILISTIC
    settings = {"sources": SOURCES} if relations else {}
    top = "households = true" if households else ""
    return make_spec(name, top=top, fields=TIED_FIELDS, **settings, **more)


def tied_fields(random, like=(), spec_fields=()):
    pools = VALUES | {
        "last": list(SURNAMES),
        "street": list(DOORS),
        "zip": ["45402", "45402", "61602"],
        "firm": ["Quillon Inc", "Marlow LLC", "", "", "", "", "", ""],
        "updated": [*VALUES["updated"], ""],
        **{
            column: [*"0001123", "12", "999", "", ""] for column in ("account", "boss", "Parent Id")
        },
    }
    fields = {column: random.choice(values) for column, values in pools.items()}
    if random.random() < 0.05:
        return fields | {"first": "", "last": "", "firm": "Quillon Inc"}
    if like and random.random() < 0.5:
        redrawn = random.sample(sorted(pools), random.choice([0, 1, 1, 2]))
        return {**random.choice(like), **{column: fields[column] for column in redrawn}}
    return fields


def expected_relations(records, clusters):
    """Each relation between two clusters, and how many references name no record."""
    cluster_of = {record: cluster for cluster in clusters for record in cluster}
    relations, unresolved = set(), 0
    for record, fields in records.items():
        for column, source in RELATIONS[record[0]].items():
            if not fields.get(column):
                continue
            target = cluster_of.get((source, fields[column]))
            if target is None:
                unresolved += 1
            elif target != cluster_of[record]:
                relations.add((cluster_of[record], target, column))
    return relations, unresolved


def expected_households(records, clusters, most_holders, key_of):
    """Sets of clusters. `key_of` orders the doors that nothing else chooses between."""
    rows = {cluster: [records[each] for each in cluster] for cluster in clusters}
    people = {cluster for cluster in clusters if not is_firm(rows[cluster])}
    names = {c: set().union(*(SURNAMES[row["last"]] for row in rows[c])) for c in clusters}
    holders = defaultdict(set)
    for cluster in clusters:
        for door in filter(None, map(door_of, rows[cluster])):
            holders[door].add(cluster)

    def is_doubtful(door):
        return door[0] == "suite" or not holders[door] <= people

    def housemates(cluster, door):
        """With the cluster itself. Nobody if the door is no home of its."""
        here = holders[door] & people
        families = [{each} for each in here if names[each]]
        for one, other in combinations(here, 2):
            if names[one] & names[other]:
                joined = [each for each in families if each & {one, other}]
                families = [each for each in families if each not in joined]
                families.append(set().union(*joined))
        firms = [{row["firm"] for c in each for row in rows[c]} - {""} for each in families]
        if len(holders[door]) > most_holders or len(families) > 4:
            return frozenset()
        if any(one & other for one, other in combinations(firms, 2)):
            return frozenset()
        if is_doubtful(door) and len(here) > 1 and families != [here]:
            return frozenset()
        if len(families) > 2:
            return frozenset(next((each for each in families if cluster in each), ()))
        return frozenset(here)

    def home_of(cluster):
        given = filter(None, map(door_of, rows[cluster]))
        counts = Counter(door for door in given if housemates(cluster, door))
        doors = [door for door in counts if not is_doubtful(door)] or list(counts)
        dates = {d: [row["updated"] for row in rows[cluster] if door_of(row) == d] for d in doors}
        seen = {door: max(own) for door, own in dates.items() if all(own)}
        doors = [door for door in doors if door not in seen or seen[door] == max(seen.values())]

        def rank(door):
            others = housemates(cluster, door) - {cluster}
            has_kin = any(names[cluster] & names[other] for other in others)
            return not has_kin, not others, -counts[door], key_of(door)

        door = min(doors, key=rank, default=None)
        return (door, housemates(cluster, door)) if door else cluster

    households = defaultdict(set)
    for cluster in people:
        households[home_of(cluster)].add(cluster)
    return set(map(frozenset, households.values()))


def door_of(fields):
    return DOORS[fields["street"]] and (DOORS[fields["street"]], fields["zip"])


def is_firm(rows):
    people = sum(bool(row["first"] or row["last"]) for row in rows)
    firms = sum(bool(row["firm"] and not (row["first"] or row["last"])) for row in rows)
    return firms >= max(people, 1)


class TieTables:
    """The two compacted topics as a subscriber keeps them. It checks each event."""

    def __init__(self):
        self.households, self.relations, self.retired = {}, {}, set()

    def hear(self, events):
        """One commit's."""
        before = set(self.households.values())
        for topic, key, value in events:
            if topic in ("households", "relations"):
                table, event = getattr(self, topic), value and json.loads(value)
                key = key.decode() if topic == "households" else tuple(json.loads(key))
                now = event and event.get("household_id", event.get("evidence"))
                assert table.pop(key, None) != now, "an event that says nothing"
                assert now not in self.retired, "a retired id came back"
                if now:
                    table[key] = now
        self.retired |= before - set(self.households.values())

    def by_records(self, clusters):
        """Both tables, with each cluster's records in place of its id."""
        records = {id: frozenset(own) for id, own in clusters.items()}
        groups = defaultdict(set)
        for cluster_id, household_id in self.households.items():
            groups[household_id].add(records[cluster_id])
        relations = {(records[left], records[right], name) for left, right, name in self.relations}
        return set(map(frozenset, groups.values())), relations
