"""Where a cluster's records stand in the picture of its links."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stream_dq.engine import views
from stream_dq.engine.stages.outcomes import STEWARD
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref

MAX_DOTS = 20
MAX_LABELS = 15
WIDTH, HEIGHT = 560, 300


class Dot(NamedTuple):
    number: int
    ref: Ref
    x: float
    y: float


class PictureLine(NamedTuple):
    start: Dot
    end: Dot
    kind: str
    weight: float


class Label(NamedTuple):
    x: float
    y: float
    weight: float


class Picture(NamedTuple):
    dots: list[Dot]
    lines: list[PictureLine]
    labels: list[Label]
    width: int = WIDTH
    height: int = HEIGHT


def draw(cluster: views.Cluster, shown: range, decisions: Sequence[DecisionEvent]) -> Picture:
    """Records on an ellipse, numbered as in the table."""
    dots = {}
    places = _linked_places(cluster, shown)
    for turn, place in enumerate(places):
        angle = 2 * math.pi * turn / len(places) + math.pi
        x, y = (1 + 0.8 * math.cos(angle)) * WIDTH / 2, (1 + 0.82 * math.sin(angle)) * HEIGHT / 2
        ref = Ref(cluster.records[place].source, cluster.records[place].id)
        dots[ref] = Dot(place + 1, ref, round(x, 1), round(y, 1))
    lines = {
        frozenset((link.left, link.right)): PictureLine(
            dots[link.left], dots[link.right], link.verdict, link.weight
        )
        for link in cluster.links
        if link.left in dots and link.right in dots
    }
    for decision in decisions:
        if decision.kind in ("merge", "accept"):
            bound = [dots[ref] for ref in decision.bound if ref in dots]
            for dot in bound[1:]:
                pair = frozenset((bound[0].ref, dot.ref))
                if pair not in lines or lines[pair].kind != "match":
                    lines[pair] = PictureLine(bound[0], dot, STEWARD, 0)
    weighed = [line for line in lines.values() if line.kind != STEWARD]
    labels = _labels(weighed) if len(weighed) <= MAX_LABELS else []
    return Picture(list(dots.values()), list(lines.values()), labels)


def _linked_places(cluster: views.Cluster, shown: range) -> list[int]:
    """Records that links join to those shown. Neighbours in a large table are seldom linked."""
    place_of = {Ref(record.source, record.id): at for at, record in enumerate(cluster.records)}
    linked = defaultdict[int, list[int]](list)
    for link in cluster.links:
        linked[place_of[link.left]].append(place_of[link.right])
        linked[place_of[link.right]].append(place_of[link.left])
    places, waiting = set[int](), list(reversed(shown))
    while waiting and len(places) < MAX_DOTS:
        if (place := waiting.pop()) not in places:
            places.add(place)
            waiting += sorted(linked[place], reverse=True)
    return sorted(places)


def _labels(lines: list[PictureLine]) -> list[Label]:
    """Each weight, as near the middle of its line as the earlier ones leave room for."""
    labels: list[Label] = []
    for start, end, _, weight in lines:
        places = [
            Label(start.x + (end.x - start.x) * share, start.y + (end.y - start.y) * share, weight)
            for share in (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8)
        ]
        free = (
            p for p in places if all(abs(p.x - o.x) > 44 or abs(p.y - o.y) > 16 for o in labels)
        )
        labels.append(next(free, places[0]))
    return labels
