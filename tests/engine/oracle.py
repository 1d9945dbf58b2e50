"""What the result must be, worked out from scratch in the slowest and plainest way.

It shares standardizing, scoring and survivorship with the product, and nothing of the engine,
the stores or the clustering.
"""

from fractions import Fraction
from hashlib import blake2b
from itertools import combinations, permutations, product
from math import fsum
from typing import NamedTuple

import msgspec
import numpy as np

from stream_dq.match.common import WatchedValues
from stream_dq.match.matcher import Matcher
from stream_dq.records import StoredRecord
from stream_dq.spec.columns import ColumnReader
from stream_dq.standardize.record import Standardizer
from stream_dq.survive.survivor import Survivor

CLERICAL, MATCH = 1, 2


class Score(NamedTuple):
    verdict: int
    weight: int
    pass_index: int
    shares: dict


class Result(NamedTuple):
    golden: dict
    """For each cluster, as a frozenset of (source, id): its golden values."""
    reviews: set
    lookups: dict
    """For each data record that has some: the reference records returned, the best first."""


def digest(data, size):
    return blake2b(data, digest_size=size).digest()


class Oracle:
    def __init__(self, spec):
        self.spec = spec
        self.matcher = Matcher(spec)
        self.standardizer = Standardizer(spec, self.matcher.parts)
        self.watched = WatchedValues(spec, self.matcher)
        self.survivor = Survivor(spec)
        mode = spec.reference and spec.reference.mode
        self.looks_up = mode in ("best", "ties", "duplicates", "screen")
        self.duplicate_free = {
            name
            for name, each in spec.sources.items()
            if each.duplicate_free or mode == "one_to_one"
        }
        self.repeating = {
            name for name, each in spec.sources.items() if each.duplicate_free == "except_repeats"
        }
        self.comparisons = set(self.matcher.weight_names) - {"prior", "lookalike"}
        self.scores = {}

    def resolve(self, records, decisions=()):
        """`records` maps (source, id) to fields; `decisions` are the standing ones, in order."""
        self.decisions = [
            (d.kind, [(r.source, r.id) for r in d.bound], d.column) for d in decisions
        ]
        self.left_companions = [d.left_companions for d in decisions]
        self.evidence = [d.evidence for d in decisions]
        self.origins = {}
        self.make_nodes(records)
        self.blank_common_values()
        self.links = {} if self.looks_up else self.make_links()
        clusters, refused = self.make_clusters()
        golden = {self.records_of(cluster): self.survive(cluster) for cluster in clusters}
        if self.looks_up:
            return Result(golden, *self.look_up())
        home = {node: cluster for cluster in clusters for node in cluster}
        reviews = {
            frozenset((self.nodes[a][0], self.nodes[b][0]))
            for (a, b), link in self.links.items()
            if home[a] != home[b]
            and (link.verdict == CLERICAL or (a, b) in refused)
            and not self.kept_apart(home[a], home[b])
        }
        return Result(golden, reviews, {})

    def score(self, one, other, ignore_keys=False):
        if (one, other, ignore_keys) not in self.scores:
            found = self.matcher.score(
                [one, other], np.array([0]), np.array([1]), ignore_keys=ignore_keys
            )
            shares = dict(zip(self.matcher.weight_names, found.weights[0].tolist(), strict=True))
            score = Score(
                int(found.verdict[0]), int(found.weight[0]), int(found.pass_index[0]), shares
            )
            self.scores[one, other, ignore_keys] = score
        return self.scores[one, other, ignore_keys]

    def make_nodes(self, records):
        named = {record for _, refs, _ in self.decisions for record in refs}
        self.nodes, self.profiles, self.members = {}, {}, {}
        for (source, id), fields in sorted(records.items()):
            values, others = ColumnReader(self.spec).read(source, fields)
            profile, shown, invalid = self.standardizer.standardize(values, source)
            node = digest(msgspec.msgpack.encode(profile), 9) + digest(source.encode(), 3)
            single = source in self.duplicate_free - self.repeating
            alone = self.looks_up or single or (source, id) in named
            if alone or self.score(profile, profile).verdict != MATCH:
                node += digest(id.encode(), 8)
            self.nodes.setdefault(node, []).append((source, id))
            self.profiles[node] = profile
            self.members[source, id] = StoredRecord(source, id, values, shown, invalid, others)

    def blank_common_values(self):
        """Pairs are compared without the values that too many different entities hold."""
        first = self.spec.reference.source if self.looks_up else None
        holders = {}
        for node in sorted(self.nodes, key=lambda n: (self.source(n) != first, self.slot(n))):
            for item in self.watched.values(self.profiles[node]).items():
                holders.setdefault(item, []).append(self.profiles[node])
        common = dict(item for item, held in holders.items() if self.watched.is_common(held))
        self.common = set(common.values())
        self.compared = {n: self.watched.without(p, common) for n, p in self.profiles.items()}

    def keys(self, node):
        return self.matcher.keys([self.profiles[node]])[0]

    def slot(self, node):
        return self.matcher.order(self.profiles[node]), node

    def source(self, node):
        return self.nodes[node][0][0]

    def source_parts(self, a, b):
        source = self.source(a)
        if source in self.repeating and self.profiles[a] == self.profiles[b]:
            return False
        return source == self.source(b) and source in self.duplicate_free

    def blocks(self, nodes):
        blocks = {}
        for node in sorted(nodes, key=self.slot):
            for key in self.keys(node):
                blocks.setdefault(key, []).append(node)
        return blocks

    def make_links(self):
        links = {}
        for block in self.blocks(self.nodes).values():
            for (i, a), (j, b) in combinations(enumerate(block), 2):
                if len(block) > self.spec.match.max_block and j - i > 2:
                    continue
                if self.source_parts(a, b):
                    continue
                if (score := self.score(self.compared[a], self.compared[b])).verdict:
                    links[min(a, b), max(a, b)] = score
        return links

    def make_clusters(self):
        home = {node: frozenset([node]) for node in self.nodes}

        def merge(nodes):
            union = frozenset().union(*(home[node] for node in nodes))
            home.update(dict.fromkeys(union, union))

        for kind, refs, _ in self.decisions:
            if kind in ("merge", "accept"):
                merge([node for node, records in self.nodes.items() if records[0] in refs])
        dependent, refused = self.spec.match.mode == "dependent", set()
        self.rivals = {node: self.rivals_for(node) for node in self.nodes}
        self.ambiguous = set()
        matches = [
            (bool(self.rivals[a] or self.rivals[b]), -s.weight, a, b, s.pass_index)
            for (a, b), s in self.links.items()
            if s.verdict == MATCH
        ]
        for turn in range(len(self.matcher.pass_names) if dependent else 1):
            masters = {self.master(cluster) for cluster in home.values()}
            for _, _, a, b, pass_index in sorted(matches):
                if dependent and (pass_index != turn or (turn and not {a, b} <= masters)):
                    continue
                if home[a] == home[b]:
                    continue
                if self.takes_a_side(a, home[a], home[b]) or self.takes_a_side(b, home[b], home[a]):
                    refused.add((a, b))
                    self.ambiguous.add((a, b))
                elif self.refuses(home[a], home[b]):
                    refused.add((a, b))
                else:
                    merge([a, b])
        return set(home.values()), refused

    def rivals_for(self, node):
        """Each pair of rivals, both ways round, and whether the node fits the first far better."""
        if not self.spec.match.cohesion:
            return {}
        links = {
            a if b == node else b: link
            for (a, b), link in self.links.items()
            if node in (a, b) and link.verdict == MATCH
        }
        fitting = [
            other
            for other in sorted(links, key=lambda n: (-links[n].weight, n))[:32]
            if not self.kept_apart([node], [other])
            and not self.matcher.conflict(self.marks(node), self.marks(other))
        ]
        pairs = {
            (a, b)
            for a, b in permutations(fitting, 2)
            if self.break_a_constraint(node, a, b) or self.disagree(a, b, links[a], links[b])
        }

        def side(one, other):
            return [links[n] for n in fitting if (n, other) in pairs and (n, one) not in pairs]

        return {
            (a, b): self.fits_far_better(
                side(a, b), side(b, a), self.break_a_constraint(node, a, b)
            )
            for a, b in pairs
        }

    def fits_far_better(self, ours, theirs, across_a_constraint):
        best = max(link.weight for link in ours + theirs)
        odds = [fsum(2 ** ((e.weight - best) / 100) for e in side) for side in (ours, theirs)]
        lead = max(
            max(link.shares[name] for link in ours) - max(link.shares[name] for link in theirs)
            for name in self.comparisons
        )
        return odds[0] >= 8 * odds[1] and (lead >= 450 or not across_a_constraint)

    def marks(self, node):
        return set(self.matcher.marks(self.compared[node]))

    def break_a_constraint(self, node, a, b):
        """One for which `node` has no value. A mark starts with its constraint's number."""
        stated = {mark.split(":")[0] for mark in self.marks(node)}
        sides = [{m for m in self.marks(n) if m.split(":")[0] not in stated} for n in (a, b)]
        return self.matcher.conflict(*sides)

    def disagree(self, a, b, link_to_a, link_to_b):
        between = self.score(self.compared[a], self.compared[b], True)
        against = 0
        for name in self.comparisons:
            to_a, to_b = link_to_a.shares[name], link_to_b.shares[name]
            is_neutral = min(to_a, to_b) >= 0 and abs(to_a - to_b) <= 25
            if is_neutral:
                against -= min(between.shares[name], 0)
        return between.verdict != MATCH and against >= 800

    def takes_a_side(self, node, own, cluster):
        return any(
            a in cluster and b not in cluster and (not is_far_better or b in own)
            for (a, b), is_far_better in self.rivals[node].items()
        )

    def refuses(self, one, other):
        marks = [{m for n in side for m in self.marks(n)} for side in (one, other)]
        return (
            self.kept_apart(one, other)
            or self.matcher.conflict(*marks)
            or any(self.source_parts(a, b) for a in one for b in other)
            or not self.coheres(one, other)
        )

    def kept_apart(self, one, other):
        ours, theirs = self.records_of(one), self.records_of(other)
        for (kind, refs, _), left in zip(self.decisions, self.left_companions, strict=True):
            if kind in ("keep_apart", "reject", "dissolve", "take_out"):
                pairs = product(refs[:1], refs[1:]) if kind == "take_out" else combinations(refs, 2)
                if left is not msgspec.UNSET:
                    pairs = product([refs[0], *refs[2 : 2 + left]], [refs[1], *refs[2 + left :]])
                if any(
                    (a in ours and b in theirs) or (b in ours and a in theirs) for a, b in pairs
                ):
                    return True
        return False

    def coheres(self, one, other):
        def mean(weights, count):
            even = round(100 * min(self.spec.match.match_cutoff, 0))
            millionths = sum(round(1e6 / (1 + 2 ** ((even - each) / 100))) for each in weights)
            return Fraction(millionths, 10**6 * count)

        floor = Fraction(str(self.spec.match.cohesion))
        pairs = [(min(pair), max(pair)) for pair in product(one, other)]
        if (
            mean([self.links[pair].weight for pair in pairs if pair in self.links], len(pairs))
            >= floor
        ):
            return True
        if len(pairs) <= 4:
            return False
        pairs = list(product(sorted(one)[:8], sorted(other)[:8]))
        weights = [self.score(self.compared[a], self.compared[b], True).weight for a, b in pairs]
        return mean(weights, len(pairs)) >= max(floor, 0.25)

    def master(self, cluster):
        return min(
            cluster, key=lambda n: (-self.score(self.profiles[n], self.profiles[n]).weight, n)
        )

    def records_of(self, cluster):
        return frozenset(record for node in cluster for record in self.nodes[node])

    def survive(self, cluster):
        records = self.records_of(cluster)
        choices = {}
        for kind, refs, column in self.decisions:
            if kind == "choose" and refs[0] in records:
                choices.pop(column, None)
                choices[column] = self.members[refs[0]]
        master = self.members[self.nodes[self.master(cluster)][0]]
        values, self.origins[records] = self.survivor.survive(
            [self.members[r] for r in sorted(records)], master, choices, 0
        )
        return {c: value for c, value in values.items() if c not in self.survivor.history_columns}

    def look_up(self):
        reference = self.spec.reference
        blocks = self.blocks([n for n in self.nodes if self.source(n) == reference.source])
        reviews, lookups = set(), {}
        for node, (record,) in self.nodes.items():
            if record[0] == reference.source:
                continue
            hits = []
            for other in self.met_by(node, blocks):
                score = self.score(self.compared[node], self.compared[other])
                (named,) = self.nodes[other]
                accepted = any(
                    kind in ("merge", "accept") and {record, named} <= set(refs)
                    for kind, refs, _ in self.decisions
                )
                if reference.mode == "screen":
                    if score.verdict and not self.stays_cleared(record, named, score):
                        hits.append((not accepted, -score.weight, named, accepted))
                elif score.verdict and not self.kept_apart([node], [other]):
                    hits.append(
                        (not accepted, -score.weight, named, accepted or score.verdict == MATCH)
                    )
            matches = [
                (-negative, named) for _, negative, named, is_match in sorted(hits) if is_match
            ]
            if not matches or reference.mode == "screen":
                reviews |= {frozenset((record, hit[2])) for hit in hits if not hit[3]}
            if not matches:
                continue
            cutoff = reference.duplicate_cutoff
            lookups[record] = [matches[0][1]] + [
                named
                for weight, named in matches[1:]
                if reference.mode == "screen"
                or (reference.mode == "ties" and weight == matches[0][0])
                or (reference.mode == "duplicates" and (cutoff is None or weight >= cutoff * 100))
            ]
        return reviews, lookups

    def stays_cleared(self, record, named, score):
        """A cleared hit opens again once its evidence has grown by two bits."""
        now = score.weight - score.shares["prior"]
        for (kind, refs, _), then in zip(self.decisions, self.evidence, strict=True):
            parts_them = {record, named} <= set(refs) and kind not in ("merge", "accept", "choose")
            if kind == "take_out" and refs[0] not in (record, named):
                parts_them = False
            if parts_them and (then is msgspec.UNSET or now < round(100 * then) + 200):
                return True
        return False

    def met_by(self, node, blocks):
        met = set()
        for block in (blocks.get(key, []) for key in self.keys(node)):
            before = [other for other in block if self.slot(other) < self.slot(node)]
            after = [other for other in block if self.slot(other) > self.slot(node)]
            met.update(before[-2:] + after[:2] if len(block) > self.spec.match.max_block else block)
        return met
