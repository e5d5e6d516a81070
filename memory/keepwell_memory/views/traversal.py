"""Walking the entity graph as it stood at a given time."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from keepwell_memory.records import Relation
from keepwell_memory.text import names
from keepwell_memory.views.combined_graph import CombinedGraph, Direction

DEPENDENCIES = frozenset(
    {"CONSUMES", "PUBLISHES_TO", "CALLS", "READS_FROM", "WRITES_TO", "DEPLOYED_TO", "DEPENDS_ON"}
)


@dataclass(frozen=True, slots=True)
class Reached:
    """An entity, and the way to it."""

    name: str
    via: Relation
    previous: "Reached | None" = field(repr=False, compare=False)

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
    affected: dict[str, Reached | None] = {start: None}
    starved = {start}
    publishers = combined.publishers()
    queue: deque[tuple[str, Reached | None, bool]] = deque([(start, None, True)])
    # An edge that is less sure than the paths so far waits until those are exhausted.
    sure = 1.0
    doubtful: dict[float, list[tuple[str, Relation, Reached | None, bool]]] = {}

    def follow(name: str, relation: Relation, step: Reached | None, broken: bool) -> None:
        if relation.confidence < sure:
            doubtful.setdefault(relation.confidence, []).append((name, relation, step, broken))
        elif broken and name not in affected:
            step = Reached(name, relation, step)
            affected[name] = step
            queue.append((name, step, True))
        elif not broken and name not in starved:
            starved.add(name)
            queue.append((name, Reached(name, relation, step), False))

    while queue or doubtful:
        if not queue:
            sure = max(doubtful)
            for waiting in doubtful.pop(sure):
                follow(*waiting)
            continue
        name, step, broken = queue.popleft()
        for other, relation in combined.edges(name, at, "in", affected):
            if relation.relation in (DEPENDENCIES if broken else ("CONSUMES",)):
                follow(other, relation, step, True)
        if broken and name in publishers:
            for other, relation in combined.edges(name, at, "out", starved):
                if relation.relation == "PUBLISHES_TO":
                    follow(other, relation, step, False)
    return [step for step in affected.values() if step]
