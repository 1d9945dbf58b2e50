"""A matcher that takes raw values, and a way to run records through the engine."""

import numpy as np

from stream_dq.api.resolver import Resolver
from stream_dq.match.matcher import Matcher
from stream_dq.records import BIT, Change
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer


def fields(**types):
    return "[fields]\n" + "".join(f'{name} = {{ type = "{t}" }}\n' for name, t in types.items())


class Rig:
    def __init__(self, spec, files=None):
        self.spec = parse_spec(spec, files) if isinstance(spec, str) else spec
        self.matcher = Matcher(self.spec)
        self._standardizer = Standardizer(self.spec, self.matcher.parts)

    def profile(self, values):
        """`values` is the columns' text, joined by "|"; those left out are blank."""
        cells = values.split("|")
        return self._standardizer.standardize(cells + [""] * (len(self.spec.columns) - len(cells)))[
            0
        ]

    def score(self, left, right, **options):
        profiles = [self.profile(left), self.profile(right)]
        return self.matcher.score(profiles, np.array([0]), np.array([1]), **options)

    def verdict(self, left, right, **options):
        return ["none", "clerical", "match"][self.score(left, right, **options).verdict[0]]

    def shares(self, left, right):
        shares = self.score(left, right).weights[0] / BIT
        return dict(zip(self.matcher.weight_names, shares.tolist(), strict=True))

    def meet(self, left, right):
        ours, theirs = self.matcher.keys([self.profile(left), self.profile(right)])
        return bool(set(ours) & set(theirs))


def changes(header, rows, source="records"):
    names = header.split("|")
    return [
        Change(source, str(at), dict(zip(names, row.split("|"), strict=True)))
        for at, row in enumerate(rows)
    ]


def resolve(spec_path, records):
    """Each record's cluster, by record id."""
    with Resolver(spec_path) as resolver:
        assert not resolver.upsert_many((each.source, each.id, each.fields) for each in records)
        return {r.id: each.cluster_id for each in resolver.clusters() for r in each.records}


def same_length(left, right):
    return len(left) == len(right)


def both_ends(value):
    return [value[0], value[-1]]
