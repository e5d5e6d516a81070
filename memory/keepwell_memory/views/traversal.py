"""Walking the entity graph as it stood at a given time."""

from collections import deque
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from keepwell_memory.records import Relation
from keepwell_memory.text import names
from keepwell_memory.views.combined_graph import CombinedGraph, Direction

DEPENDENCIES = frozenset(
    {"CONSUMES", "PUBLISHES_TO", "CALLS", "READS_FROM", "WRITES_TO", "DEPLOYED_TO", "DEPENDS_ON"}
)
_Hop = tuple[str, Relation, bool]
"""An entity, the edge to it, and whether it is listed or is only a channel on the way."""


@dataclass(frozen=True, slots=True)
class Reached:
    """An entity, and the way to it."""

    name: str
    via: Relation
    previous: "Reached | None" = field(repr=False, compare=False)
    owners: tuple[str, ...] = ()
    """Who owns the entity. Only `impact` and `dependencies` fill this in."""

    @property
    def path(self) -> list[Relation]:
        """The relations that lead here, from the entity that was asked about."""
        path = []
        step: Reached | None = self
        while step:
            path.append(step.via)
            step = step.previous
        return path[::-1]

    @property
    def confidence(self) -> float:
        """A path is as sure as its weakest edge."""
        return min(relation.confidence for relation in self.path)


def walk(
    combined: CombinedGraph,
    start: str,
    at: datetime,
    direction: Direction,
    verbs: Collection[str] | None,
    depth: int | None,
) -> list[Reached]:
    """The entities that `start` leads to, nearest first, each by a shortest path."""
    reached: dict[str, Reached | None] = {start: None}
    queue = deque([(start, 0)])
    while queue:
        name, distance = queue.popleft()
        if distance == depth:
            break
        for other, relation in combined.edges(name, at, direction, reached):
            if other not in reached and (verbs is None or names.verb(relation.relation) in verbs):
                reached[other] = Reached(other, relation, reached[name])
                queue.append((other, distance + 1))
    return [step for step in reached.values() if step]


def impact(combined: CombinedGraph, start: str, at: datetime) -> list[Reached]:
    """All that depends on `start`, each by its surest path: surest first, then nearest.

    A channel that something affected publishes to is starved, not broken. It is on the path to
    its consumers but isn't listed itself, and its other publishers go on as before.
    """
    publishers = combined.publishers()

    def dependants(name: str, is_listed: bool, listed: Container[str]) -> Iterator[_Hop]:
        for other, relation in combined.edges(name, at, "in", listed):
            if relation.relation in (DEPENDENCIES if is_listed else ("CONSUMES",)):
                yield other, relation, True
        if is_listed and name in publishers:
            for other, relation in combined.edges(name, at, "out"):
                if relation.relation == "PUBLISHES_TO":
                    yield other, relation, False

    return _spread(start, dependants, combined.owners(at))


def dependencies(combined: CombinedGraph, start: str, at: datetime) -> list[Reached]:
    """All that `start` needs, which is `impact` in reverse. A consumer needs the publishers too."""

    def needs(name: str, is_listed: bool, listed: Container[str]) -> Iterator[_Hop]:
        for other, relation in combined.edges(name, at, "out" if is_listed else "in"):
            if relation.relation in (DEPENDENCIES if is_listed else ("PUBLISHES_TO",)):
                yield other, relation, True
            if is_listed and relation.relation == "CONSUMES":
                yield other, relation, False

    return _spread(start, needs, combined.owners(at))


def _spread(
    start: str,
    hops: Callable[[str, bool, Container[str]], Iterable[_Hop]],
    owners: Mapping[str, tuple[str, ...]],
) -> list[Reached]:
    """The entities to list that `hops` lead to, each by its surest path."""
    listed: dict[str, Reached | None] = {start: None}
    passed: set[str] = set()
    queue: deque[tuple[str, Reached | None, bool]] = deque([(start, None, True)])
    # An edge that is less sure than the paths so far waits until those are exhausted.
    sure = 1.0
    doubtful: dict[float, list[tuple[Reached | None, str, Relation, bool]]] = {}

    def follow(step: Reached | None, name: str, relation: Relation, is_listed: bool) -> None:
        if relation.confidence < sure:
            doubtful.setdefault(relation.confidence, []).append((step, name, relation, is_listed))
        elif is_listed and name not in listed:
            listed[name] = Reached(name, relation, step, owners.get(name, ()))
            queue.append((name, listed[name], True))
        elif not is_listed and name not in passed:
            passed.add(name)
            queue.append((name, Reached(name, relation, step), False))

    while queue or doubtful:
        if not queue:
            sure = max(doubtful)
            for waiting in doubtful.pop(sure):
                follow(*waiting)
            continue
        name, step, is_listed = queue.popleft()
        for hop in hops(name, is_listed, listed):
            follow(step, *hop)
    return [step for step in listed.values() if step]
