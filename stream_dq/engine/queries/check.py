"""A check at the point of entry: what a partial record would become, and who it may be.

It reads the blocks of the record's keys, and of its watched values. So it finds the holder of a
phone even where no key is the phone alone, and it costs the same however much is stored.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from stream_dq.cluster.graph import CERTAIN, probability
from stream_dq.engine import views
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import VERDICTS, Plan
from stream_dq.engine.queries.contacts import ContactIndex
from stream_dq.engine.reference.pipeline import data_key
from stream_dq.engine.stages.blocks import candidates_of, nodes_in_order
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stages.limits import check_record
from stream_dq.engine.stages.node_ids import shared_node_id
from stream_dq.fields.addresses.postal import LEVELS
from stream_dq.match.matcher import NO_PASS_WEIGHT, Scores
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.records import BIT, ITEM, Problem, Profile, StoredRecord, readable
from stream_dq.spec.fields import quote
from stream_dq.spec.model import Spec
from stream_dq.standardize.quality import QualityCheck
from stream_dq.standardize.record import Standardizer

VERIFIED = "verified"
"""The rule that an address breaks if the postal reference does not know its postcode or city."""
WEAKEST = -12 * BIT
"""One chance in four thousand. A weaker record is a candidate only if it holds a checked value."""
MOST_HOLDERS = 100
"""Of one value. More are a switchboard's or a shop's, and not worth scoring."""

_PROBE = b"probe"
_ADDRESS_PARTS = ("verification", "country", "postcode", "city")
_TELLING_BITS = 0.5
"""A reason leaves out the comparisons that weigh less."""

Holders = dict[bytes, list[str]]
"""By node, the fields of the checked record whose values it holds."""


class Checker:
    """One thread at a time may use it."""

    def __init__(self, plan: Plan) -> None:
        self._plan, fields = plan, plan.spec.fields
        self._contacts = [name for name in fields if fields[name].type in ("email", "phone")]
        self._addresses = [name for name in fields if fields[name].type == "address"]
        verified = [f"{name}.{part}" for name in self._addresses for part in _ADDRESS_PARTS]
        self._parts = list(dict.fromkeys([*plan.matcher.parts, *self._contacts, *verified]))
        spec = _requiring_nothing(plan.spec)
        self._standardizer = Standardizer(spec, self._parts)
        self._quality = QualityCheck(spec, self._standardizer)
        keys = {key for each in plan.matcher.settings.passes if each.enabled for key in each.keys}
        unlisted = [
            n for n in self._contacts if n not in plan.watched.fields and quote(n) not in keys
        ]
        self._index = ContactIndex(self._stored_contacts) if unlisted else None

    def check(
        self, tx: Transaction, source: str, fields: Mapping[str, str], limit: int
    ) -> views.Check:
        """Each person of a joint name is looked for, and the values are the first's."""
        check_record(source, "?", fields)
        values, _ = self._plan.columns.read(source, fields)
        shown, problems, candidates = [], list[Problem](), list[views.Candidate]()
        for person in self._standardizer.split(values, source):
            record = self._standardizer.standardize(person, source)
            (parts, own_shown, _), own_problems = self._quality.inspect(person, source, record)
            shown.append(own_shown)
            problems += [*own_problems, *self._unverified(parts, own_problems)]
            candidates += self._candidates(tx, source, parts, limit)
        best: dict[str, views.Candidate] = {}
        for candidate in sorted(candidates, key=lambda each: -each.weight):
            best.setdefault(candidate.cluster_id, candidate)
        columns = zip(self._plan.column_names, shown[0], strict=True)
        return views.Check(
            {column: readable(text) for column, text in columns if text},
            list(dict.fromkeys(problems)),
            list(best.values())[:limit],
        )

    def _unverified(self, parts: Profile, known: Sequence[Problem]) -> Iterator[Problem]:
        """The built-in reference is that of the US. Elsewhere the spec's `minimum` decides."""
        for name in self._addresses:
            if any(problem.field == name for problem in known):
                continue
            lists = [self._items(parts, f"{name}.{part}") for part in _ADDRESS_PARTS]
            for level, country, postcode, city in zip(*lists, strict=False):
                needed = LEVELS.index("postcode" if postcode else "city")
                if country == "US" and (postcode or city) and level in LEVELS[:needed]:
                    yield Problem(name, VERIFIED, "flag")

    def _candidates(
        self, tx: Transaction, source: str, parts: Profile, limit: int
    ) -> list[views.Candidate]:
        plan, profile = self._plan, parts[: len(self._plan.matcher.parts)]
        slot = plan.matcher.order(profile), shared_node_id(profile, source)
        met = candidates_of(tx, [(slot, plan.matcher.keys([profile])[0])])[0]
        holders = self._holders(tx, parts)
        if not (met or holders):
            return []
        tx.add_profile(_PROBE, profile)
        profiles = compared_profiles(plan, tx, [_PROBE, *met, *holders])
        found = sorted(node for node in {*met, *holders} if node in profiles)
        scores = self._score(profiles, found)
        weights, packed = scores.weight.tolist(), plan.pack_weights(scores.weights)
        is_likely = ((scores.weight >= WEAKEST) | (scores.verdict > 0)).tolist()
        rows = [row for row, node in enumerate(found) if is_likely[row] or node in holders]
        rows.sort(key=lambda row: -weights[row])
        candidates: dict[str, views.Candidate] = {}
        for start in range(0, len(rows), limit):
            some = rows[start : start + limit]
            homes = find_nodes(tx, [found[row] for row in some])
            for row, (cluster, node) in zip(some, homes.values(), strict=True):
                if cluster.id in candidates or len(candidates) == limit:
                    continue
                shares = plan.named_weights(packed[row])
                candidates[cluster.id] = views.Candidate(
                    cluster.id,
                    golden_of(plan, cluster).values,
                    round(probability(weights[row]) / CERTAIN, 4),
                    _reason(holders.get(node.id, []), shares),
                    VERDICTS[scores.verdict[row]],
                    node.members[0].ref,
                    weights[row] / BIT,
                    shares,
                )
            if len(candidates) == limit:
                break
        return list(candidates.values())

    def _score(self, profiles: Mapping[bytes, Profile], found: Sequence[bytes]) -> Scores:
        """As an upsert would. Where no pass has a key for a pair, all weigh it, for no verdict."""
        pairs = [(_PROBE, node) for node in found]
        scores = self._plan.score(profiles, pairs)
        if rows := (scores.weight == NO_PASS_WEIGHT).nonzero()[0].tolist():
            unkeyed = self._plan.score(profiles, [pairs[row] for row in rows], ignore_keys=True)
            scores.weight[rows], scores.weights[rows] = unkeyed.weight, unkeyed.weights
        return scores

    def _holders(self, tx: Transaction, parts: Profile) -> Holders:
        plan, holders = self._plan, Holders()
        fields = {key: field for key, (field, _) in plan.watched.values(parts).items()}
        if plan.lookup:
            fields |= {data_key(key): field for key, field in fields.items()}
        for key, block in tx.blocks.read(fields).items():
            nodes = block if isinstance(block, list) else next(nodes_in_order(plan, tx, key, block))
            for node in nodes[:MOST_HOLDERS]:
                holders.setdefault(node, []).append(fields[key])
        if self._index and (contacts := self._contacts_in(parts)):
            self._index.catch_up(tx.store)
            for value, field in contacts.items():
                for node in self._index.holders(value)[:MOST_HOLDERS]:
                    holders.setdefault(node, []).append(field)
        return holders

    def _contacts_in(self, parts: Profile) -> dict[str, str]:
        """Each e-mail address and phone, with its field."""
        return {
            value: name for name in self._contacts for value in self._items(parts, name) if value
        }

    def _stored_contacts(self, member: StoredRecord) -> dict[str, str]:
        return self._contacts_in(self._quality.profile_of_stored(member))

    def _items(self, parts: Profile, part: str) -> list[str]:
        return parts[self._parts.index(part)].split(ITEM)


def _requiring_nothing(spec: Spec) -> Spec:
    """A form that is half filled in lacks required fields, and is checked all the same."""
    fields = {name: replace(field, required=False) for name, field in spec.fields.items()}
    return replace(spec, fields=fields, standardize=replace(spec.standardize, require=()))


def _reason(held: Sequence[str], shares: Mapping[str, float]) -> str:
    compared = {
        name: bits for name, bits in shares.items() if name not in (PRIOR, LOOKALIKE, *held)
    }
    clauses = {
        "has the same": list(dict.fromkeys(held)),
        "agrees on": [name for name, bits in compared.items() if bits >= _TELLING_BITS],
        "differs on": [name for name, bits in compared.items() if bits <= -_TELLING_BITS],
    }
    said = [f"{verb} {', '.join(names)}" for verb, names in clauses.items() if names]
    return f"It {'; '.join(said) or 'shares a key, and nothing that is compared'}."
