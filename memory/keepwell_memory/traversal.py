"""Walking the entity graph as it stood at a given time."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from keepwell_memory import names
from keepwell_memory.records import Relation
from keepwell_memory.views.graph import GraphView

Direction = Literal["in", "out", "both"]

DEPENDENCIES = frozenset(
    {"CONSUMES", "PUBLISHES_TO", "CALLS", "READS_FROM", "WRITES_TO", "DEPLOYED_TO", "DEPENDS_ON"}
)


@dataclass(frozen=True, slots=True)
class Reached:
    """An entity, and a shortest way to it."""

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


def walk(
    view: GraphView,
    start: str,
    at: datetime,
    direction: Direction,
    verbs: Collection[str] | None,
    depth: int | None,
) -> list[Reached]:
    """Nearest first."""
    reached: dict[str, Reached | None] = {start: None}
    queue = deque([(start, 0)])
    while queue:
        name, distance = queue.popleft()
        if distance == depth:
            break
        for other, relation in edges(view, name, at, direction):
            if other not in reached and (verbs is None or names.verb(relation.relation) in verbs):
                reached[other] = Reached(other, relation, reached[name])
                queue.append((other, distance + 1))
    return [step for step in reached.values() if step]


def impact(view: GraphView, start: str, at: datetime) -> list[Reached]:
    """All that depends on `start`, nearest first.

    A channel that something affected publishes to is starved, not broken. It is on the path to
    its consumers but isn't listed itself, and its other publishers go on as before.
    """
    affected: dict[str, Reached | None] = {start: None}
    starved: set[str] = set()
    queue: deque[tuple[str, Reached | None, bool]] = deque([(start, None, True)])
    while queue:
        name, step, broken = queue.popleft()
        felt = DEPENDENCIES if broken else {"CONSUMES"}
        for other, relation in edges(view, name, at, "in"):
            if other not in affected and relation.relation in felt:
                affected[other] = Reached(other, relation, step)
                queue.append((other, affected[other], True))
        for other, relation in edges(view, name, at, "out") if broken else ():
            if relation.relation == "PUBLISHES_TO" and other not in starved:
                starved.add(other)
                queue.append((other, Reached(other, relation, step), False))
    return [step for step in affected.values() if step]


def edges(
    view: GraphView, name: str, at: datetime, direction: Direction
) -> Iterator[tuple[str, Relation]]:
    """The relations of an entity that hold, each with the entity at its other end."""
    graph = view.graph
    sides = {"in": [graph.pred], "out": [graph.succ], "both": [graph.pred, graph.succ]}[direction]
    for side in sides:
        for other, parallel in side[name].items():
            for data in parallel.values():
                if data["relation"].holds(at):
                    yield other, data["relation"]
